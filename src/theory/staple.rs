//! Staples: the three-link paths from x to x + mu, oriented like the link itself.
//!
//! With `C = sum_p (beta_p / 3) staple_p`, the part of the action that holds the link `U` is
//! `-Re tr(C U^dagger)`.

use std::hint::black_box;

use crate::lattice::{LaneTable, Spare, Star};
use crate::simd::{Lanes, Real};
use crate::su3::{Matrix, Su3};

/// The staple around `side` of a link.
#[inline(always)]
pub fn staple<V: Lanes>(star: &Star<'_, V::Real, 12>, side: usize) -> Su3<V> {
    let spare = &mut Spare::default();
    let [a, b, c] = star.legs::<V>(side, spare);
    let (a, b, c) = (Su3::from_ref(a), Su3::from_ref(b), Su3::from_ref(c));
    if side.is_multiple_of(2) { a.mul(b).mul_adjoint(c) } else { a.adjoint().mul(b).mul(c) }
}

/// A weight for each staple of each link, in column `6 * direction + side`.
pub struct Couplings<T>(pub(super) LaneTable<T>);

impl<T: Real> Couplings<T> {
    /// The weighted sum of the six staples of a link.
    #[inline(always)]
    pub fn staples<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Matrix<V> {
        let mut sum = Matrix::zero();
        V::shared(
            #[inline(always)]
            || {
                let weights = self.0.row(star.site());
                for plane in 0..3 {
                    let column = 6 * star.direction() + 2 * plane;
                    let forward = weights.get(column);
                    let backward = weights.get(column + 1);
                    // The sum is pinned in memory, or the compiler copies it from one spill to the next.
                    black_box(&mut sum).add_scaled(forward, &staple(star, 2 * plane).matrix());
                    black_box(&mut sum).add_scaled(backward, &staple(star, 2 * plane + 1).matrix());
                }
            },
        );
        sum
    }
}
