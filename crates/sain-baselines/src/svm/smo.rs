//! The dual of a two-class SVM, by sequential minimal optimisation with second-order choice of pairs
//! (Fan, Chen and Lin 2005).

use ndarray::Array2;

/// The dual is solved when no pair violates its conditions by more than this.
const TOLERANCE: f64 = 1e-3;
/// Well-posed problems take a step or two per row.
const MOST_STEPS_PER_ROW: usize = 50;
/// Stands in for the curvature between two copies of a point.
const LEAST_CURVATURE: f64 = 1e-12;

pub(super) struct Solution {
    /// Each row's multiplier, with the sign of its side.
    pub(super) coefficients: Vec<f64>,
    pub(super) bias: f64,
    pub(super) has_converged: bool,
}

/// Solves for the `rows` of `kernel`. A row's coefficient lies between 0 and its limit, whose sign is its
/// side. Both sides have a row.
pub(super) fn solve(kernel: &Array2<f32>, rows: &[usize], limits: &[f64]) -> Solution {
    let (cells, size) = (kernel.as_slice().unwrap_or_default(), kernel.ncols());
    let kernel_row = |at: usize| &cells[rows[at] * size..][..size];
    let diagonal: Vec<f64> = rows.iter().map(|&row| f64::from(kernel[[row, row]])).collect();
    let mut coefficients = vec![0.0; rows.len()];
    // Each row's side, less its decision without the bias.
    let mut residuals: Vec<f64> = limits.iter().map(|limit| limit.signum()).collect();
    // 0 where a coefficient can still move that way, else infinite, so that the loops need no branch on it.
    let barrier = |is_free: bool| if is_free { 0.0 } else { f64::INFINITY };
    let mut no_rise: Vec<f64> = limits.iter().map(|&limit| barrier(limit > 0.0)).collect();
    let mut no_fall: Vec<f64> = limits.iter().map(|&limit| barrier(limit < 0.0)).collect();

    let mut steps_left = MOST_STEPS_PER_ROW * rows.len() + 10_000;
    loop {
        let (mut rising, mut highest, mut lowest) = (0, f64::NEG_INFINITY, f64::INFINITY);
        for (at, ((residual, no_rise), no_fall)) in residuals.iter().zip(&no_rise).zip(&no_fall).enumerate() {
            if residual - no_rise > highest {
                (rising, highest) = (at, residual - no_rise);
            }
            if residual + no_fall < lowest {
                lowest = residual + no_fall;
            }
        }
        let has_converged = highest - lowest < TOLERANCE;
        if has_converged || steps_left == 0 {
            return Solution { coefficients, bias: highest.midpoint(lowest), has_converged };
        }
        steps_left -= 1;

        let from_rising = kernel_row(rising);
        let (mut falling, mut best_gain, mut step) = (rising, 0.0, 0.0);
        for (at, ((residual, no_fall), (own, &row))) in
            residuals.iter().zip(&no_fall).zip(diagonal.iter().zip(rows)).enumerate()
        {
            let gap = highest - residual - no_fall;
            let curvature = (diagonal[rising] + own - 2.0 * f64::from(from_rising[row])).max(LEAST_CURVATURE);
            if gap * gap.abs() > best_gain * curvature {
                (falling, best_gain, step) = (at, gap * gap / curvature, gap / curvature);
            }
        }
        let (ceiling, floor) = (limits[rising].max(0.0), limits[falling].min(0.0));
        let (room_up, room_down) = (ceiling - coefficients[rising], coefficients[falling] - floor);
        let step = step.min(room_up).min(room_down);
        coefficients[rising] = if step == room_up { ceiling } else { coefficients[rising] + step };
        coefficients[falling] = if step == room_down { floor } else { coefficients[falling] - step };
        for at in [rising, falling] {
            no_rise[at] = barrier(coefficients[at] < limits[at].max(0.0));
            no_fall[at] = barrier(coefficients[at] > limits[at].min(0.0));
        }
        let from_falling = kernel_row(falling);
        for (residual, &row) in residuals.iter_mut().zip(rows) {
            *residual -= step * (f64::from(from_rising[row]) - f64::from(from_falling[row]));
        }
    }
}
