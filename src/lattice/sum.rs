//! Sums that do not depend on the order of their terms.

use std::ops::Add;

use crate::comm::Comm;
use crate::simd::{Lanes, MAX_LANES, Real};

/// Terms are cut or rounded to multiples of `2^-FRACTION_BITS`, which is 1.4e-14.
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

/// A sum in each lane, in steps that the compiler vectorises. Adding a power of two times 1.5 rounds
/// a term to a multiple of that number's last bit, and leaves the multiple in the bits of the result.
#[derive(Clone, Copy, Default)]
pub(crate) struct LaneSum {
    /// By lane: multiples of `2^-COARSE_BITS`, the rest in the units of a [`Sum`], and bad terms.
    coarse: [i64; MAX_LANES],
    fine: [i64; MAX_LANES],
    invalid: [i64; MAX_LANES],
}

/// This leaves room for `2^32` terms in either part.
const COARSE_BITS: i32 = 14;

impl LaneSum {
    #[inline(always)]
    pub(crate) fn add<V: Lanes>(&mut self, terms: V) {
        const COARSE: f64 = (3u64 << (51 - COARSE_BITS)) as f64;
        const FINE: f64 = (3u64 << (51 - FRACTION_BITS)) as f64;
        let multiple =
            |rounded: f64, base: f64| rounded.to_bits().wrapping_sub(base.to_bits()) as i64;
        let terms = terms.to_array();
        for lane in 0..V::COUNT {
            let term = terms[lane].to_f64();
            let rounded = term + COARSE;
            let rest = term - (rounded - COARSE) + FINE;
            self.coarse[lane] = self.coarse[lane].wrapping_add(multiple(rounded, COARSE));
            self.fine[lane] = self.fine[lane].wrapping_add(multiple(rest, FINE));
            self.invalid[lane] |= 1 - i64::from(term.abs() < LARGEST);
        }
    }

    /// The sum of all lanes.
    pub(crate) fn total(&self) -> Sum {
        (0..MAX_LANES).map(|lane| self.get(lane)).fold(Sum::default(), Sum::add)
    }

    /// The sum in `lane`.
    pub(super) fn get(&self, lane: usize) -> Sum {
        let total = (i128::from(self.coarse[lane]) << (FRACTION_BITS - COARSE_BITS))
            + i128::from(self.fine[lane]);
        Sum { total, invalid: self.invalid[lane] != 0 }
    }
}
