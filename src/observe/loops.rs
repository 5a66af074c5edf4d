//! Wilson loops of R links in space and T in time, without smearing.
//!
//! They are built up by steps that read one site back. After T *lifts*, a field holds at `x` the
//! line `L(x)` of the T time links that end there, and the spatial links `B_i(x)` of the slice where
//! that line starts. From `M_0 = L`, each *slide* widens a staple of three sides along `i`,
//!
//! ```text
//! M_(R+1)(x) = B_i(x - i)^dagger M_R(x - i) U_i(x - i),      W(R, T) = <Re tr M_R L^dagger> / 3.
//! ```

use super::bulk;
use crate::lattice::{Links, Site, SiteKernel, Step, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;
use crate::theory::Boundary;

/// `W(R, T)` at `[T - 1][R - 1]`, up to `largest`. With open boundaries they lie in the bulk.
pub(super) fn wilson<T: Real>(
    links: &Links<T>,
    largest: usize,
    boundary: Boundary,
) -> Vec<Vec<f64>> {
    let (lattice, mut loops) = (links.lattice(), vec![Vec::new(); largest]);
    let [mut lifted, mut staples, mut next] = [(); 3].map(|()| Links::zeros(lattice));
    let count = lattice.size()[3];
    for (height, row) in (1..).zip(&mut loops) {
        let before = (height > 1).then(|| lifted.view());
        lattice
            .visit(lattice.blocks(), &Lift { links: links.view(), before, after: next.writer() });
        std::mem::swap(&mut lifted, &mut next);
        lifted.renew_ghosts(0..4);
        let mut tops = bulk(count, boundary);
        tops.start += if boundary == Boundary::Open { height } else { 0 };
        for width in 1..=largest {
            let kernel = Slide {
                links: links.view(),
                lifted: lifted.view(),
                before: (width > 1).then(|| staples.view()),
                after: next.writer(),
            };
            let sum: f64 = lattice.slice_totals(&kernel)[tops.clone()].as_flattened().iter().sum();
            row.push(sum / (9 * tops.len() * lattice.volume() / count) as f64);
            std::mem::swap(&mut staples, &mut next);
            staples.renew_ghosts(0..3);
        }
    }
    loops
}

/// The entry `slot` of a field, one site back along `axis`.
#[inline(always)]
fn behind<V: Lanes>(
    field: &View<'_, V::Real, 12>,
    site: &Site,
    axis: usize,
    slot: usize,
) -> Su3<V> {
    Su3::from_reals(&field.along(
        site,
        Some(Step { axis, backward: true }),
        Step { axis: slot, backward: false },
    ))
}

struct Lift<'a, T> {
    links: View<'a, T, 12>,
    before: Option<View<'a, T, 12>>,
    after: Writer<'a, T, 12>,
}

impl<T: Real> SiteKernel<T> for Lift<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for slot in 0..4 {
            let mut lifted =
                behind::<V>(self.before.as_ref().unwrap_or(&self.links), site, 3, slot);
            if slot == 3 && self.before.is_some() {
                lifted = lifted.mul(&behind(&self.links, site, 3, 3));
            }
            self.after.set(site, slot, &lifted.to_reals());
        }
        []
    }
}

struct Slide<'a, T> {
    links: View<'a, T, 12>,
    lifted: View<'a, T, 12>,
    before: Option<View<'a, T, 12>>,
    after: Writer<'a, T, 12>,
}

impl<T: Real> SiteKernel<T, 1> for Slide<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 1] {
        let (line, mut sum) = (Su3::<V>::from_reals(&self.lifted.get(site, 3)).matrix(), V::zero());
        for i in 0..3 {
            let narrower = match &self.before {
                Some(before) => behind::<V>(before, site, i, i),
                None => behind(&self.lifted, site, i, 3),
            };
            let staple = behind::<V>(&self.lifted, site, i, i)
                .adjoint()
                .mul(&narrower)
                .mul(&behind(&self.links, site, i, i));
            self.after.set(site, i, &staple.to_reals());
            sum = sum + line.dot(&staple.matrix());
        }
        [sum]
    }
}
