//! For one query and segment, the least that each code of each lane adds to the distance.
//!
//! A record is within reach τ if `Σ weight × term + τ × (weight left out) ≤ τ × (all weight)`. So a
//! cell that is left out enters its table as its weight times τ, and such a table holds only for that τ.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::Scan;
use super::profile::Profiles;
use super::shape::{Form, Shape};
use crate::segment::{CODES, Codebook, Member, STAGE_LANES};

/// Added to every budget. It outweighs all that `f32` can lose on weights that sum to 1.
pub(super) const MARGIN: f64 = 2e-6;
/// With more lanes than this, rounding each down to a 255th of the budget loses too much.
const MOST_NARROW_LANES: usize = 48;
/// Wide sums are scaled so that the byte of two stages seldom saturates.
const TYPICAL_STAGE_UNITS: f64 = 120.0;

/// One stage's tables, in whole units.
#[derive(Clone)]
pub(super) struct Stage {
    pub(super) index: usize,
    pub(super) tables: [[u8; CODES]; STAGE_LANES],
}

pub(super) struct Tables {
    /// For each lane and code, the least weighted term.
    bounds: Vec<[f32; CODES]>,
    /// For each lane and code, the weight left out. Empty if there is none.
    left_out: Vec<[f32; CODES]>,
    total_weight: f64,
    /// The greatest residual, and the step between residual codes, if the bounds are from the bins' middles.
    residuals: Option<[f64; 2]>,
    /// The stages that add anything, the most telling first, each with its mean for a random record.
    order: Vec<(usize, f64)>,
    /// The reach that [`Self::stages`] was made for.
    made_for: f64,
    /// What every record adds, which the stages leave out.
    floor: f64,
    units_per_distance: f64,
    pub(super) stages: Vec<Stage>,
    /// Whether sums need 16 bits.
    pub(super) is_wide: bool,
}

