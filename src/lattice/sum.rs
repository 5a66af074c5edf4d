//! Sums that do not depend on the order of their terms.

use std::ops::Add;

use crate::comm::Comm;
use crate::simd::{Lanes, Real};

/// Terms are cut to multiples of `2^-FRACTION_BITS`, which is 1.4e-14.
const FRACTION_BITS: i32 = 46;

/// A term must be smaller than this, 131072, to fit in 64 bits.
const LARGEST: f64 = (1u64 << (63 - FRACTION_BITS)) as f64;

/// A sum travels as two integers, so that adding them over any number of ranks cannot overflow.
const LOW_BITS: u32 = 40;

/// A sum in fixed point. A term that is NaN or too large makes it NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    total: i128,
    invalid: bool,
}

impl Sum {
    /// Adds one term.
    #[inline(always)]
    pub fn add_term(&mut self, term: f64) {
        self.invalid |= term.is_nan() || term.abs() >= LARGEST;
        self.total += i128::from((term * (1u64 << FRACTION_BITS) as f64) as i64);
    }

    /// Adds every lane as a term of its own.
    #[inline(always)]
    pub fn add_lanes<V: Lanes>(&mut self, terms: V) {
        for term in &terms.to_array()[..V::COUNT] {
            self.add_term(term.to_f64());
        }
    }

    /// Replaces `sums` by their totals over the ranks of `comm`. Collective.
    pub fn across(comm: &Comm, sums: &mut [Self]) {
        let split = |sum: &Self| {
            let high = sum.total >> LOW_BITS;
            [high as i64, (sum.total - (high << LOW_BITS)) as i64, i64::from(sum.invalid)]
        };
        let mut parts: Vec<[i64; 3]> = sums.iter().map(split).collect();
        comm.sum(parts.as_flattened_mut());
        for (sum, [high, low, invalid]) in sums.iter_mut().zip(parts) {
            let total = (i128::from(high) << LOW_BITS) + i128::from(low);
            *sum = Self { total, invalid: invalid != 0 };
        }
    }

    /// The sum.
    pub fn value(self) -> f64 {
        if self.invalid { f64::NAN } else { self.total as f64 / (1u64 << FRACTION_BITS) as f64 }
    }
}

impl Add for Sum {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, invalid: self.invalid || other.invalid }
    }
}
