//! The Cabibbo-Marinari heatbath.
//!
//! In each subgroup `r = x v`, where the pull is `alpha v` with `v` in SU(2), and `x` has the
//! density `exp(alpha x_0)` on the three-sphere. A trial takes four Gaussians `g` of variance 1/2
//! and a uniform `u`:
//!
//! - `alpha` large (Kennedy and Pendleton): `1 - x_0 = d = (g_1^2 + g_2^2 + g_3^2) / alpha`, the
//!   vector part along `g`, accepted if `u^2 < 1 - d/2`.
//! - `alpha` small, zero included: `x = g / |g|`, accepted if `ln u < alpha (x_0 - 1)`.
//!
//! Trial `n` of subgroup `k` uses numbers `5k..5k + 5` of the link's draw `n`.

use super::subgroups::{along, walk};
use crate::lattice::{Address, LinkRandom, LinkUpdate, Links, Star, Sweep};
use crate::simd::{Lanes, Mask, Real, ln};
use crate::su3::{Complex, Su2, Su3};
use crate::theory::Couplings;

/// Where the two kinds of trial are accepted equally often, 46% of the time. That is the worst case.
const CROSSOVER: f64 = 0.86;

/// One heatbath sweep. It also projects each link back on SU(3), so rounding never builds up.
pub fn heatbath<T: Real>(
    links: &mut Links<T>,
    couplings: &Couplings<T>,
    address: Address,
    sweep: Sweep<'_>,
) {
    let random = LinkRandom::of_fields(links.lattice(), address, sweep.fields);
    links.sweep(&Heatbath { couplings, random, reversed: sweep.reversed }, sweep);
}

struct Heatbath<'a, T> {
    couplings: &'a Couplings<T>,
    random: LinkRandom,
    reversed: bool,
}

impl<T: Real> LinkUpdate<T> for Heatbath<'_, T> {
    #[inline(always)]
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V> {
        let staples = self.couplings.staples::<V>(star);
        // The first trials do not depend on the link, so they are prepared side by side.
        let uniforms = self.random.uniforms::<V>(star.site(), star.direction(), 0);
        let first = [Trial::new(&uniforms, 0), Trial::new(&uniforms, 1), Trial::new(&uniforms, 2)];
        let link = walk(
            Su3::from_reals(&star.link()),
            (staples, self.reversed),
            #[inline(always)]
            |subgroup, pull| {
                along(
                    pull,
                    #[inline(always)]
                    |alpha, _| {
                        let (x, rejected) = first[subgroup].propose(alpha, V::one() / alpha);
                        if rejected.any() {
                            self.retry(star, subgroup, alpha, (x, rejected))
                        } else {
                            x
                        }
                    },
                )
            },
        );
        link.orthonormalized()
    }
}

impl<T: Real> Heatbath<'_, T> {
    /// Goes on with trials 1, 2, ... until each lane has one accepted.
    #[inline(always)]
    fn retry<V: Lanes<Real = T>>(
        &self,
        star: &Star<'_, T, 12>,
        subgroup: usize,
        alpha: V,
        (mut x, mut waiting): (Su2<V>, V::Mask),
    ) -> Su2<V> {
        V::shared(
            #[inline(always)]
            move || {
                let mut draw = 0;
                while waiting.any() {
                    draw += 1;
                    let uniforms = self.random.uniforms::<V>(star.site(), star.direction(), draw);
                    let (next, rejected) =
                        Trial::new(&uniforms, subgroup).propose(alpha, V::one() / alpha);
                    x = Su2::select(waiting, &next, &x);
                    waiting = waiting & rejected;
                }
                x
            },
        )
    }
}

struct Trial<V> {
    gaussian: Su2<V>,
    uniform: V,
}

impl<V: Lanes> Trial<V> {
    #[inline(always)]
    fn new(uniforms: &[V; 16], subgroup: usize) -> Self {
        let u = &uniforms[5 * subgroup..5 * subgroup + 5];
        let (g0, g1) = LinkRandom::gaussians(u[0], u[1]);
        let (g2, g3) = LinkRandom::gaussians(u[2], u[3]);
        Self { gaussian: Su2 { a: Complex::new(g0, g1), b: Complex::new(g2, g3) }, uniform: u[4] }
    }

    /// The proposal and where it is rejected. NaN is not rejected, so a broken field cannot hang.
    #[inline(always)]
    fn propose(&self, alpha: V, inverse: V) -> (Su2<V>, V::Mask) {
        let g = &self.gaussian;
        let deficit = g.a.im.mul_add(g.a.im, g.b.norm_squared()) * inverse;
        let margin = deficit.mul_add(V::splat(-0.5), V::one());
        // The vector part has length sqrt(d (2 - d)), which is |g| sqrt(2 margin / alpha).
        let mut x = g.scale(((margin + margin) * inverse).sqrt());
        x.a.re = V::one() - deficit;
        let mut rejected = margin.less(self.uniform * self.uniform);

        let weak = alpha.less(V::splat(CROSSOVER));
        if weak.any() {
            let haar = g.scale(V::one() / g.norm_squared().sqrt());
            let refused = (alpha * (haar.a.re - V::one())).less(ln(self.uniform));
            x = Su2::select(weak, &haar, &x);
            rejected = (weak & refused) | (!weak & rejected);
        }
        (x, rejected)
    }
}
