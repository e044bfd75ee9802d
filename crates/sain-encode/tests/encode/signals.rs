use std::f64::consts::TAU;

use sain_core::{
    Column, Field, Kind, Result, Role, Signal, SignalScale, SignalView, SpikeRule, Table, Value,
};
use sain_encode::{
    Encoder, FeatureMatrix, Features, SignalSummary, SoundBands, SpectralBands, SpikeEncoder, Windows,
    candidate_views,
};
use sain_metric::Warping;

use crate::{assert_close, assert_refused, column, distances_from_first};

const AUTO: Kind = Kind::Signal(SignalView::Auto);

fn wave(length: usize, speed: f64, phase: f64) -> Vec<f64> {
    (0..length).map(|t| (speed * t as f64 + phase).sin()).collect()
}

fn tone(hertz: f64, rate: f64) -> Signal {
    Signal::new(wave(rate as usize / 2, TAU * hertz / rate, 0.0)).expect("finite samples").with_rate(rate)
}

fn spikes(samples: &[f64], rule: SpikeRule) -> Result<Vec<i8>> {
    let encoder = SpikeEncoder::fit(&column(AUTO, [samples.to_vec()]), rule)?;
    Ok(encoder.spikes(&Signal::new(samples)?)?.channel(0).collect())
}

#[test]
fn the_four_spike_rules_match_hand_worked_trains() -> Result<()> {
    let (samples, threshold) = ([0.0, 0.5, 1.0, 4.0, 4.0, 3.0, 0.0], Some(1.0));
    assert_eq!(spikes(&samples, SpikeRule::Sign)?, [0, 1, 1, 1, 0, -1, -1]);
    assert_eq!(spikes(&samples, SpikeRule::Threshold { threshold })?, [0, 0, 0, 1, 0, 0, -1]);
    // The base is 0, 0, 0, 1, 2, 3, 3.
    assert_eq!(spikes(&samples, SpikeRule::StepForward { threshold })?, [0, 0, 1, 1, 1, 0, -1]);
    // The base is 0, 0.25, 0.75, 2.5, 4, 3.5 from the second sample on.
    assert_eq!(spikes(&samples, SpikeRule::MovingWindow { window: 2, threshold })?, [0, 0, 0, 1, 1, -1, -1]);
    Ok(())
}

#[test]
fn a_threshold_is_learned_for_each_channel_and_a_flat_one_is_silent() -> Result<()> {
    let signal = Signal::from_channels([[0.0, 1.0, -2.0], [0.1, 0.1, 0.1]])?;
    for rule in
        [SpikeRule::StepForward { threshold: None }, SpikeRule::MovingWindow { window: 3, threshold: None }]
    {
        let encoder = SpikeEncoder::fit(&column(AUTO, [signal.clone()]), rule)?;
        assert_eq!(encoder.thresholds(), [2.0 + 0.5 * 1.0, 0.0]);
        assert_eq!(encoder.spikes(&signal)?.counts(1), (0, 0));
    }
    Ok(())
}

#[test]
fn time_weights_count_in_the_record_distance() -> Result<()> {
    let trains = [vec![1.0, 1.0, -1.0, 0.0, 1.0], vec![1.0, 0.0, 1.0, 0.0, 1.0]];
    for (euclidean, expected) in [(false, 0.2 * 0.5 + 0.4), (true, f64::sqrt(0.2 * 0.25 + 0.4))] {
        let time_weights = vec![0.1, 0.2, 0.4, 0.2, 0.1];
        let view = SignalView::Spikes { rule: SpikeRule::Given, time_weights, euclidean };
        assert_close(
            &distances_from_first(&column(Kind::Signal(view), trains.clone()))?,
            &[0.0, expected],
            1e-12,
        );
    }
    Ok(())
}

#[test]
fn warping_matches_dtaidistance() {
    let single = |samples: Vec<f64>| samples.into_iter().map(|x| x as f32).collect::<Vec<f32>>();
    let mut query = Warping::new(&single(wave(40, 0.3, 0.0)), 1, 0.1);
    let costs = [33, 40].map(|length| query.cost(&single(wave(length, 0.4, 1.0)), f64::INFINITY));
    // dtw.distance(a, b, window=5) ** 2
    assert_close(&costs, &[8.720_671, 18.797_465], 1e-4);
}

