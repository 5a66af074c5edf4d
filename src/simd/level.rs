//! The CPU levels that kernels are compiled for, and the choice among them at run time.

#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512};
use fearless_simd::{Simd, SimdBase};

use super::vector::{Doubles, Singles};
use super::{Kernel, Permutation, Real};

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Never more than detection found: [`Token::get`] relies on it.
    vector_bytes: usize,
}

impl Level {
    /// The best level of this CPU.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            let found = fearless_simd::Level::new();
            if found.as_avx512().is_some() {
                return Self { vector_bytes: 64 };
            }
            if found.as_avx2().is_some() {
                return Self { vector_bytes: 32 };
            }
        }
        Self { vector_bytes: 16 }
    }

    /// The best level up to this one whose vectors have at most `bits` bits, or the baseline.
    pub fn at_most(self, bits: usize) -> Self {
        let vector_bytes = 1 << (bits / 8).clamp(16, self.vector_bytes).ilog2();
        Self { vector_bytes }
    }

    /// The width of a vector in bits.
    pub fn bits(self) -> usize {
        8 * self.vector_bytes
    }

    /// The number of lanes in a vector of `T`.
    pub fn lanes<T: Real>(self) -> usize {
        self.vector_bytes / size_of::<T>()
    }

    /// The name of the instruction set.
    pub fn name(self) -> &'static str {
        match self.vector_bytes {
            64 => "AVX-512",
            32 => "AVX2",
            _ => "baseline",
        }
    }
}

/// The proof that an instruction set is there, had from its type alone.
pub(super) trait Token: Simd {
    fn get() -> Self;

    #[inline(always)]
    fn permute(words: Self::u32s, order: &Permutation) -> Self::u32s {
        words.swizzle_dyn(Self::u8s::from_slice(Self::get(), &order.bytes[..Self::u8s::LEN]))
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! token {
    ($name:ty $(, $permute:item)?) => {
        impl Token for $name {
            $($permute)?

            #[inline(always)]
            fn get() -> Self {
                // SAFETY: the vector types that call this are private to `simd`, and reach other
                // code only through `dispatch`, for a `Level` that the CPU was found to have.
                unsafe { Self::assume_supported() }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
token!(Avx512);
#[cfg(target_arch = "x86_64")]
token!(
    Avx2,
    // One instruction, where a permutation of bytes takes four.
    #[inline(always)]
    fn permute(words: Self::u32s, order: &Permutation) -> Self::u32s {
        use fearless_simd::SimdInto;
        let sources = Self::u32s::from_slice(Self::get(), &order.words[..8]);
        // SAFETY: the token proves that the CPU has AVX2.
        unsafe { std::arch::x86_64::_mm256_permutevar8x32_epi32(words.into(), sources.into()) }
            .simd_into(Self::get())
    }
);
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
token!(Baseline);

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl Token for Baseline {
    fn get() -> Self {
        Self::new()
    }
}

macro_rules! real {
    ($real:ty, $vector:ident) => {
        impl Real for $real {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $real
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            fn dispatch<K: Kernel<Self>>(level: Level, kernel: K) -> K::Output {
                fn run<S: Token, K: Kernel<$real>>(kernel: K) -> K::Output {
                    S::get().vectorize(
                        #[inline(always)]
                        || kernel.run::<$vector<S>>(),
                    )
                }
                match level.vector_bytes {
                    #[cfg(target_arch = "x86_64")]
                    64 => run::<Avx512, K>(kernel),
                    #[cfg(target_arch = "x86_64")]
                    32 => run::<Avx2, K>(kernel),
                    _ => run::<Baseline, K>(kernel),
                }
            }
        }
    };
}

real!(f32, Singles);
real!(f64, Doubles);
