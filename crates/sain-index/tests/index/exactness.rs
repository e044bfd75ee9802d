use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::prelude::*;
use sain_core::{Column, Condition, RecordId, Role, Table};
use sain_encode::{FittedMetric, Metric};
use sain_index::{Engine, Hit, Matches, Repository, Search};
use sain_metric::MissingRule;

use crate::random::{rows, seeded, table};

const QUERIES: usize = 5;

fn rules() -> impl Strategy<Value = MissingRule> {
    prop::sample::select(vec![MissingRule::Worst, MissingRule::Skip, MissingRule::Expected])
}

/// The metric is fitted on some of the records, so others and the queries fall outside its scales.
fn case(seed: u64, records: usize, columns: usize, rule: MissingRule) -> (Repository, Table) {
    let all = table(&mut seeded(seed), records + QUERIES, columns);
    let metric = Metric::new().missing(rule).fit(&rows(&all, 0..records.div_ceil(3))).unwrap();
    let mut repository = Repository::with_metric(metric, &rows(&all, 0..records - records / 5)).unwrap();
    repository.add(&rows(&all, records - records / 5..records)).unwrap();
    (repository, rows(&all, records - 1..records + QUERIES))
}

/// A condition on a random column, at one of its values.
pub(crate) fn condition(table: &Table, rng: &mut impl Rng) -> Option<Condition> {
    let column = table.columns().choose(rng).filter(|column| column.kind().is_scalar())?;
    let value = Some(column.get(rng.random_range(0..table.len()))).filter(|value| !value.is_missing())?;
    let signs =
        if column.numbers().is_some() { &["=", "!=", "<", "<=", ">", ">="][..] } else { &["=", "!="] };
    format!("{}{}{value}", column.name(), signs.choose(rng)?).parse().ok()
}

/// The conditions are tested on the table, and the plain scan is given the ids that meet them.
pub(crate) fn assert_conditions_hold(repository: &Repository, queries: &Table, rng: &mut impl Rng) {
    let table = repository.table().unwrap();
    for count in [1, 1, 1, 2, 3] {
        let conditions = Vec::from_iter((0..count).filter_map(|_| condition(&table, rng)));
        let meets = Search::nearest(6).filter(Condition::filter(&conditions, &table).unwrap());
        // One query alone tests records as it meets them, and several test them all beforehand.
        for queries in [&rows(queries, 1..2), queries] {
            let expected = repository.search(queries, &meets.clone().engine(Engine::plain())).unwrap();
            for engine in Engine::available().into_iter().chain([Engine::plain()]) {
                let search = Search::nearest(6).conditions(conditions.clone()).engine(engine);
                assert_eq!(repository.search(queries, &search).unwrap(), expected, "{search:?}");
            }
        }
    }
}

