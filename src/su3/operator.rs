//! Linear maps of the Lie algebra: real 8x8 matrices in the basis `T_a`.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::hint::black_box;

use super::Algebra;
use crate::simd::Number;

/// A loop over the eight indices in which each is a constant, so that inner loops over a triangle
/// are unrolled.
macro_rules! each_index {
    ($name:ident, $body:block) => {
        each_index!($name, $body, 0 1 2 3 4 5 6 7)
    };
    ($name:ident, $body:block, $($index:literal)*) => {{
        $({
            const $name: usize = $index;
            $body
        })*
    }};
}

const ROOT_THIRD: f64 = 0.577_350_269_189_625_8;

/// Gell-Mann's antisymmetric `f_abc`, counted from 0, one for each set of indices.
const F: [([usize; 3], f64); 9] = [
    ([0, 1, 2], 1.0),
    ([0, 3, 6], 0.5),
    ([0, 4, 5], -0.5),
    ([1, 3, 5], 0.5),
    ([1, 4, 6], 0.5),
    ([2, 3, 4], 0.5),
    ([2, 5, 6], -0.5),
    ([3, 4, 7], 1.5 * ROOT_THIRD),
    ([5, 6, 7], 1.5 * ROOT_THIRD),
];

/// The symmetric `d_abc`, each divided by the number of permutations that leave its indices alone.
const D: [([usize; 3], f64); 16] = [
    ([0, 0, 7], ROOT_THIRD / 2.0),
    ([1, 1, 7], ROOT_THIRD / 2.0),
    ([2, 2, 7], ROOT_THIRD / 2.0),
    ([7, 7, 7], -ROOT_THIRD / 6.0),
    ([3, 3, 7], -ROOT_THIRD / 4.0),
    ([4, 4, 7], -ROOT_THIRD / 4.0),
    ([5, 5, 7], -ROOT_THIRD / 4.0),
    ([6, 6, 7], -ROOT_THIRD / 4.0),
    ([2, 3, 3], 0.25),
    ([2, 4, 4], 0.25),
    ([2, 5, 5], -0.25),
    ([2, 6, 6], -0.25),
    ([0, 3, 5], 0.5),
    ([0, 4, 6], 0.5),
    ([1, 3, 6], -0.5),
    ([1, 4, 5], 0.5),
];

