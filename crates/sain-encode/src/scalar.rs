use std::borrow::Cow;

use sain_core::{Cells, Column, Field, Flag, Kind, Labels, Result, Scale};
use sain_metric::{MissingRule, ScalarDistance, ScalarTerm};
use serde::{Deserialize, Serialize};

use crate::dictionary::Dictionary;
use crate::scale::{FARTHEST, FittedScale};
use crate::valid::Valid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Coding {
    Scaled(FittedScale),
    Named(Dictionary),
    /// Constant numbers, and absence or presence.
    Plain,
}

/// A fitted criterion whose cell is one number: the value itself, an ordinal category's position,
/// or another category's code. NaN is missing.
///
/// The index reads these to build its bounds; most users need only [`FittedMetric`](crate::FittedMetric).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalarCriterion {
    coding: Coding,
    term: ScalarTerm,
    /// Whether a value outside the scale keeps its place. Release 0.1.0 clamped it, and its files still answer so.
    #[serde(default)]
    pub(crate) extends: bool,
}

impl ScalarCriterion {
    pub(crate) fn fit(column: &Column, default_scale: Scale) -> Result<Self> {
        let field = column.field();
        let named = |declared: &[String]| {
            let mut dictionary = Dictionary::new(field.kind == Kind::Boolean);
            dictionary.declare(declared);
            dictionary.extend(column.labels().map_or(&[], Labels::levels));
            Coding::Named(dictionary)
        };
        let scaled = |scale: Option<FittedScale>| match scale {
            Some(scale) if field.lattice => (Coding::Scaled(scale), ScalarDistance::Lattice),
            Some(scale) => (Coding::Scaled(scale), ScalarDistance::Difference),
            None => (Coding::Plain, ScalarDistance::Mismatch),
        };
        let numbers = || column.numbers().unwrap_or_default();
        let (coding, distance) = match &field.kind {
            Kind::Boolean | Kind::Nominal => (named(&[]), ScalarDistance::Mismatch),
            Kind::Expert { labels, distances } => (named(labels), ScalarDistance::Matrix(distances.clone())),
            Kind::AsymmetricBinary => (Coding::Plain, ScalarDistance::Presence),
            Kind::Ordinal(order) if field.scale.is_none() => {
                scaled(FittedScale::fit(Scale::Range, &[0.0, order.len() as f64 - 1.0])?)
            }
            _ => scaled(FittedScale::fit(field.scale.unwrap_or(default_scale), &numbers())?),
        };
        Ok(Self { coding, term: ScalarTerm::worst(distance), extends: true })
    }

    pub(crate) fn set_missing(&mut self, rule: MissingRule, column: &Column) {
        let cells = if rule == MissingRule::Expected { self.cells(column) } else { Cow::default() };
        self.term = ScalarTerm::fit(
            self.term.distance().clone(),
            rule,
            cells.iter().map(|&cell| self.coordinate(cell)),
        );
    }

