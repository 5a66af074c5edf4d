//! The Jacobian of `U' = exp(g(U)) U`.
//!
//! With `dU = omega U`, `dU' = omega' U'`, `dg = D omega` and `A` the map `y -> [g, y]`,
//!
//! ```text
//! omega' = e^A (1 + Phi D) omega,      Phi = (1 - e^-A) / A.
//! ```
//!
//! `e^A` is a rotation, so `det J = det(1 + Phi D)`. Both `|Phi| <= 1` and `|D| < 1`, which makes
//! that matrix positive definite. The series is `Phi = 1 + A (odd(Q) + A even(Q))` in `Q = A^2`,
//! and `A (Q^3 + e1 Q^2 + (e1^2 / 4) Q + e3) = 0` cuts both polynomials to quadratics, with
//! `e1 = 3 |g|^2` and `e3 = |g|^6 / 2 - 27 |det g|^2`.

use crate::simd::{Lanes, ln};
use crate::su3::{Algebra, Operator};

/// The coefficients of a quadratic in `Q`, and their derivatives with respect to `e1` and `e3`.
type Quadratic<V> = [[V; 3]; 3];

/// `sign sum_m Q^m / (2m + first)!`, to rounding for `|A| <= 2`.
#[inline(always)]
fn series<V: Lanes>(sign: f64, first: usize, e1: V, e3: V) -> Quadratic<V> {
    let terms = if V::DOUBLE { 12 } else { 7 };
    let mut coefficient = sign;
    for n in 1..2 * terms + first - 1 {
        coefficient /= n as f64;
    }
    let e2 = (e1 * e1).times(0.25);
    let mut q = [[V::zero(); 3]; 3];
    for step in 0..terms {
        let top = q[0][2];
        for row in &mut q {
            *row = [-e3 * row[2], (-e2).mul_add(row[2], row[0]), (-e1).mul_add(row[2], row[1])];
        }
        q[0][0] = q[0][0] + V::splat(coefficient);
        q[1][1] = e1.times(-0.5).mul_add(top, q[1][1]);
        q[1][2] = q[1][2] - top;
        q[2][0] = q[2][0] - top;
        let n = 2 * (terms - 1 - step) + first;
        coefficient *= (n * (n - 1)) as f64;
    }
    q
}

/// `Phi` at one generator, with what its adjoint needs.
pub(super) struct Exponential<V> {
    g: Algebra<V>,
    a: Operator<V>,
    /// `Q` and `Q^2`.
    powers: [Operator<V>; 2],
    odd: Quadratic<V>,
    even: Quadratic<V>,
    /// `even(Q)`, and `odd(Q) + A even(Q)`.
    inner: Operator<V>,
    outer: Operator<V>,
    phi: Operator<V>,
}

