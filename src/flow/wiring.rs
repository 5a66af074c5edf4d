//! Which parameter each weight of each link takes.
//!
//! Weights share a parameter if their links have the same surroundings: the same pattern of active
//! links around them and, on a patch, the same place up to reflections through the defect and
//! permutations of the spatial axes. Parameters are numbered layer by layer, in the order of their
//! [`Key`]s, which is therefore part of the format of model files.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use super::architecture::{Architecture, Patch, Shape};
use super::staples::Term;
use crate::lattice::{Coord, transverse};
use crate::theory::Rung;

/// The factor by which the natural size of a weight falls per half spacing from the defect.
const FALL_OFF: f64 = 0.5;

/// What a weight multiplies. `p` and `q` count passes, or the smeared fields `V_p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A term of the staples in pass `p`, down or up.
    Pass(usize, Term),
    /// A term of the staples of `V_p`, in the linear term. Those of `V_0` are varied along `Z_1`.
    Linear(usize, Term),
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
        !matches!(self, Self::Pass(..) | Self::Feature(_))
    }

    /// The starting value of its parameter, and the weight that a parameter of 1 gives, in a layer
    /// with `smearing` passes down.
    fn start_and_unit(self, smearing: usize) -> (f64, f64) {
        match self {
            Self::Pass(p, Term::Plain) if p < smearing => (1.0, 0.3),
            Self::Pass(p, Term::Plain) if p == smearing => (1.0, 1.0),
            Self::Pass(_, Term::Plain) => (0.0, 0.2),
            Self::Pass(_, Term::Middle | Term::Outer) => (1.0, 0.12),
            Self::Pass(_, Term::Own) => (1.0, 0.4),
            Self::Feature(_) => (1.0, 0.2),
            Self::Linear(_, Term::Plain) => (0.0, 1.0),
            _ => (0.0, 2.0),
        }
    }
}

/// The role of a weight, the direction of the link if it is one of the smearing, and the side if it
/// multiplies a staple. The others belong to the site's active link.
type Weight = (Role, Option<usize>, Option<usize>);

impl Shape {
    /// The number of smeared fields, and of those that have nonlinear terms.
    #[inline(always)]
    pub(super) fn depths(&self) -> (usize, usize) {
        (self.smearing + 1, if self.nonlinear { self.smearing + 1 } else { 0 })
    }

    /// Whether pass number `pass` has a second field. The linear term counts as the last pass.
    #[inline(always)]
    pub(super) fn is_varied(&self, pass: usize) -> bool {
        pass > self.smearing
    }

    /// The column of a weight in the layer's table. `direction` is that of the link that a pass is
    /// making. A staple's `side` is to be added.
    #[inline(always)]
    pub(super) fn column(&self, role: Role, direction: usize) -> usize {
        let (fields, features) = self.depths();
        let width = |pass: usize| Term::width(self.is_varied(pass));
        let before = |pass: usize| {
            let plain = pass.min(fields);
            4 * (plain * Term::width(false) + (pass - plain) * Term::width(true))
        };
        let linear = before(2 * self.smearing);
        let smeared = linear + width(2 * self.smearing);
        let nonlinear = smeared + 6 * (self.smearing + features);
        let pair = |table: usize, p: usize, q: usize| {
            nonlinear + (2 + table * features + p) * features + q
        };
        match role {
            Role::Pass(p, term) => before(p) + direction * width(p) + term.column(),
            Role::Linear(0, term) => linear + term.column(),
            Role::Linear(p, _) => smeared + 6 * (p - 1),
            Role::Feature(p) => smeared + 6 * (self.smearing + p),
            Role::Cofactor(p) => nonlinear + p,
            Role::Cube(p) => nonlinear + features + p,
            Role::Norm(p, q) => pair(0, p, q),
            Role::RealTrace(p, q) => pair(1, p, q),
            Role::ImaginaryTrace(p, q) => pair(2, p, q),
        }
    }

    /// The weights of a site, by column.
    fn weights(&self) -> Vec<Weight> {
        let (fields, features) = self.depths();
        let mut roles = Vec::new();
        for (p, direction) in (0..2 * self.smearing).flat_map(|p| (0..4).map(move |d| (p, d))) {
            roles.extend(
                Term::all(self.is_varied(p))
                    .iter()
                    .map(|&term| (Role::Pass(p, term), Some(direction))),
            );
        }
        roles
            .extend(Term::all(self.smearing > 0).iter().map(|&term| (Role::Linear(0, term), None)));
        roles.extend((1..fields).map(|p| (Role::Linear(p, Term::Plain), None)));
        for p in 0..features {
            let pairs = (0..features).flat_map(|q| {
                [Role::Norm(p, q), Role::RealTrace(p, q), Role::ImaginaryTrace(p, q)]
            });
            let single = [Role::Feature(p), Role::Cofactor(p), Role::Cube(p)];
            roles.extend(single.into_iter().chain(pairs).map(|role| (role, None)));
        }
        let mut weights = Vec::new();
        for (role, direction) in roles {
            match role {
                Role::Pass(_, Term::Own) | Role::Linear(_, Term::Own) => {
                    weights.push((role, direction, None))
                }
                Role::Pass(..) | Role::Linear(..) | Role::Feature(_) => {
                    weights.extend((0..6).map(|side| (role, direction, Some(side))));
                }
                _ => weights.push((role, direction, None)),
            }
        }
        weights.sort_by_key(|&(role, direction, side)| {
            self.column(role, direction.unwrap_or(0)) + side.unwrap_or(0)
        });
        weights
    }
}

