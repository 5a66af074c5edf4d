//! The one loop over sites. Threads, the choice of CPU level and summation live here.

use rayon::prelude::*;

use super::layout::Layout;
use super::{Block, Lattice, Site, Sum};
use crate::simd::{Kernel, Lanes, Real};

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

impl<T: Real, K: SiteKernel<T, SUMS>, const SUMS: usize> Kernel<T> for Task<'_, K, SUMS> {
    type Output = [Sum; SUMS];

    #[inline(always)]
    fn run<V: Lanes<Real = T>>(self) -> [Sum; SUMS] {
        let mut sums = [Sum::default(); SUMS];
        for site in self.layout.walk(self.blocks) {
            let terms = self.kernel.visit::<V>(&site);
            for k in 0..SUMS {
                sums[k].add_lanes(terms[k]);
            }
        }
        sums
    }
}

impl Layout {
    #[inline]
    fn walk<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = Site> + 'a {
        (0..blocks.len()).map(|i| self.site(blocks[i], blocks[(i + 1).min(blocks.len() - 1)]))
    }
}

impl<T: Real> Lattice<T> {
    /// Runs `kernel` on `blocks`, none of which may be listed twice, on all threads. Returns the
    /// sums over this rank's sites.
    pub fn visit<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        blocks: &[Block],
        kernel: &K,
    ) -> [Sum; SUMS] {
        let (layout, level) = (&self.layout, self.level);
        let run = |blocks: &[Block]| T::dispatch(level, Task { layout, blocks, kernel });
        in_tasks(blocks, &run)
    }

    /// The sites of `blocks` one after another, for work that must not run on several threads.
    #[inline]
    pub fn walk<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = Site> + 'a {
        self.layout.walk(blocks)
    }

    /// Like [`Self::visit`], with the sums taken over all ranks. Collective.
    pub fn total<K: SiteKernel<T, SUMS>, const SUMS: usize>(
        &self,
        blocks: &[Block],
        kernel: &K,
    ) -> [f64; SUMS] {
        let mut sums = self.visit(blocks, kernel);
        Sum::across(&self.comm, &mut sums);
        sums.map(Sum::value)
    }
}

/// `run` is a trait object so that rayon is not compiled again for every kernel.
fn in_tasks<const SUMS: usize>(
    blocks: &[Block],
    run: &(dyn Fn(&[Block]) -> [Sum; SUMS] + Sync),
) -> [Sum; SUMS] {
    let threads = rayon::current_num_threads();
    if threads == 1 || blocks.len() < 2 * LEAST_TASK {
        return run(blocks);
    }
    let task = blocks.len().div_ceil(threads * TASKS_PER_THREAD).max(LEAST_TASK);
    let add = |a: [Sum; SUMS], b: [Sum; SUMS]| std::array::from_fn(|k| a[k] + b[k]);
    blocks.par_chunks(task).map(run).reduce(|| [Sum::default(); SUMS], add)
}