#[test]
fn warping_forgives_a_delay_that_a_rigid_comparison_does_not() -> Result<()> {
    let beat = |at: f64, height: f64| {
        (0..100).map(|t| height * (-(t as f64 - at).powi(2) / 8.0).exp()).collect::<Vec<_>>()
    };
    let from_first = |band, scale| {
        let beats = [beat(40.0, 1.0), beat(47.0, 1.0), beat(40.0, 0.6)];
        distances_from_first(&column(Kind::Signal(SignalView::Warping { band, scale }), beats))
    };
    let (warped, rigid) = (from_first(0.1, SignalScale::Shared)?, from_first(0.0, SignalScale::Shared)?);
    assert!(warped[1] < 1e-6 && warped[2] > 0.1 && rigid[1] > rigid[2]);
    for scale in [SignalScale::Standard, SignalScale::Unit] {
        assert!(from_first(0.0, scale)?[2] < 1e-6, "height does not count");
    }
    Ok(())
}

#[test]
fn a_change_of_unit_or_offset_changes_no_distance() -> Result<()> {
    let signals = |factor: f64, offset: f64| {
        (0..6).map(move |at| {
            wave(90 + at, 0.2 + 0.1 * at as f64, 0.3).iter().map(|x| x * factor + offset).collect::<Vec<_>>()
        })
    };
    // With few cells every pair is sampled, so the typical distance is the same too.
    for view in
        [SignalView::warping(), SignalView::Summary, SignalView::spectrum(), SignalView::spike_rates()]
    {
        let in_unit = |factor, offset| {
            distances_from_first(&column(Kind::Signal(view.clone()), signals(factor, offset)))
        };
        assert_close(&in_unit(1e-3, 4e3)?, &in_unit(1.0, 0.0)?, 1e-3);
    }
    Ok(())
}

#[test]
fn summaries_have_their_closed_forms() -> Result<()> {
    // One cell has no spread to be divided by, and this one is on its own scale already.
    let square = column(AUTO, [vec![1.0, -1.0, 1.0, -1.0]]);
    let expected = [0.0, -1.0, 1.0, 1.0, 0.0, 2f64.ln(), 1.5f64.ln(), 2f64.ln(), 0.0, 0.0, -0.125, 0.75];
    assert_close(&SignalSummary::fit(&square)?.encode(&square.get(0))?, &expected, 1e-3);
    Ok(())
}

#[test]
fn one_band_holds_all_of_a_signal_s_variance() -> Result<()> {
    for length in [100, 128, 5000] {
        let signal = column(AUTO, [wave(length, 1.0, 0.0)]);
        assert_close(&SpectralBands::fit(&signal, 1)?.encode(&signal.get(0))?, &[1f64.ln()], 0.01);
    }
    Ok(())
}

#[test]
fn a_tone_falls_in_its_mel_band_at_any_rate() -> Result<()> {
    let sounds = column(AUTO, [tone(1000.0, 16_000.0), tone(1000.0, 44_100.0), tone(1400.0, 16_000.0)]);
    let loudness = SoundBands::fit(&sounds, 32)?.transform(&sounds)?;
    let loudest =
        |row: usize| (0..32).max_by(|&a, &b| loudness[[row, 2 * a]].total_cmp(&loudness[[row, 2 * b]]));
    // 1 kHz is 1,000 mel, and 8 kHz is 2,840.
    assert_eq!([loudest(0), loudest(1)], [Some(32 * 1000 / 2840); 2]);
    assert!((loudness[[0, 22]] - loudness[[1, 22]]).abs() < 0.2);
    let distances = distances_from_first(&sounds)?;
    assert!(distances[1] < distances[2] / 2.0, "{distances:?}");
    assert_eq!(candidate_views(&sounds)[0], Kind::Signal(SignalView::sound()));
    Ok(())
}

#[test]
fn dense_features_are_centred_and_a_gap_is_zeros() -> Result<()> {
    let cells = (0..9).map(|at| (at != 4).then(|| wave(50 + at, 0.2 + 0.1 * at as f64, 0.0)));
    let signals = column(AUTO, cells);
    for kind in candidate_views(&signals) {
        let (_, FeatureMatrix::Dense(matrix)) =
            Features::fit_transform(&signals.with_field(Field::new("x", kind))?)?
        else {
            panic!("signals have dense features")
        };
        assert!(matrix.columns().into_iter().all(|feature| feature.sum().abs() < 1e-4));
        assert!((matrix.iter().map(|&x| f64::from(x * x)).sum::<f64>() - 8.0).abs() < 1e-3);
        assert!(matrix.row(4).iter().all(|&x| x == 0.0));
    }
    Ok(())
}

