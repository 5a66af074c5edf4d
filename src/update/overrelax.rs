//! Overrelaxation: in each subgroup, the reflection `r = v^2` about the direction `v` of the pull.
//! It keeps the action and the Haar measure.

use super::subgroups::{NO_PULL, walk};
use crate::lattice::{LinkUpdate, Links, Star, Sweep};
use crate::simd::{Lanes, Number, Real};
use crate::su3::{Su2, Su3};
use crate::theory::Couplings;

/// One overrelaxation sweep. A link without staples stays as it is.
pub fn overrelax<T: Real>(links: &mut Links<T>, couplings: &Couplings<T>, sweep: Sweep<'_>) {
    links.sweep(&Overrelax { couplings, reversed: sweep.reversed }, sweep);
}

struct Overrelax<'a, T> {
    couplings: &'a Couplings<T>,
    reversed: bool,
}

impl<T: Real> LinkUpdate<T> for Overrelax<'_, T> {
    #[inline(always)]
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V> {
        let staples = self.couplings.staples::<V>(star);
        walk(
            Su3::from_reals(&star.link()),
            (staples, self.reversed),
            #[inline(always)]
            |_, pull| reflection(pull),
        )
    }
}

#[inline(always)]
fn reflection<V: Number>(pull: &Su2<V>) -> Su2<V> {
    // v^2 = 2 v_0 v - 1 for a unit quaternion.
    let norm_squared = pull.norm_squared();
    let mut square = pull.scale((pull.a.re + pull.a.re) / norm_squared);
    square.a.re = square.a.re - V::one();
    Su2::select(norm_squared.less(V::splat(NO_PULL)), &Su2::identity(), &square)
}
