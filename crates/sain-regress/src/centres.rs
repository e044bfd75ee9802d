use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::Rng;
use sain_stats::dot;
use serde::{Deserialize, Serialize};

use crate::doubling::{dealt, pairs};

const POINTS_PER_CENTRE: usize = 32;
const MOST_ITERATIONS: usize = 10;

/// Where the units are centred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// On rows, or pairs of rows, taken at random.
    #[default]
    Sampled,
    /// On the k-means clusters of the rows or pairs, of which at most 32 per centre are sampled.
    KMeans,
}

/// The units' centres. A centre among pairs has a half for either row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Centres {
    halves: Vec<Array2<f64>>,
}

impl Centres {
    pub(crate) fn place(
        placement: Placement,
        count: usize,
        is_paired: bool,
        x: ArrayView2<f64>,
        weights: &[f64],
        random: &mut impl Rng,
    ) -> Self {
        let wanted = if placement == Placement::KMeans { count * POINTS_PER_CENTRE } else { count };
        let sides: Vec<Vec<usize>> = match is_paired {
            true => <[_; 2]>::from(pairs(x.nrows(), wanted, random).into_iter().unzip()).into(),
            false => vec![dealt(x.nrows(), wanted.min(x.nrows()), random)],
        };
        let (points, width) = (sides[0].len(), x.ncols());
        if points <= count {
            return Self { halves: sides.iter().map(|rows| x.select(Axis(0), rows)).collect() };
        }
        let joined = Array2::from_shape_fn((points, width * sides.len()), |(point, at)| {
            x[[sides[at / width][point], at % width]]
        });
        let weights: Vec<f64> =
            (0..points).map(|point| sides.iter().map(|rows| weights[rows[point]]).product()).collect();
        let means = k_means(&joined, &weights, &dealt(points, count, random));
        Self {
            halves: (0..sides.len())
                .map(|half| means.slice(s![.., half * width..(half + 1) * width]).to_owned())
                .collect(),
        }
    }

    pub(crate) fn has_shape(&self, halves: usize, count: usize, width: usize) -> bool {
        self.halves.len() == halves && self.halves.iter().all(|half| half.dim() == (count, width))
    }

    /// For each half, the squared distance from each row to each centre. No row affects another's.
    pub(crate) fn distances(&self, x: ArrayView2<f64>) -> Vec<Array2<f64>> {
        let rows: Vec<Vec<f64>> = x.outer_iter().map(|row| row.to_vec()).collect();
        let lengths: Vec<f64> = rows.iter().map(|row| dot(row, row)).collect();
        let to_half = |half: &Array2<f64>| {
            let mut distances = Array2::zeros((rows.len(), half.nrows()));
            for (centre, mut column) in
                half.outer_iter().map(|centre| centre.to_vec()).zip(distances.columns_mut())
            {
                let own = dot(&centre, &centre);
                for ((distance, row), length) in column.iter_mut().zip(&rows).zip(&lengths) {
                    *distance = (length + own - 2.0 * dot(row, &centre)).max(0.0);
                }
            }
            distances
        };
        self.halves.iter().map(to_half).collect()
    }
}

/// Lloyd's iterations from the points at `starts`. A centre that wins no point stays where it is.
fn k_means(points: &Array2<f64>, weights: &[f64], starts: &[usize]) -> Array2<f64> {
    let mut centres = points.select(Axis(0), starts);
    let mut owners = Vec::new();
    for _ in 0..MOST_ITERATIONS {
        let closeness =
            points.dot(&centres.t()) - centres.map_axis(Axis(1), |centre| centre.dot(&centre) / 2.0);
        let nearest = |row: ndarray::ArrayView1<f64>| {
            (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
        };
        let next: Vec<usize> = closeness.outer_iter().map(nearest).collect();
        if next == owners {
            break;
        }
        owners = next;
        let (mut sums, mut totals) = (Array2::zeros(centres.dim()), Array1::<f64>::zeros(starts.len()));
        for ((point, &owner), &weight) in points.outer_iter().zip(&owners).zip(weights) {
            sums.row_mut(owner).scaled_add(weight, &point);
            totals[owner] += weight;
        }
        for (owner, &total) in totals.iter().enumerate().filter(|(_, total)| **total > 0.0) {
            centres.row_mut(owner).assign(&(&sums.row(owner) / total));
        }
    }
    centres
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    #[test]
    fn k_means_finds_the_weighted_means_of_two_clusters() {
        let points = array![[0.0, 0.0], [1.0, 0.0], [10.0, 4.0], [14.0, 4.0]];
        assert_eq!(super::k_means(&points, &[1.0, 1.0, 3.0, 1.0], &[0, 1]), array![[0.5, 0.0], [11.0, 4.0]]);
    }
}
