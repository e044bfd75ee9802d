use rand::RngExt;
use sain_core::{Cohort, Column, Table};
use sain_eval::{Folds, Split};

use crate::support::{classes, rng, uniform};

fn one_in_five(rows: usize) -> Cohort {
    classes(&uniform(rows, 4, &mut rng(1)), (0..rows).map(|row| row % 5 == 0))
}

/// Whether some fold has a key on both sides.
fn splits(split: &Split, key: impl Fn(usize) -> usize) -> bool {
    split
        .folds()
        .iter()
        .any(|fold| fold.train().iter().any(|&a| fold.test().iter().any(|&b| key(a) == key(b))))
}

#[test]
fn each_repeat_tests_every_row_once_in_even_strata() {
    let split = Folds::new().repeats(2).split(&one_in_five(103)).unwrap();
    let (first, second) = split.folds().split_at(10);
    assert_ne!(first[0].test(), second[0].test());
    for repeat in [first, second] {
        let mut tested: Vec<usize> = repeat.iter().flat_map(|fold| fold.test().to_vec()).collect();
        tested.sort_unstable();
        assert_eq!(tested, Vec::from_iter(0..103));
        for fold in repeat {
            assert!((10..=11).contains(&fold.test().len()) && fold.train().len() + fold.test().len() == 103);
            assert!((2..=3).contains(&fold.test().iter().filter(|&row| row % 5 == 0).count()));
        }
    }
}

#[test]
fn a_hold_out_takes_its_share_of_each_class_and_is_never_empty() {
    let split = Folds::hold_out(0.25).split(&one_in_five(100)).unwrap();
    let [fold] = split.folds() else { panic!("a hold-out is one fold") };
    assert_eq!((fold.test().len(), fold.test().iter().filter(|&row| row % 5 == 0).count()), (25, 5));
    for share in [0.001, 0.999] {
        let split = Folds::hold_out(share).split(&one_in_five(5)).unwrap();
        assert!((1..5).contains(&split.folds()[0].test().len()));
    }
}

#[test]
fn groups_stay_together_unless_the_user_says_otherwise() {
    let cohort = one_in_five(90).with_groups((0..90).map(|row| row % 23).collect()).unwrap();
    for folds in [Folds::new(), Folds::hold_out(0.3), Folds::leave_one_out(), Folds::k_fold(50)] {
        assert!(!splits(&folds.split(&cohort).unwrap(), |row| row % 23));
    }
    let random = Folds::new().ungrouped().split(&cohort).unwrap();
    assert!(splits(&random, |row| row % 23) && random.notes()[0].contains("too high"));
}

#[test]
fn copies_stay_together_but_chance_matches_of_a_coarse_table_do_not() {
    let copied = one_in_five(80).select(&Vec::from_iter((0..281).map(|row| row % 80)));
    let split = Folds::new().split(&copied).unwrap();
    assert!(!splits(&split, |row| row % 80) && split.notes()[0].starts_with("201 records"));

    let mut rng = rng(2);
    let flag = |at| Column::numeric(format!("x{at}"), (0..300).map(|_| f64::from(rng.random_bool(0.3))));
    let coarse = classes(&Table::new((0..8).map(flag)).unwrap(), (0..300).map(|row| row % 2 == 0));
    assert_eq!(Folds::leave_one_out().split(&coarse).unwrap().folds().len(), 300);
}

#[test]
fn impossible_splits_are_errors() {
    for folds in [Folds::k_fold(1), Folds::hold_out(1.0), Folds::hold_out(f64::NAN), Folds::new().repeats(0)]
    {
        assert!(folds.split(&one_in_five(20)).is_err());
    }
    assert!(Folds::k_fold(1001).split(&one_in_five(1002)).is_err());
    assert!(Folds::new().split(&one_in_five(20).with_groups(vec![7; 20]).unwrap()).is_err());
}
