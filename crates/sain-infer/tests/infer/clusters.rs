use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{Column, Table};
use sain_infer::{Clustering, Density, KMedoids};

use crate::fixtures::{GAP, cleveland, rng, unit};

fn sizes(clustering: &Clustering) -> Vec<usize> {
    clustering.clusters.iter().map(|cluster| cluster.size).collect()
}

/// Three groups of equal size, whose rows take turns.
fn three_groups(rows: usize) -> Table {
    let rng = &mut rng(3);
    let level = unit("level", (0..rows).map(|row| 0.4 * (row % 3) as f64 + 0.1 * rng.random::<f64>()));
    let ward = Column::nominal("ward", (0..rows).map(|row| ["a", "b", "c"][row % 3]));
    Table::new([level, ward, unit("noise", (0..rows).map(|_| 0.2 * rng.random::<f64>()))]).unwrap()
}

fn finds_the_three_groups(clustering: &Clustering) -> bool {
    let found = &clustering.assignments;
    sizes(clustering) == [found.len() / 3; 3] && (0..found.len()).all(|row| found[row] == found[row % 3])
}

/// The medoids are the best of all pairs, by a search in NumPy; the silhouette is scikit-learn's.
#[test]
fn two_medoids_of_cleveland_are_the_best_pair() {
    let model = KMedoids::new().k(2).fit(cleveland().table()).unwrap();
    let clustering = model.clustering();
    assert_eq!(
        Vec::from_iter(clustering.clusters.iter().map(|c| (c.medoid.0, c.size))),
        [(190, 171), (76, 132)]
    );
    assert_abs_diff_eq!(clustering.silhouette.unwrap(), 0.256885371948658, epsilon = 1e-7);
    assert_eq!(model.predict(cleveland().table()).unwrap(), clustering.assignments);
    let phrases: Vec<String> = clustering.clusters[1].distinctions.iter().map(ToString::to_string).collect();
    assert!(phrases[0].starts_with("exang: 1 in"), "{phrases:?}");
}

/// The expected figures are scikit-learn's DBSCAN on the same distances, with each border record
/// then moved to its nearest dense one.
#[test]
fn density_clusters_of_cleveland_match_dbscan() {
    let model = Density::new().delta(0.1).k(5).fit(cleveland().table()).unwrap();
    assert_eq!((sizes(model.clustering()), model.clustering().unassigned()), (vec![150, 8, 8, 5], 132));
}

#[test]
fn the_silhouette_chooses_k_and_each_cluster_is_described() {
    let model = KMedoids::new().fit(&three_groups(90)).unwrap();
    assert!(finds_the_three_groups(model.clustering()));
    assert_eq!(Vec::from_iter(model.silhouettes_by_k().iter().map(|tried| tried.0)), Vec::from_iter(2..=10));
    for cluster in &model.clustering().clusters {
        let ward = cluster.record.get("ward").unwrap();
        assert!(
            cluster.distinctions.iter().any(|d| d.to_string() == format!("ward: {ward} in 100% against 0%"))
        );
        assert_ne!(cluster.distinctions[0].criterion, "noise");
    }
}

#[test]
fn a_hundred_thousand_rows_are_clustered_from_a_sample() {
    let model = KMedoids::new().k_range(2..=4).sample(300).fit(&three_groups(100_002)).unwrap();
    assert!(finds_the_three_groups(model.clustering()));
    assert_eq!(model.clustering().silhouettes.iter().flatten().count(), 300);
}

#[test]
fn density_follows_a_chain_and_any_thread_count_gives_the_same() {
    let table = three_groups(3000);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            (
                Density::new().delta(0.01).fit(&table).unwrap(),
                KMedoids::new().sample(200).fit(&table).unwrap(),
            )
        })
    };
    let (one, many) = (on(1), on(5));
    assert!(finds_the_three_groups(one.0.clustering()));
    assert_eq!((one.0, one.1.clustering()), (many.0, many.1.clustering()));
}

#[test]
fn the_default_delta_makes_nine_in_ten_dense() {
    let table = Table::new([unit("x", (0..10).map(|at| f64::from(at) / 100.0).chain([0.9]))]).unwrap();
    let model = Density::new().k(2).fit(&table).unwrap();
    assert_eq!(
        (model.delta(), sizes(model.clustering()), model.clustering().unassigned()),
        (0.01, vec![10], 1)
    );
}

#[test]
fn identical_rows_one_row_and_blank_rows_work() {
    let same = Table::new([unit("x", std::iter::repeat_n(0.5, 5000).chain([GAP]))]).unwrap();
    let (medoids, density) =
        (KMedoids::new().k(3).sample(100).fit(&same).unwrap(), Density::new().fit(&same).unwrap());
    for clustering in [medoids.clustering(), density.clustering()] {
        assert_eq!(
            (sizes(clustering), clustering.assignments[5000], clustering.silhouette),
            (vec![5000], None, None)
        );
    }
    assert_eq!(sizes(KMedoids::new().fit(&same.select(&[0])).unwrap().clustering()), [1]);
    assert_eq!(Density::new().fit(&same.select(&[0])).unwrap().clustering().unassigned(), 1);
    assert!(
        KMedoids::new().fit(&same.select(&[])).is_err() && Density::new().fit(&same.select(&[])).is_err()
    );
    assert!(KMedoids::new().k(0).fit(&same).is_err() && Density::new().delta(GAP).fit(&same).is_err());
}

#[test]
fn an_identifier_plays_no_part() {
    let table = three_groups(90);
    let id = Column::numeric("patient_id", (0..90).map(|row| f64::from(1000 + row * 37 % 90)));
    let with_id = Table::new(table.columns().iter().cloned().chain([id])).unwrap();
    assert_eq!(
        KMedoids::new().fit(&with_id).unwrap().clustering(),
        KMedoids::new().fit(&table).unwrap().clustering()
    );
    assert_eq!(Density::new().fit(&with_id).unwrap(), Density::new().fit(&table).unwrap());
    assert_eq!(sain_infer::Markers::new().low(["level"]).fit(&with_id).unwrap().left_out, ["ward", "noise"]);
}

#[test]
fn copies_count_towards_density_and_are_searched_once() {
    let x = std::iter::repeat_n(0.1, 30_000).chain([0.5; 3]).chain([0.52, 0.54]).chain([0.9; 4]);
    let searches = std::sync::Arc::new(std::sync::Mutex::new(0));
    let seen = searches.clone();
    let progress = sain_core::Progress::new(move |_, total| *seen.lock().unwrap() = total);
    let model =
        Density::new().delta(0.03).progress(progress).fit(&Table::new([unit("x", x)]).unwrap()).unwrap();
    assert_eq!((sizes(model.clustering()), model.clustering().unassigned()), (vec![30_000, 5], 4));
    assert_eq!(*searches.lock().unwrap(), 2 * 5);
}
