use sain_core::{Column, Image, ImageView, Kind, Result, Value};
use sain_encode::Encoder;

use crate::{assert_close, assert_refused, column, distances_from_first};

/// A thin ring or a thin cross, drawn at any size and moved right by a share of it.
fn figure(is_ring: bool, side: usize, shift: f32) -> Result<Image> {
    let pixel = |at: usize| {
        let [x, y] = [at % side, at / side].map(|along| (along as f32 + 0.5) / side as f32 - 0.5);
        let off_line = if is_ring { (x - shift).hypot(y) - 0.25 } else { (x - shift).abs().min(y.abs()) };
        255.0 * (-(off_line / 0.03).powi(2)).exp()
    };
    Image::new(side, side, (0..side * side).map(pixel).collect::<Vec<f32>>())
}

#[test]
fn the_grey_descriptor_tolerates_a_shift_and_another_size() -> Result<()> {
    let images =
        [figure(true, 32, 0.0)?, figure(true, 32, 0.0625)?, figure(true, 100, 0.0)?, figure(false, 32, 0.0)?];
    let distances = distances_from_first(&column(Kind::Image(ImageView::Grey), images))?;
    assert!(distances[1] < 0.6 * distances[3] && distances[2] < 0.4 * distances[3], "{distances:?}");
    Ok(())
}

#[test]
fn binary_images_and_bit_strings_differ_by_their_share_of_bits() -> Result<()> {
    let images = [Image::new(2, 2, [0.0, 200.0, 255.0, 0.0])?, Image::new(2, 2, [100.0, 255.0, 0.0, 0.0])?];
    let binary = |threshold| {
        distances_from_first(&column(Kind::Image(ImageView::Binary { threshold }), images.clone()))
    };
    assert_eq!((binary(None)?, binary(Some(50.0))?), (vec![0.0, 0.25], vec![0.0, 0.5]));
    let bits = [0, 7, 100].map(|set| (0..100).map(|at| at >= 100 - set).collect::<Vec<bool>>());
    assert_eq!(distances_from_first(&column(Kind::Bits, bits))?, [0.0, 0.07, 1.0]);
    Ok(())
}

#[test]
fn distributions_may_be_counts() -> Result<()> {
    let counts = [vec![5.0, 5.0, 0.0], vec![0.5, 0.5, 0.0], vec![0.0, 1e308, 1e308], vec![0.0, 0.0, 2.0]];
    assert_eq!(distances_from_first(&column(Kind::Distribution, counts))?, [0.0, 0.0, 0.5, 1.0]);
    Ok(())
}

#[test]
fn embeddings_go_by_angle_and_a_typical_pair_is_half_apart() -> Result<()> {
    let vectors = [vec![1.0, 0.0], vec![7.0, 0.0], vec![0.0, 3.0], vec![-2.0, 0.0]];
    let opposite = 2.0 / (2.0 + 2f64.sqrt());
    assert_close(&distances_from_first(&column(Kind::Embedding, vectors))?, &[0.0, 0.0, 0.5, opposite], 1e-7);
    Ok(())
}

#[test]
fn colours_go_by_how_they_look() -> Result<()> {
    let colours = [[0.0, 0.0, 0.0], [255.0, 255.0, 255.0], [119.0, 119.0, 119.0]].map(Vec::from);
    // The grey has lightness 50.
    assert_close(&distances_from_first(&column(Kind::Colour, colours))?, &[0.0, 2.0 / 3.0, 0.5], 1e-3);
    Ok(())
}

#[test]
fn a_cell_of_the_wrong_shape_is_named() {
    let pairs_and = |odd: Vec<f64>| [vec![1.0, 2.0], odd, vec![2.0, 1.0]];
    assert_refused(&column(Kind::Embedding, pairs_and(vec![1.0; 3])), &["row 1", "3 numbers", "have 2"]);
    assert_refused(&column(Kind::Distribution, pairs_and(vec![2.0, -1.0])), &["row 1", "negative"]);
    assert_refused(&column(Kind::Distribution, pairs_and(vec![0.0, 0.0])), &["row 1", "no mass"]);
    assert_refused(&column(Kind::Colour, [vec![0.0, 0.0, 256.0]]), &["row 0", "0 to 255"]);
    assert_refused(&column(Kind::Bits, [vec![true], vec![true], vec![]]), &["row 2", "no bits"]);
}

#[test]
fn a_user_s_encoder_gives_columns_and_is_held_to_its_count() -> Result<()> {
    struct Inverses;
    impl Encoder for Inverses {
        fn feature_count(&self) -> usize {
            1
        }
        fn encode(&self, value: &Value) -> Result<Vec<f64>> {
            Ok(value.as_number().into_iter().map(f64::recip).collect())
        }
    }
    let columns = Inverses.columns(&Column::numeric("x", [4.0, f64::NAN]))?;
    assert_eq!(columns, [Column::numeric("x_0", [0.25, f64::NAN])]);
    for faulty in [Column::numeric("x", [1.0, 0.0]), Column::nominal("x", ["", "a"])] {
        assert!(Inverses.embed(&faulty).is_err_and(|error| error.to_string().contains("row 1")));
    }
    Ok(())
}
