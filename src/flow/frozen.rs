//! The part of a generator that depends on frozen links alone.
//!
//! With `C_p` the weighted staples of the smeared field `V_p`, the generator is
//! `g = sigma [(A + sum_q c_q C_q) U^dagger]_TA`, where
//!
//! ```text
//! A   = linear staples + sum_p (a_p cof C_p + b_p C_p C_p^dagger C_p + sum_q n_pq |C_p|^2 C_q / 3)
//! c_q = sum_p (r_pq Re t_p + i m_pq Im t_p),    t_p = tr(C_p U^dagger) / 3.
//! ```
//!
//! The linear staples are those of every `V_p`, and those of `V_0` varied along `Z_1`.
//! By Cayley and Hamilton the others span the terms `W^2`, `W tr W` and `W W^dagger W` in the loops
//! `W = C U^dagger`. As a function of `U`, the bracket has a Lipschitz constant of at most
//!
//! ```text
//! L = (tr (A^dagger A)^2)^(1/4) + (1 + sqrt 3)/3 sum_p |C_p| (|sum_q r_pq C_q| + |sum_q m_pq C_q|)
//! ```
//!
//! and `sigma = (1 + (L / LIPSCHITZ)^4)^(-1/4)` keeps that of `g` below `LIPSCHITZ`, link by link.
//! So `U -> exp(g) U` is invertible for every field and every value of the parameters.

use arrayvec::ArrayVec;

use super::architecture::{MAX_SMEARING, Shape};
use super::role::Role;
use super::staples::{Staples, Term};
use crate::lattice::{Row, RowSums, Site, View, Writer};
use crate::simd::Lanes;
use crate::su3::Matrix;

const LIPSCHITZ: f64 = 0.95;
const TRACE_BOUND: f64 = (1.0 + 1.732_050_807_568_877_2) / 3.0;

/// Added under every root, so that its derivative is finite at zero. It only raises the bound.
const SMOOTHING: f64 = 1e-16;

/// One entry for each smeared field that has nonlinear terms. The room for more is never touched.
pub(super) type PerField<X> = ArrayVec<X, { MAX_SMEARING + 1 }>;

/// Makes `entries` into `count` copies of `value`.
#[inline(always)]
pub(super) fn fill<X: Copy>(entries: &mut PerField<X>, count: usize, value: X) {
    entries.clear();
    for _ in 0..count {
        entries.push(value);
    }
}

/// `A`, the `C_p` and `sigma` of one link, or the derivatives with respect to them.
pub(super) struct Terms<V> {
    pub(super) constant: Matrix<V>,
    pub(super) features: PerField<Matrix<V>>,
    pub(super) sigma: V,
}

impl<V: Lanes> Terms<V> {
    /// Zeros, without any `C_p`.
    #[inline(always)]
    pub(super) fn empty() -> Self {
        Self { constant: Matrix::zero(), features: PerField::new(), sigma: V::zero() }
    }

    #[inline(always)]
    pub(super) fn negate(&mut self) {
        (self.constant, self.sigma) = (self.constant.scale(-V::one()), -self.sigma);
        for p in 0..self.features.len() {
            self.features[p] = self.features[p].scale(-V::one());
        }
    }
}

/// The frozen surroundings of one active link.
pub(super) struct Frozen<'a, V: Lanes> {
    shape: &'a Shape,
    weights: Row<'a, V::Real>,
    pub(super) terms: &'a mut Terms<V>,
    bound: V,
}

#[inline(always)]
fn length<V: Lanes>(matrix: &Matrix<V>) -> V {
    (matrix.dot(matrix) + V::splat(SMOOTHING)).sqrt()
}

/// The two roles that multiply `C_q` by a part of `t_p`.
#[inline(always)]
fn trace_role(imaginary: bool, p: usize, q: usize) -> Role {
    if imaginary { Role::ImaginaryTrace(p, q) } else { Role::RealTrace(p, q) }
}

