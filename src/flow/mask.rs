//! Masks: partitions of the links into classes, one for each layer of a pass.
//!
//! No two links of a class share a plaquette. A layer cannot let its links depend on each other,
//! and the ideal generator couples a link most of all to the parallel ones near it. So a mask that
//! spreads each class thinly over all four directions does much better than one with as many
//! classes that gives each a direction of its own.

use serde::{Deserialize, Serialize};

use crate::lattice::{Coord, Size};

/// The order in which directions take their turns. The links of a defect are timelike.
const DIRECTIONS: [usize; 4] = [3, 0, 1, 2];

/// For each direction, the parities of a site from which class 0 of a spread mask has that link,
/// with bit `d` for axis `d`. Two of them never differ by steps within the plane of their
/// directions, nor by those and a step along every axis.
const SPREAD: [usize; 4] = [0b0000, 0b0101, 0b1001, 0b0011];

/// A partition of the links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkMask {
    /// By direction and coordinate sum modulo 2: 8 classes.
    Mod2,
    /// By direction and coordinate sum modulo 4: 16 classes.
    Mod4,
    /// Each class has two links of each direction in every 2^4 cell, at opposite corners.
    Spread8,
    /// Each class has one link of each direction in every 2^4 cell.
    Spread16,
}

impl LinkMask {
    /// The number of classes.
    pub fn classes(self) -> usize {
        match self {
            Self::Mod2 | Self::Spread8 => 8,
            Self::Mod4 | Self::Spread16 => 16,
        }
    }

    /// The class of the link from `x` along `mu`. The four links of a site are in different ones.
    pub fn class(self, x: Coord, mu: usize) -> usize {
        let cell = self.cell(x);
        match self {
            Self::Mod2 | Self::Mod4 => 4 * cell + (mu + 1) % 4,
            Self::Spread8 if (cell ^ SPREAD[mu]) >= 8 => cell ^ SPREAD[mu] ^ 0b1111,
            Self::Spread8 | Self::Spread16 => cell ^ SPREAD[mu],
        }
    }

    /// The direction of the links of a class, if they have only one.
    pub(super) fn direction(self, class: usize) -> Option<usize> {
        matches!(self, Self::Mod2 | Self::Mod4).then_some(DIRECTIONS[class % 4])
    }

    /// A box whose sites stand for all others.
    pub(super) fn cells(self) -> Size {
        match self {
            Self::Mod2 | Self::Mod4 => [self.classes() / 4, 1, 1, 1],
            Self::Spread8 | Self::Spread16 => [2; 4],
        }
    }

    /// The natural index, in that box, of the site that stands for `x`.
    pub(super) fn cell(self, x: Coord) -> usize {
        match self {
            Self::Mod2 | Self::Mod4 => x.iter().sum::<usize>() % (self.classes() / 4),
            Self::Spread8 | Self::Spread16 => (0..4).map(|d| (x[d] % 2) << d).sum(),
        }
    }
}
