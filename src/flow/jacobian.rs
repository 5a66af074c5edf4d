//! The Jacobian of `U' = exp(g(U)) U`.
//!
//! With `dU = omega U`, `dU' = omega' U'`, `dg = D omega` and `A` the map `y -> [g, y]`,
//!
//! ```text
//! omega' = e^A Phi (Psi + D) omega,      Phi = (1 - e^-A) / A,      Psi = 1 / Phi.
//! ```
//!
//! `e^A` is a rotation, so `det J = det Phi det(Psi + D)`. In `Q = A^2`, and with the Bernoulli
//! numbers `B`,
//!
//! ```text
//! Psi = 1 + A / 2 + Q h(Q),      h = sum_k B_2k Q^(k-1) / (2k)!,
//! ln det Phi = tr sum_k B_2k Q^k / (2k (2k)!).
//! ```
//!
//! `A (Q^3 + e1 Q^2 + (e1^2 / 4) Q + e3) = 0` cuts `h` to a quadratic, with `e1 = 3 |g|^2` and
//! `e3 = |g|^6 / 2 - 27 |det g|^2`.
//!
//! The bound of `frozen` gives `a^4 + b^4 < 0.95^4` for the Hermitian and the anti-Hermitian part of
//! the loops. So `|A| < 2^(3/4) b < 1.6`, and `Psi + D` is positive definite: its symmetric part is
//! at least `(|A| / 2) cot(|A| / 2) - a > 0`.

use crate::simd::{Lanes, ln};
use crate::su3::{Algebra, Operator};

/// `B_n / n!`, from the product of their series with that of `(e^x - 1) / x`.
const BERNOULLI: [f64; 29] = {
    let mut table = [1.0; 29];
    let mut n = 1;
    while n < 29 {
        let (mut sum, mut factorial, mut k) = (0.0, 1.0, 1);
        while k <= n {
            factorial *= (k + 1) as f64;
            sum -= table[n - k] / factorial;
            k += 1;
        }
        table[n] = sum;
        n += 1;
    }
    table
};

/// `sum_k weight(k) B_2k Q^(k-1) / (2k)!` to rounding, as the coefficients of a quadratic, and their
/// derivatives with respect to `e1` and `e3`.
#[inline(always)]
fn series<V: Lanes>(weight: impl Fn(usize) -> f64, [e1, e3]: [V; 2]) -> [[V; 3]; 3] {
    let terms = if V::DOUBLE { 14 } else { 7 };
    let e2 = (e1 * e1).times(0.25);
    let mut q = [[V::zero(); 3]; 3];
    for step in 0..terms {
        let (top, k) = (q[0][2], terms - step);
        for row in &mut q {
            *row = [-e3 * row[2], (-e2).mul_add(row[2], row[0]), (-e1).mul_add(row[2], row[1])];
        }
        q[0][0] = q[0][0] + V::splat(weight(k) * BERNOULLI[2 * k]);
        q[1][1] = e1.times(-0.5).mul_add(top, q[1][1]);
        q[1][2] = q[1][2] - top;
        q[2][0] = q[2][0] - top;
    }
    q
}

/// `e1` and `e3`.
#[inline(always)]
fn invariants<V: Lanes>(g: &Algebra<V>) -> [V; 2] {
    let (norm, determinant) = (g.dot(g), g.determinant());
    [norm.times(3.0), (norm * norm * norm).times(0.5) - (determinant * determinant).times(27.0)]
}

/// The map `A`.
#[inline(always)]
fn commutator<V: Lanes>(g: &Algebra<V>) -> Operator<V> {
    let mut a = Operator::diagonal(V::zero());
    a.add_commutator(1.0, g);
    a
}

/// `Q`, `Q^2` and `h(Q)`.
#[inline(always)]
fn powers<V: Lanes>(a: &Operator<V>, h: &[V; 3]) -> [Operator<V>; 3] {
    let square = a.symmetric_product(-1.0, a);
    let fourth = square.symmetric_product(1.0, &square);
    let mut sum = Operator::diagonal(h[0]);
    sum.add_scaled(h[1], &square);
    sum.add_scaled(h[2], &fourth);
    [square, fourth, sum]
}

/// Turns `D` into `Psi + D - 1`, and returns `ln det Phi`.
#[inline(always)]
fn add_psi<V: Lanes>(g: &Algebra<V>, d: &mut Operator<V>) -> V {
    V::shared(
        #[inline(always)]
        || {
            let (a, [e1, e3]) = (commutator(g), invariants(g));
            let [square, _, h] = &powers(&a, &series(|_| 1.0, [e1, e3])[0]);
            d.add_scaled(V::one(), &square.symmetric_product(1.0, h));
            d.add_scaled(V::splat(0.5), &a);
            // The traces of Q, Q^2 and Q^3 are -2 e1, e1^2 and -e1^3 / 2 - 6 e3.
            let [l0, l1, l2] = series(|k| 0.5 / k as f64, [e1, e3])[0];
            e1 * (e1 * (l1 - (l2 * e1).times(0.5)) - (l0 + l0)) - (l2 * e3).times(6.0)
        },
    )
}