pub(crate) fn assert_engines_agree(repository: &Repository, queries: &Table, seed: u64) {
    let mut rng = seeded(seed);
    let ranking = repository.search(queries, &Search::nearest(60).engine(Engine::plain())).unwrap();
    let at_a_record = ranking[1].hits.choose(&mut rng).map_or(0.1, |hit| hit.distance);
    let searches = [
        Search::nearest(1),
        Search::nearest(rng.random_range(2..40)),
        Search::nearest(7).with_ties(),
        Search::nearest(rng.random_range(14..18)).with_ties(),
        Search::nearest(5).filter(|id| id.0 % 11 == 3),
        Search::nearest(5).filter(|id| id.0 % 401 == 3),
        Search::nearest(5).weights([("c0", 40.0)]),
        Search::nearest(5).weights([("c0", 0.1)]),
        Search::within(at_a_record),
        Search::within(0.0),
    ];
    assert_conditions_hold(repository, queries, &mut rng);
    for search in searches {
        let expected = repository.search(queries, &search.clone().engine(Engine::plain())).unwrap();
        for engine in Engine::available() {
            let engine = engine.shared_by(rng.random_range(1..=3));
            let search = search.clone().engine(engine).batch(rng.random_range(1..=QUERIES));
            assert_eq!(repository.search(queries, &search).unwrap(), expected, "{search:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 96, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_engine_gives_the_plain_scans_bits(seed: u64, records in 1..2500usize, columns in 1..24usize, rule in rules()) {
        let (repository, queries) = case(seed, records, columns, rule);
        assert_engines_agree(&repository, &queries, seed);
    }

    #[test]
    fn a_ranking_holds_the_metrics_distances(seed: u64, records in 1..200usize, columns in 1..20usize, rule in rules()) {
        let (repository, queries) = case(seed, records, columns, rule);
        let metric = repository.metric();
        let (points, query) = (metric.encode(&repository.table().unwrap()).unwrap(), metric.encode(&queries).unwrap());
        let hit = |row| Some(Hit { id: RecordId(row as u64), distance: metric.distance(query.get(1), points.get(row))? });
        let mut expected: Vec<Hit> = (0..records).filter_map(hit).collect();
        expected.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let hits = |search| repository.search(&queries, &search).unwrap().swap_remove(1).hits;
        prop_assert_eq!(&hits(Search::ranking()), &expected);
        prop_assert_eq!(&[hits(Search::within(0.3)), hits(Search::beyond(0.3))].concat(), &expected);
        prop_assert_eq!(&hits(Search::nearest(9)), &expected[..expected.len().min(9)]);
        let ninth = expected.get(8).map_or(1.0, |hit| hit.distance);
        prop_assert_eq!(hits(Search::nearest(9).with_ties()), hits(Search::within(ninth)));
        for (hit, shares) in expected.iter().zip(repository.shares(query.get(1), &expected, &Search::ranking()).unwrap()) {
            prop_assert!((shares.iter().map(|share| share.amount).sum::<f64>() - hit.distance).abs() < 1e-6);
        }
    }
}

#[test]
fn long_and_wide_tables_give_the_plain_scans_bits() {
    for (seed, rule) in
        (0..18).zip([MissingRule::Worst, MissingRule::Skip, MissingRule::Expected].into_iter().cycle())
    {
        for (records, columns) in [(9000, 3 + 2 * seed as usize), (if seed < 15 { 500 } else { 4100 }, 130)] {
            let (repository, queries) = case(seed, records, columns, rule);
            assert_engines_agree(&repository, &queries, seed);
        }
    }
}

/// Up to six criteria are searched through a tree, which at 70,000 rows has its greatest height.
#[test]
fn narrow_tables_give_the_plain_scans_bits() {
    for (seed, rule) in (0..48).zip([MissingRule::Worst, MissingRule::Skip, MissingRule::Expected].repeat(16))
    {
        let records = if seed < 3 { 90_000 } else { 1500 + 100 * seed as usize };
        let (repository, queries) = case(seed, records, 1 + (seed as usize + 8) / 3 % 6, rule);
        assert_engines_agree(&repository, &queries, seed);
    }
}

#[test]
fn threads_that_share_a_query_give_the_plain_scans_bits() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    for seed in 0..4 {
        let (repository, queries) = case(seed, 30_000, 8, MissingRule::Worst);
        for search in [Search::nearest(9), Search::nearest(30).with_ties(), Search::within(0.05)] {
            let expected = repository.search(&queries, &search.clone().engine(Engine::plain())).unwrap();
            let shared = search.engine(Engine::default().shared_by(4)).batch(QUERIES + 1);
            for _ in 0..5 {
                assert_eq!(pool.install(|| repository.search(&queries, &shared)).unwrap(), expected);
            }
        }
    }
}

#[test]
fn lines_of_json_are_the_serialised_answers() {
    for seed in 0..8 {
        let all = table(&mut seeded(seed), 700, 1 + seed as usize);
        let keys = Column::nominal("mrn", (0..700).map(|row| format!("P\"{row}")));
        let keyed = all.with_columns(all.columns().iter().cloned().chain([keys])).unwrap();
        for table in [all.clone(), keyed.with_role("mrn", Role::Key).unwrap()] {
            let (repository, queries) =
                (Repository::new(&rows(&table, 0..400)).unwrap(), rows(&table, 350..700));
            for search in
                [Search::nearest(5), Search::within(0.001).batch(1), Search::nearest(1).with_shares()]
            {
                let (answers, mut text) = (repository.find(&queries, &search).unwrap(), Vec::new());
                repository.write_json(&queries, &search, &mut text).unwrap().unwrap();
                let lines = answers.iter().map(|answer| serde_json::to_string(answer).unwrap() + "\n");
                assert_eq!(String::from_utf8(text).unwrap(), lines.collect::<String>());
                assert!(repository.write_json(&queries, &search, &mut &mut [0; 9][..]).unwrap().is_err());
            }
        }
    }
}

#[test]
fn threads_change_no_bit() {
    let answers = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let (repository, queries) = case(5, 700, 12, MissingRule::Worst);
            (
                repository.search(&queries, &Search::nearest(8)).unwrap(),
                repository.search_own(&Search::nearest(3)).unwrap(),
            )
        })
    };
    assert_eq!(answers(1), answers(3));
    assert_eq!(answers(1), answers(16));
}

#[test]
fn each_record_is_searched_against_all_the_others() {
    for (records, columns) in [(400, 10), (400, 3), (600, 30)] {
        let (repository, _) = case(8, records, columns, MissingRule::Worst);
        let records = repository.table().unwrap();
        for (row, matches) in repository.search_own(&Search::nearest(4)).unwrap().into_iter().enumerate() {
            let others = Search::nearest(4).filter(move |id| id.0 != row as u64).engine(Engine::plain());
            assert_eq!(matches.hits, repository.search_one(&records.record(row), &others).unwrap().hits);
        }
    }
}

