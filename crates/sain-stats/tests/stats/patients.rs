use sain_stats::{ConformalQuantile, Patients, stream};

#[test]
fn the_conformal_rank_counts_patients_who_have_an_error() {
    let errors = Vec::from_iter((1..=19).map(f64::from).chain([f64::NAN]));
    assert_eq!(ConformalQuantile::new(&errors, None, None, 0.95).value, Some(19.0));
    assert_eq!(ConformalQuantile::new(&errors[1..], None, None, 0.95).value, None);
    assert_eq!(ConformalQuantile::new(&[], None, None, 0.5).value, None);
    assert_eq!(ConformalQuantile::patients_needed(0.95), 19);

    // Fifty more visits of the best-predicted patient change nothing.
    let visits = [&errors[..19], &[1.0; 50]].concat();
    let groups = Vec::from_iter((0..19).chain([0; 50]));
    let quantile = ConformalQuantile::new(&visits, None, Some(&groups), 0.8);
    assert_eq!((quantile.value, quantile.patients), (Some(16.0), 19));
}

#[test]
fn samples_keep_a_patients_rows_together() {
    let groups = Vec::from_iter((0..120).map(|row| row % 30));
    let patients = Patients::new(120, Some(&groups));
    let rows = patients.sample(&mut stream(1, 0), 40);
    assert!(rows.len() == 40 && rows.iter().all(|row| rows.contains(&((row + 30) % 120))));

    let drawn = patients.bootstrap(&mut stream(1, 0), usize::MAX);
    assert_eq!(drawn.iter().map(|(_, copies)| copies).sum::<usize>(), 120);
    assert!(
        drawn.len() < 120 && drawn.iter().all(|&(row, copies)| drawn.contains(&((row + 30) % 120, copies)))
    );
}
