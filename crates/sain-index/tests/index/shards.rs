use sain_core::{Column, RecordId, Role, Scale, Table, Target};
use sain_encode::{Metric, Summary};
use sain_index::{Answer, Indexer, PartialAnswer, Repository, Search};
use sain_metric::MissingRule;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::random::{rows, seeded, table};

fn sent<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn summary_of(parts: &[Table]) -> Summary {
    let mut whole = Summary::new(&parts[0].identified().unwrap().schema());
    let empty = whole.clone();
    for part in parts {
        let mut summary = empty.clone();
        summary.add(part).and_then(|()| whole.merge(&sent(&summary))).unwrap();
    }
    whole
}

#[test]
fn shards_under_a_merged_summary_answer_as_the_whole_table_does() {
    for (seed, rule) in (0..6).zip([MissingRule::Worst, MissingRule::Skip, MissingRule::Expected].repeat(2)) {
        let all = table(&mut seeded(seed), 905, 12);
        let more = [
            Column::nominal("mrn", (0..905).map(|row| format!("P{row}"))),
            Column::numeric("stay", (0..905).map(|row| f64::from(row % 9))),
        ];
        let all = all.with_columns(all.columns().iter().cloned().chain(more)).unwrap();
        let all = all
            .with_role("mrn", Role::Key)
            .and_then(|all| all.with_role("stay", Role::Outcome)?.identified())
            .unwrap();
        let (settings, target) = (Metric::new().missing(rule), Target::numbers("stay"));
        let (parts, queries) =
            ([0..40, 40..40, 40..600, 600..900].map(|part| rows(&all, part)), rows(&all, 900..905));
        let metric = settings.fit_summary(&summary_of(&parts)).unwrap();
        let shards = Vec::from_iter(
            (0..)
                .zip(&parts)
                .map(|(at, part)| Repository::shard(sent(&metric), part, at, Some(&target)).unwrap()),
        );
        let whole = Repository::labelled(&rows(&all, 0..900), &settings, &target).unwrap();

        for search in [
            Search::nearest(9).matching("stay>2").unwrap().with_shares(),
            Search::nearest(3).with_ties(),
            Search::within(0.2),
        ] {
            let found = Vec::from_iter(
                shards.iter().rev().map(|shard| sent(&shard.find_part(&queries, &sent(&search)).unwrap())),
            );
            let shown = |answer: Answer| {
                Vec::from_iter(
                    answer
                        .neighbours
                        .into_iter()
                        .map(|it| (it.key, it.distance, it.outcome, it.shares.len())),
                )
            };
            for (query, expected) in whole.find(&queries, &search).unwrap().into_iter().enumerate() {
                let combined = search.combine(found.iter().map(|shard| shard[query].clone())).unwrap();
                assert_eq!(
                    (combined.flags.clone(), shown(combined)),
                    (expected.flags.clone(), shown(expected))
                );
            }
        }
    }
}

#[test]
fn a_summary_of_many_numbers_does_not_depend_on_their_division() {
    let cell = |row: usize| (((row * 7919) % 150_001) as f64 / 30_000.0).exp() - 20.0;
    let all = Table::new([Column::numeric("crp", (0..150_000).map(cell))]).unwrap();
    let summary = summary_of(&[rows(&all, 0..100), rows(&all, 100..90_000), rows(&all, 90_000..150_000)]);
    assert_eq!(
        summary,
        summary_of(&[rows(&all, (0..150_000).step_by(2)), rows(&all, (1..150_000).step_by(2))])
    );
    let probes = rows(&all, 0..50);
    for (scale, tolerance) in [(Scale::Range, 0.0), (Scale::Rank, 1e-4), (Scale::Robust, 1e-3)] {
        let metric = Metric::new().scale(scale);
        let [merged, exact] = [metric.fit_summary(&summary), metric.fit(&all)].map(Result::unwrap);
        let points = exact.encode(&probes).unwrap();
        let error =
            |row| (merged.unit(0, points.get(row)).unwrap() - exact.unit(0, points.get(row)).unwrap()).abs();
        assert!((0..50).all(|row| error(row) <= tolerance), "{scale:?}");
    }
}