/// A tensor with three indices: its independent entries, their common factor, and the sign that
/// an odd permutation brings.
struct Tensor(&'static [([usize; 3], f64)], f64, f64);

/// `[x, y]_b = sum x_a y_c COMMUTATOR_abc`.
const COMMUTATOR: Tensor = Tensor(&F, SQRT_2, -1.0);
/// `[-i x y]_TA` has the part `sum x_a y_c SYMMETRIC_abc` that is symmetric in `x` and `y`.
const SYMMETRIC: Tensor = Tensor(&D, FRAC_1_SQRT_2, 1.0);

impl Tensor {
    /// Adds `factor sum_a x_a tensor_abc` to entry `(b, c)`.
    #[inline(always)]
    fn spread<V: Number>(&self, factor: f64, x: &Algebra<V>, target: &mut Operator<V>) {
        for &([i, j, k], value) in self.0 {
            for &[a, b, c] in &[[i, j, k], [j, k, i], [k, i, j]] {
                let term = x.0[a].times(factor * value * self.1);
                target.0[b][c] = target.0[b][c] + term;
                target.0[c][b] = term.mul_add(V::splat(self.2), target.0[c][b]);
            }
        }
    }

    /// The adjoint of [`Self::spread`] with factor 1.
    #[inline(always)]
    fn collect<V: Number>(&self, source: &Operator<V>) -> Algebra<V> {
        let mut x = Algebra::zero();
        for &([i, j, k], value) in self.0 {
            for &[a, b, c] in &[[i, j, k], [j, k, i], [k, i, j]] {
                let pair = source.0[c][b].mul_add(V::splat(self.2), source.0[b][c]);
                x.0[a] = pair.mul_add(V::splat(value * self.1), x.0[a]);
            }
        }
        x
    }
}

/// A linear map of the algebra in each lane, by rows.
#[derive(Clone, Copy, Debug)]
pub struct Operator<V>(pub [[V; 8]; 8]);

impl<V: Number> Operator<V> {
    /// `value` times the identity.
    #[inline(always)]
    pub fn diagonal(value: V) -> Self {
        let mut operator = Self([[V::zero(); 8]; 8]);
        operator.add_diagonal(value);
        operator
    }

    /// Adds `value` times the identity.
    #[inline(always)]
    pub fn add_diagonal(&mut self, value: V) {
        for a in 0..8 {
            self.0[a][a] = self.0[a][a] + value;
        }
    }

    /// Adds `factor` times the map `y -> [x, y]`.
    #[inline(always)]
    pub fn add_commutator(&mut self, factor: f64, x: &Algebra<V>) {
        COMMUTATOR.spread(factor, x, self);
    }

    /// The adjoint of [`Self::add_commutator`] with factor 1.
    #[inline(always)]
    pub fn commutator_part(&self) -> Algebra<V> {
        COMMUTATOR.collect(self)
    }

    /// Adds `factor` times the map `y -> [-i x y - i y x]_TA / 2`.
    #[inline(always)]
    pub fn add_anticommutator(&mut self, factor: f64, x: &Algebra<V>) {
        SYMMETRIC.spread(factor, x, self);
    }

    /// The adjoint of [`Self::add_anticommutator`] with factor 1.
    #[inline(always)]
    pub fn anticommutator_part(&self) -> Algebra<V> {
        SYMMETRIC.collect(self)
    }

    /// Adds the map `y -> left (right . y)`.
    #[inline(always)]
    pub fn add_outer(&mut self, left: &Algebra<V>, right: &Algebra<V>) {
        for a in 0..8 {
            self.0[a] = Algebra(self.0[a]).plus_scaled(left.0[a], right).0;
        }
    }

    /// Adds `factor * other`.
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: V, other: &Self) {
        for a in 0..8 {
            self.0[a] = Algebra(self.0[a]).plus_scaled(factor, &Algebra(other.0[a])).0;
        }
    }

    /// The image of `x`.
    #[inline(always)]
    pub fn apply(&self, x: &Algebra<V>) -> Algebra<V> {
        let mut image = *x;
        for a in 0..8 {
            image.0[a] = Algebra(self.0[a]).dot(x);
        }
        image
    }

    /// The image of `x` under the transpose.
    #[inline(always)]
    pub fn apply_transposed(&self, x: &Algebra<V>) -> Algebra<V> {
        let mut image = Algebra(self.0[0]).scale(x.0[0]);
        for a in 1..8 {
            image = image.plus_scaled(x.0[a], &Algebra(self.0[a]));
        }
        image
    }

    /// `self * other`.
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let mut rows = [[V::zero(); 8]; 8];
                for a in 0..8 {
                    rows[a] = black_box(other).apply_transposed(&Algebra(self.0[a])).0;
                }
                Self(rows)
            },
        )
    }

    /// `sign * self * other^T`, which must be symmetric.
    #[inline(always)]
    pub fn symmetric_product(&self, sign: f64, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let mut product = [[V::zero(); 8]; 8];
                each_index!(A, {
                    let (row, other) = (Algebra(self.0[A]).scale(V::splat(sign)), black_box(other));
                    for b in 0..A + 1 {
                        product[A][b] = row.dot(&Algebra(other.0[b]));
                        product[b][A] = product[A][b];
                    }
                });
                Self(product)
            },
        )
    }

    /// The transpose.
    #[inline(always)]
    pub fn transposed(&self) -> Self {
        let mut transposed = *self;
        for a in 0..8 {
            for b in 0..8 {
                transposed.0[a][b] = self.0[b][a];
            }
        }
        transposed
    }

    /// `tr(self^T other)`.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> V {
        let mut sum = V::zero();
        for a in 0..8 {
            sum = sum + Algebra(self.0[a]).dot(&Algebra(other.0[a]));
        }
        sum
    }

    /// The trace.
    #[inline(always)]
    pub fn trace(&self) -> V {
        let mut sum = V::zero();
        for a in 0..8 {
            sum = sum + self.0[a][a];
        }
        sum
    }

    /// Returns the pivots of `1 + self`, each less 1, and spoils the map. Kept apart from that 1, the
    /// small terms of a small map are not rounded away. Rows are not exchanged, which is safe when
    /// the symmetric part is positive definite.
    #[inline(always)]
    pub fn pivots(&mut self) -> [V; 8] {
        V::shared(
            #[inline(always)]
            || {
                let mut pivots = [V::zero(); 8];
                each_index!(K, {
                    let last = 7 - K;
                    pivots[last] = self.0[last][last];
                    let row = Algebra(self.0[last]).scale(-V::one() / (V::one() + pivots[last]));
                    for a in 0..last {
                        for b in 0..last {
                            self.0[a][b] = self.0[a][last].mul_add(row.0[b], self.0[a][b]);
                        }
                    }
                });
                pivots
            },
        )
    }

    /// Replaces such a positive definite map by its inverse.
    #[inline(always)]
    pub fn invert(&mut self) {
        V::shared(
            #[inline(always)]
            || {
                for k in 0..8 {
                    let pivot = self.0[k][k];
                    self.0[k][k] = V::one();
                    let row = Algebra(self.0[k]).scale(V::one() / pivot);
                    for a in 0..8 {
                        let factor = -self.0[a][k];
                        self.0[a][k] = V::zero();
                        self.0[a] = Algebra(self.0[a]).plus_scaled(factor, &row).0;
                    }
                    self.0[k] = row.0;
                }
            },
        )
    }
}
