//! Search over many shapes of data and question, beside the plain scan, `linfa-nn` and `smartcore`.
//!
//! It prints Markdown tables, and checks every answer. Name sections to run only those:
//! `cargo bench -p sain-benches --bench workloads -- cases peers`.

use linfa_nn::distance::L1Dist;
use linfa_nn::{CommonNearestNeighbour, NearestNeighbour};
use sain_benches::{Synthetic, fastest, on_threads};
use sain_core::ndarray::Array2;
use sain_core::{RecordId, Table};
use sain_encode::Metric;
use sain_index::{Engine, Repository, Search, Writer};
use sain_metric::MissingRule;
use smartcore::algorithm::neighbour::cover_tree::CoverTree;
use smartcore::algorithm::neighbour::linear_search::LinearKNNSearch;
use smartcore::metrics::distance::manhattan::Manhattan;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BUDGET: f64 = 0.1;
const ROWS: usize = 100_000;
const QUERIES: usize = 128;

fn microseconds(repository: &Repository, queries: &Table, search: &Search) -> f64 {
    1e6 * fastest(BUDGET, || repository.search(queries, search)) / queries.len() as f64
}

fn first(table: &Table, rows: usize) -> Table {
    table.select(&Vec::from_iter(0..rows.min(table.len())))
}

fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn case(name: &str, repository: &Repository, queries: &Table, search: Search) -> Result {
    let (few, plainly) =
        (first(queries, (2_000_000 / repository.len()).clamp(1, 16)), search.clone().engine(Engine::plain()));
    assert_eq!(repository.search(&few, &search)?, repository.search(&few, &plainly)?, "{name}");
    let plain = microseconds(repository, &few, &plainly);
    let [one, batch] =
        [search.clone().batch(1), search].map(|search| microseconds(repository, queries, &search));
    println!("| {name} | {plain:.0} | {one:.1} | {batch:.1} | {:.0}× |", plain / one.max(batch));
    Ok(())
}

/// The δ within which a typical query has `share` of the records.
fn delta_for(repository: &Repository, queries: &Table, share: f64) -> Result<f64> {
    let nearest = Search::nearest((share * repository.len() as f64) as usize);
    let mut reaches = repository.search_map(&first(queries, 15), &nearest, |_, found| {
        found.hits.last().map_or(0.0, |hit| hit.distance)
    })?;
    reaches.sort_by(f64::total_cmp);
    Ok(reaches[reaches.len() / 2])
}

fn sorted(table: &Table) -> Table {
    let (numbers, mut rows) =
        (table.columns()[0].numbers().unwrap_or_default(), Vec::from_iter(0..table.len()));
    rows.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    table.select(&rows).renumbered()
}

fn cases() -> Result {
    heading(&["100,000 × 32 mixed, k = 10", "Plain, µs", "One query, µs", "Batch, µs", "Least lead"]);
    let (records, queries) = Synthetic::MIXED.generate(ROWS, QUERIES)?;
    let (repository, ten) = (Repository::new(&records)?, || Search::nearest(10));
    for k in [1, 10, 100, 1000] {
        case(&format!("k = {k}"), &repository, &queries, Search::nearest(k))?;
    }
    case("δ that holds nothing", &repository, &queries, Search::within(0.01))?;
    for share in [0.001, 0.1] {
        case(
            &format!("δ that holds {}%", 100.0 * share),
            &repository,
            &queries,
            Search::within(delta_for(&repository, &queries, share)?),
        )?;
    }
    case("Full ranking", &repository, &first(&queries, 8), Search::ranking())?;
    for rule in [MissingRule::Skip, MissingRule::Expected] {
        case(&format!("`{rule}` rule"), &repository.clone().with_missing(rule)?, &queries, ten())?;
    }
    let skewed = || (0..32).map(|at| (format!("c{at}"), 0.7f64.powi(at * 7 % 32)));
    let under = |metric: Metric| Repository::with_metric(metric.fit(&records)?, &records);
    case("Skewed weights", &under(Metric::new().weights(skewed()))?, &queries, ten())?;
    case("Skewed weights per query", &repository, &queries, ten().weights(skewed()))?;
    case("Rank scale", &under(Metric::new().scale(sain_core::Scale::Rank))?, &queries, ten())?;
    let default_model = Metric::new().scale(sain_core::Scale::Rank).missing(MissingRule::Expected);
    case("Rank scale and `expected` rule", &under(default_model)?, &queries, ten())?;
    for condition in ["c17=0", "c10>=1.5"] {
        case(&format!("Where `{condition}`"), &repository, &queries, ten().matching(condition)?)?;
    }
    for one_in in [2, 100, 10_000] {
        case(
            &format!("Filter that keeps 1 in {one_in}"),
            &repository,
            &queries,
            ten().filter(move |id| id.0 % one_in == 0),
        )?;
    }
    case("Sorted rows", &Repository::new(&sorted(&records))?, &queries, ten())?;
    case("Identical rows", &Repository::new(&records.select(&vec![0; ROWS]).renumbered())?, &queries, ten())?;
    for (name, synthetic) in [
        ("Thousands of categories", Synthetic { categories: 5000, ..Synthetic::MIXED }),
        ("50 tight clusters", Synthetic { clusters: 50, ..Synthetic::MIXED }),
    ] {
        let (records, queries) = synthetic.generate(ROWS, QUERIES)?;
        case(name, &Repository::new(&records)?, &queries, ten())?;
    }
    for rows in [300, 10_000] {
        case(&format!("{rows} rows"), &Repository::new(&first(&records, rows))?, &queries, ten())?;
    }
    let each = 1e6 * fastest(0.0, || repository.search_own(&ten())) / ROWS as f64;
    println!("| Every record against all others | | | {each:.1} | |");
    Ok(())
}