/// `ln det(1 + m)`, which spoils `m`.
#[inline(always)]
fn ln_det_one_plus<V: Lanes>(m: &mut Operator<V>) -> V {
    let (pivots, mut determinant, mut excess) = (m.pivots(), V::one(), V::zero());
    for k in 0..8 {
        determinant = determinant.mul_add(pivots[k], determinant);
        excess = excess + excess.mul_add(pivots[k], pivots[k]);
    }
    // Near 1 the excess over 1 has the digits that the determinant has lost.
    let lost = (excess - (determinant - V::one())) / determinant;
    let logarithm = ln(determinant) + V::select(V::splat(0.5).less(determinant), lost, V::zero());
    // `ln` reads bits, and would turn a NaN into a number.
    V::select(V::zero().less(determinant), logarithm, V::splat(f64::NAN))
}

/// `ln det J`. It spoils `d`.
#[inline(always)]
pub(super) fn log_det<V: Lanes>(g: &Algebra<V>, d: &mut Operator<V>) -> V {
    add_psi(g, d) + ln_det_one_plus(d)
}

/// The same, which leaves in `d` its derivative with respect to `D`: the transposed inverse of
/// `Psi + D`. Also returns that with respect to `g`.
#[inline(always)]
pub(super) fn log_det_adjoint<V: Lanes>(g: &Algebra<V>, d: &mut Operator<V>) -> (V, Algebra<V>) {
    V::shared(
        #[inline(always)]
        || {
            let log_det = add_psi(g, d) + ln_det_one_plus(&mut d.clone());
            d.add_diagonal(V::one());
            d.invert();
            *d = d.transposed();
            let (a, coefficients) = (commutator(g), series(|_| 1.0, invariants(g)));
            let ([square, fourth, h], [h0, h1, h2]) =
                (&powers(&a, &coefficients[0]), coefficients[0]);

            // Q h(Q) sees only the symmetric part B. Of Q_bar = h0 B + h1 (B Q + Q B)
            // + h2 (B Q^2 + Q B Q + Q^2 B) + h / 2, the last term is from ln det Phi.
            let mut b = Operator::diagonal(V::zero());
            b.add_scaled(V::splat(0.5), d);
            b.add_scaled(V::splat(0.5), &d.transposed());
            let bq = b.mul(square);
            let mut inner = Operator::diagonal(V::zero());
            inner.add_scaled(h1, &b);
            inner.add_scaled(h2, &bq);
            inner.add_scaled(h2, &bq.transposed());
            let mut square_bar = square.mul(&inner);
            square_bar.add_scaled(h2, &bq.mul(square));
            square_bar.add_scaled(h1, &bq);
            square_bar.add_scaled(h0, &b);
            square_bar.add_scaled(V::splat(0.5), h);
            let mut a_bar = square_bar.mul(&a);
            a_bar.add_scaled(V::splat(-0.25), d);

            let h_bar = [b.dot(square), b.dot(fourth), bq.dot(fourth)];
            let mut invariants_bar = [V::zero(); 2];
            for index in 0..6 {
                let (k, n) = (index / 3, index % 3);
                invariants_bar[k] = h_bar[n].mul_add(coefficients[k + 1][n], invariants_bar[k]);
            }
            let ([e1_bar, e3_bar], norm, matrix) = (invariants_bar, g.dot(g), g.matrix());
            let determinant_gradient = Algebra::project(&matrix.mul(&matrix).times_i());
            let g_bar = a_bar
                .commutator_part()
                .scale(V::splat(-2.0))
                .plus_scaled(e1_bar.times(6.0) + (e3_bar * norm * norm).times(3.0), g)
                .plus_scaled((e3_bar * g.determinant()).times(-54.0), &determinant_gradient);
            (log_det, g_bar)
        },
    )
}

/// From the derivative with respect to `omega'`: that with respect to `g`, which is `Phi` times it,
/// and that with respect to `omega` at fixed `g`.
#[inline(always)]
pub(super) fn pull_back<V: Lanes>(g: &Algebra<V>, after: &Algebra<V>) -> [Algebra<V>; 2] {
    V::shared(
        #[inline(always)]
        || {
            let (a, terms) = (commutator(g), if V::DOUBLE { 22 } else { 13 });
            let mut g_bar = *after;
            for step in 1..terms {
                let factor = V::splat(-1.0 / (terms + 1 - step) as f64);
                g_bar = after.plus_scaled(factor, &a.apply(&g_bar));
            }
            [g_bar, *after - a.apply(&g_bar)]
        },
    )
}

/// The other way, given the `inverse` that [`log_det_adjoint`] leaves: from the derivative with
/// respect to `omega`, those with respect to `g` and to `omega'`.
#[inline(always)]
pub(super) fn push_forward<V: Lanes>(
    g: &Algebra<V>,
    inverse: &Operator<V>,
    before: &Algebra<V>,
) -> [Algebra<V>; 2] {
    V::shared(
        #[inline(always)]
        || {
            // The derivative with respect to omega' is Psi g_bar.
            let (a, g_bar) = (commutator(g), inverse.apply(before));
            let (h, mut power) = (series(|_| 1.0, invariants(g))[0], g_bar);
            let mut after = g_bar.plus_scaled(V::splat(0.5), &a.apply(&g_bar));
            for k in 0..3 {
                power = a.apply(&a.apply(&power));
                after = after.plus_scaled(h[k], &power);
            }
            [g_bar, after]
        },
    )
}
