use std::collections::HashSet;

use approx::assert_abs_diff_eq;
use rand::RngExt;
use rand::seq::SliceRandom;
use sain_core::{Column, Role, Table};
use sain_infer::{Matched, Matching};

use crate::fixtures::{GAP, rng, unit};

fn treated() -> Matching {
    Matching::new("drug=1").unwrap()
}

/// A high `x` makes treatment likelier. Values are rounded to `steps` in the unit.
fn study(rows: usize, steps: f64) -> Table {
    let rng = &mut rng(1);
    let [x, y] =
        [(); 2].map(|()| Vec::from_iter((0..rows).map(|_| (rng.random::<f64>() * steps).round() / steps)));
    let drug = unit("drug", x.iter().map(|x| f64::from(rng.random_bool(0.6 * x * x))));
    let site = Column::nominal("site", (0..rows).map(|_| ["a", "b", "c"][rng.random_range(0..3)]));
    let key = Column::nominal("mrn", (0..rows).map(|row| format!("P{row}")));
    Table::new([unit("x", x), unit("y", y), site, drug, key]).unwrap().with_role("mrn", Role::Key).unwrap()
}

fn sets(matched: &Matched) -> Vec<Vec<u64>> {
    let ids = |set: &sain_infer::MatchedSet| {
        [set.treated.0].into_iter().chain(set.controls.iter().map(|hit| hit.id.0)).collect()
    };
    matched.sets.iter().map(ids).collect()
}

#[test]
fn the_matches_are_those_of_a_plain_greedy_scan() {
    let table = study(900, 1e9);
    let [x, y, drug] = ["x", "y", "drug"].map(|name| table.column(name).unwrap().numbers().unwrap());
    let site = table.column("site").unwrap().to_labels();
    for (k, caliper) in [(1, 1.0), (3, 0.04), (9, 1.0)] {
        let mut is_free = Vec::from_iter(drug.iter().map(|&drug| drug == 0.0));
        let nearest = |row: usize, is_free: &[bool]| {
            let controls = (0..900).filter(|&other| is_free[other] && site.code(other) == site.code(row));
            let distances =
                controls.map(|other| (((x[row] - x[other]).abs() + (y[row] - y[other]).abs()) / 2.0, other));
            distances.filter(|it| it.0 <= caliper).min_by(|a, b| a.0.total_cmp(&b.0))
        };
        let turns = (0..900).filter(|&row| drug[row] == 1.0);
        let mut turns =
            Vec::from_iter(turns.filter_map(|row| Some((nearest(row, &is_free)?.0, vec![row as u64]))));
        turns.sort_by(|a, b| a.0.total_cmp(&b.0));
        for _ in 0..k {
            for (_, set) in &mut turns {
                if let Some((_, control)) = nearest(set[0] as usize, &is_free) {
                    is_free[control] = false;
                    set.push(control as u64);
                }
            }
        }
        let expected: HashSet<Vec<u64>> =
            turns.into_iter().map(|it| it.1).filter(|set| set.len() > 1).collect();
        let matched = treated().propensity(false).k(k).caliper(caliper).exact(["site"]).fit(&table).unwrap();
        assert_eq!(HashSet::from_iter(sets(&matched)), expected);
        assert_eq!(matched.sets.len() + matched.unmatched.len(), matched.treated);
    }
}

#[test]
fn row_order_decides_nothing_even_among_ties() {
    let table = study(1500, 4.0);
    let mut rows = Vec::from_iter(0..1500);
    rows.shuffle(&mut rng(2));
    let [a, b] = [table.clone(), table.select(&rows).renumbered()].map(|table| {
        let matched = treated().k(2).fit(&table).unwrap();
        let used: HashSet<u64> = sets(&matched).concat().into_iter().collect();
        assert_eq!(used.len(), 3 * matched.treated);
        let rows = matched.rows(&table).unwrap();
        (Vec::from_iter((0..rows.len()).map(|row| rows.record(row))), matched.balance)
    });
    assert_eq!(a, b);
}

#[test]
fn ties_favour_no_outcome() {
    let columns = [
        unit("x", vec![0.5; 20_000]),
        unit("drug", (0..20_000).map(|row| f64::from(row < 2000))),
        unit("died", (0..20_000).map(|row| f64::from(row >= 11_000))),
    ];
    let matched =
        treated().fit(&Table::new(columns).unwrap().with_role("died", Role::Outcome).unwrap()).unwrap();
    let died = matched.sets.iter().filter(|set| set.controls[0].id.0 >= 11_000).count();
    assert!(matched.sets.len() == 2000 && (920..1080).contains(&died), "{died}");
}

