//! The part of the lattice around the defect.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::{Kind, Theory};
use crate::lattice::{Coord, Size};

/// The largest extent of a patch.
pub const MAX_PATCH: usize = 16;

/// A hypercube of sites around the defect, treated as a small lattice of its own.
///
/// It holds the links between its sites. Those that lead out of it would wrap around in the small
/// lattice; they are never read or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// Its extent, even and at least `defect_size + 2`.
    pub extent: usize,
    /// The extent of the defect.
    pub defect_size: usize,
}

impl Patch {
    /// Says why it is impossible, if it is.
    pub fn check(&self) -> Result<(), String> {
        let holds_defect = (1..self.extent.saturating_sub(1)).contains(&self.defect_size);
        if holds_defect && self.extent.is_multiple_of(2) && self.extent <= MAX_PATCH {
            return Ok(());
        }
        Err(format!(
            "patch: it must be even, at least the size of the defect plus 2, and at most {MAX_PATCH}"
        ))
    }

    /// Its extents.
    pub fn size(&self) -> Size {
        [self.extent; 4]
    }

    /// The site in the patch where the first timelike link of the defect starts.
    fn defect_corner(&self) -> Coord {
        let space = (self.extent - self.defect_size) / 2;
        [space, space, space, self.extent / 2 - 1]
    }

    /// Its first site on a lattice of extents `size`.
    pub fn corner(&self, size: Size) -> Coord {
        let defect = [0, 0, 0, size[3] - 1];
        from_fn(|d| (defect[d] + size[d] - self.defect_corner()[d]) % size[d])
    }

    /// [`Theory::kind`] for the plaquettes that lie in the patch.
    pub fn kind(&self, theory: &Theory, x: Coord, mu: usize, nu: usize) -> Kind {
        if !self.holds(x, mu) || !self.holds(x, nu) {
            return Kind::Absent;
        }
        let corner = self.corner(theory.size);
        theory.kind(from_fn(|d| (corner[d] + x[d]) % theory.size[d]), mu, nu)
    }

    /// Whether the link from `x` along `mu` ends in the patch.
    pub(crate) fn holds(&self, x: Coord, mu: usize) -> bool {
        x[mu] + 1 < self.extent
    }

    /// Whether all six plaquettes of a link lie in the patch. Only such links may move.
    pub fn surrounds(&self, x: Coord, mu: usize) -> bool {
        (0..4).all(|d| self.holds(x, d) && (d == mu || x[d] > 0))
    }

    /// From the centre of the defect to the middle of a link, in half lattice spacings.
    pub(crate) fn offset(&self, x: Coord, mu: usize) -> [isize; 4] {
        from_fn(|d| {
            let centre =
                2 * self.defect_corner()[d] + if d == 3 { 1 } else { self.defect_size - 1 };
            (2 * x[d] + usize::from(d == mu)) as isize - centre as isize
        })
    }

    /// The taxicab distance of a link from the nearest timelike link of a slab, in half
    /// lattice spacings.
    pub(crate) fn distance(&self, x: Coord, mu: usize) -> usize {
        let inside = |d: usize| if d == 3 { 0 } else { self.defect_size - 1 };
        (0..4).map(|d| self.offset(x, mu)[d].unsigned_abs().saturating_sub(inside(d))).sum()
    }
}
