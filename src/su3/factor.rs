//! Products of matrices that lie in memory, row by row.
//!
//! A row times a matrix needs twelve registers and streams the matrix past them, so it runs without
//! spills even on the sixteen registers of AVX2. Left alone, the compiler would load each entry
//! once for all rows and then spill it. `black_box` hides that two rows read the same matrix.

use std::hint::black_box;

use super::{Complex, Matrix};
use crate::simd::Number;

/// Three complex numbers: a row of a matrix.
pub type Row<V> = [Complex<V>; 3];

/// A matrix in memory, or its Hermitian conjugate.
#[derive(Clone, Copy)]
pub struct Factor<'a, V> {
    matrix: &'a Matrix<V>,
    conjugated: bool,
}

impl<V: Number> Matrix<V> {
    /// The matrix as a factor.
    #[inline(always)]
    pub fn factor(&self) -> Factor<'_, V> {
        Factor { matrix: self, conjugated: false }
    }
}

impl<V: Number> Factor<'_, V> {
    /// The Hermitian conjugate if `wanted`. That must be known when the caller is compiled.
    #[inline(always)]
    pub fn adjoint_if(self, wanted: bool) -> Self {
        Self { conjugated: self.conjugated != wanted, ..self }
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> Complex<V> {
        if self.conjugated { self.matrix.0[j][i].conj() } else { self.matrix.0[i][j] }
    }

    /// Row `i`.
    #[inline(always)]
    pub fn row(&self, i: usize) -> Row<V> {
        [self.entry(i, 0), self.entry(i, 1), self.entry(i, 2)]
    }

    /// `row` times the matrix.
    #[inline(always)]
    pub fn after(&self, row: &Row<V>) -> Row<V> {
        self.accumulate(row, None)
    }

    /// `row` times the matrix, plus `addend`.
    #[inline(always)]
    pub fn after_add(&self, row: &Row<V>, addend: &Row<V>) -> Row<V> {
        self.accumulate(row, Some(addend))
    }

    #[inline(always)]
    fn accumulate(&self, row: &Row<V>, addend: Option<&Row<V>>) -> Row<V> {
        let matrix = Self { matrix: black_box(self.matrix), ..*self };
        let mut sum = *row;
        for j in 0..3 {
            sum[j] = match addend {
                Some(addend) => row[0].mul_add(matrix.entry(0, j), addend[j]),
                None => row[0] * matrix.entry(0, j),
            };
        }
        for k in 1..3 {
            for j in 0..3 {
                sum[j] = row[k].mul_add(matrix.entry(k, j), sum[j]);
            }
        }
        sum
    }

    /// `self * other`.
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Matrix<V> {
        let mut product = Matrix::zero();
        for i in 0..3 {
            product.0[i] = other.after(&self.row(i));
        }
        product
    }
}

/// `factor * row`.
#[inline(always)]
pub fn scaled_row<V: Number>(factor: V, row: &Row<V>) -> Row<V> {
    [row[0].scale(factor), row[1].scale(factor), row[2].scale(factor)]
}

/// Adds `factor * row` to `sum`.
#[inline(always)]
pub fn add_to_row<V: Number>(sum: &mut Row<V>, factor: V, row: &Row<V>) {
    for j in 0..3 {
        sum[j] = row[j].scale_add(factor, sum[j]);
    }
}
