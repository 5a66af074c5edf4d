//! The shape of a flow: its layers, and the links that each of them moves.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lattice::{Coord, coordinates, natural_index};
use crate::theory::Patch;

/// The most smearing passes that a layer can have.
pub const MAX_SMEARING: usize = 7;

/// A limit far above real use, which keeps a mistake from taking all memory.
const MAX_PASSES: usize = 64;

/// The form of the generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LayerKind {
    /// Linear in the six staples of the link.
    Stout,
    /// Linear and nonlinear in the staples of a field that is smeared with learned weights.
    Residual,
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