impl Tables {
    pub(super) fn new(
        scan: &Scan,
        level: Level,
        codebook: &Codebook,
        shapes: &[Shape],
        profiles: &Profiles,
    ) -> Self {
        let (mut bounds, mut left_out) =
            (vec![[0.0; CODES]; codebook.stage_count() * STAGE_LANES], Vec::new());
        let residuals = codebook
            .residuals
            .as_ref()
            .filter(|residuals| shapes.iter().map(|shape| &shape.weight).eq(&residuals.weights));
        let residuals = residuals.map(|residuals| [residuals.greatest, residuals.step]);
        dispatch!(level, simd => add_shaped(simd, codebook, shapes, residuals.is_some(), &mut bounds));
        for member in codebook.members() {
            let (shape, bins) = (&shapes[member.slot], &codebook.columns[member.slot]);
            if shape.weight == 0.0 || (shape.form == Form::Exact && shape.gap.is_some()) {
                continue;
            }
            // Each bin's least term that is still to add, or `None` where the criterion is left out.
            let by_bin = match profiles.binary_search_by_key(&member.slot, |profile| profile.0) {
                Ok(at) => profiles[at].1.by_bin,
                Err(_) if shape.form == Form::LeftOut => [None; CODES],
                Err(_) => std::array::from_fn(|bin| {
                    bins.spans.get(bin).filter(|span| !span[0].is_nan()).map(|_| 0.0)
                }),
            };
            for (code, &bin) in member.bins.iter().enumerate() {
                match by_bin[usize::from(bin)] {
                    Some(least) => bounds[member.lane][code] += (shape.weight * least) as f32,
                    None => {
                        left_out.resize(bounds.len(), [0.0; CODES]);
                        left_out[member.lane][code] += shape.weight as f32;
                    }
                }
            }
        }
        let mut order: Vec<(usize, f64)> = (0..codebook.stage_count()).map(|stage| (stage, 0.0)).collect();
        dispatch!(level, simd => add_means(simd, codebook, &bounds, &mut order));
        order.retain(|&(_, mean)| mean > 0.0 || !left_out.is_empty());
        if order.len() * STAGE_LANES <= MOST_NARROW_LANES
            || order.iter().any(|stage| stage.1 > 2.0 * order[0].1)
        {
            order.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        let total_weight = scan.weights.sum();
        Self {
            bounds,
            left_out,
            total_weight,
            residuals,
            order,
            made_for: f64::NAN,
            floor: 0.0,
            units_per_distance: 0.0,
            stages: Vec::new(),
            is_wide: true,
        }
    }

    /// Whether any code rules anything out.
    pub(super) fn is_telling(&self) -> bool {
        !self.order.is_empty()
    }

    fn wide_units_per_distance(&self) -> f64 {
        TYPICAL_STAGE_UNITS / self.order.iter().fold(MARGIN, |most, stage| most.max(stage.1))
    }

    /// Makes the stages for ranking records by their sums, before any reach is known.
    pub(super) fn make_for_ranking(&mut self, level: Level) {
        let mean: f64 = self.order.iter().map(|stage| stage.1).sum();
        self.units_per_distance = self.wide_units_per_distance().min(f64::from(u16::MAX) / (mean + MARGIN));
        self.fill(level, mean / 2.0);
    }

    /// The greatest sum of a record within `reach`, or `None` if there is no such record. Remakes
    /// the stages, and says so, when the reach has shrunk enough for that to pay.
    pub(super) fn limit(&mut self, level: Level, reach: f64) -> (Option<u16>, bool) {
        let tolerance = if self.left_out.is_empty() { 0.9 } else { 0.97 };
        let is_remade = self.made_for.is_nan() || self.budget(reach) < tolerance * self.budget(self.made_for);
        if is_remade {
            self.floor = dispatch!(level, simd => self.least_sum(simd, reach as f32));
            let budget = self.budget(reach).max(MARGIN);
            let (narrow, wide) = (254.0 / budget, self.wide_units_per_distance().min(65_000.0 / budget));
            self.is_wide = self.order.len() * STAGE_LANES > MOST_NARROW_LANES && wide > narrow;
            (self.made_for, self.units_per_distance) = (reach, if self.is_wide { wide } else { narrow });
            self.fill(level, reach);
        }
        let budget = self.budget(if self.left_out.is_empty() { reach } else { self.made_for });
        ((budget >= 0.0).then_some((budget * self.units_per_distance) as u16), is_remade)
    }

    fn budget(&self, reach: f64) -> f64 {
        reach * self.total_weight - self.floor + self.residuals.map_or(0.0, |[greatest, _]| greatest) + MARGIN
    }

    /// What each residual code adds: the part of the greatest residual that its records do not need.
    pub(super) fn residual_table(&self) -> Option<[u8; CODES]> {
        let step = (self.residuals?[1] * self.units_per_distance) as f32;
        Some(std::array::from_fn(|code| (code as f32 * step) as u8))
    }

    #[inline(always)]
    fn entries<S: Simd>(&self, simd: S, lane: usize, reach: f32) -> f32x16<S> {
        let bounds = f32x16::load_array_ref(simd, &self.bounds[lane]);
        match self.left_out.get(lane) {
            Some(left_out) => bounds + f32x16::load_array_ref(simd, left_out) * reach,
            None => bounds,
        }
    }

    #[inline(always)]
    fn least_sum<S: Simd>(&self, simd: S, reach: f32) -> f64 {
        let mut sum = 0.0;
        for lane in 0..self.bounds.len() {
            sum += f64::from(self.entries(simd, lane, reach).reduce_min());
        }
        sum
    }

    fn fill(&mut self, level: Level, reach: f64) {
        let mut stages = std::mem::take(&mut self.stages);
        stages.resize(self.order.len(), Stage { index: 0, tables: Default::default() });
        dispatch!(level, simd => self.round_down(simd, reach as f32, &mut stages));
        self.stages = stages;
    }

    #[inline(always)]
    fn round_down<S: Simd>(&self, simd: S, reach: f32, stages: &mut [Stage]) {
        for (stage, &(index, _)) in stages.iter_mut().zip(&self.order) {
            stage.index = index;
            for (lane, table) in (index * STAGE_LANES..).zip(&mut stage.tables) {
                let entries = self.entries(simd, lane, reach);
                let units = ((entries - entries.reduce_min()) * self.units_per_distance as f32).min(255.0);
                for (entry, units) in
                    table.iter_mut().zip(units.to_int::<fearless_simd::i32x16<S>>().to_array())
                {
                    *entry = units as u8;
                }
            }
        }
    }
}

/// Adds the bounds of the criteria that have their [`Shape`] exactly.
#[inline(always)]
fn add_shaped<S: Simd>(
    simd: S,
    codebook: &Codebook,
    shapes: &[Shape],
    from_middles: bool,
    bounds: &mut [[f32; CODES]],
) {
    for Member { slot, lane, edges, middles, .. } in codebook.members() {
        let [lows, highs] = if from_middles { middles } else { edges };
        let (shape, bins) = (&shapes[*slot], &codebook.columns[*slot]);
        if shape.form != Form::Exact {
            continue;
        }
        let centre = if bins.fine_grid.is_some() {
            shape.centre as f32
        } else {
            bins.of_category(shape.centre).map_or(-1.0, f32::from)
        };
        let (lows, highs) = (f32x16::load_array_ref(simd, lows), f32x16::load_array_ref(simd, highs));
        let known = (lows - centre).max(-highs + centre).max(0.0).min(1.0) + shape.base as f32;
        let terms = lows.is_nan().select(f32x16::splat(simd, shape.gap.unwrap_or(0.0) as f32), known);
        (f32x16::load_array_ref(simd, &bounds[*lane]) + terms * shape.weight as f32)
            .store_array(&mut bounds[*lane]);
    }
}

#[inline(always)]
fn add_means<S: Simd>(simd: S, codebook: &Codebook, bounds: &[[f32; CODES]], order: &mut [(usize, f64)]) {
    for ((lanes, bounds), (_, mean)) in
        codebook.lanes.chunks(STAGE_LANES).zip(bounds.chunks(STAGE_LANES)).zip(order)
    {
        let mut sum = f32x16::splat(simd, 0.0);
        for (lane, bounds) in lanes.iter().zip(bounds) {
            // The small share keeps a stage that only rare codes add to.
            sum += f32x16::load_array_ref(simd, bounds) * (f32x16::load_array_ref(simd, &lane.shares) + 1e-4);
        }
        *mean = f64::from(sum.reduce_sum());
    }
}