    /// The cells of a column that is conformed to this criterion's field.
    pub fn cells<'a>(&self, column: &'a Column) -> Cow<'a, [f64]> {
        match (&self.coding, column.labels()) {
            (Coding::Named(dictionary), Some(labels)) => {
                let codes: Vec<f64> = labels.levels().iter().map(|level| dictionary.code(level)).collect();
                labels.spread(&codes).into()
            }
            _ => column.numbers().unwrap_or_else(|| vec![f64::NAN; column.len()].into()),
        }
    }

    /// The column that has these cells.
    pub fn column(&self, field: &Field, cells: Vec<f64>) -> Result<Column> {
        let label = |code: usize| match (&self.coding, &field.kind) {
            (Coding::Named(dictionary), _) => dictionary.labels().get(code)?.as_deref(),
            (_, Kind::Ordinal(order)) => order.get(code).map(String::as_str),
            _ => ["no", "yes"].get(code).copied(),
        };
        let cells = match field.kind.holds_labels() {
            true => Cells::Labels(Labels::new(
                cells.iter().map(|&cell| label(cell as usize).filter(|_| cell >= 0.0)),
            )),
            false => Cells::Numbers(cells),
        };
        Column::new(field.clone(), cells)
    }

    /// The coordinate that [`Self::term`] takes for a cell.
    #[inline]
    pub fn coordinate(&self, cell: f64) -> f64 {
        match &self.coding {
            Coding::Scaled(scale) if self.extends => scale.unit(cell),
            _ => self.bounded(cell),
        }
    }

    /// [`Self::coordinate`] of each cell, which on a rank scale is quicker than one by one.
    #[inline]
    pub fn coordinates<const N: usize>(&self, cells: [f64; N]) -> [f64; N] {
        let Coding::Scaled(scale) = &self.coding else { return cells };
        if self.extends { scale.units(cells) } else { cells.map(|cell| self.bounded(cell)) }
    }

    /// The coordinate, moved into [0, 1] if it is on a scale. Two of these are never further apart than their cells.
    #[inline]
    pub fn bounded(&self, cell: f64) -> f64 {
        if let Coding::Scaled(scale) = &self.coding { scale.unit(cell).clamp(0.0, 1.0) } else { cell }
    }

    /// The least and the greatest coordinate.
    pub fn limits(&self) -> (f64, f64) {
        match self.coding {
            Coding::Scaled(_) if self.extends => (-FARTHEST, FARTHEST),
            Coding::Scaled(_) => (0.0, 1.0),
            _ => (f64::MIN, f64::MAX),
        }
    }

    pub(crate) fn clamps(&self) -> bool {
        self.limits() == (0.0, 1.0)
    }

    /// Whether the cells are on a scale. Categories are not, nor numbers that were all the same or missing.
    pub fn is_scaled(&self) -> bool {
        matches!(self.coding, Coding::Scaled(_))
    }

    pub(crate) fn scale_holds(&self, cell: f64) -> bool {
        matches!(&self.coding, Coding::Scaled(scale) if scale.holds(cell))
    }

    /// A category's code says nothing once its label is forgotten, and values beyond a scale are not kept.
    pub(crate) fn gap_rule_holds(&self, cell: f64) -> bool {
        self.code_count().is_none() && self.term.holds(self.coordinate(cell))
    }

    pub(crate) fn suits(&self, kind: &Kind, rule: MissingRule) -> bool {
        let is_ordered = self.term.distance().is_ordered();
        let is_named = matches!(kind, Kind::Boolean | Kind::Nominal | Kind::Expert { .. });
        let suits = match &self.coding {
            Coding::Scaled(scale) => is_ordered && !is_named && scale.is_valid(),
            Coding::Named(_) => !is_ordered && is_named,
            Coding::Plain => !is_ordered && !is_named,
        };
        suits && kind.is_scalar() && self.term.is_valid(rule)
    }

    /// The distance between coordinates, with the missing rule.
    pub fn term(&self) -> &ScalarTerm {
        &self.term
    }

    /// The values that become 0 and 1, if the scale is linear.
    pub fn range(&self) -> Option<(f64, f64)> {
        if let Coding::Scaled(FittedScale::Linear { low, high }) = self.coding {
            Some((low, high))
        } else {
            None
        }
    }

    /// How many codes have been given out, if the cells are codes from a dictionary.
    pub fn code_count(&self) -> Option<usize> {
        if let Coding::Named(dictionary) = &self.coding { Some(dictionary.labels().len()) } else { None }
    }

    /// Each code's category, or `None` where it was erased. Empty unless the cells are codes from a dictionary.
    pub fn categories(&self) -> &[Option<String>] {
        if let Coding::Named(dictionary) = &self.coding { dictionary.labels() } else { &[] }
    }

    pub(crate) fn dictionary_mut(&mut self) -> Option<&mut Dictionary> {
        if let Coding::Named(dictionary) = &mut self.coding { Some(dictionary) } else { None }
    }

    #[inline]
    pub(crate) fn flag(&self, name: &str, cell: f64) -> Option<Flag> {
        match &self.coding {
            Coding::Scaled(scale) if cell < scale.ends().0 || cell > scale.ends().1 => {
                Some(Flag::OutOfRange(name.to_owned()))
            }
            Coding::Named(_) if cell < 0.0 => Some(Flag::UnseenCategory(name.to_owned())),
            _ => None,
        }
    }
}
