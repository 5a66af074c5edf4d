//! Where a rank keeps each block, and how to step from one to its neighbours.
//!
//! Blocks are stored in natural order over the rank's cell, with one layer of ghosts in each
//! direction that is split among ranks.

use std::array::from_fn;
use std::ops::Add;

use super::geometry::{Coord, Size, coordinate_at, coordinates, natural_index, volume};
use super::{Decomposition, SITE_REALS};
use crate::simd::{MAX_LANES, Permutation};

/// Blocks are visited in columns of this cross-section along t, so that the slices above and
/// below a block are still in the cache when it needs them.
const TILE: [usize; 3] = [8, 4, 4];

/// Links of up to this many bytes stay in the cache of a core, where prefetching only costs time.
const CACHED_BYTES: usize = 2 << 20;

/// A block of a rank, by its coordinates in the cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block([u16; 4]);

/// Where one site is kept.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub(super) index: usize,
    pub(super) lane: usize,
}

impl Add for Place {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { index: self.index + other.index, lane: self.lane + other.lane }
    }
}

/// The coordinates that a rank holds in one direction: `count` runs of `length`, `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Owned {
    /// The first coordinate.
    pub start: usize,
    /// The distance between the starts of runs.
    pub stride: usize,
    /// The number of runs.
    pub count: usize,
    /// The length of a run.
    pub length: usize,
}

/// A storage index times [`MAX_LANES`], plus the number of the lane permutation to load it with.
/// Each direction has its own digit of that number, so steps in different directions just add.
pub(super) type Position = isize;

/// A block and the steps to its neighbours.
#[derive(Clone, Copy)]
pub(super) struct Stencil {
    pub(super) position: Position,
    /// Forward and backward in each direction.
    pub(super) steps: [[Position; 2]; 4],
}

/// The block that a kernel is visiting. Only the site loop makes one.
pub struct Site {
    pub(super) here: Stencil,
    /// The block visited next, for prefetching.
    pub(super) next: Stencil,
    /// The natural index of the site in lane 0.
    pub(super) natural: u32,
}

impl Site {
    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.here.position as usize / MAX_LANES
    }
}

pub(super) struct Layout {
    pub(super) decomposition: Decomposition,
    /// This rank's place in the grid.
    pub(super) position: Coord,
    /// The cell: its corner in the box, and its extents.
    pub(super) origin: Coord,
    pub(super) cell: Size,
    strides: Size,
    /// The number of blocks stored, ghosts and padding included.
    pub(super) storage: usize,
    /// Whether the staples of the next block are worth prefetching.
    pub(super) prefetches: bool,
    /// The storage index of the block at the cell's corner.
    corner: usize,
    /// For each direction and coordinate of the cell, the steps forward and backward.
    steps: [Vec<[Position; 2]>; 4],
    /// The site in each lane, relative to the one in lane 0.
    pub(super) lane_offsets: Vec<Coord>,
    /// By number: the permutation to load with, and its inverse to store with.
    pub(super) permutations: Vec<[Permutation; 2]>,
}

impl Layout {
    /// Each box fills `copies` lanes. That is 1 unless the lattice is a stack, which has one box.
    pub(super) fn new(
        decomposition: &Decomposition,
        rank: usize,
        copies: usize,
        lane_bytes: usize,
    ) -> Self {
        let Decomposition { fold, grid, .. } = *decomposition;
        let reduced = decomposition.reduced();
        let position = coordinate_at(grid, rank);
        let origin: Coord = from_fn(|d| decomposition.share(d, position[d]).start);
        let cell: Size = from_fn(|d| decomposition.share(d, position[d]).len());
        let ghosts = grid.map(|ranks| usize::from(ranks > 1));

        let mut storage = 1;
        let strides: Size = from_fn(|d| {
            // Odd strides keep the neighbours of a block out of each other's cache sets.
            let stride = storage | 1;
            storage = stride * (cell[d] + 2 * ghosts[d]);
            stride
        });

        let steps = from_fn(|d| {
            let stride = (strides[d] * MAX_LANES) as Position;
            let wrap = if grid[d] > 1 { stride } else { stride * (1 - cell[d] as Position) };
            let digit: usize = fold[..d].iter().product();
            let seam = |crossed: bool, turn: usize| {
                if crossed { (turn % fold[d] * digit) as Position } else { 0 }
            };
            (0..cell[d])
                .map(|x| {
                    let forward = if x + 1 == cell[d] { wrap } else { stride };
                    let backward = if x == 0 { -wrap } else { -stride };
                    [
                        forward + seam(origin[d] + x + 1 == reduced[d], 1),
                        backward + seam(origin[d] + x == 0, fold[d] - 1),
                    ]
                })
                .collect()
        });

        let rotation = |turn: Coord| {
            let sources: Vec<usize> = coordinates(fold)
                .map(|lane| natural_index(fold, from_fn(|d| (lane[d] + turn[d]) % fold[d])))
                .chain(1..copies)
                .collect();
            Permutation::new(&sources, lane_bytes)
        };
        Self {
            decomposition: *decomposition,
            position,
            origin,
            cell,
            strides,
            storage,
            prefetches: storage * SITE_REALS * volume(fold) * copies * lane_bytes > CACHED_BYTES,
            corner: (0..4).map(|d| ghosts[d] * strides[d]).sum(),
            steps,
            lane_offsets: coordinates(fold)
                .flat_map(|lane| vec![from_fn(|d| lane[d] * reduced[d]); copies])
                .collect(),
            permutations: coordinates(fold)
                .map(|turn| [rotation(turn), rotation(from_fn(|d| fold[d] - turn[d]))])
                .collect(),
        }
    }