/// The scaled values, divided so that their L1 distance is ours.
fn scaled(repository: &Repository, table: &Table) -> Result<Array2<f64>> {
    let (metric, width) = (repository.metric(), table.columns().len());
    let points = metric.encode(table)?;
    Ok(Array2::from_shape_fn((table.len(), width), |(row, at)| {
        metric.unit(at, points.get(row)).unwrap_or(0.0) / width as f64
    }))
}

fn peer_cases(name: &str, synthetic: Synthetic, rows: usize, ks: &[usize]) -> Result {
    let (records, queries) = synthetic.generate(rows, QUERIES)?;
    let repository = Repository::new(&records)?;
    let (matrix, asked) = (scaled(&repository, &records)?, scaled(&repository, &first(&queries, 8))?);
    let vectors = |matrix: &Array2<f64>| Vec::from_iter(matrix.rows().into_iter().map(|row| row.to_vec()));
    let linfa = [
        CommonNearestNeighbour::LinearSearch,
        CommonNearestNeighbour::KdTree,
        CommonNearestNeighbour::BallTree,
    ];
    let linfa = linfa
        .iter()
        .map(|kind| kind.from_batch(&matrix, L1Dist))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let (linear, cover) = (
        LinearKNNSearch::new(vectors(&matrix), Manhattan::new())?,
        // Beyond this the cover tree takes too long to build.
        (rows <= 10_000).then(|| CoverTree::new(vectors(&matrix), Manhattan::new())).transpose()?,
    );
    let asked_vectors = vectors(&asked);
    let each = |find: &dyn Fn(usize)| {
        1e6 * fastest(BUDGET, || (0..asked.nrows()).for_each(find)) / asked.nrows() as f64
    };
    for &k in ks {
        let theirs = linear.find(&asked_vectors[0], k)?.iter().map(|found| found.1).fold(0.0, f64::max);
        let ours = repository.search(&queries, &Search::nearest(k))?[0].hits[k - 1].distance;
        assert!((theirs - ours).abs() < 1e-9, "{name}: {theirs} against {ours}");
        let linfa = linfa
            .iter()
            .map(|index| each(&|query| drop(index.k_nearest(asked.row(query), k))))
            .fold(f64::MAX, f64::min);
        let covered = cover.iter().map(|cover| each(&|query| drop(cover.find(&asked_vectors[query], k))));
        let smartcore = covered.fold(each(&|query| drop(linear.find(&asked_vectors[query], k))), f64::min);
        let one = microseconds(&repository, &queries, &Search::nearest(k).batch(1));
        println!(
            "| {name}, k = {k} | {linfa:.1} | {smartcore:.1} | {one:.1} | {:.1}× |",
            linfa.min(smartcore) / one
        );
    }
    Ok(())
}

