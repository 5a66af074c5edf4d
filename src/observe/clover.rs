//! The clover field strength `F_munu = [sum of the four leaves]_TA / 4`, its energy density, and
//! the charge `Q = -(1 / 32 pi^2) sum_x eps_munurhosigma tr F_munu F_rhosigma`.
//!
//! With `G` the forward staple of `U_mu` across `nu` less the backward one, the leaves are those of
//! `U G^dagger` at `x` and of `G^dagger U` at `x - mu`. So one `G` serves the clovers at both ends of
//! its link. The planes are taken two at a time: a magnetic one and its electric dual.
//!
//! With open boundaries, `Q` leaves out the two boundary slices, where the clover is incomplete,
//! and the energies are means over the bulk: the central half of the time slices.

use std::f64::consts::PI;

use super::{Slices, Topology, bulk};
use crate::lattice::{Field, Links, Site, SiteKernel, Step, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::{Algebra, Su3};
use crate::theory::{Boundary, staple};

/// It overwrites `halves`.
pub(super) fn measure<T: Real>(
    links: &Links<T>,
    halves: &mut Field<T, 8>,
    boundary: Boundary,
) -> Topology {
    // By time slice: 16 E, 64 pi^2 Q, and the sums of 3 - Re tr U_p in space and with time.
    let (lattice, mut sums) = (links.lattice(), vec![[0.0; 4]; links.lattice().size()[3]]);
    for k in 0..3 {
        // (i, j, k, t) is an even permutation of (x, y, z, t).
        let planes = [[(k + 1) % 3, (k + 2) % 3], [k, 3]];
        let deficits =
            lattice.slice_totals(&Halves { links: links.view(), halves: halves.writer(), planes });
        halves.renew_ghosts(2..4);
        let densities = lattice.slice_totals(&Densities { halves: halves.view(), planes });
        for (sums, terms) in sums.iter_mut().zip(densities.into_iter().zip(deficits)) {
            sums.iter_mut()
                .zip([terms.0, terms.1].as_flattened())
                .for_each(|(sum, term)| *sum += term);
        }
    }
    let (count, open) = (sums.len(), boundary == Boundary::Open);
    let sites = (links.lattice().volume() / count) as f64;
    let inside = |t: usize| if open && (t == 0 || t == count - 1) { 0.0 } else { 1.0 };
    // The temporal plaquettes from slice `t` to the next are shared between the two.
    let onward = |t: usize| if open && t == count - 1 { 0.0 } else { sums[t][3] };
    let deficit =
        |t: usize| (1.0 + inside(t)) * sums[t][2] + onward(t) + onward((t + count - 1) % count);
    let slices = Slices {
        energy: (0..count).map(|t| inside(t) * sums[t][0] / (16.0 * sites)).collect(),
        plaquette_energy: (0..count).map(|t| deficit(t) / sites).collect(),
        q: (0..count).map(|t| inside(t) * sums[t][1] / (64.0 * PI * PI)).collect(),
    };
    let bulk = bulk(count, boundary);
    let in_bulk = |values: &[f64]| values[bulk.clone()].iter().sum::<f64>();
    Topology {
        plaquette: 1.0
            - slices.plaquette_energy.iter().sum::<f64>()
                / (36 * (count - usize::from(open))) as f64,
        energy: in_bulk(&slices.energy) / bulk.len() as f64,
        plaquette_energy: in_bulk(&slices.plaquette_energy) / bulk.len() as f64,
        q: slices.q.iter().sum(),
        bulk_q: open.then(|| in_bulk(&slices.q)),
        slices: Some(slices),
    }
}

/// Writes the half clovers of the two `planes` at the start of their links into slots 0 and 1, and
/// those at the end into 2 and 3. Sums `3 - Re tr U_p` in each plane.
struct Halves<'a, T> {
    links: View<'a, T, 12>,
    halves: Writer<'a, T, 8>,
    planes: [[usize; 2]; 2],
}

impl<T: Real> SiteKernel<T, 2> for Halves<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        let mut deficits = [V::zero(); 2];
        for slot in 0..2 {
            let [mu, nu] = self.planes[slot];
            let (star, plane) = (self.links.star(site, mu), (nu + 3 - mu) % 4);
            let (forward, backward) =
                (staple::<V>(&star, 2 * plane).matrix(), staple(&star, 2 * plane + 1));
            let link = Su3::from_reals(&star.link()).matrix();
            deficits[slot] = V::splat(3.0) - link.dot(&forward);
            let difference = (forward - backward.matrix()).adjoint();
            self.halves.set(site, slot, &Algebra::project(&link.mul_inline(&difference)).0);
            self.halves.set(site, slot + 2, &Algebra::project(&difference.mul_inline(&link)).0);
        }
        deficits
    }
}

/// What the two `planes` add to `16 E` and to `64 pi^2 Q`.
struct Densities<'a, T> {
    halves: View<'a, T, 8>,
    planes: [[usize; 2]; 2],
}

impl<T: Real> SiteKernel<T, 2> for Densities<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        let mut clovers = [Algebra::<V>::zero(); 2];
        for slot in 0..2 {
            let back = Step { axis: self.planes[slot][0], backward: true };
            let behind =
                self.halves.along(site, Some(back), Step { axis: slot + 2, backward: false });
            clovers[slot] = Algebra(self.halves.get(site, slot)) + Algebra(behind);
        }
        let [magnetic, electric] = &clovers;
        [magnetic.dot(magnetic) + electric.dot(electric), magnetic.dot(electric)]
    }
}