/// An axis as a link sees it: whether it is time, the layer's direction and the link's own, and
/// how far along it the link is from the defect.
type Axis = (bool, bool, bool, usize);

/// Of a staple: whether its middle link is in the layer's class, and whether an outer one is.
type Holes = (bool, bool);

/// The surroundings of a link, up to symmetry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Surroundings {
    in_class: bool,
    /// Both in sorted order.
    axes: [Axis; 4],
    holes: [Holes; 6],
    distance: usize,
}

/// A staple, up to symmetry: its transverse axis, whether it leads away from the defect or, on the
/// whole lattice, backward, and its holes.
type Side = (Axis, bool, Holes);

/// What weights that share a parameter have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    smears: bool,
    link: Surroundings,
    role: Role,
    side: Option<Side>,
}

/// The link from `x` along `rho` and its staples, as the layer `shape` sees them.
fn survey(patch: Option<Patch>, shape: &Shape, x: Coord, rho: usize) -> (Surroundings, [Side; 6]) {
    let offset = patch.map_or([0; 4], |patch| patch.offset(x, rho));
    let direction = shape.mask.direction(shape.class);
    let mut axes: [Axis; 4] = from_fn(|d| {
        (patch.is_some() && d == 3, direction == Some(d), d == rho, offset[d].unsigned_abs())
    });
    let in_class = |x: Coord, mu: usize| shape.mask.class(x, mu) == shape.class;
    let shifted =
        |x: Coord, axis: usize, steps: usize| from_fn(|d| x[d] + if d == axis { steps } else { 0 });
    let sides: [Side; 6] = from_fn(|side| {
        let (nu, backward) = (transverse(rho, side), side % 2 == 1);
        // Every mask repeats after four steps, so three forward are one back.
        let across = shifted(x, nu, if backward { 3 } else { 1 });
        let foot = if backward { across } else { x };
        let holes =
            (in_class(across, rho), in_class(foot, nu) || in_class(shifted(foot, rho, 1), nu));
        (axes[nu], backward == (offset[nu] <= 0), holes)
    });
    let mut holes = sides.map(|(.., holes)| holes);
    axes.sort();
    holes.sort();
    let distance = patch.map_or(0, |patch| patch.distance(x, rho));
    (Surroundings { in_class: in_class(x, rho), axes, holes, distance }, sides)
}

/// The key of each weight of the site `x`, by column. A weight that is never used has none.
fn keys_at(
    architecture: &Architecture,
    shape: &Shape,
    weights: &[Weight],
    x: Coord,
) -> Vec<Option<Key>> {
    let surveys: [_; 4] = from_fn(|rho| survey(architecture.patch, shape, x, rho));
    let active = (0..4).find(|&mu| architecture.is_active(shape, x, mu));
    let key = |&(role, smeared, side): &Weight| {
        let rho = smeared.map_or(active, |rho| architecture.holds(x, rho).then_some(rho))?;
        let (link, sides) = surveys[rho];
        Some(Key { smears: smeared.is_some(), link, role, side: side.map(|side| sides[side]) })
    };
    weights.iter().map(key).collect()
}

/// The weights of one layer.
pub(super) struct Wires {
    pub(super) shape: Shape,
    pub(super) width: usize,
    /// `[cell][column]`: the number of the parameter. A weight that has none is zero.
    pub(super) parameters: Vec<Option<u32>>,
    /// By cell: whether the layer reads the link in each direction, then whether it moves each.
    pub(super) masks: Vec<[bool; 8]>,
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
            let keys: Vec<_> =
                cells.iter().flat_map(|&x| keys_at(&architecture, &shape, &weights, x)).collect();
            let mut numbers = BTreeMap::new();
            keys.iter().flatten().for_each(|&key| _ = numbers.insert(key, 0));
            let first = wiring.keys.len();
            for (key, number) in &mut numbers {
                *number = wiring.keys.len() as u32;
                wiring.keys.push(*key);
            }
            let together = |a: &Key, b: &Key| {
                architecture.patch.is_none() || (a.smears, a.link) == (b.smears, b.link)
            };
            for group in wiring.keys[first..].chunk_by(together) {
                let start = wiring.groups.last().map_or(0, |group| group.end);
                wiring.groups.push(start..start + group.len());
            }
            let masks = cells.iter().map(|&x| {
                let active = |mu: usize| architecture.is_active(&shape, x, mu);
                from_fn(
                    |d| if d >= 4 { active(d - 4) } else { architecture.holds(x, d) && !active(d) },
                )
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
        self.keys.iter().map(|key| key.role.start_and_unit(self.architecture.smearing).0).collect()
    }

    /// Runs of parameters whose effects are much alike, and which an optimiser should treat
    /// together: those of a layer or, on a patch, of one link in a layer.
    pub fn groups(&self) -> &[Range<usize>] {
        &self.groups
    }

    /// The weight that a parameter of 1 gives, chosen so that trained parameters are of order 1.
    /// Amplitudes follow the step in the coupling, so parameters carry over to other rungs.
    pub(super) fn units(&self, [from, to]: [Rung; 2]) -> Vec<f64> {
        // At any coupling the generator is roughly the staples times a thirtieth of the step. The
        // links of a defect take most of that step alone.
        let amplitude = (to.defect_beta - from.defect_beta)
            / if self.architecture.patch.is_some() { 16.0 } else { 32.0 };
        let unit = |key: &Key| {
            let scale = amplitude * FALL_OFF.powi(key.link.distance as i32);
            key.role.start_and_unit(self.architecture.smearing).1
                * if key.role.is_amplitude() { scale } else { 1.0 }
        };
        self.keys.iter().map(unit).collect()
    }
}
