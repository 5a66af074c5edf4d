//! One layer applied to a field, forward or backward.

use super::architecture::Shape;
use super::frozen::Frozen;
use super::generator::Generator;
use super::jacobian::Exponential;
use super::smear::{Freeze, Pass, PassInto};
use super::wiring::Wires;
use super::{Direction, Scratch};
use crate::lattice::{
    Block, Field, LaneTable, Lattice, Links, Site, SiteKernel, SiteTable, View, Writer,
};
use crate::simd::{Lanes, Mask, Real};
use crate::su3::{Algebra, Su3};

/// The iteration contracts by 0.95 at worst, so it reaches 1e-16 well within this.
const MOST_ITERATIONS: usize = 1000;

/// The column of `masks` that is 1 on active links. The first four are 1 on the links that are read.
const ACTIVE: usize = 4;

pub(super) struct Layer<T> {
    pub(super) shape: Shape,
    /// The blocks that have an active link.
    pub(super) blocks: Vec<Block>,
    pub(super) masks: LaneTable<T>,
    pub(super) weights: LaneTable<T>,
}

impl<T: Real> Layer<T> {
    pub(super) fn new(
        lattice: &Lattice<T>,
        cells: &SiteTable<usize>,
        wires: &Wires,
        weights: &[f64],
    ) -> Self {
        let weight = |&cell: &usize, column: usize| {
            wires.parameter(cell, column).map_or(0.0, |number| weights[number])
        };
        Self {
            shape: wires.shape,
            blocks: cells.blocks_with(lattice, |&cell| wires.masks[cell][ACTIVE]),
            masks: cells.values(ACTIVE + 1, |&cell, column| f64::from(wires.masks[cell][column])),
            weights: cells.values(wires.width(), weight),
        }
    }

    #[inline(always)]
    pub(super) fn active<V: Lanes<Real = T>>(&self, site: &Site) -> V::Mask {
        V::zero().less(self.masks.row(site).get(ACTIVE))
    }

    pub(super) fn pass<'a>(&'a self, number: usize, fields: &'a [View<'a, T, 18>]) -> Pass<'a, T> {
        Pass { shape: &self.shape, number, weights: &self.weights, fields }
    }

    /// Fills `scratch` with the fields derived from `links`, and as many `sums` as are given with
    /// the sums of staples of the passes. Collective.
    pub(super) fn smear(
        &self,
        links: &Links<T>,
        Scratch(fields): &mut Scratch<T>,
        sums: &mut [Field<T, 18>],
    ) {
        let lattice = links.lattice();
        let freeze = Freeze { links: links.view(), masks: &self.masks, frozen: fields[0].writer() };
        lattice.visit(lattice.blocks(), &freeze);
        fields[0].renew_ghosts(0..4);
        for number in 0..2 * self.shape.smearing {
            let (done, rest) = fields.split_at_mut(number + 1);
            let done: Vec<_> = done.iter().map(Field::view).collect();
            let kernel = PassInto {
                pass: self.pass(number, &done),
                result: rest[0].writer(),
                sums: sums.get_mut(number).map(Field::writer),
            };
            lattice.visit(lattice.blocks(), &kernel);
            rest[0].renew_ghosts(0..4);
        }
    }

    /// Moves the active links, leaving their ghosts stale. Returns `ln det J` of the forward map,
    /// and the number of links whose inverse did not converge, for each field. Collective.
    pub(super) fn apply(
        &self,
        links: &mut Links<T>,
        direction: Direction,
        scratch: &mut Scratch<T>,
    ) -> Vec<[f64; 2]> {
        self.smear(links, scratch, &mut []);
        let smeared: Vec<_> = scratch.0.iter().map(Field::view).collect();
        let lattice = links.lattice().clone();
        lattice.totals(
            &self.blocks,
            &Move { layer: self, smeared: &smeared, links: links.writer(), direction },
        )
    }
}

struct Move<'a, T> {
    layer: &'a Layer<T>,
    smeared: &'a [View<'a, T, 18>],
    links: Writer<'a, T, 12>,
    direction: Direction,
}

impl<T: Real> SiteKernel<T, 2> for Move<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 2] {
        let (mu, active) = (self.layer.shape.mu, self.layer.active::<V>(site));
        let frozen =
            Frozen::new(&self.layer.shape, self.layer.weights.row(site), self.smeared, site);
        let given = Su3::<V>::from_reals(&self.links.get(site, mu));
        let forward = self.direction == Direction::Forward;
        let (before, unconverged) =
            if forward { (given, V::zero()) } else { preimage(&frozen, &given) };
        let generator = Generator::new(&frozen, &before);
        let moved = if forward { image(&generator.value, &given) } else { before };
        self.links.set(site, mu, &Su3::select(active, &moved, &given).to_reals());
        let (log_det, _) = Exponential::new(&generator.value).log_det(&generator.derivative());
        [V::select(active, log_det, V::zero()), V::select(active, unconverged, V::zero())]
    }
}

/// `exp(g) link`, projected back on SU(3) so that rounding does not build up over layers.
#[inline(always)]
pub(super) fn image<V: Lanes>(g: &Algebra<V>, link: &Su3<V>) -> Su3<V> {
    V::shared(
        #[inline(always)]
        || g.rotate(link).orthonormalized(),
    )
}

/// Solves `U = exp(-g(U)) after` by iteration. Each lane stops when its `g` no longer changes, or
/// when rounding keeps a tiny change from shrinking. Also returns 1 in lanes that never did.
#[inline(always)]
fn preimage<V: Lanes>(frozen: &Frozen<'_, V>, after: &Su3<V>) -> (Su3<V>, V) {
    let (exact, tiny) = (V::splat(V::EPSILON.powi(2)), V::splat((300.0 * V::EPSILON).powi(2)));
    let (mut link, mut g) = (*after, Algebra::zero());
    let mut previous = V::splat(f64::INFINITY);
    let mut running = V::zero().less(V::one());
    for _ in 0..MOST_ITERATIONS {
        let next = Generator::new(frozen, &link).value;
        let change = (next - g).dot(&(next - g));
        g = next;
        link = Su3::select(running, &image(&g.scale(-V::one()), after), &link);
        running = running & !(change.less(exact) | (change.less(tiny) & !change.less(previous)));
        previous = change;
        if !running.any() {
            break;
        }
    }
    (link, V::select(running, V::one(), V::zero()))
}
