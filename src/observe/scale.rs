//! The physical scale.

use crate::lattice::Size;

/// `sqrt(t0)`, by convention: `t0 = 0.112 r0^2` and `r0 = 0.5 fm`.
pub const ROOT_T0_IN_FM: f64 = 0.167;

/// The coupling of deconfinement on four time slices.
const CRITICAL_BETA: f64 = 5.6925;

/// `ln(a / r0)` of Necco and Sommer, which they give for 5.7 <= beta <= 6.92.
fn fitted_ln_spacing(beta: f64) -> f64 {
    let x = beta - 6.0;
    -1.6804 - 1.7331 * x + 0.7849 * x * x - 0.4428 * x * x * x
}

/// `T / T_c` where the fit holds, on four time slices. It is taken 0.0075 past its end for `T_c`.
pub fn temperature_ratio(beta: f64, slices: usize) -> Option<f64> {
    let known = slices == 4 && (5.7..=6.92).contains(&beta);
    known.then(|| (fitted_ln_spacing(CRITICAL_BETA) - fitted_ln_spacing(beta)).exp())
}

/// `ln(a / r0)` at any coupling. It is held constant below the range of the fit,
/// where `t0` only gets smaller, and continued with the asymptotic slope above.
fn ln_spacing(beta: f64) -> f64 {
    fitted_ln_spacing(beta.clamp(5.7, 6.92)) - 1.2 * (beta - 6.92).max(0.0)
}

/// A flow time 40% past `t0 = 0.112 r0^2`, which leaves room for the growth of `t0` in small
/// boxes, in quarters. It stops where the smoothing radius `sqrt(8 t)` reaches 0.7 of the largest
/// extent, since nothing but the box is seen beyond.
pub fn time_past_t0(beta: f64, size: Size) -> f64 {
    let t0 = 0.112 * (-2.0 * ln_spacing(beta)).exp();
    let extent = size.into_iter().max().unwrap_or(0) as f64;
    ((1.4 * t0).min(extent * extent / 16.0) * 4.0).ceil() / 4.0
}
