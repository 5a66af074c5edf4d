//! Finding links that have left SU(3).

use super::{Links, Site, SiteKernel, View};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

impl<T: Real> Links<T> {
    /// The number of links that are NaN, or off SU(3) in more than half their digits. Collective.
    pub fn count_broken(&self) -> usize {
        self.lattice().total(self.lattice().blocks(), &Broken(self.view()))[0] as usize
    }
}

struct Broken<'a, T>(View<'a, T, 12>);

impl<T: Real> SiteKernel<T, 1> for Broken<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 1] {
        let mut count = V::zero();
        for mu in 0..4 {
            let link = Su3::<V>::from_reals(&self.0.get(site, mu));
            let distance = link.matrix() - link.orthonormalized().matrix();
            count = count
                + V::select(
                    distance.dot(&distance).less(V::splat(V::EPSILON)),
                    V::zero(),
                    V::one(),
                );
        }
        [count]
    }
}
