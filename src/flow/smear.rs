//! The learned smearing of the frozen links.
//!
//! `V_0` is the field with the active links set to zero. A pass makes
//! `Y = s V + sum_side w_side staple_side(V)` and `V' = Y / sqrt(1 + c |Y|^2)`, with no projection
//! on SU(3). The damping `c` has a floor, which bounds `V` for all parameters and fields.

use super::architecture::Shape;
use super::wiring::Role;
use crate::lattice::{LaneTable, Row, RowSums, Site, SiteKernel, Star, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::{Matrix, Su3};

/// No smeared link is longer than two unitary matrices.
const LEAST_DAMPING: f64 = 1.0 / 12.0;

/// The staple around `side` of a link of a field of general matrices.
#[inline(always)]
pub(super) fn staple<V: Lanes>(star: &Star<'_, V::Real, 18>, side: usize) -> Matrix<V> {
    V::shared(
        #[inline(always)]
        || {
            let [a, b, c] = &star.legs::<V>(side);
            let (a, b, c) = (Matrix::from_reals(a), Matrix::from_reals(b), Matrix::from_reals(c));
            if side.is_multiple_of(2) {
                a.mul_inline(&b).mul_inline(&c.adjoint())
            } else {
                a.adjoint().mul_inline(&b).mul_inline(&c)
            }
        },
    )
}

/// Adds the adjoint of [`staple`] to `field_bar`, for the derivative `weight * staple_bar`.
/// Returns `staple_bar . staple`, the derivative with respect to the weight.
#[inline(always)]
pub(super) fn staple_adjoint<V: Lanes>(
    star: &Star<'_, V::Real, 18>,
    side: usize,
    (weight, staple_bar): (V, &Matrix<V>),
    field_bar: &mut Writer<'_, V::Real, 18>,
) -> V {
    V::shared(
        #[inline(always)]
        || {
            let [a, b, c] = &star.legs::<V>(side);
            let (a, b, c) = (Matrix::from_reals(a), Matrix::from_reals(b), Matrix::from_reals(c));
            let bars = if side.is_multiple_of(2) {
                let first_two_bar = staple_bar.mul(&c);
                [
                    first_two_bar.mul_adjoint(&b),
                    a.adjoint_mul(&first_two_bar),
                    staple_bar.adjoint_mul(&a.mul(&b)),
                ]
            } else {
                let first_two_bar = staple_bar.mul_adjoint(&c);
                [
                    b.mul_adjoint(&first_two_bar),
                    a.mul(&first_two_bar),
                    b.adjoint_mul(&a).mul(staple_bar),
                ]
            };
            for leg in 0..3 {
                let link = (star.site(), star.direction());
                field_bar.add_to_leg(link, (side, leg), bars[leg].scale(weight).to_reals());
            }
            bars[1].dot(&b)
        },
    )
}

/// Makes `V_0`.
pub(super) struct Freeze<'a, T> {
    pub(super) links: View<'a, T, 12>,
    pub(super) masks: &'a LaneTable<T>,
    pub(super) frozen: Writer<'a, T, 18>,
}

impl<T: Real> SiteKernel<T> for Freeze<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in 0..4 {
            let link = Su3::<V>::from_reals(&self.links.get(site, mu)).matrix();
            self.frozen.set(site, mu, &link.scale(self.masks.row(site).get(mu)).to_reals());
        }
        []
    }
}

/// Smearing pass `pass`, which makes `V_(pass + 1)`.
pub(super) struct Smear<'a, T> {
    pub(super) shape: &'a Shape,
    pub(super) pass: usize,
    pub(super) weights: &'a LaneTable<T>,
    pub(super) source: View<'a, T, 18>,
}

impl<T: Real> Smear<'_, T> {
    /// The columns of the first staple, the link itself and the damping.
    #[inline(always)]
    fn columns(&self, direction: usize) -> [usize; 3] {
        [
            self.shape.column(Role::SmearStaple(self.pass), direction),
            self.shape.column(Role::SmearSelf(self.pass), direction),
            self.shape.column(Role::SmearDamping(self.pass), direction),
        ]
    }

    #[inline(always)]
    fn damping<V: Lanes<Real = T>>(weights: Row<'_, T>, column: usize) -> V {
        let root: V = weights.get(column);
        root.mul_add(root, V::splat(LEAST_DAMPING))
    }

    /// Adds the adjoint at one link to `source_bar` and `weights_bar`, given the `result` there.
    #[inline(always)]
    pub(super) fn adjoint<V: Lanes<Real = T>>(
        &self,
        (site, direction): (&Site, usize),
        (result, result_bar): (&Matrix<V>, &Matrix<V>),
        source_bar: &mut Writer<'_, T, 18>,
        weights_bar: &mut RowSums<'_, T>,
    ) {
        let (star, weights) = (self.source.star(site, direction), self.weights.row(site));
        let [staples, own, root] = self.columns(direction);
        let damping: V = Self::damping(weights, root);
        let (norm_squared, overlap) = (result.dot(result), result.dot(result_bar));
        weights_bar.add(root, -weights.get::<V>(root) * norm_squared * overlap);
        // 1 / (1 + c |Y|^2) = 1 - c |V'|^2, which only rounding can make negative.
        let shrink = (-damping).mul_add(norm_squared, V::one());
        let mut sum_bar = *result_bar;
        sum_bar.add_scaled(-damping * overlap, result);
        let sum_bar = sum_bar.scale(V::select(shrink.less(V::zero()), V::zero(), shrink).sqrt());

        weights_bar.add(own, sum_bar.dot(&Matrix::from_reals(&star.link())));
        let mut own_bar = Matrix::from_reals(&source_bar.get(site, direction));
        own_bar.add_scaled(weights.get(own), &sum_bar);
        source_bar.set(site, direction, &own_bar.to_reals());
        for side in 0..6 {
            let weight = weights.get(staples + side);
            weights_bar
                .add(staples + side, staple_adjoint(&star, side, (weight, &sum_bar), source_bar));
        }
    }
}

/// A smearing pass and where its result goes.
pub(super) struct SmearInto<'a, T>(pub(super) Smear<'a, T>, pub(super) Writer<'a, T, 18>);

impl<T: Real> SiteKernel<T> for SmearInto<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        let Self(smear, result) = self;
        let weights = smear.weights.row(site);
        for direction in 0..4 {
            let star = smear.source.star(site, direction);
            let [staples, own, root] = smear.columns(direction);
            let mut sum = Matrix::<V>::from_reals(&star.link()).scale(weights.get(own));
            for side in 0..6 {
                sum.add_scaled(weights.get(staples + side), &staple(&star, side));
            }
            let growth = sum.dot(&sum).mul_add(Smear::damping(weights, root), V::one());
            result.set(site, direction, &sum.scale(V::one() / growth.sqrt()).to_reals());
        }
        []
    }
}
