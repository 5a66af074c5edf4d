//! The one loop over sites. Threads, the choice of CPU level and summation live here.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::Range;

use rayon::prelude::*;

use super::layout::Layout;
use super::sum::LaneSum;
use super::{Block, Lattice, Site, Sum};
use crate::simd::{Kernel, Lanes, MAX_LANES, Real};

/// Fewer blocks than this are not worth handing to another thread.
const LEAST_TASK: usize = 32;

/// Tasks per thread: enough to even out their speeds, few enough to keep neighbours together.
const TASKS_PER_THREAD: usize = 4;

/// Work on one block of sites, with `SUMS` results per site that the loop adds up.
pub trait SiteKernel<T: Real, const SUMS: usize = 0>: Sync {
    /// The work. Implementations must be `#[inline(always)]`.
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; SUMS];
}

struct Task<'a, K, const SUMS: usize> {
    layout: &'a Layout,
    blocks: &'a [Block],
    kernel: &'a K,
}

/// Sums by lane.
type LaneSums<const SUMS: usize> = [[Sum; SUMS]; MAX_LANES];

impl<T: Real, K: SiteKernel<T, SUMS>, const SUMS: usize> Kernel<T> for Task<'_, K, SUMS> {
    type Output = LaneSums<SUMS>;

    #[inline(always)]
    fn run<V: Lanes<Real = T>>(self) -> LaneSums<SUMS> {
        let mut sums = [LaneSum::default(); SUMS];
        for index in 0..self.blocks.len() {
            let terms = self.kernel.visit::<V>(&self.layout.site(self.blocks, index));
            for k in 0..SUMS {
                // Or the compiler vectorises over the sums, with gathers, and not over the lanes.
                black_box(&mut sums[k]).add(terms[k]);
            }
        }
        from_fn(|lane| from_fn(|k| sums[k].get(lane)))
    }
}

impl<T: Real> Lattice<T> {
    /// Runs `kernel` on `blocks`, none of which may be listed twice, on all threads. Returns the
    /// sums over this rank's sites, by lane.
    pub fn visit<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        blocks: &[Block],
        kernel: &K,
    ) -> LaneSums<SUMS> {
        let (layout, level) = (&self.layout, self.level);
        let run = |blocks: &[Block]| T::dispatch(level, Task { layout, blocks, kernel });
        in_tasks(blocks, &run)
    }

    /// The sites of `blocks` one after another, for work that must not run on several threads.
    #[inline]
    pub fn walk<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = Site> + 'a {
        (0..blocks.len()).map(|index| self.layout.site(blocks, index))
    }

    /// Like [`Self::visit`], with the sums taken over all ranks. Collective.
    pub fn total<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        blocks: &[Block],
        kernel: &K,
    ) -> [f64; SUMS] {
        self.totals(blocks, kernel)[0]
    }

    /// The same for each field of a stack.
    pub fn totals<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        blocks: &[Block],
        kernel: &K,
    ) -> Vec<[f64; SUMS]> {
        let lanes = &self.visit(blocks, kernel)[..self.layout.lanes()];
        let of_field =
            |lanes: &[[Sum; SUMS]]| lanes.iter().copied().fold([Sum::default(); SUMS], add);
        self.across(lanes.chunks(lanes.len() / self.depth()).map(of_field).collect())
    }

    /// Runs `kernel` on the blocks that hold the time slices `times`, and returns its sums over each
    /// of those slices. Collective.
    pub fn slice_totals_of<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        times: Range<usize>,
        kernel: &K,
    ) -> Vec<[f64; SUMS]> {
        let mut sums = vec![[Sum::default(); SUMS]; self.size()[3]];
        let distinct = times.clone().take(self.layout.decomposition.reduced()[3]);
        for blocks in distinct.map(|t| self.slice(t)).filter(|blocks| !blocks.is_empty()) {
            for (lane, terms) in
                self.visit(blocks, kernel).into_iter().take(self.layout.lanes()).enumerate()
            {
                let slice = &mut sums[self.layout.coordinate(blocks[0], lane)[3]];
                *slice = add(*slice, terms);
            }
        }
        self.across(sums[times].to_vec())
    }

    /// The same for all slices.
    pub fn slice_totals<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        kernel: &K,
    ) -> Vec<[f64; SUMS]> {
        self.slice_totals_of(0..self.size()[3], kernel)
    }

    fn across<const SUMS: usize>(&self, mut sums: Vec<[Sum; SUMS]>) -> Vec<[f64; SUMS]> {
        Sum::across(&self.comm, sums.as_flattened_mut());
        sums.into_iter().map(|sums| sums.map(Sum::value)).collect()
    }
}

fn add<const SUMS: usize>(a: [Sum; SUMS], b: [Sum; SUMS]) -> [Sum; SUMS] {
    from_fn(|k| a[k] + b[k])
}

/// `run` is a trait object so that rayon is not compiled again for every kernel.
fn in_tasks<const SUMS: usize>(
    blocks: &[Block],
    run: &(dyn Fn(&[Block]) -> LaneSums<SUMS> + Sync),
) -> LaneSums<SUMS> {
    let threads = rayon::current_num_threads();
    if threads == 1 || blocks.len() < 2 * LEAST_TASK {
        return run(blocks);
    }
    let task = blocks.len().div_ceil(threads * TASKS_PER_THREAD).max(LEAST_TASK);
    let sums =
        blocks.par_chunks(task).map(run).reduce_with(|a, b| from_fn(|lane| add(a[lane], b[lane])));
    sums.expect("there are blocks")
}

/// Does `count` pieces of `work`, each with site loops of its own, on all threads.
pub(super) fn side_by_side(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}
