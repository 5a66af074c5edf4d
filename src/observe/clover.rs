//! The clover field strength `F_munu = [sum of the four leaves]_TA / 4`, its energy density, and
//! the charge `Q = -(1 / 32 pi^2) sum_x eps_munurhosigma tr F_munu F_rhosigma`.
//!
//! With open boundaries, `Q` leaves out the two boundary slices, where the clover is incomplete,
//! and the energy is the mean over the central half of the time slices.

use std::f64::consts::PI;

use super::Topology;
use crate::lattice::{LaneTable, Lattice, Links, Site, SiteKernel, SiteTable, Step, View};
use crate::simd::{Lanes, Real};
use crate::su3::{Algebra, Matrix, Su3};
use crate::theory::Boundary;

pub(super) struct Clover<T> {
    /// Whether a site counts in the energy, and whether in the charge.
    counted: LaneTable<T>,
    energy_sites: f64,
}

impl<T: Real> Clover<T> {
    pub(super) fn new(lattice: &Lattice<T>, boundary: Boundary) -> Self {
        let slices = lattice.size()[3];
        let margins = if boundary == Boundary::Open { [slices / 4, 1] } else { [0, 0] };
        let counts = SiteTable::new(lattice, |x| {
            margins.map(|margin| (margin..slices - margin).contains(&x[3]))
        });
        Self {
            counted: counts.values(2, |counts, column| f64::from(counts[column])),
            energy_sites: (lattice.volume() / slices * (slices - 2 * margins[0])) as f64,
        }
    }

    pub(super) fn measure(&self, links: &Links<T>) -> Topology {
        let lattice = links.lattice();
        let [energy, charge] = lattice
            .total(lattice.blocks(), &Densities { links: links.view(), counted: &self.counted });
        Topology { energy: energy / (16.0 * self.energy_sites), q: charge / (64.0 * PI * PI) }
    }
}

struct Densities<'a, T> {
    links: View<'a, T, 12>,
    counted: &'a LaneTable<T>,
}

impl<T: Real> SiteKernel<T, 2> for Densities<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        let (mut energy, mut charge) = (V::zero(), V::zero());
        for k in 0..3 {
            // (i, j, k, t) is an even permutation of (x, y, z, t).
            let magnetic = self.clover::<V>(site, (k + 1) % 3, (k + 2) % 3);
            let electric = self.clover::<V>(site, k, 3);
            energy = energy + magnetic.dot(&magnetic) + electric.dot(&electric);
            charge = charge + magnetic.dot(&electric);
        }
        let counted = self.counted.row(site);
        [energy * counted.get(0), charge * counted.get(1)]
    }
}

impl<T: Real> Densities<'_, T> {
    /// `4 F_munu`.
    #[inline(always)]
    fn clover<V: Lanes<Real = T>>(&self, site: &Site, mu: usize, nu: usize) -> Algebra<V> {
        V::shared(
            #[inline(always)]
            || {
                let (mut a, mut b) =
                    (Step { axis: mu, backward: false }, Step { axis: nu, backward: false });
                let mut leaves = Matrix::zero();
                for _ in 0..4 {
                    leaves = leaves
                        + self.path::<V>(site, a, b).mul_adjoint(&self.path(site, b, a)).matrix();
                    (a, b) = (b, Step { backward: !a.backward, ..a });
                }
                Algebra::project(&leaves)
            },
        )
    }

    /// The transporter along two steps from the site.
    #[inline(always)]
    fn path<V: Lanes<Real = T>>(&self, site: &Site, first: Step, second: Step) -> Su3<V> {
        V::shared(
            #[inline(always)]
            || {
                let a = Su3::<V>::from_reals(&self.links.along(site, None, first));
                let a = if first.backward { a.adjoint() } else { a };
                let b = Su3::from_reals(&self.links.along(site, Some(first), second));
                if second.backward { a.mul_adjoint(&b) } else { a.mul(&b) }
            },
        )
    }
}
