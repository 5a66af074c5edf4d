//! The Wilson action with a coupling per plaquette, `S = -(1/3) sum_p beta_p Re tr U_p`.
//!
//! A [`Theory`] says which plaquettes are of which kind, and a [`Rung`] gives each kind its
//! coupling. [`Plaquettes`] is a theory laid out on a lattice.

mod action;
mod patch;
mod staple;

use serde::{Deserialize, Serialize};

pub use action::{Plaquettes, Traces};
pub use patch::{MAX_PATCH, Patch};
pub use staple::{Couplings, staple};

use crate::lattice::{Coord, Size};

/// The boundary condition in time. Space is periodic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    /// A torus.
    #[default]
    Periodic,
    /// No plaquettes join the last time slice to the first, and the spatial plaquettes of those
    /// two slices have weight 1/2.
    Open,
}

/// Which plaquettes make a defect of size `L_d`. Both shapes have their centre at `(L_d - 1) / 2` in
/// space, and between the last time slice and the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DefectShape {
    /// Those that touch the timelike links from the last time slice with x, y and z below `L_d`.
    #[default]
    Slab,
    /// Those, in all six planes, whose middle is within `L_d / 2` of the centre.
    Ball,
}

/// The couplings of one theory of a ladder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rung {
    /// The coupling of ordinary plaquettes.
    pub beta: f64,
    /// The coupling of the plaquettes on the defect; `beta` closes it.
    pub defect_beta: f64,
}

impl Rung {
    /// One coupling everywhere.
    pub fn uniform(beta: f64) -> Self {
        Self { beta, defect_beta: beta }
    }

    /// The couplings a `fraction` of the way to `other`. The ends are exact, and so is a coupling
    /// that the two share.
    pub fn towards(&self, other: Self, fraction: f64) -> Self {
        let between = |a: f64, b: f64| if fraction == 1.0 { b } else { a + fraction * (b - a) };
        Self {
            beta: between(self.beta, other.beta),
            defect_beta: between(self.defect_beta, other.defect_beta),
        }
    }

    /// Whether it has no defect.
    pub fn is_physical(&self) -> bool {
        self.defect_beta == self.beta
    }
}

impl std::fmt::Display for Rung {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "beta {}", self.beta)?;
        if self.is_physical() {
            Ok(())
        } else {
            write!(formatter, " with a defect at {}", self.defect_beta)
        }
    }
}

/// The part that a plaquette plays in the action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// It is left out.
    #[default]
    Absent,
    /// It has coupling `beta / 2`.
    Border,
    /// It has coupling `beta`.
    Bulk,
    /// It has coupling `defect_beta`.
    Defect,
}

impl Kind {
    /// In the order of their numbers.
    const ALL: [Self; 4] = [Self::Absent, Self::Border, Self::Bulk, Self::Defect];

    /// The coupling of such a plaquette.
    pub fn coupling(self, rung: Rung) -> f64 {
        match self {
            Self::Absent => 0.0,
            Self::Border => rung.beta / 2.0,
            Self::Bulk => rung.beta,
            Self::Defect => rung.defect_beta,
        }
    }
}

/// The geometry that all rungs of a ladder share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theory {
    /// The extents of the lattice.
    pub size: Size,
    /// The boundary condition in time.
    pub boundary: Boundary,
    /// The extent of the defect. 0: there is none.
    pub defect_size: usize,
    /// Its shape.
    pub defect_shape: DefectShape,
}

impl Theory {
    /// A torus without a defect.
    pub fn periodic(size: Size) -> Self {
        Self { size, boundary: Boundary::Periodic, defect_size: 0, defect_shape: DefectShape::Slab }
    }

    /// The kind of the plaquette that extends from `x` along `mu` and `nu`.
    pub fn kind(&self, x: Coord, mu: usize, nu: usize) -> Kind {
        let (timelike, last) = (mu.max(nu) == 3, x[3] == self.size[3] - 1);
        if self.boundary == Boundary::Open {
            return match (timelike, last) {
                (true, true) => Kind::Absent,
                (false, _) if last || x[3] == 0 => Kind::Border,
                _ => Kind::Bulk,
            };
        }
        let (size, extent) = (self.size, self.defect_size);
        let inside = match self.defect_shape {
            DefectShape::Slab => {
                let touches =
                    |d: usize| x[d] < extent || d == mu.min(nu) && (x[d] + 1) % size[d] < extent;
                timelike && last && (0..3).all(touches)
            }
            DefectShape::Ball => {
                // From the centre to the middle of the plaquette, in half lattice spacings.
                let offset = |d: usize| {
                    let (around, centre) = (2 * size[d], if d == 3 { 0 } else { extent });
                    let ahead =
                        (2 * x[d] + usize::from(d == mu || d == nu) + 1 + around - centre) % around;
                    ahead.min(around - ahead)
                };
                (0..4).map(|d| offset(d).pow(2)).sum::<usize>() <= extent.pow(2)
            }
        };
        if inside { Kind::Defect } else { Kind::Bulk }
    }
}