    pub(super) fn lanes(&self) -> usize {
        self.lane_offsets.len()
    }

    /// The storage index of a block of the cell, or of a ghost at -1 or just past its end.
    pub(super) fn index(&self, x: [isize; 4]) -> usize {
        let offset: isize = (0..4).map(|d| x[d] * self.strides[d] as isize).sum();
        self.corner.wrapping_add_signed(offset)
    }

    pub(super) fn block_index(&self, block: Block) -> usize {
        self.index(block.0.map(|x| x as isize))
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::with_capacity(volume(self.cell));
        blocks.extend(coordinates(self.cell).map(|x| Block(x.map(|x| x as u16))));
        blocks.sort_by_key(|Block(x)| [2, 1, 0].map(|d| x[d] as usize / TILE[d]));
        blocks
    }

    /// Whether no other rank keeps `block` as a ghost.
    pub(super) fn is_interior(&self, Block(x): Block) -> bool {
        (0..4).all(|d| {
            self.decomposition.grid[d] == 1 || (1..self.cell[d] - 1).contains(&(x[d] as usize))
        })
    }

    /// The site in `lane` of `block`.
    pub(super) fn coordinate(&self, Block(x): Block, lane: usize) -> Coord {
        from_fn(|d| self.origin[d] + x[d] as usize + self.lane_offsets[lane][d])
    }

    #[inline(always)]
    fn stencil(&self, Block(x): Block) -> Stencil {
        let (mut index, mut steps) = (self.corner, [[0; 2]; 4]);
        for d in 0..4 {
            index += x[d] as usize * self.strides[d];
            steps[d] = self.steps[d][x[d] as usize];
        }
        Stencil { position: (index * MAX_LANES) as Position, steps }
    }

    /// The site of the block at `index` in a list.
    #[inline(always)]
    pub(super) fn site(&self, blocks: &[Block], index: usize) -> Site {
        let (block, next) = (blocks[index], blocks[(index + 1).min(blocks.len() - 1)]);
        let natural = natural_index(self.decomposition.size, self.coordinate(block, 0)) as u32;
        Site { here: self.stencil(block), next: self.stencil(next), natural }
    }

    pub(super) fn owned(&self) -> [Owned; 4] {
        from_fn(|d| Owned {
            start: self.origin[d],
            stride: self.decomposition.reduced()[d],
            count: self.decomposition.fold[d],
            length: self.cell[d],
        })
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = (Coord, Place)> + '_ {
        let axes: [Vec<(usize, Place)>; 4] = from_fn(|d| {
            (0..self.decomposition.size[d])
                .filter_map(|x| Some((x, self.place_term(d, x)?)))
                .collect()
        });
        coordinates(from_fn(|d| axes[d].len())).map(move |i| {
            let [x, y, z, t] = [axes[0][i[0]], axes[1][i[1]], axes[2][i[2]], axes[3][i[3]]];
            ([x.0, y.0, z.0, t.0], x.1 + y.1 + z.1 + t.1)
        })
    }

    /// What the coordinate `x` along `d` adds to the place of a site, if this rank holds it.
    pub(super) fn place_term(&self, d: usize, x: usize) -> Option<Place> {
        let Decomposition { size, fold, grid } = self.decomposition;
        let reduced = size[d] / fold[d];
        let inside = (x % reduced).wrapping_sub(self.origin[d]);
        (inside < self.cell[d]).then(|| Place {
            index: (inside + usize::from(grid[d] > 1)) * self.strides[d],
            lane: x / reduced * fold[..d].iter().product::<usize>(),
        })
    }

    pub(super) fn locate(&self, x: Coord) -> Option<Place> {
        (0..4).try_fold(Place { index: 0, lane: 0 }, |sum, d| Some(sum + self.place_term(d, x[d])?))
    }
}
