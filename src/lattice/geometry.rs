//! Coordinates, and the colouring that orders a sweep.

use crate::simd::MAX_LANES;

/// Extents in x, y, z and t.
pub type Size = [usize; 4];

/// The coordinates of a site.
pub type Coord = [usize; 4];

/// The number of sites in a box.
pub fn volume(size: Size) -> usize {
    size.iter().product()
}

/// The position of `x` in natural order: x fastest, t slowest.
pub fn natural_index(size: Size, x: Coord) -> usize {
    x[0] + size[0] * (x[1] + size[1] * (x[2] + size[2] * x[3]))
}

/// The site at `index` in natural order.
pub(super) fn coordinate_at(size: Size, mut index: usize) -> Coord {
    size.map(|extent| {
        let digit = index % extent;
        index /= extent;
        digit
    })
}

/// The sites of a box in natural order.
pub fn coordinates(size: Size) -> impl Iterator<Item = Coord> + Clone {
    (0..size[3]).flat_map(move |t| {
        (0..size[2]).flat_map(move |z| {
            (0..size[1]).flat_map(move |y| (0..size[0]).map(move |x| [x, y, z, t]))
        })
    })
}

/// Classes of sites such that neighbours differ. It depends on the size alone, so a sweep visits
/// the links in the same order on every layout.
///
/// All sites of a block must have one colour. Even and odd serve when the lattice can be cut into
/// 16 boxes of even extents. Otherwise, as on 10^4, halving gives odd rings, and three colours
/// with half the lattice's period take their place.
pub(super) struct Colouring {
    size: Size,
    even_odd: bool,
}

impl Colouring {
    pub(super) fn of(size: Size) -> Self {
        let even_halvings: u32 = size.iter().map(|extent| extent.trailing_zeros() - 1).sum();
        Self { size, even_odd: even_halvings >= MAX_LANES.ilog2() }
    }

    pub(super) fn count(&self) -> usize {
        if self.even_odd { 2 } else { 3 }
    }

    pub(super) fn colour(&self, x: Coord) -> usize {
        let along = |d: usize| {
            let period = self.size[d] / 2;
            match x[d] % period {
                _ if self.even_odd => x[d] % 2,
                last if last == period - 1 && period % 2 == 1 => 2,
                other => other % 2,
            }
        };
        (0..4).map(along).sum::<usize>() % self.count()
    }

    /// Whether cutting direction `d` into `fold` parts keeps every block in one colour.
    pub(super) fn allows(&self, d: usize, fold: usize) -> bool {
        if self.even_odd { self.size[d].is_multiple_of(2 * fold) } else { fold <= 2 }
    }
}

/// Says what is wrong with `size` as the extents of a lattice, if anything is.
pub fn check_size(size: Size) -> Result<(), String> {
    const LARGEST_EXTENT: usize = 4096;
    match size
        .into_iter()
        .find(|&extent| !(4..=LARGEST_EXTENT).contains(&extent) || extent % 2 == 1)
    {
        Some(extent) => Err(format!(
            "every extent must be even and from 4 to {LARGEST_EXTENT}, but one is {extent}"
        )),
        // Random streams are numbered by a 32-bit site index.
        None if volume(size) > 1 << 32 => Err("a lattice can have at most 2^32 sites".into()),
        None => Ok(()),
    }
}
