//! One layer applied to a field, forward or backward.

use std::ops::Range;

use super::architecture::Shape;
use super::frozen::{Frozen, Terms};
use super::generator::Generator;
use super::jacobian::log_det;
use super::smear::{Freeze, Pass, PassInto};
use super::wiring::{ACTIVE, Wires};
use super::{Direction, Scratch};
use crate::lattice::{
    Block, Field, LaneTable, Lattice, Links, Site, SiteKernel, SiteTable, View, Writer,
};
use crate::simd::{Lanes, Mask, Real};
use crate::su3::{Algebra, Su3};

/// The iteration contracts by 0.95 at worst, so it reaches 1e-16 well within this.
const MOST_ITERATIONS: usize = 1000;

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
    /// the sums of staples of the passes. If `scratch` is as the `previous` layer left it, `V_0`
    /// changes only on the active links of the two. Collective.
    pub(super) fn smear(
        &self,
        (links, previous): (&Links<T>, Option<&Self>),
        Scratch(fields): &mut Scratch<T>,
        sums: &mut [Field<T, 18>],
    ) {
        let lattice = links.lattice();
        let mut freeze = |blocks: &[Block], directions: Range<usize>| {
            let (masks, frozen) = (&self.masks, fields[0].writer());
            let kernel =
                Freeze { links: links.view(), masks, frozen, directions: directions.clone() };
            lattice.visit(blocks, &kernel);
            fields[0].renew_ghosts(directions);
        };
        let mut renew = |layer: &Self| freeze(&layer.blocks, layer.shape.mu..layer.shape.mu + 1);
        match previous {
            // The staples of an active link hold no other, so only smearing needs them to be zero.
            Some(previous) if self.shape.smearing == 0 => renew(previous),
            Some(previous) => [previous, self].into_iter().for_each(renew),
            None => freeze(lattice.blocks(), 0..4),
        }
        for number in 0..2 * self.shape.smearing {
            let (done, rest) = fields.split_at_mut(number + 1);
            let done: Vec<_> = done.iter().map(Field::view).collect();
            rest[0].rewrite(|result, blocks| {
                let (pass, sums) =
                    (self.pass(number, &done), sums.get_mut(number).map(Field::writer));
                lattice.visit(blocks, &PassInto { pass, result, sums });
            });
        }
    }

    /// Moves the active links, leaving their ghosts stale. Returns `ln det J` of the forward map,
    /// and the number of links whose inverse did not converge, for each field. Collective.
    pub(super) fn apply(
        &self,
        (links, previous): (&mut Links<T>, Option<&Self>),
        direction: Direction,
        scratch: &mut Scratch<T>,
    ) -> Vec<[f64; 2]> {
        self.smear((links, previous), scratch, &mut []);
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
        let (weights, terms) = (self.layer.weights.row(site), &mut Terms::empty());
        let frozen = Frozen::new(&self.layer.shape, weights, (self.smeared, site), terms);
        let given = Su3::<V>::from_reals(&self.links.get(site, mu));
        let forward = self.direction == Direction::Forward;
        let (before, unconverged) =
            if forward { (given, V::zero()) } else { preimage(&frozen, &given) };
        let generator = Generator::new(&frozen, &before);
        let moved = if forward { generator.value.rotate(&given) } else { before };
        self.links.set(site, mu, &Su3::select(active, &moved, &given).to_reals());
        let log_det = log_det(&generator.value, &mut generator.derivative());
        [V::select(active, log_det, V::zero()), V::select(active, unconverged, V::zero())]
    }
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
        link = Su3::select(running, &g.scale(-V::one()).rotate(after), &link);
        running = running & !(change.less(exact) | (change.less(tiny) & !change.less(previous)));
        previous = change;
        if !running.any() {
            break;
        }
    }
    (link, V::select(running, V::one(), V::zero()))
}
