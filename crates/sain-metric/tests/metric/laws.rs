use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sain_metric::lattice::{BitStrings, Boolean, Lattice, Natural, Rational};
use sain_metric::{MissingRule, ScalarDistance, ScalarTerm, Total, Weights};

fn assert_metric(d: impl Fn(usize, usize) -> f64, equal: impl Fn(usize, usize) -> bool) {
    assert_eq!((d(0, 0), d(0, 1)), (0.0, d(1, 0)));
    assert_eq!(d(0, 1) == 0.0, equal(0, 1));
    assert!((0.0..=1.0).contains(&d(0, 1)));
    assert!(d(0, 2) <= d(0, 1) + d(1, 2) + 1e-12);
}

fn assert_lattice<L: Lattice<Element: Debug>>(l: &L, cells: [Option<L::Element>; 3]) {
    assert_metric(
        |i, j| l.size(&l.extended(cells[i].as_ref(), cells[j].as_ref())),
        |i, j| cells[i] == cells[j],
    );
    let [Some(x), Some(y), Some(z)] = &cells else { return };
    assert_eq!((l.meet(x, y), l.join(x, y)), (l.meet(y, x), l.join(y, x)));
    assert_eq!(l.meet(&l.meet(x, y), z), l.meet(x, &l.meet(y, z)));
    assert_eq!(l.join(&l.join(x, y), z), l.join(x, &l.join(y, z)));
    assert_eq!((&l.meet(x, &l.join(x, y)), &l.join(x, &l.meet(x, y))), (x, x));
    assert_eq!(l.meet(x, &l.join(y, z)), l.join(&l.meet(x, y), &l.meet(x, z)));
    assert_eq!(l.complement(&l.meet(x, y)), l.join(&l.complement(x), &l.complement(y)));
    assert_eq!((&l.complement(&l.complement(x)), &l.join(x, &l.bottom())), (x, x));
}

fn triples<S: Strategy + Clone>(element: S) -> impl Strategy<Value = [Option<S::Value>; 3]> {
    prop::array::uniform3(prop::option::weighted(0.8, element))
}

fn sixteenths() -> impl Strategy<Value = f64> + Clone {
    (0..=16).prop_map(|n| f64::from(n) / 16.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_five_lattices_obey_their_laws(
        booleans in triples(any::<bool>()),
        truths in triples(0..5u64),
        naturals in triples(0..=100u64),
        rationals in triples(sixteenths().prop_map(|x| x * 16.0 - 20.0)),
        bits in triples(prop::collection::vec(any::<bool>(), 6)),
    ) {
        assert_lattice(&Boolean, booleans);
        assert_lattice(&Natural::n_valued(5).unwrap(), truths);
        assert_lattice(&Natural::new(100).unwrap(), naturals);
        assert_lattice(&Rational::new(-20.0, -4.0).unwrap(), rationals);
        assert_lattice(&BitStrings { length: 6 }, bits);
    }

    #[test]
    fn the_worst_rule_keeps_a_metric(cells in triples(sixteenths())) {
        for distance in [ScalarDistance::Difference, ScalarDistance::Lattice, ScalarDistance::Mismatch] {
            let (term, at) = (ScalarTerm::worst(distance), |i: usize| cells[i].unwrap_or(f64::NAN));
            assert_metric(|i, j| term.between(at(i), at(j)).unwrap(), |i, j| cells[i] == cells[j]);
        }
    }

    #[test]
    fn the_expected_rule_is_the_plain_mean(column in prop::collection::vec(sixteenths(), 1..30), x in sixteenths()) {
        for distance in [ScalarDistance::Difference, ScalarDistance::Lattice, ScalarDistance::Mismatch] {
            let mean = |x| column.iter().map(|&y| distance.between(x, y).unwrap()).sum::<f64>() / column.len() as f64;
            let term = ScalarTerm::fit(distance.clone(), MissingRule::Expected, column.clone());
            let both = column.iter().map(|&y| mean(y)).sum::<f64>() / column.len() as f64;
            prop_assert!((term.between(x, f64::NAN).unwrap() - mean(x)).abs() < 1e-12);
            prop_assert!((term.between(f64::NAN, f64::NAN).unwrap() - both).abs() < 1e-12);
        }
    }

    #[test]
    fn a_bound_is_never_above_a_term(
        column in prop::collection::vec(sixteenths(), 3..9),
        query in prop::option::of(sixteenths()),
    ) {
        let mut ends = column[..3].to_vec();
        ends.sort_by(f64::total_cmp);
        let query = query.unwrap_or(f64::NAN);
        for distance in [ScalarDistance::Difference, ScalarDistance::Lattice, ScalarDistance::Mismatch] {
            for rule in [MissingRule::Worst, MissingRule::Skip, MissingRule::Expected] {
                let term = ScalarTerm::fit(distance.clone(), rule, column.clone());
                prop_assert!(term.least(query, ends[0], ends[2]) <= term.between(query, ends[1]).map(|d| d + 1e-12));
            }
        }
    }

    #[test]
    fn the_order_of_terms_changes_no_bit(terms in prop::collection::vec((0.01..9.0f64, 0.0..1.0f64), 1..40)) {
        let weights = Weights::new(&terms.iter().map(|term| term.0).collect::<Vec<_>>()).unwrap();
        let (mut forwards, mut backwards) = (Total::default(), Total::default());
        (0..terms.len()).for_each(|j| forwards.add(weights[j], Some(terms[j].1)));
        (0..terms.len()).rev().for_each(|j| backwards.add(weights[j], Some(terms[j].1)));
        prop_assert_eq!(forwards, backwards);
    }
}

#[test]
fn the_lattice_distance_of_close_values_is_large() {
    let d = |x, y| ScalarDistance::Lattice.between(x, y).unwrap();
    assert_eq!([d(0.50, 0.51), d(0.40, 0.41), d(0.40, 0.0)], [0.50, 0.41, 0.40]);
}

#[test]
fn a_long_column_has_nearly_its_exact_mean_distance() {
    let term = ScalarTerm::fit(
        ScalarDistance::Difference,
        MissingRule::Expected,
        (0..=100_000).map(|i| f64::from(i) / 1e5),
    );
    assert!((term.between(0.2, f64::NAN).unwrap() - 0.34).abs() < 1e-5);
    assert!((term.between(f64::NAN, f64::NAN).unwrap() - 1.0 / 3.0).abs() < 1e-5);
}

#[test]
fn bad_weights_are_refused() {
    for weights in [[-1.0, 1.0], [f64::NAN, 1.0], [f64::INFINITY, 1.0], [0.0, 0.0]] {
        assert!(Weights::new(&weights).is_err(), "{weights:?}");
    }
    assert_eq!(*Weights::new(&[f64::MAX, f64::MAX]).unwrap(), [0.5, 0.5]);
}
