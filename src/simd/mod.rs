//! Lane types: the numbers that kernels compute with.
//!
//! A kernel is generic over [`Lanes`], a vector of `f32` or `f64` as wide as the CPU's registers.
//! Every operation acts on each lane alone and rounds as IEEE 754 prescribes, so a result does not
//! depend on the lane it was computed in or on what the other lanes hold.
//!
//! Code reached from [`Kernel::run`] gets the CPU's features only by being inlined into it. Mark
//! such functions and closures `#[inline(always)]`, and wrap a large body that is called from
//! several places in [`Number::shared`].
//!
//! Imports nothing of ours. This is the only module that names vector types.

mod level;
mod math;
mod scalar;
mod vector;

use std::fmt::Debug;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

pub use level::Level;
pub use math::{ln, unit_circle};
pub use vector::prefetch;

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

/// A precision in which fields are stored: `f32` or `f64`.
pub trait Real: bytemuck::Pod + Default + Debug + PartialEq + Send + Sync {
    /// Rounds to this precision.
    fn from_f64(value: f64) -> Self;
    /// Widens exactly.
    fn to_f64(self) -> f64;
    /// Runs `kernel` with the vectors of `level`.
    fn dispatch<K: Kernel<Self>>(level: Level, kernel: K) -> K::Output;
}

/// A computation that is compiled once for each CPU level.
pub trait Kernel<T: Real> {
    /// What it returns.
    type Output;
    /// The computation. Implementations must be `#[inline(always)]`.
    fn run<V: Lanes<Real = T>>(self) -> Self::Output;
}

/// One truth value per lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    /// Whether it holds in at least one lane.
    fn any(self) -> bool;
}

/// Real arithmetic, on one `f64` or on every lane of a vector.
pub trait Number:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Mask;
    /// The gap between 1 and the next number.
    const EPSILON: f64;
    /// Whether this is double precision; series are longer if so.
    const DOUBLE: bool = Self::EPSILON < 1e-10;

    /// `value` in every lane.
    fn splat(value: f64) -> Self;
    /// `self * factor + addend`, rounded once where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// `self < other`; false for NaN.
    fn less(self, other: Self) -> Self::Mask;
    /// `yes` where `mask` holds, `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// `(m, e)` with `self = m 2^e` and `1/sqrt(2) <= m < sqrt(2)`, for positive normal numbers.
    fn split_exponent(self) -> (Self, Self);
    /// Runs `body` as a function of its own that has this type's CPU features, which keeps it
    /// from being compiled again at every call site.
    fn shared<R>(body: impl FnOnce() -> R) -> R;

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// One in every lane.
    #[inline(always)]
    fn one() -> Self {
        Self::splat(1.0)
    }

    /// `self` times a constant.
    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * Self::splat(factor)
    }
}

/// A vector register of reals. In memory it is the array of its lanes, aligned to its size at most.
pub trait Lanes: Number + 'static {
    /// The type of one lane.
    type Real: Real;
    /// The same register, seen as 32-bit integers.
    type Words: Words;
    /// The number of lanes.
    const COUNT: usize;

    /// Reads the first [`Self::COUNT`] values of `source`.
    fn load(source: &[Self::Real]) -> Self;
    /// Overwrites the first [`Self::COUNT`] values of `target`.
    fn store(self, target: &mut [Self::Real]);
    /// Reorders the lanes.
    fn permute(self, order: &Permutation) -> Self;
    /// Maps the leading bits of each lane to the midpoints of equal bins of (0, 1).
    fn uniform(bits: Self::Words) -> Self;

    /// The lanes in order, padded with zeros.
    #[inline(always)]
    fn to_array(self) -> [Self::Real; MAX_LANES] {
        let mut lanes = [Self::Real::default(); MAX_LANES];
        self.store(&mut lanes);
        lanes
    }
}

/// A vector register of `u32` with wrapping addition.
pub trait Words: Copy + Add<Output = Self> + BitXor<Output = Self> {
    /// `value` in every word.
    fn splat(value: u32) -> Self;
    /// Reads as many leading values of `source` as fit.
    fn load(source: &[u32; MAX_LANES]) -> Self;
    /// Rotates the bits of each word.
    fn rotate_left(self, bits: u32) -> Self;
}

/// A reordering of lanes, held as the source of every 32-bit word and of every byte.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Permutation {
    words: [u32; 16],
    bytes: [u8; 64],
}

impl Permutation {
    /// Lane `l` of the result is lane `sources[l]` of a vector with lanes of `lane_bytes` bytes.
    pub fn new(sources: &[usize], lane_bytes: usize) -> Self {
        let mut bytes = [0; 64];
        for (index, byte) in bytes[..sources.len() * lane_bytes].iter_mut().enumerate() {
            *byte = (sources[index / lane_bytes] * lane_bytes + index % lane_bytes) as u8;
        }
        Self { words: std::array::from_fn(|word| u32::from(bytes[4 * word] / 4)), bytes }
    }
}
