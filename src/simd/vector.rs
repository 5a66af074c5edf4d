//! The lane traits on the native vectors of `fearless_simd`.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use fearless_simd::{Bytes, Select, SimdBase, SimdFloat, SimdMask};

use super::level::Token;
use super::{Lanes, MAX_LANES, Mask, Number, Permutation, Words};

/// Asks for the cache line at `address` to be fetched. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Declares a wrapper of a native vector, and forwards operators to it.
macro_rules! wrapper {
    ($name:ident($inner:ident): $($binary:ident::$method:ident),* $(; $unary:ident::$op:ident)?) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name<S: Token>(S::$inner);

        $(impl<S: Token> $binary for $name<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($binary::$method(self.0, other.0))
            }
        })*

        $(impl<S: Token> $unary for $name<S> {
            type Output = Self;
            #[inline(always)]
            fn $op(self) -> Self {
                Self($unary::$op(self.0))
            }
        })?
    };
}

wrapper!(Integers(u32s): Add::add, BitXor::bitxor);

impl<S: Token> Words for Integers<S> {
    #[inline(always)]
    fn splat(value: u32) -> Self {
        Self(S::u32s::splat(S::get(), value))
    }

    #[inline(always)]
    fn load(source: &[u32; MAX_LANES]) -> Self {
        Self(S::u32s::from_slice(S::get(), &source[..S::u32s::LEN]))
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        Self((self.0 << bits) | (self.0 >> (32 - bits)))
    }
}

macro_rules! reals {
    ($name:ident($floats:ident), $mask:ident($masks:ident), $real:ident, $bits:ident($ints:ident)) => {
        wrapper!($name($floats): Add::add, Sub::sub, Mul::mul, Div::div; Neg::neg);
        wrapper!($mask($masks): BitAnd::bitand, BitOr::bitor; Not::not);

        impl<S: Token> Mask for $mask<S> {
            #[inline(always)]
            fn any(self) -> bool {
                self.0.any_true()
            }
        }

        impl<S: Token> Number for $name<S> {
            type Mask = $mask<S>;
            const EPSILON: f64 = $real::EPSILON as f64;

            #[inline(always)]
            fn splat(value: f64) -> Self {
                Self(S::$floats::splat(S::get(), value as $real))
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Self(self.0.mul_add(factor.0, addend.0))
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self(self.0.sqrt())
            }

            #[inline(always)]
            fn less(self, other: Self) -> Self::Mask {
                $mask(self.0.simd_lt(other.0))
            }

            #[inline(always)]
            fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
                Self(mask.0.select(yes.0, no.0))
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                const FRACTION: u32 = $real::MANTISSA_DIGITS - 1;
                const LOWEST: $bits = std::$real::consts::FRAC_1_SQRT_2.to_bits();
                // An integer added to the bits of 2^FRACTION is added to its value.
                const COUNTER: $real = ((1 as $bits) << FRACTION) as $real;
                const BIAS: $real = ($real::MAX_EXP - 1) as $real;
                let shifted = self.0.to_bits() + ((1.0 as $real).to_bits() - LOWEST);
                let mantissa = (shifted & (((1 as $bits) << FRACTION) - 1)) + LOWEST;
                let exponent = S::$floats::from_bits((shifted >> FRACTION) | COUNTER.to_bits());
                (Self(S::$floats::from_bits(mantissa)), Self(exponent - (COUNTER + BIAS)))
            }

            #[inline(never)]
            fn shared<R>(body: impl FnOnce() -> R) -> R {
                S::get().vectorize(body)
            }
        }

        impl<S: Token> Lanes for $name<S> {
            type Real = $real;
            type Words = Integers<S>;
            const COUNT: usize = S::$floats::LEN;

            #[inline(always)]
            fn load(source: &[$real]) -> Self {
                Self(S::$floats::from_slice(S::get(), &source[..Self::COUNT]))
            }

            #[inline(always)]
            fn store(self, target: &mut [$real]) {
                self.0.store_slice(&mut target[..Self::COUNT]);
            }

            #[inline(always)]
            fn permute(self, order: &Permutation) -> Self {
                Self(S::permute(self.0.bitcast(), order).bitcast())
            }

            #[inline(always)]
            fn uniform(bits: Integers<S>) -> Self {
                let fraction = bits.0.bitcast::<S::$ints>() >> ($bits::BITS + 1 - $real::MANTISSA_DIGITS);
                let one_to_two = S::$floats::from_bits(fraction | (1.0 as $real).to_bits());
                Self(one_to_two - (1.0 - $real::EPSILON / 2.0))
            }
        }
    };
}

reals!(Singles(f32s), SingleMask(mask32s), f32, u32(u32s));
reals!(Doubles(f64s), DoubleMask(mask64s), f64, u64(u64s));