#[test]
fn answers_that_do_not_belong_together_are_refused() {
    let ages = |ages: &[f64]| Table::new([Column::numeric("age", ages.to_vec())]).unwrap();
    let (metric, search) = (Metric::new().fit(&ages(&[40.0, 80.0])).unwrap(), Search::nearest(1));
    let shard = |number, part: &[f64]| Repository::shard(metric.clone(), &ages(part), number, None).unwrap();
    let part = |shard: &Repository, search: &Search| -> PartialAnswer {
        shard.find_part(&ages(&[50.0]), search).unwrap().remove(0)
    };
    let (first, mut second) = (shard(0, &[40.0]), shard(1, &[45.0, 60.0, 80.0]));
    let combined = |other: PartialAnswer| {
        search.combine([part(&first, &search), other]).map_err(|error| error.to_string())
    };
    assert!(combined(part(&shard(0, &[45.0]), &search)).unwrap_err().contains("twice"));
    assert!(combined(part(&second, &Search::nearest(2))).unwrap_err().contains("another search"));

    assert_eq!(second.add(&ages(&[49.0])).unwrap(), [RecordId((1 << 32) + 3)]);
    assert_eq!(combined(part(&second, &search)).unwrap().neighbours[0].distance, 0.025);
    // The scale ends at 80, so erasing that record fits it again.
    second.remove(&[RecordId((1 << 32) + 2)]).unwrap();
    assert!(combined(part(&second, &search)).unwrap_err().contains("another metric"));
    assert!(combined(part(&second.under(metric.clone()).unwrap(), &search)).is_ok());

    let plain = Repository::new(&ages(&[40.0, 80.0])).unwrap();
    let matches = plain.search(&ages(&[50.0]), &search).unwrap();
    assert!(
        plain.find_part(&ages(&[50.0]), &search).is_err()
            && search.merge([&matches[..], &matches].concat()).is_err()
    );
    assert!(serde_json::to_string(&search.filter(|_| true)).is_err());
    assert_eq!(
        serde_json::to_string(&Search::nearest(5).matching("age>=60").unwrap()).unwrap(),
        r#"{"goal":{"nearest":5},"conditions":["age>=60"]}"#
    );
}

#[test]
fn a_table_that_is_stored_in_parts_answers_as_the_whole_does() {
    let all = table(&mut seeded(11), 900, 9);
    let more = [
        Column::nominal("patient_id", (0..900).map(|row| format!("P{}", row * 7 % 250))),
        Column::nominal("ill", (0..900).map(|row| ["no", "yes"][row % 2])),
    ];
    let all = all.with_columns(all.columns().iter().cloned().chain(more)).unwrap();
    let (metric, target, folder) =
        (Metric::new().scale(Scale::Rank), Target::inferred("ill"), tempfile::tempdir().unwrap());
    let (indexer, path) =
        (Indexer::new().metric(metric.clone()).target(&target), folder.path().join("parts.sain"));
    let mut readings = 0;
    let shrinking = indexer.save(&path, |take| {
        readings += 1;
        take(rows(&all, 0..400)).and_then(|()| take(rows(&all, 400..900 - readings)))
    });
    assert!(shrinking.is_err() && folder.path().read_dir().unwrap().count() == 0);

    let indexed = indexer.save(&path, |take| {
        [0..400, 400..700, 700..900].into_iter().try_for_each(|part| take(rows(&all, part)))
    });
    let (stored, whole) =
        (Repository::open(&path).unwrap(), Repository::labelled(&all, &metric, &target).unwrap());
    assert_eq!(
        (indexed.unwrap().records, stored.cohort().unwrap().groups()),
        (900, whole.cohort().unwrap().groups())
    );
    let (queries, search) = (rows(&all, 0..20), Search::nearest(7));
    assert_eq!(stored.find(&queries, &search).unwrap(), whole.find(&queries, &search).unwrap());
}
