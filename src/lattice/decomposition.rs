//! How a lattice is cut among lanes and ranks, and the cost model that chooses the cut.

use std::ops::Range;

use super::geometry::{Colouring, Size, volume};

/// Time to send a block, a permuted load and a round of messages, in updates of one block.
const HALO_COST: f64 = 0.15;
const SEAM_COST: f64 = 0.02;
const LATENCY_COST: f64 = 10.0;

/// A cut of a lattice into boxes, one per lane, and of the box into cells, one per rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decomposition {
    /// The extents of the lattice.
    pub size: Size,
    /// Boxes per direction.
    pub fold: Size,
    /// Ranks per direction.
    pub grid: Size,
}

impl Decomposition {
    /// The fastest cut for `ranks` ranks, if the lattice is large enough for any.
    pub fn for_ranks(size: Size, lanes: usize, ranks: usize) -> Option<Self> {
        cheapest(
            factorisations(ranks, size)
                .into_iter()
                .filter_map(|grid| Self::for_grid(size, lanes, grid)),
        )
    }

    /// The same for up to `ranks` ranks.
    pub fn for_at_most(size: Size, lanes: usize, ranks: usize) -> Self {
        cheapest((1..=ranks).filter_map(|ranks| Self::for_ranks(size, lanes, ranks)))
            .expect("even extents fold")
    }

    /// The fastest cut with `grid` ranks per direction, if there is one.
    pub fn for_grid(size: Size, lanes: usize, grid: Size) -> Option<Self> {
        let colouring = Colouring::of(size);
        let fits = |fold: &Size| {
            (0..4).all(|d| colouring.allows(d, fold[d]) && size[d] / fold[d] >= grid[d])
        };
        let folds = factorisations(lanes, size).into_iter().filter(fits);
        cheapest(folds.map(|fold| Self { size, fold, grid }))
    }

    /// The modelled time of a sweep on the busiest rank, in updates of one block.
    pub fn cost(&self) -> f64 {
        let reduced = self.reduced();
        let cell: Size = std::array::from_fn(|d| reduced[d].div_ceil(self.grid[d]));
        let (mut per_block, mut latency) = (1.0, 0.0);
        for d in 0..4 {
            if self.fold[d] > 1 {
                per_block += SEAM_COST * 2.0 / reduced[d] as f64;
            }
            if self.grid[d] > 1 {
                per_block += HALO_COST * 2.0 / cell[d] as f64;
                latency += LATENCY_COST;
            }
        }
        volume(cell) as f64 * per_block + latency
    }

    /// The most sites that a rank stores, ghosts included.
    pub fn stored_sites(&self) -> usize {
        let ghosts = self.grid.map(|ranks| if ranks > 1 { 2 } else { 0 });
        volume(std::array::from_fn(|d| self.reduced()[d].div_ceil(self.grid[d]) + ghosts[d]))
            * volume(self.fold)
    }

    /// The extents of one box.
    pub(super) fn reduced(&self) -> Size {
        std::array::from_fn(|d| self.size[d] / self.fold[d])
    }

    /// What the coordinate `x` along `d` adds to the number of the rank that holds a site.
    pub(super) fn rank_term(&self, d: usize, x: usize) -> usize {
        let extent = self.reduced()[d];
        ((x % extent + 1) * self.grid[d] - 1) / extent * self.grid[..d].iter().product::<usize>()
    }

    /// The coordinates of the box, in direction `d`, that the ranks at `position` hold.
    pub(super) fn share(&self, d: usize, position: usize) -> Range<usize> {
        let extent = self.reduced()[d];
        position * extent / self.grid[d]..(position + 1) * extent / self.grid[d]
    }
}

/// Among equals the first wins, which [`factorisations`] makes the one that cuts t before x.
fn cheapest(candidates: impl Iterator<Item = Decomposition>) -> Option<Decomposition> {
    candidates.min_by(|a, b| a.cost().total_cmp(&b.cost()))
}

/// All ways to write `number` as four factors, each within its `limit`.
fn factorisations(number: usize, limit: Size) -> Vec<Size> {
    let divisors = |n: usize, d: usize| (1..=n.min(limit[d])).filter(move |&k| n.is_multiple_of(k));
    let mut found = Vec::new();
    for x in divisors(number, 0) {
        for y in divisors(number / x, 1) {
            for z in divisors(number / (x * y), 2) {
                let t = number / (x * y * z);
                if t <= limit[3] {
                    found.push([x, y, z, t]);
                }
            }
        }
    }
    found
}
