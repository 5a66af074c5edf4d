//! General complex 3x3 matrices.

use std::ops::{Add, Sub};

use super::Complex;
use crate::simd::Number;

/// Three complex numbers: a row of a matrix.
pub(super) type Row<V> = [Complex<V>; 3];

/// The row vector `row` times `matrix`.
#[inline(always)]
pub(super) fn row_times<V: Number>(row: &Row<V>, matrix: &Matrix<V>) -> Row<V> {
    let m = &matrix.0;
    let mut product = *row;
    for j in 0..3 {
        product[j] = row[2].mul_add(m[2][j], row[1].mul_add(m[1][j], row[0] * m[0][j]));
    }
    product
}

/// The complex conjugate of the cross product.
#[inline(always)]
pub(super) fn conjugate_cross<V: Number>(a: &Row<V>, b: &Row<V>) -> Row<V> {
    let mut cross = *a;
    for k in 0..3 {
        let (i, j) = ((k + 1) % 3, (k + 2) % 3);
        cross[k] = (-a[j].conj()).mul_add(b[i].conj(), a[i].conj() * b[j].conj());
    }
    cross
}

/// A complex 3x3 matrix in each lane, by rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix<V>(pub [[Complex<V>; 3]; 3]);

impl<V: Number> Matrix<V> {
    /// The zero matrix.
    #[inline(always)]
    pub fn zero() -> Self {
        Self([[Complex::zero(); 3]; 3])
    }

    /// The matrix with entries `entry(row, column)`.
    #[inline(always)]
    pub fn from_fn(entry: impl Fn(usize, usize) -> Complex<V>) -> Self {
        let mut matrix = Self::zero();
        for i in 0..3 {
            for j in 0..3 {
                matrix.0[i][j] = entry(i, j);
            }
        }
        matrix
    }

    /// The Hermitian conjugate.
    #[inline(always)]
    pub fn adjoint(&self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| self.0[j][i].conj(),
        )
    }

    /// The product with a real number.
    #[inline(always)]
    pub fn scale(&self, factor: V) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| self.0[i][j].scale(factor),
        )
    }

    /// Adds `factor * other`.
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: V, other: &Self) {
        for i in 0..3 {
            for j in 0..3 {
                self.0[i][j] = other.0[i][j].scale_add(factor, self.0[i][j]);
            }
        }
    }

    /// `self * other`, inlined so that the entries a caller ignores cost nothing.
    #[inline(always)]
    pub fn mul_inline(&self, other: &Self) -> Self {
        let [a, b, c] = &self.0;
        Self([row_times(a, other), row_times(b, other), row_times(c, other)])
    }

    /// `self * other`.
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || self.mul_inline(other),
        )
    }

    /// `self * other^dagger`.
    #[inline(always)]
    pub fn mul_adjoint(&self, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || self.mul_inline(&other.adjoint()),
        )
    }

    /// `self^dagger * other`.
    #[inline(always)]
    pub fn adjoint_mul(&self, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || self.adjoint().mul_inline(other),
        )
    }

    /// `Re tr(self^dagger other)`.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> V {
        let mut rows = [V::zero(); 3];
        for i in 0..3 {
            for j in 0..3 {
                rows[i] = self.0[i][j].dot_add(other.0[i][j], rows[i]);
            }
        }
        rows[0] + rows[1] + rows[2]
    }

    /// The product with `i`.
    #[inline(always)]
    pub fn times_i(&self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| Complex::new(-self.0[i][j].im, self.0[i][j].re),
        )
    }

    /// Adds `factor * other` for a complex factor.
    #[inline(always)]
    pub fn add_complex(&mut self, factor: Complex<V>, other: &Self) {
        for i in 0..3 {
            for j in 0..3 {
                self.0[i][j] = other.0[i][j].mul_add(factor, self.0[i][j]);
            }
        }
    }

    /// Adds `value` to the diagonal.
    #[inline(always)]
    pub fn add_diagonal(&mut self, value: Complex<V>) {
        for i in 0..3 {
            self.0[i][i] = self.0[i][i] + value;
        }
    }

    /// `tr(self^dagger other)`.
    #[inline(always)]
    pub fn overlap(&self, other: &Self) -> Complex<V> {
        Complex::new(self.dot(other), self.times_i().dot(other))
    }

    /// The conjugated cofactors, as a bilinear form: `m.cofactors(m) = m` for `m` in SU(3).
    /// `a.dot(b.cofactors(c))` is symmetric in all three.
    #[inline(always)]
    pub fn cofactors(&self, other: &Self) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let mut sum = Self::zero();
                for k in 0..3 {
                    let (i, j) = ((k + 1) % 3, (k + 2) % 3);
                    let first = conjugate_cross(&self.0[i], &other.0[j]);
                    let second = conjugate_cross(&other.0[i], &self.0[j]);
                    for column in 0..3 {
                        sum.0[k][column] = (first[column] + second[column]).scale(V::splat(0.5));
                    }
                }
                sum
            },
        )
    }

    /// The derivative of `bar.dot(m m^dagger m)` with respect to `m = self`.
    #[inline(always)]
    pub fn cube_adjoint(&self, bar: &Self) -> Self {
        let outer = bar.mul_adjoint(self);
        (outer + outer.adjoint()).mul(self) + self.mul_adjoint(self).mul(bar)
    }

    /// The trace.
    #[inline(always)]
    pub fn trace(&self) -> Complex<V> {
        self.0[0][0] + self.0[1][1] + self.0[2][2]
    }

    /// The 18 reals, by rows, the real part first.
    #[inline(always)]
    pub fn to_reals(&self) -> [V; 18] {
        let mut reals = [V::zero(); 18];
        for k in 0..9 {
            let entry = self.0[k / 3][k % 3];
            (reals[2 * k], reals[2 * k + 1]) = (entry.re, entry.im);
        }
        reals
    }

    /// The inverse of [`Self::to_reals`].
    #[inline(always)]
    pub fn from_reals(reals: &[V; 18]) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| Complex::new(reals[6 * i + 2 * j], reals[6 * i + 2 * j + 1]),
        )
    }
}

impl<V: Number> Add for Matrix<V> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| self.0[i][j] + other.0[i][j],
        )
    }
}

impl<V: Number> Sub for Matrix<V> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |i, j| self.0[i][j] - other.0[i][j],
        )
    }
}
