//! Bounds for a term that has no [`Shape`]: an expert's matrix, or a gap in the query under the `expected` rule.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use sain_encode::ScalarCriterion;

use super::Scan;
use super::shape::{Form, Shape};
use crate::segment::{Bins, CODES, FINE_MISSING};

/// A fine code stands for everything that rounds to it. The rest covers the error of `f32`.
pub(super) const HALF_STEP: f32 = 0.501;
/// Holds a search's profiles to about 20 MB.
const MOST_KNOWN: usize = 1 << 14;

/// The least unweighted term between one query's cell and the cells that each code stands for.
pub(super) struct Profile {
    /// `None` where the criterion is left out.
    pub(super) by_bin: [Option<f64>; CODES],
    /// 0 for a gap. `None` if it would take longer to make than it saves.
    pub(super) by_fine_code: Option<Box<[f32; 256]>>,
    /// The least of all.
    pub(super) least: f64,
}

/// A query's profiles for one segment, each with its criterion's slot.
pub(super) type Profiles = Vec<(usize, Arc<Profile>)>;

/// The profiles that many queries share, by segment, slot and the bits of the query's coordinate.
#[derive(Default)]
pub(super) struct KnownProfiles(Mutex<HashMap<(usize, usize, u64), Arc<Profile>>>);

impl Scan<'_> {
    pub(super) fn profiles(&self, segment: usize, shapes: &[Shape]) -> Profiles {
        let codebook = self.repository.segments[segment].codebook();
        let known = || self.known_profiles.0.lock().unwrap_or_else(PoisonError::into_inner);
        let profile = |(slot, shape): (usize, &Shape)| {
            let (criterion, key) = (self.scalars[slot].0, (segment, slot, shape.query.to_bits()));
            let is_shared = shape.query.is_nan() || !criterion.is_scaled();
            if let Some(profile) = is_shared.then(|| known().get(&key).cloned()).flatten() {
                return (slot, profile);
            }
            let wants_fine = is_shared && codebook.has_fine_codes();
            let profile = Arc::new(Profile::new(criterion, shape, &codebook.columns[slot], wants_fine));
            if let Some(mut known) = is_shared.then(known).filter(|known| known.len() < MOST_KNOWN) {
                known.insert(key, Arc::clone(&profile));
            }
            (slot, profile)
        };
        shapes
            .iter()
            .enumerate()
            .filter(|(_, it)| it.form == Form::Other && it.weight > 0.0)
            .map(profile)
            .collect()
    }
}

impl Profile {
    fn new(criterion: &ScalarCriterion, shape: &Shape, bins: &Bins, wants_fine: bool) -> Self {
        let (term, mut by_bin) = (criterion.term(), [None; CODES]);
        for (least, &[low, high]) in by_bin.iter_mut().zip(&bins.spans) {
            *least = match criterion.code_count() {
                _ if low.is_nan() => shape.gap,
                Some(_) => Some(1.0),
                None => term.least(shape.query, low, high),
            };
        }
        let mut by_fine_code = [1f32; 256];
        let mut lower = |coordinate: f64, term: Option<f64>| {
            let least = &mut by_fine_code[usize::from(bins.fine(coordinate) as u8)];
            *least = least.min(term.unwrap_or(0.0) as f32);
        };
        for code in (0..bins.of_category.len()).map(|code| code as f64) {
            if let Some(Some(least)) = bins.of_category(code).and_then(|bin| by_bin.get_mut(usize::from(bin)))
            {
                let term = term.between(shape.query, code);
                *least = least.min(term.unwrap_or(0.0));
                lower(code, term);
            }
        }
        match bins.fine_grid {
            _ if !wants_fine || criterion.code_count().is_some() => {}
            Some([origin, step]) => {
                for (code, least) in (0..FINE_MISSING).zip(&mut by_fine_code) {
                    let edge =
                        |side: f32| (origin + step * f64::from(f32::from(code) + side)).clamp(0.0, 1.0);
                    let low = if code == 0 { 0.0 } else { edge(-HALF_STEP) };
                    let high = if code == FINE_MISSING - 1 { 1.0 } else { edge(HALF_STEP) };
                    *least = term.least(shape.query, low, high).unwrap_or(0.0) as f32;
                }
            }
            None if bins.spans.iter().any(|[low, high]| low < high) => by_fine_code.fill(0.0),
            None => {
                let values = bins.spans.iter().zip(by_bin).filter(|(span, _)| !span[0].is_nan());
                values.for_each(|(span, term)| lower(span[0], term));
            }
        }
        by_fine_code[usize::from(FINE_MISSING)] = 0.0;
        let least =
            by_bin.iter().take(bins.spans.len()).fold(1.0, |least: f64, term| least.min(term.unwrap_or(0.0)));
        Self { by_bin, by_fine_code: wants_fine.then(|| Box::new(by_fine_code)), least }
    }
}
