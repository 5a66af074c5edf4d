//! Which parameter each weight of each link takes.
//!
//! Weights that a symmetry relates share a parameter. On the whole lattice these are the
//! translations that keep the mask and the permutations of the transverse axes. On a patch they
//! are the reflections through the defect and the permutations of the spatial axes. Parameters are
//! numbered layer by layer, in the order of their [`Key`]s.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use super::architecture::{Architecture, Shape};
use crate::lattice::{Coord, transverse};
use crate::theory::Rung;

/// The factor by which the natural size of a weight falls per half spacing from the defect.
const FALL_OFF: f64 = 0.5;

/// What a weight multiplies. `p` and `q` count smearing passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// In smearing pass `p`: a staple, the link itself, and the root of the damping.
    SmearStaple(usize),
    SmearSelf(usize),
    SmearDamping(usize),
    /// A staple of `V_p`, in the linear term.
    Linear(usize),
    /// A staple of `V_p`, in the sum `C_p` that the nonlinear terms are made of.
    Feature(usize),
    /// The cofactors of `C_p`.
    Cofactor(usize),
    /// `C_p C_p^dagger C_p`.
    Cube(usize),
    /// `C_q |C_p|^2 / 3`.
    Norm(usize, usize),
    /// `C_q Re tr(C_p U^dagger) / 3`.
    RealTrace(usize, usize),
    /// `C_q i Im tr(C_p U^dagger) / 3`.
    ImaginaryTrace(usize, usize),
}

impl Role {
    /// Whether the generator is linear in it. These start at zero, where the flow is the identity.
    fn is_amplitude(self) -> bool {
        matches!(self, Self::Linear(_)) || self >= Self::Cofactor(0)
    }

    /// The starting value of its parameter, and the weight that a parameter of 1 gives.
    fn start_and_unit(self) -> (f64, f64) {
        let var = |n: &str, d: f64| std::env::var(n).map_or(d, |v| v.parse().unwrap());
        match self {
            Self::SmearStaple(_) => (1.0, var("SW", 0.2)),
            Self::SmearSelf(_) => (var("SS", 0.5), 1.0),
            Self::SmearDamping(_) => (0.25, 0.4),
            Self::Feature(_) => (1.0, 0.25),
            Self::Linear(_) => (0.0, 1.0),
            _ => (0.0, var("NL", 3.0)),
        }
    }
}

impl Shape {
    /// The number of smeared fields, and of those that have nonlinear terms.
    #[inline(always)]
    pub(super) fn depths(&self) -> (usize, usize) {
        (self.smearing + 1, if self.nonlinear { self.smearing + 1 } else { 0 })
    }

    /// The column of a weight in the layer's table. `direction` is that of the link being smeared.
    /// A staple's `side` is to be added.
    #[inline(always)]
    pub(super) fn column(&self, role: Role, direction: usize) -> usize {
        let (fields, features) = self.depths();
        let linear = 32 * self.smearing;
        let nonlinear = linear + 6 * (fields + features);
        let pair = |table: usize, p: usize, q: usize| {
            nonlinear + (2 + table * features + p) * features + q
        };
        match role {
            Role::SmearStaple(p) => 32 * p + 8 * direction,
            Role::SmearSelf(p) => 32 * p + 8 * direction + 6,
            Role::SmearDamping(p) => 32 * p + 8 * direction + 7,
            Role::Linear(p) => linear + 6 * p,
            Role::Feature(p) => linear + 6 * (fields + p),
            Role::Cofactor(p) => nonlinear + p,
            Role::Cube(p) => nonlinear + features + p,
            Role::Norm(p, q) => pair(0, p, q),
            Role::RealTrace(p, q) => pair(1, p, q),
            Role::ImaginaryTrace(p, q) => pair(2, p, q),
        }
    }

    /// The weights of a site, as role, direction of the link and side, by column.
    fn weights(&self) -> Vec<(Role, usize, Option<usize>)> {
        let (fields, features) = self.depths();
        let mut roles = Vec::new();
        for (p, direction) in (0..self.smearing).flat_map(|p| (0..4).map(move |d| (p, d))) {
            let smearing = [Role::SmearStaple(p), Role::SmearSelf(p), Role::SmearDamping(p)];
            roles.extend(smearing.map(|role| (role, direction)));
        }
        roles.extend((0..fields).map(|p| (Role::Linear(p), self.mu)));
        for p in 0..features {
            let pairs = (0..features).flat_map(|q| {
                [Role::Norm(p, q), Role::RealTrace(p, q), Role::ImaginaryTrace(p, q)]
            });
            let single = [Role::Feature(p), Role::Cofactor(p), Role::Cube(p)];
            roles.extend(single.into_iter().chain(pairs).map(|role| (role, self.mu)));
        }
        let mut weights = Vec::new();
        for (role, direction) in roles {
            match role {
                Role::SmearStaple(_) | Role::Linear(_) | Role::Feature(_) => {
                    weights.extend((0..6).map(|side| (role, direction, Some(side))));
                }
                _ => weights.push((role, direction, None)),
            }
        }
        weights.sort_by_key(|&(role, direction, side)| {
            self.column(role, direction) + side.unwrap_or(0)
        });
        weights
    }
}

