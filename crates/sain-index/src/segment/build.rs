use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use sain_core::{Result, Table};
use sain_encode::{FittedMetric, Geometry, ScalarCriterion};

use super::array::Ragged;
use super::{Body, Codes, Kept, Packed, Roster, Segment, Sketch};

impl Segment {
    /// Lays out a table that is conformed to the repository's schema. It has at least one row, and its ids rise.
    pub(crate) fn build(metric: &FittedMetric, table: &Table) -> Result<Self> {
        let columns = table.columns();
        let (indices, scalars): (Vec<usize>, Vec<&ScalarCriterion>) = metric.scalars().unzip();
        let weights = Vec::from_iter(indices.iter().map(|&at| metric.weights()[at]));
        let cells: Vec<Cow<[f64]>> =
            indices.par_iter().zip(&scalars).map(|(&at, scalar)| scalar.cells(&columns[at])).collect();
        let (codes, [order, positions]) = Codes::new(&scalars, &weights, &cells, table.len());

        let (mut originals, mut words, mut sketches) = (Vec::new(), Vec::new(), Vec::new());
        for (at, complex) in metric.complexes() {
            let (cells, original) = (complex.cells(&columns[at])?, Kept::new(&columns[at])?);
            let is_derived = complex.is_direction() && !matches!(original, Kept::Values(_));
            let cell = |position: usize| bytemuck::cast_slice(&cells[order[position] as usize]);
            words.push((!is_derived).then(|| Ragged::new(order.len(), cell)));
            originals.push(original);
            let vectors =
                || Vec::from_iter(order.iter().map(|&row| bytemuck::cast_slice(&cells[row as usize])));
            let is_point = matches!(complex.geometry(), Geometry::Point { .. });
            sketches.push(if is_point { Sketch::new(&vectors()) } else { None });
        }
        let annotations =
            columns[metric.criteria().len()..].par_iter().map(|column| Kept::new(column).map(Arc::new));
        let distinct = scalars.par_iter().zip(&cells).map(|(scalar, cells)| distinct(scalar, cells));
        let roster = Roster::new(table.ids(), &order, distinct.collect());
        let cells = Packed::new(&Vec::from_iter(cells.iter().map(|cells| &cells[..])), &positions);
        let body = Body {
            cells,
            originals,
            words,
            sketches,
            codes,
            remade: Default::default(),
            aids: Default::default(),
        };
        Ok(Self::new(roster, annotations.collect::<Result<_>>()?, body))
    }
}

fn distinct(criterion: &ScalarCriterion, cells: &[f64]) -> Vec<f64> {
    if criterion.is_scaled() {
        return Vec::new();
    }
    if let Some(count) = criterion.code_count() {
        let mut is_used = vec![false; count];
        cells.iter().filter(|&&code| code >= 0.0).for_each(|&code| is_used[code as usize] = true);
        return (0..count).filter(|&code| is_used[code]).map(|code| code as f64).collect();
    }
    let mut known = Vec::from_iter(cells.iter().filter(|cell| !cell.is_nan()).map(|cell| cell + 0.0));
    known.sort_unstable_by(f64::total_cmp);
    known.dedup();
    known.to_vec()
}
