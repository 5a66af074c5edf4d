//! Antithetic sweeps: overrelaxation that also reflects the action.
//!
//! In each subgroup `r = x v`, where the pull is `alpha v` with `v` in SU(2), and the link as it is
//! has `x = v^dagger`. Overrelaxation reverses the vector part of `x`. Here its length changes too.
//! `rho = sqrt((1 - x_0) / 2)` has the density `rho^2 sqrt(1 - rho^2) exp(-2 alpha rho^2)`, so
//! `s = 2 rho sqrt(alpha + SHIFT)` is nearly the length of three unit Gaussians. The involution
//!
//! ```text
//! s' = (REACH - s) / (1 + BEND s)
//! ```
//!
//! nearly exchanges the quantiles `p` and `1 - p` of that, and a Metropolis test makes it exact for
//! any constants. An action that was above its mean is then below it, so the works of successive
//! steps of an evolution partly cancel.
//!
//! Subgroup `k` uses number `k` of the link's draw 0.

use super::subgroups::{along, walk};
use crate::lattice::{Address, LinkRandom, LinkUpdate, Links, Star, Sweep};
use crate::simd::{Lanes, Number, Real, ln};
use crate::su3::{Su2, Su3};
use crate::theory::Couplings;

/// With these, the test passes more than nine times in ten for `alpha > 2`.
const SHIFT: f64 = 0.4;
const REACH: f64 = 4.33;
const BEND: f64 = 0.53;

/// `rho` is never moved to or from within this of 0 or 1, where rounding would decide the test.
const MARGIN: f64 = 1e-3;

/// One antithetic sweep, which also projects each link back on SU(3). It leaves `exp(-S)` invariant,
/// but is no substitute for the heatbath in a chain: a cold field stays cold.
pub fn antithetic<T: Real>(
    links: &mut Links<T>,
    couplings: &Couplings<T>,
    address: Address,
    sweep: Sweep<'_>,
) {
    let random = LinkRandom::of_fields(links.lattice(), address, sweep.fields);
    links.sweep(&Antithetic { couplings, random, reversed: sweep.reversed }, sweep);
}

struct Antithetic<'a, T> {
    couplings: &'a Couplings<T>,
    random: LinkRandom,
    reversed: bool,
}

impl<T: Real> LinkUpdate<T> for Antithetic<'_, T> {
    #[inline(always)]
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V> {
        let staples = self.couplings.staples::<V>(star);
        let uniforms = self.random.uniforms::<V>(star.site(), star.direction(), 0);
        let link = walk(
            Su3::from_reals(&star.link()),
            (staples, self.reversed),
            #[inline(always)]
            |subgroup, pull| {
                along(
                    pull,
                    #[inline(always)]
                    |alpha, v| reflected(v, alpha, uniforms[subgroup]),
                )
            },
        );
        link.orthonormalized()
    }
}

/// The new `x`, which is `v` if the test fails.
#[inline(always)]
fn reflected<V: Number>(v: &Su2<V>, alpha: V, uniform: V) -> Su2<V> {
    let old = v.a.re.mul_add(V::splat(-0.5), V::splat(0.5)).sqrt();
    let unit = (alpha + V::splat(SHIFT)).sqrt().times(2.0);
    let bent = (old * unit).mul_add(V::splat(BEND), V::one());
    let new = (V::splat(REACH) - old * unit) / (bent * unit);
    let (low, high) = (V::splat(MARGIN), V::splat(1.0 - MARGIN));
    let inside = low.less(old) & old.less(high) & low.less(new) & new.less(high);

    // `stretch` is the ratio of the squares of the vector parts. The test is, squared,
    // `u^2 < (|ds'/ds| new / old)^2 stretch exp(2 alpha (x_0' - x_0))`.
    let real = (new * new).mul_add(V::splat(-2.0), V::one());
    let stretch = (-real).mul_add(real, V::one()) / v.a.im.mul_add(v.a.im, v.b.norm_squared());
    let scaled = (uniform * old * bent * bent).times(1.0 / (1.0 + REACH * BEND));
    let threshold = V::select(inside, scaled * scaled / (stretch * new * new), V::one());
    let accepted = inside & ln(threshold).less((alpha + alpha) * (real - v.a.re));
    let mut x = v.scale(stretch.sqrt());
    x.a.re = real;
    Su2::select(accepted, &x, v)
}
