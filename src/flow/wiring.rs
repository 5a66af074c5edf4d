//! Which parameter each weight of each link takes.
//!
//! Weights that a symmetry relates share a parameter. On the whole lattice these are the
//! translations that keep the mask and the permutations of the transverse axes. On a patch they
//! are the reflections through the defect and the permutations of the spatial axes. Parameters are
//! numbered by layer, [`Place`], [`Role`] and [`Side`]. That order, and the units of the
//! parameters, are part of the format of model files.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use super::architecture::{Architecture, Shape};
use super::role::Role;
use crate::lattice::{Coord, transverse};
use crate::theory::Rung;

/// The factor by which the natural size of a weight falls per half spacing from the defect.
const FALL_OFF: f64 = 0.5;

/// A site has weights and a mask for each of its four links in the passes, and then for its active link.
pub(super) const ACTIVE: usize = 4;

/// An axis as a link sees it: whether it is time, the layer's direction and the link's own, and
/// how far along it the link is from the defect.
type Axis = (bool, bool, bool, usize);

/// A link, up to symmetry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    in_pass: bool,
    class: usize,
    /// In sorted order.
    axes: [Axis; 4],
    distance: usize,
}

/// A staple, up to symmetry: its transverse axis, and whether it leads away from the defect or, on
/// the whole lattice, backward.
type Side = (Axis, bool);

/// The parameters of one link.
#[derive(Clone, Copy)]
struct Link {
    first: usize,
    /// How many of its sides differ, and which of those each side is.
    distinct: usize,
    sides: [usize; 6],
}

/// The link in `slot` of the site `x`, if the layer uses it. Its `first` is yet to be set.
fn survey(
    architecture: &Architecture,
    shape: &Shape,
    x: Coord,
    slot: usize,
) -> Option<(Place, Link)> {
    let (patch, in_pass) = (architecture.patch, slot != ACTIVE);
    let rho = if in_pass { slot } else { shape.mu };
    let used = if in_pass {
        shape.smearing > 0 && architecture.holds(x, rho)
    } else {
        architecture.is_active(shape, x)
    };
    let offset = patch.map_or([0; 4], |patch| patch.offset(x, rho));
    let mut axes: [Axis; 4] =
        from_fn(|d| (patch.is_some() && d == 3, d == shape.mu, d == rho, offset[d].unsigned_abs()));
    let sides: [Side; 6] = from_fn(|side| {
        let (nu, backward) = (transverse(rho, side), side % 2 == 1);
        (axes[nu], backward == (offset[nu] <= 0))
    });
    let mut distinct = sides.to_vec();
    distinct.sort();
    distinct.dedup();
    axes.sort();
    let distance = patch.map_or(0, |patch| patch.distance(x, rho));
    let sides = sides.map(|side| distinct.partition_point(|&other| other < side));
    used.then_some((
        Place { in_pass, class: architecture.class(x), axes, distance },
        Link { first: 0, distinct: distinct.len(), sides },
    ))
}

/// A column of a layer's table.
#[derive(Clone, Copy)]
struct Column {
    slot: usize,
    /// How many roles of that link come before its own, with sides and without.
    before: [usize; 2],
    side: Option<usize>,
}

fn columns(shape: &Shape) -> Vec<Column> {
    let mut columns = BTreeMap::new();
    for slot in 0..=ACTIVE {
        let mut before = [0; 2];
        for role in shape.roles(slot != ACTIVE) {
            for side in 0..if role.has_sides() { 6 } else { 1 } {
                columns.insert(
                    shape.column(role, slot) + side,
                    Column { slot, before, side: role.has_sides().then_some(side) },
                );
            }
            before[usize::from(!role.has_sides())] += 1;
        }
    }
    columns.into_values().collect()
}

/// The weights of one layer.
pub(super) struct Wires {
    pub(super) shape: Shape,
    columns: Vec<Column>,
    /// By cell and slot.
    links: Vec<[Option<Link>; ACTIVE + 1]>,
    /// By cell: whether the layer reads the link in each direction, then whether it moves its own.
    pub(super) masks: Vec<[bool; 5]>,
}