#[test]
fn standardised_differences_follow_their_definition() {
    let table = Table::new([
        unit("x", [0.5, 0.7, 0.1, 0.4, 0.55, 0.75]),
        Column::nominal("sex", ["m", "m", "f", "m", "m", "m"]),
        unit("drug", [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]),
    ]);
    let matched = treated().k(2).caliper(0.06).fit(&table.unwrap()).unwrap();
    assert_eq!(HashSet::from_iter(sets(&matched)), HashSet::from([vec![0, 4, 3], vec![1, 5]]));
    let [x, sex] = &matched.balance[..] else { panic!("{:?}", matched.balance) };
    let spread = f64::sqrt((0.02 + 0.075) / 2.0);
    let found = [x.before, x.after, sex.before, sex.after].map(|gap| gap.standardised.unwrap());
    let expected = [0.15 / spread, -0.0125 / spread, 0.25 / f64::sqrt(0.1875 / 2.0), 0.0];
    assert_abs_diff_eq!(found[..], expected[..], epsilon = 1e-12);
    assert_eq!(sex.name, "sex=m");
}

#[test]
fn matching_restores_balance() {
    let matched = treated().caliper(0.02).fit(&study(3000, 1e9)).unwrap();
    assert!(matched.balance[0].before.standardised.unwrap() > 1.0);
    assert!(matched.balance.iter().all(|balance| balance.is_balanced()), "{:?}", matched.balance);
}

#[test]
fn the_one_criterion_in_twenty_that_decided_treatment_is_balanced() {
    let rng = &mut rng(3);
    let criteria = Vec::from_iter((0..20).map(|_| Vec::from_iter((0..1500).map(|_| rng.random::<f64>()))));
    let drug = unit("drug", criteria[0].iter().map(|x| f64::from(rng.random_bool(0.4 * x * x))));
    let columns = criteria.iter().enumerate().map(|(at, cells)| unit(&format!("c{at}"), cells.clone()));
    let table = Table::new(columns.chain([drug])).unwrap();
    let after = |matching: Matching| matching.fit(&table).unwrap().balance[0].after.standardised.unwrap();
    let (plain, scored) = (after(treated().propensity(false)), after(treated()));
    assert!(plain > 0.3 && scored.abs() < 0.1, "{plain}, {scored}");

    // The caliper and the distances are still those of the criteria alone.
    let matched = treated().k(2).caliper(0.19).fit(&table).unwrap();
    assert!(!matched.sets.is_empty() && !matched.unmatched.is_empty());
    for (set, hit) in matched.sets.iter().flat_map(|set| set.controls.iter().map(move |hit| (set, hit))) {
        let apart =
            |cells: &Vec<f64>| (cells[set.treated.0 as usize] - cells[hit.id.0 as usize]).abs() / 20.0;
        assert!(
            (criteria.iter().map(apart).sum::<f64>() - hit.distance).abs() < 1e-9 && hit.distance <= 0.19
        );
    }
}

#[test]
fn a_patient_is_used_once_and_is_never_their_own_control() {
    let table = Table::new([
        Column::nominal("patient_id", ["A", "A", "A", "B", "C", "C", "D", "E"]),
        unit("x", [0.5, 0.5, 0.3, 0.6, 0.51, 0.62, 0.9, 0.6]),
        unit("drug", [1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, GAP]),
    ]);
    let table = table.unwrap().with_role("patient_id", Role::Group).unwrap();
    let matched = treated().fit(&table).unwrap();
    assert_eq!((sets(&matched), matched.treated, matched.controls), (vec![vec![0, 4], vec![3, 6]], 2, 2));
    let rows = matched.rows(&table).unwrap();
    assert_eq!(Vec::from_iter(rows.columns().iter().map(Column::name)), ["pair", "row", "x", "drug"]);
}

#[test]
fn what_cannot_be_matched_is_named() {
    let table = study(50, 10.0);
    let faults = [
        (Matching::new("drug=7").unwrap(), "no record has drug=7"),
        (Matching::new("x>=0").unwrap(), "none can be a control"),
        (treated().k(0), "k is 0"),
        (treated().caliper(2.5), "caliper is 2.5"),
        (treated().exact(["ward"]), "no column \"ward\""),
    ];
    for (matching, words) in faults {
        assert!(matching.fit(&table).unwrap_err().to_string().contains(words), "{words}");
    }
}