impl<'a, V: Lanes> Frozen<'a, V> {
    /// Reads the staples of the `smeared` fields at `site`, and combines them in the empty `terms`.
    #[inline(always)]
    pub(super) fn new(
        shape: &'a Shape,
        weights: Row<'a, V::Real>,
        (smeared, site): (&[View<'_, V::Real, 18>], &Site),
        terms: &'a mut Terms<V>,
    ) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let mut frozen = Self { shape, weights, terms, bound: V::zero() };
                frozen.read_staples(smeared, site);
                frozen.add_nonlinear_terms();
                frozen.saturate();
                frozen
            },
        )
    }

    /// The number of `C_p`.
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.shape.depths().1
    }

    #[inline(always)]
    pub(super) fn column(&self, role: Role) -> usize {
        self.shape.column(role, self.shape.mu)
    }

    #[inline(always)]
    pub(super) fn weight(&self, role: Role) -> V {
        self.weights.get(self.column(role))
    }

    /// The staples that `role` weights: a linear term, or a `C_p`.
    #[inline(always)]
    fn staples<'b>(
        &'b self,
        (fields, site): (&'b [View<'b, V::Real, 18>], &'b Site),
        p: usize,
        role: Role,
    ) -> Staples<'b, V::Real> {
        let last = 2 * self.shape.smearing;
        let variation =
            (role == Role::Linear(0, Term::Plain) && self.shape.is_varied(last)).then_some(last);
        Staples {
            fields,
            field: p,
            variation,
            link: (site, self.shape.mu),
            weights: self.weights,
            column: self.column(role),
        }
    }

    #[inline(always)]
    fn read_staples(&mut self, smeared: &[View<'_, V::Real, 18>], site: &Site) {
        for p in 0..self.shape.depths().0 {
            self.terms.constant = self.terms.constant
                + self.staples((smeared, site), p, Role::Linear(p, Term::Plain)).sum();
        }
        for p in 0..self.count() {
            let feature = self.staples((smeared, site), p, Role::Feature(p)).sum();
            self.terms.features.push(feature);
        }
    }

    #[inline(always)]
    fn add_nonlinear_terms(&mut self) {
        let mut sum = self.terms.constant;
        for p in 0..self.count() {
            let c = &self.terms.features[p];
            sum.add_scaled(self.weight(Role::Cofactor(p)), &c.cofactors(c));
            sum.add_scaled(self.weight(Role::Cube(p)), &c.mul_adjoint(c).mul(c));
            let norm = c.dot(c).times(1.0 / 3.0);
            for q in 0..self.count() {
                sum.add_scaled(self.weight(Role::Norm(p, q)) * norm, &self.terms.features[q]);
            }
        }
        self.terms.constant = sum;
    }

    /// What a part of `t_p` multiplies.
    #[inline(always)]
    fn partner(&self, imaginary: bool, p: usize) -> Matrix<V> {
        let mut sum = Matrix::zero();
        for q in 0..self.count() {
            sum.add_scaled(self.weight(trace_role(imaginary, p, q)), &self.terms.features[q]);
        }
        sum
    }

    #[inline(always)]
    fn saturate(&mut self) {
        let a = &self.terms.constant;
        let mut bound = length(&a.adjoint_mul(a)).sqrt();
        for index in 0..2 * self.count() {
            let (p, imaginary) = (index / 2, index % 2 == 1);
            let product = length(&self.terms.features[p]) * length(&self.partner(imaginary, p));
            bound = product.mul_add(V::splat(TRACE_BOUND), bound);
        }
        let square = (bound * bound).times(1.0 / (LIPSCHITZ * LIPSCHITZ));
        self.terms.sigma = V::one() / square.mul_add(square, V::one()).sqrt().sqrt();
        self.bound = bound;
    }

    /// The adjoint of [`Self::new`]: adds to `smeared_bar` and `weights_bar`, and spoils `bar`.
    #[inline(always)]
    pub(super) fn adjoint(
        &self,
        bar: &mut Terms<V>,
        (smeared, site): (&[View<'_, V::Real, 18>], &Site),
        smeared_bar: &mut [Writer<'_, V::Real, 18>],
        weights_bar: &mut RowSums<'_, V::Real>,
    ) {
        self.saturate_adjoint(bar, weights_bar);
        self.nonlinear_adjoint(bar, weights_bar);
        for p in 0..self.shape.depths().0 {
            self.staples((smeared, site), p, Role::Linear(p, Term::Plain)).adjoint(
                &bar.constant,
                smeared_bar,
                weights_bar,
            );
        }
        for p in 0..self.count() {
            self.staples((smeared, site), p, Role::Feature(p)).adjoint(
                &bar.features[p],
                smeared_bar,
                weights_bar,
            );
        }
    }

    #[inline(always)]
    fn saturate_adjoint(&self, bar: &mut Terms<V>, weights_bar: &mut RowSums<'_, V::Real>) {
        let Terms { constant: a, features, sigma } = &*self.terms;
        // d sigma / dL = -sigma^5 L^3 / LIPSCHITZ^4.
        let limited = *sigma * self.bound;
        let bound_bar =
            (bar.sigma * *sigma * *sigma * limited * limited * limited).times(-LIPSCHITZ.powi(-4));
        let gram = a.adjoint_mul(a);
        let square = length(&gram);
        bar.constant.add_scaled(bound_bar / (square * square.sqrt()), &a.mul(&gram));
        for index in 0..2 * self.count() {
            let (p, imaginary) = (index / 2, index % 2 == 1);
            let partner = self.partner(imaginary, p);
            let ratio = length(&partner) / length(&features[p]);
            bar.features[p].add_scaled(bound_bar.times(TRACE_BOUND) * ratio, &features[p]);
            let partner_bar = partner.scale(bound_bar.times(TRACE_BOUND) / ratio);
            for q in 0..self.count() {
                let role = trace_role(imaginary, p, q);
                weights_bar.add(self.column(role), partner_bar.dot(&features[q]));
                bar.features[q].add_scaled(self.weight(role), &partner_bar);
            }
        }
    }

    #[inline(always)]
    fn nonlinear_adjoint(&self, bar: &mut Terms<V>, weights_bar: &mut RowSums<'_, V::Real>) {
        let (features, a_bar) = (&self.terms.features, &bar.constant);
        for p in 0..self.count() {
            let c = &features[p];
            let mixed = c.cofactors(a_bar);
            weights_bar.add(self.column(Role::Cofactor(p)), mixed.dot(c));
            bar.features[p].add_scaled(self.weight(Role::Cofactor(p)).times(2.0), &mixed);

            let cube_bar = c.cube_adjoint(a_bar);
            weights_bar.add(self.column(Role::Cube(p)), cube_bar.dot(c).times(1.0 / 3.0));
            bar.features[p].add_scaled(self.weight(Role::Cube(p)), &cube_bar);

            let norm = c.dot(c).times(1.0 / 3.0);
            let mut norm_bar = V::zero();
            for q in 0..self.count() {
                let (weight, overlap) = (self.weight(Role::Norm(p, q)), a_bar.dot(&features[q]));
                weights_bar.add(self.column(Role::Norm(p, q)), norm * overlap);
                bar.features[q].add_scaled(weight * norm, a_bar);
                norm_bar = weight.mul_add(overlap, norm_bar);
            }
            bar.features[p].add_scaled(norm_bar.times(2.0 / 3.0), c);
        }
    }
}