impl<V: Lanes> Exponential<V> {
    #[inline(always)]
    pub(super) fn new(g: &Algebra<V>) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let (norm, determinant) = (g.dot(g), g.determinant());
                let e1 = norm.times(3.0);
                let e3 = (norm * norm * norm).times(0.5) - (determinant * determinant).times(27.0);
                let (odd, even) = (series(-1.0, 2, e1, e3), series(1.0, 3, e1, e3));
                let mut a = Operator::diagonal(V::zero());
                a.add_commutator(1.0, g);
                let square = a.mul(&a);
                let powers = [square, square.mul(&square)];
                let mut inner = Operator::diagonal(even[0][0]);
                inner.add_scaled(even[0][1], &powers[0]);
                inner.add_scaled(even[0][2], &powers[1]);
                let mut outer = a.mul(&inner);
                outer.add_diagonal(odd[0][0]);
                outer.add_scaled(odd[0][1], &powers[0]);
                outer.add_scaled(odd[0][2], &powers[1]);
                let mut phi = a.mul(&outer);
                phi.add_diagonal(V::one());
                Self { g: *g, a, powers, odd, even, inner, outer, phi }
            },
        )
    }

    /// `ln det J`, and the inverse of `1 + Phi D`.
    #[inline(always)]
    pub(super) fn log_det(&self, d: &Operator<V>) -> (V, Operator<V>) {
        let mut k = self.phi.mul(d);
        k.add_diagonal(V::one());
        let determinant = k.invert();
        // The logarithm reads bits, and would turn a NaN into a number.
        (V::select(V::zero().less(determinant), ln(determinant), V::splat(f64::NAN)), k)
    }

    /// The derivatives of `ln det J` with respect to `g` and `D`, given that `inverse`.
    #[inline(always)]
    pub(super) fn log_det_adjoint(
        &self,
        d: &Operator<V>,
        inverse: &Operator<V>,
    ) -> (Algebra<V>, Operator<V>) {
        let phi_bar = d.mul(inverse).transposed();
        (self.phi_adjoint(&phi_bar), inverse.mul(&self.phi).transposed())
    }

    #[inline(always)]
    fn phi_adjoint(&self, phi_bar: &Operator<V>) -> Algebra<V> {
        // A is antisymmetric and Q symmetric. These two carry a factor -1 and +1 from that.
        let outer_bar_negated = self.a.mul(phi_bar);
        let inner_bar = self.a.mul(&outer_bar_negated);
        let mut a_bar = phi_bar.mul_transposed(&self.outer);
        a_bar.add_scaled(-V::one(), &outer_bar_negated.mul(&self.inner));

        let mut powers_bar = [Operator::diagonal(V::zero()); 2];
        let mut invariants_bar = [V::zero(); 2];
        for (bar, sign, quadratic) in
            [(&outer_bar_negated, -1.0, &self.odd), (&inner_bar, 1.0, &self.even)]
        {
            let coefficients_bar =
                [bar.trace(), bar.dot(&self.powers[0]), bar.dot(&self.powers[1])];
            for k in 0..2 {
                powers_bar[k].add_scaled(quadratic[0][k + 1].times(sign), bar);
                for n in 0..3 {
                    let term = coefficients_bar[n].times(sign);
                    invariants_bar[k] = term.mul_add(quadratic[k + 1][n], invariants_bar[k]);
                }
            }
        }
        let [mut square_bar, fourth_bar] = powers_bar;
        square_bar.add_scaled(V::one(), &fourth_bar.mul(&self.powers[0]));
        square_bar.add_scaled(V::one(), &self.powers[0].mul(&fourth_bar));
        a_bar.add_scaled(-V::one(), &square_bar.mul(&self.a));
        a_bar.add_scaled(-V::one(), &self.a.mul(&square_bar));

        let (g, [e1_bar, e3_bar]) = (&self.g, invariants_bar);
        let (norm, matrix) = (g.dot(g), g.matrix());
        let determinant_gradient = Algebra::project(&matrix.mul(&matrix).times_i());
        a_bar
            .commutator_part()
            .plus_scaled(e1_bar.times(6.0) + (e3_bar * norm * norm).times(3.0), g)
            .plus_scaled((e3_bar * g.determinant()).times(-54.0), &determinant_gradient)
    }

    /// From the derivative with respect to `omega'`: that with respect to `g`, and that with
    /// respect to `omega` at fixed `g`.
    #[inline(always)]
    pub(super) fn pull_back(&self, after: &Algebra<V>) -> (Algebra<V>, Algebra<V>) {
        let g_bar = self.phi.apply(after);
        (g_bar, *after - self.a.apply(&g_bar))
    }

    /// The other way: from the derivative with respect to `omega` at fixed `g`, that with respect
    /// to `g` and that with respect to `omega'`.
    #[inline(always)]
    pub(super) fn push_forward(&self, before: &Algebra<V>) -> (Algebra<V>, Algebra<V>) {
        let g_bar = self.phi.apply_transposed(before);
        (g_bar, *before + self.a.apply(&g_bar))
    }
}
