//! Elements of SU(3), held as two rows, and of its SU(2) subgroups.

use super::matrix::{Row, conjugate_cross, row_times};
use super::{Complex, Matrix};
use crate::simd::Number;

/// An SU(3) matrix in each lane: its first two rows, which fix the third.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Su3<V>(pub [[Complex<V>; 3]; 2]);

impl<V: Number> Su3<V> {
    /// The unit matrix.
    #[inline(always)]
    pub fn identity() -> Self {
        let (one, zero) = (Complex::new(V::one(), V::zero()), Complex::zero());
        Self([[one, zero, zero], [zero, one, zero]])
    }

    /// All three rows.
    #[inline(always)]
    pub fn matrix(&self) -> Matrix<V> {
        let [first, second] = &self.0;
        Matrix([*first, *second, conjugate_cross(first, second)])
    }

    /// The Hermitian conjugate.
    #[inline(always)]
    pub fn adjoint(&self) -> Self {
        let [first, second, _] = self.matrix().adjoint().0;
        Self([first, second])
    }

    /// `self * other`.
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Self {
        self.times(&other.matrix())
    }

    /// `self * other^dagger`.
    #[inline(always)]
    pub fn mul_adjoint(&self, other: &Self) -> Self {
        self.times(&other.matrix().adjoint())
    }

    #[inline(always)]
    fn times(&self, other: &Matrix<V>) -> Self {
        Self([row_times(&self.0[0], other), row_times(&self.0[1], other)])
    }

    /// Gram-Schmidt on the rows. It maps Gaussian entries to the Haar measure.
    #[inline(always)]
    pub fn orthonormalized(&self) -> Self {
        let first = normalized(&self.0[0]);
        let mut second = self.0[1];
        let mut overlap = Complex::zero();
        for k in 0..3 {
            overlap = first[k].conj().mul_add(second[k], overlap);
        }
        for k in 0..3 {
            second[k] = (-overlap).mul_add(first[k], second[k]);
        }
        Self([first, normalized(&second)])
    }

    /// `yes` where `mask` holds, `no` elsewhere.
    #[inline(always)]
    pub fn select(mask: V::Mask, yes: &Self, no: &Self) -> Self {
        let mut chosen = *no;
        for i in 0..2 {
            for j in 0..3 {
                chosen.0[i][j] = Complex::select(mask, yes.0[i][j], no.0[i][j]);
            }
        }
        chosen
    }

    /// The 12 reals, by rows, the real part first.
    #[inline(always)]
    pub fn to_reals(&self) -> [V; 12] {
        let mut reals = [V::zero(); 12];
        for k in 0..6 {
            let entry = self.0[k / 3][k % 3];
            (reals[2 * k], reals[2 * k + 1]) = (entry.re, entry.im);
        }
        reals
    }

    /// The inverse of [`Self::to_reals`].
    #[inline(always)]
    pub fn from_reals(reals: &[V; 12]) -> Self {
        let mut rows = [[Complex::zero(); 3]; 2];
        for k in 0..6 {
            rows[k / 3][k % 3] = Complex::new(reals[2 * k], reals[2 * k + 1]);
        }
        Self(rows)
    }
}

#[inline(always)]
fn normalized<V: Number>(row: &Row<V>) -> Row<V> {
    let norm_squared = row[0].norm_squared() + row[1].norm_squared() + row[2].norm_squared();
    let factor = V::one() / norm_squared.sqrt();
    [row[0].scale(factor), row[1].scale(factor), row[2].scale(factor)]
}

/// The matrix `[[a, b], [-conj(b), conj(a)]]`: a real multiple of an SU(2) matrix.
#[derive(Clone, Copy, Debug)]
pub struct Su2<V> {
    /// The upper left entry.
    pub a: Complex<V>,
    /// The upper right entry.
    pub b: Complex<V>,
}

impl<V: Number> Su2<V> {
    /// The unit matrix.
    #[inline(always)]
    pub fn identity() -> Self {
        Self { a: Complex::new(V::one(), V::zero()), b: Complex::zero() }
    }

    /// The `v` for which `Re tr(r w) = Re (r v^dagger)_00 + const` for every `r` in the subgroup
    /// on the rows and columns `i` and `j`.
    #[inline(always)]
    pub fn aligned_with(w: &Matrix<V>, i: usize, j: usize) -> Self {
        Self { a: w.0[i][i].conj() + w.0[j][j], b: w.0[j][i].conj() - w.0[i][j] }
    }

    /// The determinant.
    #[inline(always)]
    pub fn norm_squared(&self) -> V {
        self.a.norm_squared() + self.b.norm_squared()
    }

    /// The product with a real number.
    #[inline(always)]
    pub fn scale(&self, factor: V) -> Self {
        Self { a: self.a.scale(factor), b: self.b.scale(factor) }
    }

    /// `self * other`.
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Self {
        let (a, b) = other.rotate(self.a, self.b);
        Self { a, b }
    }

    /// The row vector `(x, y)` times `self`.
    #[inline(always)]
    pub fn rotate(&self, x: Complex<V>, y: Complex<V>) -> (Complex<V>, Complex<V>) {
        ((-y).mul_add(self.b.conj(), x * self.a), y.mul_add(self.a.conj(), x * self.b))
    }

    /// `yes` where `mask` holds, `no` elsewhere.
    #[inline(always)]
    pub fn select(mask: V::Mask, yes: &Self, no: &Self) -> Self {
        Self { a: Complex::select(mask, yes.a, no.a), b: Complex::select(mask, yes.b, no.b) }
    }
}
