use sain_core::{RecordId, Table};
use sain_index::{Repository, Search};

pub(crate) fn cleveland() -> Table {
    let table =
        sain_io::read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv")).unwrap();
    table.categorical(["cp", "restecg", "thal"]).unwrap()
}

#[test]
fn cleveland_has_its_reference_neighbours() {
    let table = cleveland().ignore(["disease"]).unwrap();
    let matches = Repository::new(&table).unwrap().search_own(&Search::nearest(3)).unwrap();
    let references = [
        (0, &[(124, 0.18317518), (196, 0.20015406), (49, 0.20190162)][..]),
        (87, &[(89, 0.11477276), (253, 0.13191450)]),
    ];
    for (record, nearest) in references {
        for (hit, &(id, distance)) in matches[record].hits.iter().zip(nearest) {
            assert_eq!(hit.id, RecordId(id));
            assert!((hit.distance - distance).abs() < 5e-9, "{hit:?}");
        }
    }
}

#[test]
fn cleveland_has_its_reference_neighbourhood() {
    let table = cleveland();
    let repository = Repository::new(&table.clone().ignore(["disease"]).unwrap()).unwrap();
    let hits = repository.search_one(&table.record(0), &Search::within(0.25)).unwrap().hits;
    let diseased =
        hits.iter().filter(|hit| table.column("disease").unwrap().get(hit.id.0 as usize) == "yes".into());
    assert_eq!((hits.len(), diseased.count()), (10, 2));
}