impl Wires {
    /// The number of weights of a site.
    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// The number of the parameter of a weight. One that has none is zero.
    #[inline]
    pub(super) fn parameter(&self, cell: usize, column: usize) -> Option<usize> {
        let Column { slot, before, side } = self.columns[column];
        let link = self.links[cell][slot].as_ref()?;
        Some(
            link.first
                + before[0] * link.distinct
                + before[1]
                + side.map_or(0, |side| link.sides[side]),
        )
    }
}

/// Consecutive parameters that belong to one link.
struct Run {
    roles: Vec<Role>,
    distinct: usize,
    distance: usize,
}

impl Run {
    fn parameters(&self) -> impl Iterator<Item = Role> {
        self.roles.iter().flat_map(|&role| {
            std::iter::repeat_n(role, if role.has_sides() { self.distinct } else { 1 })
        })
    }
}

/// The parameters of an [`Architecture`] and where they go.
pub struct Wiring {
    architecture: Architecture,
    pub(super) layers: Vec<Wires>,
    runs: Vec<Run>,
    groups: Vec<Range<usize>>,
}

impl Wiring {
    /// Numbers the parameters of `architecture`.
    pub fn new(architecture: Architecture) -> Self {
        let mut wiring =
            Self { architecture, layers: Vec::new(), runs: Vec::new(), groups: Vec::new() };
        let cells = architecture.cells();
        architecture.shapes().into_iter().for_each(|shape| wiring.add_layer(shape, &cells));
        wiring
    }

    fn add_layer(&mut self, shape: Shape, cells: &[Coord]) {
        let architecture = self.architecture;
        let surveys: Vec<[_; ACTIVE + 1]> =
            cells.iter().map(|&x| from_fn(|slot| survey(&architecture, &shape, x, slot))).collect();
        let mut places: BTreeMap<Place, Link> =
            surveys.iter().flatten().flatten().copied().collect();
        for (index, (place, link)) in places.iter_mut().enumerate() {
            link.first = self.parameter_count();
            let run = Run {
                roles: shape.roles(place.in_pass),
                distinct: link.distinct,
                distance: place.distance,
            };
            let end = link.first + run.parameters().count();
            match self.groups.last_mut() {
                Some(group) if index > 0 && architecture.patch.is_none() => group.end = end,
                _ => self.groups.push(link.first..end),
            }
            self.runs.push(run);
        }
        let numbered = |(place, link): (Place, Link)| Link { first: places[&place].first, ..link };
        let masks = cells.iter().map(|&x| {
            let active = architecture.is_active(&shape, x);
            from_fn(|d| {
                if d == ACTIVE {
                    active
                } else {
                    architecture.holds(x, d) && !(active && d == shape.mu)
                }
            })
        });
        self.layers.push(Wires {
            shape,
            columns: columns(&shape),
            links: surveys.iter().map(|site| site.map(|link| link.map(numbered))).collect(),
            masks: masks.collect(),
        });
    }

    /// The architecture.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The weights that a flow keeps for each site whose parameters are its own.
    pub fn weights_per_site(&self) -> usize {
        self.layers.iter().map(Wires::width).sum()
    }

    /// The number of parameters.
    pub fn parameter_count(&self) -> usize {
        self.groups.last().map_or(0, |group| group.end)
    }

    /// The parameters of the identity map, from which training starts.
    pub fn identity(&self) -> Vec<f64> {
        self.runs
            .iter()
            .flat_map(Run::parameters)
            .map(|role| role.start_and_unit(self.architecture.smearing).0)
            .collect()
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
        let mut units = Vec::new();
        for run in &self.runs {
            let scale = amplitude * FALL_OFF.powi(run.distance as i32);
            let unit = |role: Role| {
                role.start_and_unit(self.architecture.smearing).1
                    * if role.is_amplitude() { scale } else { 1.0 }
            };
            units.extend(run.parameters().map(unit));
        }
        units
    }
}
