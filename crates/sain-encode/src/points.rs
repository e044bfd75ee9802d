use sain_core::Flag;

/// One encoded record.
#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    /// A cell for each [scalar criterion](crate::FittedMetric::scalars).
    pub scalars: &'a [f64],
    /// A cell for each [complex criterion](crate::FittedMetric::complexes).
    pub complexes: &'a [Vec<u64>],
}

/// A table's rows, [encoded](crate::FittedMetric::encode) for one metric.
#[derive(Clone, Debug)]
pub struct Points {
    pub(crate) scalars: Vec<f64>,
    pub(crate) complexes: Vec<Vec<u64>>,
    pub(crate) flags: Vec<Vec<Flag>>,
    pub(crate) scalar_count: usize,
    pub(crate) complex_count: usize,
}

impl Points {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.flags.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }

    /// One row.
    ///
    /// # Panics
    /// If the row is past the end.
    #[inline]
    pub fn get(&self, row: usize) -> Point<'_> {
        Point {
            scalars: &self.scalars[row * self.scalar_count..][..self.scalar_count],
            complexes: &self.complexes[row * self.complex_count..][..self.complex_count],
        }
    }

    /// One row's values outside the fitted range, and its unseen categories.
    pub fn flags(&self, row: usize) -> &[Flag] {
        self.flags.get(row).map_or(&[], Vec::as_slice)
    }
}