#[test]
fn faults_name_their_row_or_setting() -> Result<()> {
    let (one, two) = (Signal::new([0.0, 1.0])?, Signal::from_channels([[0.0, 2.0], [1.0, 0.0]])?);
    for kind in candidate_views(&column(AUTO, [one.clone()])) {
        assert_refused(
            &column(kind, [one.clone(), two.clone(), one.clone()]),
            &["row 1", "\"x\"", "2 channels"],
        );
    }
    assert_refused(&column(AUTO, [vec![-1e308, 1e308]]), &["\"x\"", "overflows"]);
    let refused = |view, words| assert_refused(&column(Kind::Signal(view), [two.clone()]), words);
    refused(SignalView::spikes(SpikeRule::Given), &["row 0", "2 is not a spike"]);
    refused(SignalView::spikes(SpikeRule::Threshold { threshold: Some(f64::NAN) }), &["threshold"]);
    refused(SignalView::Warping { band: 12.0, scale: SignalScale::Shared }, &["band is 12"]);
    refused(SignalView::Spectrum { bands: 0 }, &["bands is 0"]);
    Ok(())
}

#[test]
fn the_windows_of_one_recording_form_a_group() -> Result<()> {
    let recordings = column(AUTO, [Some(wave(10, 1.0, 0.0)), None, Some(wave(3, 1.0, 0.0))]);
    let table = Table::new([recordings, Column::numeric("age", [50.0, 60.0, 70.0])])?;
    let windows = Windows::new(4).step(3).table(&table, "x")?;
    let numbers = |name| windows.column(name).map(|column| column.numbers().unwrap_or_default().to_vec());
    assert_eq!(
        (numbers("age")?, numbers("x_start")?),
        (vec![50.0, 50.0, 50.0, 60.0, 70.0], vec![0.0, 3.0, 6.0, 0.0, 0.0])
    );
    assert_eq!(windows.column("x")?.get(2), Signal::new(&wave(10, 1.0, 0.0)[6..])?.into());
    let groups: Vec<Value> = windows.column_with_role(Role::Group).expect("a group").values().collect();
    assert_eq!(groups, ["0", "0", "0", "1", "2"].map(Value::from));
    assert_eq!(windows.criteria().columns().len(), 2);

    assert!(
        Windows::new(4).step(0).table(&table, "x").is_err() && Windows::new(4).table(&table, "age").is_err()
    );
    let too_many = Windows::new(50_000).step(1).cut(&Signal::new(vec![0.0; 100_000])?);
    assert!(matches!(too_many, Err(sain_core::Error::Limit { .. })));
    Ok(())
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn the_nearest_eeg_recording_has_the_class_that_numpy_finds() -> Result<()> {
    let folder = std::env::var("SAIN_DATA").expect("SAIN_DATA");
    let recording = |number: usize| {
        let text =
            std::fs::read_to_string(format!("{folder}/neucube-eeg/sam{number}_eeg.csv")).expect("a file");
        let samples: Vec<f64> = text
            .lines()
            .flat_map(|line| line.split(','))
            .map(|x| x.trim().parse().expect("a number"))
            .collect();
        Signal::from_channels(
            (0..14).map(|channel| samples[channel..].iter().step_by(14).copied().collect::<Vec<_>>()),
        )
    };
    let recordings: Vec<Signal> = (1..=60).map(recording).collect::<Result<_>>()?;
    for (view, expected) in [(SignalView::spikes(SpikeRule::Sign), 34), (SignalView::spike_rates(), 57)] {
        let table = Table::new([column(Kind::Signal(view), recordings.clone())])?;
        let metric = sain_encode::Metric::new().fit(&table)?;
        let points = metric.encode(&table)?;
        let distance = |a, b| metric.distance(points.get(a), points.get(b)).expect("a distance");
        let nearest = |row| {
            (0..60)
                .filter(|&other| other != row)
                .min_by(|&a, &b| distance(row, a).total_cmp(&distance(row, b)))
        };
        // Each class is 20 successive recordings.
        assert_eq!(
            (0..60).filter(|&row| nearest(row).is_some_and(|other| other / 20 == row / 20)).count(),
            expected
        );
    }
    Ok(())
}