#[test]
fn shards_searched_apart_give_the_bits_of_one_search() {
    let all = table(&mut seeded(3), 2000, 14);
    let (records, queries) = (rows(&all, 0..1990), rows(&all, 1990..2000));
    let whole = Repository::with_metric(
        Metric::new().missing(MissingRule::Expected).fit(&records).unwrap(),
        &records,
    )
    .unwrap();
    let sent_metric = rmp_serde::to_vec_named(whole.metric()).unwrap();
    for search in
        [Search::nearest(12), Search::nearest(12).with_ties(), Search::within(0.2), Search::beyond(0.5)]
    {
        let shard = |at: usize| -> Vec<Matches> {
            let metric: FittedMetric = rmp_serde::from_slice(&sent_metric).unwrap();
            let shard = Repository::with_metric(metric, &rows(&records, (at..1990).step_by(3))).unwrap();
            rmp_serde::from_slice(
                &rmp_serde::to_vec_named(&shard.search(&queries, &search).unwrap()).unwrap(),
            )
            .unwrap()
        };
        let shards = [shard(0), shard(1), shard(2)];
        for (query, expected) in whole.search(&queries, &search).unwrap().into_iter().enumerate() {
            assert_eq!(search.merge(shards.iter().map(|shard| shard[query].clone())).unwrap(), expected);
        }
    }
}

/// Enough correlated numbers, and rows, for blocks to be ruled out by sums of criteria.
#[test]
fn correlated_numbers_give_the_plain_scans_bits() {
    for (seed, rule) in (0..6).zip([MissingRule::Worst, MissingRule::Skip, MissingRule::Expected].repeat(2)) {
        let (mut rng, gaps) = (seeded(seed), if seed < 3 { 0.0 } else { 0.01 });
        let factors = Vec::from_iter((0..6000).map(|_| [(); 3].map(|()| rng.random::<f64>())));
        let column = |at: usize| {
            let sign = if at.is_multiple_of(5) { -1.0 } else { 1.0 };
            let cell = |factors: &[f64; 3]| match rng.random_bool(gaps) {
                true => f64::NAN,
                false => sign * factors[at % 3] + 0.02 * rng.random::<f64>(),
            };
            Column::numeric(format!("c{at}"), factors.iter().map(cell))
        };
        let all = Table::new((0..30).map(column)).unwrap();
        let (records, metric) = (rows(&all, 0..5970), Metric::new().missing(rule));
        let mut repository =
            Repository::with_metric(metric.fit(&rows(&all, 0..100)).unwrap(), &records).unwrap();
        assert_engines_agree(&repository, &rows(&all, 5970..5985), seed);
        (200..206).for_each(|id| repository.remove(&[RecordId(id)]).unwrap());
        assert_engines_agree(&repository, &rows(&all, 198..208), seed);
    }
}

#[test]
fn conditions_on_keys_and_outcomes_hold() {
    for seed in 0..6 {
        let rng = &mut seeded(seed);
        let (all, outcome) =
            (table(rng, 9000, 3), |table: Table, name| table.with_role(name, Role::Outcome).unwrap());
        let keys = Column::nominal(
            "mrn",
            (0..9000).map(|row| if row % 9 == 0 { String::new() } else { format!("P{}", row % 4000) }),
        );
        let all = all
            .with_columns(all.columns().iter().cloned().chain([keys]))
            .unwrap()
            .with_role("mrn", Role::Key)
            .unwrap();
        let repository = Repository::new(&["c1", "c2"].into_iter().fold(all.clone(), outcome)).unwrap();
        assert_conditions_hold(&repository, &rows(&all, 0..QUERIES), rng);
    }
}

/// In a long segment a removal overwrites the record where it lies.
#[test]
fn removed_records_are_never_found() {
    for (seed, rule) in (0..9).zip([MissingRule::Worst, MissingRule::Skip, MissingRule::Expected].repeat(3)) {
        let (mut repository, _) = case(seed, 6000, 4 + 3 * seed as usize, rule);
        let (before, gone) = (repository.table().unwrap(), [17, 18, 700, 4000, 4001]);
        gone.iter().for_each(|&id| repository.remove(&[RecordId(id as u64)]).unwrap());
        assert_eq!(
            repository.table().unwrap().columns(),
            rows(&before, (0..6000).filter(|row| !gone.contains(row))).columns()
        );
        let found = repository.search(&rows(&before, gone), &Search::ranking()).unwrap();
        assert!(found.iter().flat_map(|it| &it.hits).all(|hit| !gone.contains(&(hit.id.0 as usize))));
        assert_engines_agree(&repository, &rows(&before, gone), seed);
    }
}
