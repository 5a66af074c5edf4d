//! `f64` as a one-lane [`Number`], for file conversion and reference calculations.

use super::{Mask, Number};

impl Mask for bool {
    fn any(self) -> bool {
        self
    }
}

impl Number for f64 {
    type Mask = bool;
    const EPSILON: f64 = f64::EPSILON;

    fn splat(value: f64) -> Self {
        value
    }

    // Unfused: without a CPU level, a fused multiply-add is a library call.
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn less(self, other: Self) -> bool {
        self < other
    }

    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }

    fn split_exponent(self) -> (Self, Self) {
        let exponent = self.log2().round();
        (self / exponent.exp2(), exponent)
    }

    fn shared<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}
