//! Complex numbers whose products use fused multiply-adds.

use std::ops::{Add, Mul, Neg, Sub};

use crate::simd::Number;

/// A complex number in each lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Complex<V> {
    /// The real part.
    pub re: V,
    /// The imaginary part.
    pub im: V,
}

impl<V: Number> Complex<V> {
    /// `re + i im`.
    #[inline(always)]
    pub fn new(re: V, im: V) -> Self {
        Self { re, im }
    }

    /// Zero.
    #[inline(always)]
    pub fn zero() -> Self {
        Self::new(V::zero(), V::zero())
    }

    /// The complex conjugate.
    #[inline(always)]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// The product with a real number.
    #[inline(always)]
    pub fn scale(self, factor: V) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    /// `self * factor + addend` for a real factor.
    #[inline(always)]
    pub fn scale_add(self, factor: V, addend: Self) -> Self {
        Self::new(self.re.mul_add(factor, addend.re), self.im.mul_add(factor, addend.im))
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::new(
            (-self.im).mul_add(factor.im, self.re.mul_add(factor.re, addend.re)),
            self.im.mul_add(factor.re, self.re.mul_add(factor.im, addend.im)),
        )
    }

    /// `Re(conj(self) other) + addend`.
    #[inline(always)]
    pub fn dot_add(self, other: Self, addend: V) -> V {
        self.im.mul_add(other.im, self.re.mul_add(other.re, addend))
    }

    /// The squared modulus.
    #[inline(always)]
    pub fn norm_squared(self) -> V {
        self.im.mul_add(self.im, self.re * self.re)
    }

    /// `yes` where `mask` holds, `no` elsewhere.
    #[inline(always)]
    pub fn select(mask: V::Mask, yes: Self, no: Self) -> Self {
        Self::new(V::select(mask, yes.re, no.re), V::select(mask, yes.im, no.im))
    }
}

impl<V: Number> Add for Complex<V> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl<V: Number> Sub for Complex<V> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl<V: Number> Neg for Complex<V> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

impl<V: Number> Mul for Complex<V> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(
            (-self.im).mul_add(other.im, self.re * other.re),
            self.im.mul_add(other.re, self.re * other.im),
        )
    }
}
