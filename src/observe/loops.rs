//! Polyakov loops, and Wilson loops of R links in space and T in time, without smearing.
//!
//! Both are built up by steps that read one site back. After T *lifts*, a field holds at `x` the
//! line `L(x)` of the T time links that end there, and the spatial links `B_i(x)` of the slice where
//! that line starts. From `M_0 = L`, each *slide* widens a staple of three sides along `i`,
//!
//! ```text
//! M_(R+1)(x) = B_i(x - i)^dagger M_R(x - i) U_i(x - i),      W(R, T) = <Re tr M_R L^dagger> / 3.
//! ```

use std::sync::Arc;

use super::bulk;
use crate::lattice::{Lattice, Links, Site, SiteKernel, Step, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;
use crate::theory::Boundary;

/// Scratch fields, which take no memory until they are first written.
pub(super) struct Loops<T> {
    lifted: Links<T>,
    staples: Links<T>,
    next: Links<T>,
}

impl<T: Real> Loops<T> {
    pub(super) fn new(lattice: &Arc<Lattice<T>>) -> Self {
        let [lifted, staples, next] = [(); 3].map(|()| Links::zeros(lattice));
        Self { lifted, staples, next }
    }

    /// Does lift number `height`, from 1, and returns the sum of `tr L`.
    fn lift(&mut self, links: &Links<T>, height: usize, with_space: bool) -> [f64; 2] {
        let (lattice, first) = (links.lattice(), height == 1);
        let before = if first { links } else { &self.lifted }.view();
        let kernel =
            Lift { links: links.view(), before, after: self.next.writer(), first, with_space };
        let sums = lattice.total(lattice.blocks(), &kernel);
        std::mem::swap(&mut self.lifted, &mut self.next);
        self.lifted.renew_ghosts(if with_space { 0..4 } else { 3..4 });
        sums
    }

    /// The real and imaginary part of the mean of `tr L / 3` around the lattice.
    pub(super) fn polyakov(&mut self, links: &Links<T>) -> [f64; 2] {
        let lattice = links.lattice();
        let sums =
            (1..=lattice.size()[3]).fold([0.0; 2], |_, height| self.lift(links, height, false));
        sums.map(|sum| sum / (3 * lattice.volume()) as f64)
    }

    /// `W(R, T)` at `[T - 1][R - 1]`, up to `largest`. With open boundaries they lie in the bulk.
    pub(super) fn wilson(
        &mut self,
        links: &Links<T>,
        largest: usize,
        boundary: Boundary,
    ) -> Vec<Vec<f64>> {
        let (lattice, mut loops) = (links.lattice(), vec![Vec::new(); largest]);
        let count = lattice.size()[3];
        for (height, row) in (1..).zip(&mut loops) {
            self.lift(links, height, true);
            let mut tops = bulk(count, boundary);
            tops.start += if boundary == Boundary::Open { height } else { 0 };
            for width in 1..=largest {
                let kernel = Slide {
                    links: links.view(),
                    lifted: self.lifted.view(),
                    before: (width > 1).then(|| self.staples.view()),
                    after: self.next.writer(),
                };
                let sum: f64 =
                    lattice.slice_totals(&kernel)[tops.clone()].as_flattened().iter().sum();
                row.push(sum / (9 * tops.len() * lattice.volume() / count) as f64);
                std::mem::swap(&mut self.staples, &mut self.next);
                self.staples.renew_ghosts(0..3);
            }
        }
        loops
    }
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
    before: View<'a, T, 12>,
    after: Writer<'a, T, 12>,
    first: bool,
    with_space: bool,
}

impl<T: Real> SiteKernel<T, 2> for Lift<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        for i in 0..if self.with_space { 3 } else { 0 } {
            self.after.set(site, i, &behind::<V>(&self.before, site, 3, i).to_reals());
        }
        let link = behind::<V>(&self.links, site, 3, 3);
        let line = if self.first { link } else { behind(&self.before, site, 3, 3).mul(&link) };
        self.after.set(site, 3, &line.to_reals());
        let trace = line.matrix().trace();
        [trace.re, trace.im]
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
