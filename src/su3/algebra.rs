//! The Lie algebra su(3) and its exponential.

use std::convert::identity;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::ops::{Add, Range, Sub};

use super::factor::{Row, add_to_row};
use super::matrix::row_times;
use super::{Complex, Matrix, Su3};
use crate::simd::{Mask, Number};

/// `1 / sqrt(6)`, the unit of the diagonal of `T_8`.
const EIGHTH: f64 = 0.408_248_290_463_863;

/// Row, column and first coordinate of each pair of off-diagonal generators.
const OFF_DIAGONAL: [(usize, usize, usize); 3] = [(0, 1, 0), (0, 2, 3), (1, 2, 5)];

/// A traceless anti-Hermitian matrix in each lane, as its coordinates along the `T_a`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Algebra<V>(pub [V; 8]);

impl<V: Number> Algebra<V> {
    /// Zero.
    #[inline(always)]
    pub fn zero() -> Self {
        Self([V::zero(); 8])
    }

    /// The traceless anti-Hermitian part `[m]_TA = (m - m^dagger)/2 - trace`.
    #[inline(always)]
    pub fn project(matrix: &Matrix<V>) -> Self {
        let m = &matrix.0;
        let mut x = [V::zero(); 8];
        for k in 0..3 {
            let (i, j, a) = OFF_DIAGONAL[k];
            x[a] = (m[i][j].im + m[j][i].im).times(FRAC_1_SQRT_2);
            x[a + 1] = (m[i][j].re - m[j][i].re).times(FRAC_1_SQRT_2);
        }
        x[2] = (m[0][0].im - m[1][1].im).times(FRAC_1_SQRT_2);
        x[7] = (m[0][0].im + m[1][1].im - (m[2][2].im + m[2][2].im)).times(EIGHTH);
        Self(x)
    }

    /// The matrix `sum_a x_a T_a`.
    #[inline(always)]
    pub fn matrix(&self) -> Matrix<V> {
        let x = &self.0;
        let mut m = Matrix::zero();
        for k in 0..3 {
            let (i, j, a) = OFF_DIAGONAL[k];
            m.0[i][j] = Complex::new(x[a + 1], x[a]).scale(V::splat(FRAC_1_SQRT_2));
            m.0[j][i] = -m.0[i][j].conj();
        }
        let (third, eighth) = (x[2].times(FRAC_1_SQRT_2), x[7].times(EIGHTH));
        m.0[0][0].im = eighth + third;
        m.0[1][1].im = eighth - third;
        m.0[2][2].im = -(eighth + eighth);
        m
    }

    /// `-tr(self other)`, the Euclidean product of the coordinates.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> V {
        let mut sum = self.0[0] * other.0[0];
        for a in 1..8 {
            sum = self.0[a].mul_add(other.0[a], sum);
        }
        sum
    }

    /// The product with a real number.
    #[inline(always)]
    pub fn scale(mut self, factor: V) -> Self {
        for a in 0..8 {
            self.0[a] = self.0[a] * factor;
        }
        self
    }

    /// `self + factor * other`.
    #[inline(always)]
    pub fn plus_scaled(mut self, factor: V, other: &Self) -> Self {
        for a in 0..8 {
            self.0[a] = other.0[a].mul_add(factor, self.0[a]);
        }
        self
    }

    /// `Im det X`. The determinant has no real part.
    #[inline(always)]
    pub fn determinant(&self) -> V {
        let m = self.matrix().0;
        let (d0, d1, d2) = (m[0][0].im, m[1][1].im, m[2][2].im);
        let x = &self.0;
        let cycle = Complex::new(x[1], x[0]) * Complex::new(x[6], x[5]) * Complex::new(-x[4], x[3]);
        let mut sum = (-d0 * d1).mul_add(d2, cycle.im.times(SQRT_2 / 2.0));
        sum = d0.mul_add(m[1][2].norm_squared(), sum);
        sum = d1.mul_add(m[0][2].norm_squared(), sum);
        d2.mul_add(m[0][1].norm_squared(), sum)
    }

    /// Two rows of `exp(X) - 1`, good to rounding for eigenvalues up to 2 in modulus.
    #[inline(always)]
    fn exp_minus_one(&self) -> [Row<V>; 2] {
        const INVERSE_FACTORIALS: [f64; 25] = {
            let mut table = [1.0; 25];
            let mut n = 1;
            while n < 25 {
                table[n] = table[n - 1] / n as f64;
                n += 1;
            }
            table[0] = 0.0;
            table
        };
        // Horner's rule on q0 + q1 X + q2 X^2, with X^3 = det X - (|X|^2 / 2) X.
        let linear = self.dot(self).times(-0.5);
        let determinant = self.determinant();
        let horner = identity(
            #[inline(always)]
            |mut q: [Complex<V>; 3], powers: Range<usize>| {
                for k in 0..powers.end - powers.start {
                    let coefficient = V::splat(INVERSE_FACTORIALS[powers.end - 1 - k]);
                    let constant = Complex::new(
                        (-determinant).mul_add(q[2].im, coefficient),
                        determinant * q[2].re,
                    );
                    q = [constant, q[2].scale_add(linear, q[0]), q[1]];
                }
                q
            },
        );
        // Eigenvalues below 0.2 need only the first terms. Each lane goes by its own.
        let ([few, all], large) =
            (if V::DOUBLE { [12, 25] } else { [8, 15] }, linear.less(V::splat(-0.03)));
        let mut q = [Complex::<V>::zero(); 3];
        if large.any() {
            let tail = horner(q, few..all);
            for k in 0..3 {
                q[k] = Complex::select(large, tail[k], q[k]);
            }
        }
        let q = horner(q, 0..few);
        let x = self.matrix();
        let mut rows = [x.0[0], x.0[1]];
        for i in 0..2 {
            let square = row_times(&x.0[i], &x);
            for j in 0..3 {
                rows[i][j] = q[2].mul_add(square[j], q[1] * x.0[i][j]);
            }
            rows[i][i] = rows[i][i] + q[0];
        }
        rows
    }

    /// `exp(X) link`. The change is added last: `exp(X)` itself would round away the second order of
    /// a small `X`, always in the same direction.
    #[inline(always)]
    pub fn rotate(&self, link: &Su3<V>) -> Su3<V> {
        V::shared(
            #[inline(always)]
            || {
                let (change, matrix) = (self.exp_minus_one(), link.matrix());
                let mut moved = [row_times(&change[0], &matrix), row_times(&change[1], &matrix)];
                for i in 0..2 {
                    add_to_row(&mut moved[i], V::one(), &link.0[i]);
                }
                Su3(moved)
            },
        )
    }
}

impl<V: Number> Add for Algebra<V> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.plus_scaled(V::one(), &other)
    }
}

impl<V: Number> Sub for Algebra<V> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.plus_scaled(-V::one(), &other)
    }
}
