use sain_metric::{MissingRule, ScalarDistance};

use super::Scan;

/// One criterion's term for one query, as a function of a record's coordinate `x`:
/// `min(base + |x − centre|, 1)`, or `gap` if `x` is missing.
///
/// Nearly every term has this shape, so one piece of vector code serves them all.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) form: Form,
    pub(super) weight: f64,
    /// The query's own coordinate.
    pub(super) query: f64,
    pub(super) base: f64,
    pub(super) exact_centre: f64,
    /// The same within [0, 1] if it is on a scale, as the codes are. Then the terms are lower bounds.
    pub(super) centre: f64,
    /// `None` leaves the criterion out.
    pub(super) gap: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// The term has the shape exactly.
    Exact,
    /// The term has another shape.
    Other,
    /// The criterion is left out for every record.
    LeftOut,
}

/// Differs from every category's code.
const NO_CATEGORY: f64 = -1.0;

impl Shape {
    #[inline]
    pub(super) fn each(scan: &Scan, cells: &[f64]) -> impl Iterator<Item = Self> {
        let rule = scan.metric().missing();
        scan.scalars.iter().zip(cells).map(move |(&(criterion, weight), &cell)| {
            let (query, distance) = (criterion.coordinate(cell), criterion.term().distance());
            let is_coded = criterion.code_count().is_some();
            let (form, base, exact_centre) = match (query.is_nan(), rule, distance) {
                (false, _, ScalarDistance::Difference) => (Form::Exact, 0.0, query),
                (false, _, ScalarDistance::Mismatch) if is_coded => {
                    (Form::Exact, 0.0, query.max(NO_CATEGORY))
                }
                (true, MissingRule::Skip, _) => (Form::LeftOut, 0.0, 0.0),
                (true, MissingRule::Worst, _) if distance.is_ordered() => (Form::Exact, 0.5, 0.5),
                (true, MissingRule::Worst, _) if is_coded => (Form::Exact, 0.0, NO_CATEGORY),
                _ => (Form::Other, 0.0, 0.0),
            };
            let centre = if distance.is_ordered() { exact_centre.clamp(0.0, 1.0) } else { exact_centre };
            Self {
                form,
                weight,
                query,
                base,
                exact_centre,
                centre,
                gap: criterion.term().between(query, f64::NAN),
            }
        })
    }
}
