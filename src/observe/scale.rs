//! How far to flow to get past `t0`, judged before any field exists.

use crate::lattice::Size;

/// `ln(a / r0)` of Necco and Sommer for 5.7 <= beta <= 6.92. It is held constant below that range,
/// where `t0` only gets smaller, and continued with the asymptotic slope above.
fn ln_spacing(beta: f64) -> f64 {
    let x = beta.clamp(5.7, 6.92) - 6.0;
    -1.6804 - 1.7331 * x + 0.7849 * x * x - 0.4428 * x * x * x - 1.2 * (beta - 6.92).max(0.0)
}

/// A flow time 40% past `t0 = 0.112 r0^2`, which leaves room for the growth of `t0` in small
/// boxes, in quarters. It stops where the smoothing radius `sqrt(8 t)` reaches 0.7 of the largest
/// extent, since nothing but the box is seen beyond.
pub fn time_past_t0(beta: f64, size: Size) -> f64 {
    let t0 = 0.112 * (-2.0 * ln_spacing(beta)).exp();
    let extent = size.into_iter().max().unwrap_or(0) as f64;
    ((1.4 * t0).min(extent * extent / 16.0) * 4.0).ceil() / 4.0
}