/// An axis as a link sees it: whether it is time, the layer's direction and the link's own, and
/// how far along it the link is from the defect.
type Axis = (bool, bool, bool, usize);

/// What weights that share a parameter have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// Whether it belongs to the smearing, the class of the site, and the axes in sorted order.
    link: (bool, usize, [Axis; 4]),
    distance: usize,
    role: Role,
    /// For a staple: its transverse axis, and whether it leads away from the defect or, on the
    /// whole lattice, backward.
    side: Option<(Axis, bool)>,
}

impl Key {
    fn of(
        architecture: &Architecture,
        shape: &Shape,
        x: Coord,
        (role, rho, side): (Role, usize, Option<usize>),
    ) -> Option<Self> {
        let patch = architecture.patch;
        let smears = role < Role::Linear(0);
        let used = if smears {
            patch.is_none_or(|patch| patch.holds(x, rho))
        } else {
            architecture.is_active(shape, x)
        };
        let offset = patch.map_or([0; 4], |patch| patch.offset(x, rho));
        let axes: [Axis; 4] = from_fn(|d| {
            (patch.is_some() && d == 3, d == shape.mu, d == rho, offset[d].unsigned_abs())
        });
        let mut sorted = axes;
        sorted.sort();
        used.then(|| Self {
            link: (smears, architecture.class(x), sorted),
            distance: patch.map_or(0, |patch| patch.distance(x, rho)),
            role,
            side: side.map(|side| {
                let (nu, backward) = (transverse(rho, side), side % 2 == 1);
                (axes[nu], backward == (offset[nu] <= 0))
            }),
        })
    }
}

/// The weights of one layer.
pub(super) struct Wires {
    pub(super) shape: Shape,
    pub(super) width: usize,
    /// `[cell][column]`: the number of the parameter. A weight that has none is zero.
    pub(super) parameters: Vec<Option<u32>>,
    /// By cell: whether the layer reads the link in each direction, then whether it moves its own.
    pub(super) masks: Vec<[bool; 5]>,
}

/// The parameters of an [`Architecture`] and where they go.
pub struct Wiring {
    architecture: Architecture,
    pub(super) layers: Vec<Wires>,
    keys: Vec<Key>,
    groups: Vec<Range<usize>>,
}

impl Wiring {
    /// Numbers the parameters of `architecture`.
    pub fn new(architecture: Architecture) -> Self {
        let cells = architecture.cells();
        let mut wiring =
            Self { architecture, layers: Vec::new(), keys: Vec::new(), groups: Vec::new() };
        for shape in architecture.shapes() {
            let weights = shape.weights();
            let keys: Vec<Option<Key>> = cells
                .iter()
                .flat_map(|&x| {
                    weights.iter().map(move |&weight| Key::of(&architecture, &shape, x, weight))
                })
                .collect();
            let mut numbers = BTreeMap::new();
            keys.iter().flatten().for_each(|&key| _ = numbers.insert(key, 0));
            let first = wiring.keys.len();
            for (key, number) in &mut numbers {
                *number = wiring.keys.len() as u32;
                wiring.keys.push(*key);
            }
            let together = |a: &Key, b: &Key| architecture.patch.is_none() || a.link == b.link;
            for group in wiring.keys[first..].chunk_by(together) {
                let start = wiring.groups.last().map_or(0, |group| group.end);
                wiring.groups.push(start..start + group.len());
            }
            let masks = cells.iter().map(|&x| {
                let active = architecture.is_active(&shape, x);
                let held = |d: usize| architecture.patch.is_none_or(|patch| patch.holds(x, d));
                from_fn(|d| if d == 4 { active } else { held(d) && !(active && d == shape.mu) })
            });
            wiring.layers.push(Wires {
                shape,
                width: weights.len(),
                parameters: keys.iter().map(|key| key.map(|key| numbers[&key])).collect(),
                masks: masks.collect(),
            });
        }
        wiring
    }

    /// The architecture.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The number of parameters.
    pub fn parameter_count(&self) -> usize {
        self.keys.len()
    }

    /// The parameters of the identity map, from which training starts.
    pub fn identity(&self) -> Vec<f64> {
        self.keys.iter().map(|key| key.role.start_and_unit().0).collect()
    }

    /// Runs of parameters whose effects are much alike, and which an optimiser should treat
    /// together: those of a layer or, on a patch, of one link in a layer.
    pub fn groups(&self) -> &[Range<usize>] {
        &self.groups
    }

    /// The weight that a parameter of 1 gives, chosen so that trained parameters are of order 1.
    /// Amplitudes follow the step in the coupling, so parameters carry over to other rungs.
    pub(super) fn units(&self, [from, to]: [Rung; 2]) -> Vec<f64> {
        // The exact generator is beta/8 times the staples at strong coupling, and falls like
        // 1/beta at weak coupling.
        let amplitude =
            (to.defect_beta - from.defect_beta) / (8.0 + 2.0 * (from.defect_beta + to.defect_beta));
        let fall = std::env::var("FALL").map_or(FALL_OFF, |v| v.parse().unwrap());
        let unit = |key: &Key| {
            let scale = amplitude * fall.powi(key.distance as i32);
            key.role.start_and_unit().1 * if key.role.is_amplitude() { scale } else { 1.0 }
        };
        self.keys.iter().map(unit).collect()
    }
}
