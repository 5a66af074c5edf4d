//! The clover field strength `F_munu = [sum of the four leaves]_TA / 4`, its energy density, and
//! the charge `Q = -(1 / 32 pi^2) sum_x eps_munurhosigma tr F_munu F_rhosigma`.
//!
//! With open boundaries, `Q` leaves out the two boundary slices, where the clover is incomplete,
//! and the energies are means over the bulk: the central half of the time slices.

use std::f64::consts::PI;

use super::{Slices, Topology, bulk};
use crate::lattice::{Links, Site, SiteKernel, Step, View};
use crate::simd::{Lanes, Real};
use crate::su3::{Algebra, Su3};
use crate::theory::{Boundary, staple};

pub(super) fn measure<T: Real>(links: &Links<T>, boundary: Boundary) -> Topology {
    let sums = links.lattice().slice_totals(&Densities { links: links.view() });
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

/// `16 E`, `64 pi^2 Q`, and the sums of `3 - Re tr U_p` over the spatial and the temporal planes.
struct Densities<'a, T> {
    links: View<'a, T, 12>,
}

impl<T: Real> SiteKernel<T, 4> for Densities<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 4] {
        let mut sums = [V::zero(); 4];
        for k in 0..3 {
            // (i, j, k, t) is an even permutation of (x, y, z, t).
            let (magnetic, spatial) = self.clover::<V>(site, (k + 1) % 3, (k + 2) % 3);
            let (electric, temporal) = self.clover::<V>(site, k, 3);
            sums[0] = sums[0] + magnetic.dot(&magnetic) + electric.dot(&electric);
            sums[1] = sums[1] + magnetic.dot(&electric);
            sums[2] = sums[2] + (V::splat(3.0) - spatial);
            sums[3] = sums[3] + (V::splat(3.0) - temporal);
        }
        sums
    }
}

impl<T: Real> Densities<'_, T> {
    /// `4 F_munu`, and `Re tr U_p` of the leaf that goes forward in both directions. With `G` the
    /// forward staple of `U_mu` less the backward one, the leaves are those of `U G^dagger` at `x`
    /// and of `G^dagger U` at `x - mu`.
    #[inline(always)]
    fn clover<V: Lanes<Real = T>>(&self, site: &Site, mu: usize, nu: usize) -> (Algebra<V>, V) {
        V::shared(
            #[inline(always)]
            || {
                let plane = (nu + 3 - mu) % 4;
                let [forward, backward] = self.staples::<V>(site, mu, plane);
                let (link, forward) =
                    (Su3::from_reals(&self.links.get(site, mu)).matrix(), forward.matrix());
                let ahead =
                    Algebra::project(&link.mul_inline(&(forward - backward.matrix()).adjoint()));
                let trace = link.dot(&forward);

                let [forward, backward] = self.staples::<V>(&site.behind(mu), mu, plane);
                let link = Su3::from_reals(&self.links.along(
                    site,
                    None,
                    Step { axis: mu, backward: true },
                ));
                let behind =
                    (forward.matrix() - backward.matrix()).adjoint().mul_inline(&link.matrix());
                (ahead + Algebra::project(&behind), trace)
            },
        )
    }

    /// The forward and the backward staple in one `plane`.
    #[inline(always)]
    fn staples<V: Lanes<Real = T>>(&self, site: &Site, mu: usize, plane: usize) -> [Su3<V>; 2] {
        V::shared(
            #[inline(always)]
            || {
                let star = self.links.star(site, mu);
                [staple(&star, 2 * plane), staple(&star, 2 * plane + 1)]
            },
        )
    }
}
