//! The Polyakov loop. The line from time 0 grows slice by slice, so its links are multiplied in the
//! same order on every layout. Only the latest slice of the field of lines means anything.

use crate::lattice::{Field, Links, Site, SiteKernel, Step, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// The real and imaginary part of the mean over space of `tr / 3` of the line around time.
pub(super) fn mean<T: Real>(links: &Links<T>) -> [f64; 2] {
    let (lattice, mut sums) = (links.lattice(), [0.0; 2]);
    let [mut lines, mut longer] = [(); 2].map(|()| Field::<T, 3>::zeros(lattice));
    let count = lattice.size()[3];
    for t in 0..count {
        if t > 0 && lattice.changes_rank_at(t) {
            lines.renew_ghosts(0..4);
        }
        let shorter = (t > 0).then(|| lines.view());
        let kernel = Extend { links: links.view(), shorter, longer: longer.writer() };
        if t + 1 < count {
            lattice.visit(lattice.slice(t), &kernel);
        } else {
            sums = lattice.slice_totals_of(t..count, &kernel)[0];
        }
        std::mem::swap(&mut lines, &mut longer);
    }
    sums.map(|sum| sum / (3 * lattice.volume() / count) as f64)
}

/// The 12 reals of a line are spread over the four directions of its site.
struct Extend<'a, T> {
    links: View<'a, T, 12>,
    shorter: Option<View<'a, T, 3>>,
    longer: Writer<'a, T, 3>,
}

impl<T: Real> SiteKernel<T, 2> for Extend<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        let mut line = Su3::<V>::from_reals(&self.links.get(site, 3));
        if let Some(shorter) = &self.shorter {
            let (mut reals, earlier) = ([V::zero(); 12], Some(Step { axis: 3, backward: true }));
            for axis in 0..4 {
                let part = shorter.along(site, earlier, Step { axis, backward: false });
                reals[3 * axis..][..3].copy_from_slice(&part);
            }
            line = Su3::from_reals(&reals).mul(&line);
        }
        let reals = line.to_reals();
        for axis in 0..4 {
            self.longer.set(
                site,
                axis,
                &[reals[3 * axis], reals[3 * axis + 1], reals[3 * axis + 2]],
            );
        }
        let trace = line.matrix().trace();
        [trace.re, trace.im]
    }
}
