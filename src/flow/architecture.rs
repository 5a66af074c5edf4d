//! The shape of a flow: its layers, and the links that each of them moves.

use std::array::from_fn;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lattice::{Coord, Size, coordinates, natural_index};
use crate::theory::{Kind, Theory};

/// The most smearing passes that a layer can have.
pub const MAX_SMEARING: usize = 7;

/// A limit far above real use, which keeps a mistake from taking all memory.
const MAX_PASSES: usize = 64;

/// The largest extent of a patch.
pub const MAX_PATCH: usize = 16;

/// The form of the generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LayerKind {
    /// Linear in the six staples of the link.
    Stout,
    /// Linear and nonlinear in the staples of a field that is smeared with learned weights.
    Residual,
}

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

    fn holds(&self, x: Coord, mu: usize) -> bool {
        x[mu] + 1 < self.extent
    }

    /// Whether all six plaquettes of a link lie in the patch. Only such links may move.
    pub fn surrounds(&self, x: Coord, mu: usize) -> bool {
        (0..4).all(|d| self.holds(x, d) && (d == mu || x[d] > 0))
    }

    /// From the centre of the defect to the middle of a link, in half lattice spacings.
    pub(super) fn offset(&self, x: Coord, mu: usize) -> [isize; 4] {
        from_fn(|d| {
            let centre =
                2 * self.defect_corner()[d] + if d == 3 { 1 } else { self.defect_size - 1 };
            (2 * x[d] + usize::from(d == mu)) as isize - centre as isize
        })
    }

    /// The taxicab distance of a link from the nearest timelike link of the defect, in half
    /// lattice spacings.
    pub(super) fn distance(&self, x: Coord, mu: usize) -> usize {
        let inside = |d: usize| if d == 3 { 0 } else { self.defect_size - 1 };
        (0..4).map(|d| self.offset(x, mu)[d].unsigned_abs().saturating_sub(inside(d))).sum()
    }
}

/// Everything about a flow but the values of its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The form of the generator.
    pub layer: LayerKind,
    /// How often each link is moved.
    pub passes: usize,
    /// The smearing passes in each layer, each with a pass back; 0 for stout layers.
    pub smearing: usize,
    /// Sites fall into classes by their coordinate sum modulo this, 2 or 4.
    pub mask: usize,
    /// Where the flow acts. Without one it acts everywhere, with the same parameters.
    pub patch: Option<Patch>,
}

/// One layer of an [`Architecture`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// The direction of the active links.
    pub(super) mu: usize,
    /// Their class of sites.
    pub(super) class: usize,
    pub(super) smearing: usize,
    pub(super) nonlinear: bool,
    /// On a patch, the greatest [`Patch::distance`] of an active link.
    pub(super) reach: usize,
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.layer {
            LayerKind::Stout => write!(formatter, "layer = \"stout\"")?,
            LayerKind::Residual => {
                write!(formatter, "layer = \"residual\", smearing = {}", self.smearing)?
            }
        }
        write!(formatter, ", passes = {}, mask = {}", self.passes, self.mask)?;
        self.patch.map_or(Ok(()), |patch| write!(formatter, ", patch = {}", patch.extent))
    }
}

impl Architecture {
    /// Says which field is impossible and why, if one is.
    pub fn check(&self) -> Result<(), String> {
        let deepest = if self.layer == LayerKind::Stout { 0 } else { MAX_SMEARING };

        if !(1..=MAX_PASSES).contains(&self.passes) {
            Err(format!("passes: it must be from 1 to {MAX_PASSES}"))
        } else if self.smearing > deepest {
            Err(format!("smearing: it must be from 0 to {deepest}"))
        } else if ![2, 4].contains(&self.mask) {
            Err("mask: it must be 2 or 4".into())
        } else {
            self.patch.map_or(Ok(()), |patch| patch.check())
        }
    }

    /// The layers in order. The links of the defect have far to go, further than one layer can
    /// take them, so layers on them alone come between the others.
    pub(super) fn shapes(&self) -> Vec<Shape> {
        let nonlinear = self.layer == LayerKind::Residual;
        let mut shapes = Vec::new();
        for class in (0..self.passes).flat_map(|_| 0..self.mask) {
            if self.patch.is_some() {
                shapes.extend((0..self.mask).map(|class| Shape {
                    mu: 3,
                    class,
                    smearing: 0,
                    nonlinear,
                    reach: 0,
                }));
            }
            let smearing = self.smearing;
            shapes.extend([3, 0, 1, 2].map(|mu| Shape {
                mu,
                class,
                smearing,
                nonlinear,
                reach: usize::MAX,
            }));
        }
        shapes
    }

    /// Sites that stand for all others, in the order of [`Self::cell`].
    pub(super) fn cells(&self) -> Vec<Coord> {
        coordinates(self.patch.map_or([self.mask, 1, 1, 1], |patch| patch.size())).collect()
    }

    /// The number of the site that stands for `x`.
    pub(super) fn cell(&self, x: Coord) -> usize {
        self.patch.map_or(self.class(x), |patch| natural_index(patch.size(), x))
    }

    pub(super) fn class(&self, x: Coord) -> usize {
        x.iter().sum::<usize>() % self.mask
    }

    /// Whether the link from `x` along `mu` may be read.
    pub(super) fn holds(&self, x: Coord, mu: usize) -> bool {
        self.patch.is_none_or(|patch| patch.holds(x, mu))
    }

    /// Whether a layer moves the link from `x` in its direction.
    pub(super) fn is_active(&self, shape: &Shape, x: Coord) -> bool {
        let reached = |patch: Patch| {
            patch.surrounds(x, shape.mu) && patch.distance(x, shape.mu) <= shape.reach
        };
        self.class(x) == shape.class && self.patch.is_none_or(reached)
    }
}