fn peers() -> Result {
    heading(&["Numeric, one query at a time", "`linfa-nn`, µs", "`smartcore`, µs", "`sain`, µs", "Lead"]);
    peer_cases("300 × 32", Synthetic::NUMERIC, 300, &[10])?;
    peer_cases("10,000 × 32", Synthetic::NUMERIC, 10_000, &[1, 10, 100, 1000])?;
    peer_cases("100,000 × 32", Synthetic::NUMERIC, ROWS, &[10])?;
    peer_cases("100,000 × 32 in 50 clusters", Synthetic { clusters: 50, ..Synthetic::NUMERIC }, ROWS, &[10])?;
    for numeric in [8, 3] {
        peer_cases(
            &format!("100,000 × {numeric}"),
            Synthetic { numeric, ..Synthetic::NUMERIC },
            ROWS,
            &[10],
        )?;
    }
    Ok(())
}

fn machine() -> Result {
    heading(&["1,000,000 × 32, k = 10", "One query, µs", "Batch, µs"]);
    for (name, synthetic) in [("Mixed", Synthetic::MIXED), ("Numeric", Synthetic::NUMERIC)] {
        let (records, queries) = synthetic.generate(1_000_000, 1024)?;
        let repository = Repository::new(&records)?;
        for engine in Engine::available().into_iter().take(2) {
            let search = Search::nearest(10).engine(engine);
            let one = microseconds(&repository, &first(&queries, 256), &search.clone().batch(1));
            println!("| {name}, {engine} | {one:.0} | {:.0} |", microseconds(&repository, &queries, &search));
        }
        let alone = Vec::from_iter((0..64).map(|row| queries.select(&[row])));
        let in_turn =
            || alone.iter().try_for_each(|query| repository.search(query, &Search::nearest(10)).map(drop));
        println!(
            "| {name}, two threads | {:.0} | {:.0} |",
            on_threads(2, || 1e6 * fastest(BUDGET, in_turn) / alone.len() as f64),
            on_threads(2, || microseconds(&repository, &queries, &Search::nearest(10)))
        );
    }
    for megabytes in [16, 512] {
        let words = vec![1u64; megabytes << 17];
        let seconds = fastest(BUDGET, || std::hint::black_box(&words).iter().fold(0, |all, word| all ^ word));
        println!(
            "\nReading {megabytes} MiB again and again runs at {:.0} GB/s.",
            size_of_val(&words[..]) as f64 / seconds / 1e9
        );
    }
    Ok(())
}

fn growth() -> Result {
    heading(&["Mixed rows", "Plain, µs", "One query, µs", "Batch, µs", "Least lead"]);
    for rows in [1000, 10_000, 100_000, 1_000_000, 10_000_000] {
        let (records, queries) = Synthetic::MIXED.generate(rows, 512)?;
        case(&rows.to_string(), &Repository::new(&records)?, &queries, Search::nearest(10))?;
    }
    Ok(())
}

fn storage() -> Result {
    let (records, more) = Synthetic::MIXED.generate(1_000_000, 1_000_256)?;
    let (folder, queries) = (tempfile::tempdir()?, more.select(&Vec::from_iter(1_000_000..more.len())));
    let path = folder.path().join("bench.sain");
    heading(&["1,000,000 × 32 mixed", "Cost"]);
    println!("| Build from memory | {:.2} s |", fastest(0.0, || Repository::new(&records)));
    Repository::new(&records)?.save(&path)?;
    let bytes: u64 =
        path.read_dir()?.flatten().filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum();
    println!("| Stored size over the raw `f64` data | {:.2}× |", bytes as f64 / 256e6);
    println!("| Open, checksums included | {:.0} ms |", 1e3 * fastest(BUDGET, || Repository::open(&path)));
    let (writer, began) = (Writer::open(&path)?, std::time::Instant::now());
    for start in (0..1_000_000).step_by(1000) {
        writer.add(&more.select(&Vec::from_iter(start..start + 1000)))?;
    }
    println!("| Add 1,000 rows, mean of 1,000 additions | {:.0} ms |", began.elapsed().as_secs_f64());
    let grown = Repository::open(&path)?;
    let [grown, fresh] = [&grown, &Repository::new(&grown.table()?)?]
        .map(|repository| microseconds(repository, &queries, &Search::nearest(10).batch(1)));
    println!("| Search after them, over a fresh build's time | {:.2}× |", grown / fresh);
    println!(
        "| Remove one record | {:.2} s |",
        fastest(0.0, || writer.remove(&[RecordId(7)]).expect("it is removed"))
    );
    Ok(())
}

fn main() -> Result {
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sections = [
        ("cases", cases as fn() -> Result),
        ("peers", peers),
        ("machine", machine),
        ("growth", growth),
        ("storage", storage),
    ];
    let mut chosen =
        sections.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|word| word == name));
    chosen.try_for_each(|(_, section)| on_threads(1, section))
}
