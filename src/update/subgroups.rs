//! The Cabibbo-Marinari walk through the three SU(2) subgroups.
//!
//! The link is multiplied from the right, `U -> U r`, which never mixes its two stored rows with
//! the third. With `W = C^dagger U`, `r` has the weight `exp(Re tr(r W))`.

use crate::simd::Number;
use crate::su3::{Complex, Matrix, Su2, Su3};

/// Below this, the square of the pull on a subgroup counts as zero, so its inverse stays finite in
/// `f32`. The action that is neglected is less than 1e-15.
pub(super) const NO_PULL: f64 = 1e-30;

/// Replaces `link` by `link r_0 r_1 r_2`, where `r_k = choose(k, pull)` and the weight of `r_k` is
/// `exp(Re (r_k pull^dagger)_00)`.
#[inline(always)]
pub(super) fn walk<V: Number>(
    mut link: Su3<V>,
    staples: &Matrix<V>,
    choose: impl Fn(usize, &Su2<V>) -> Su2<V>,
) -> Su3<V> {
    let mut w = staples.adjoint().mul_inline(&link.matrix());
    let r = choose(0, &Su2::aligned_with(&w, 0, 1));
    rotate_columns(&mut link.0, &r, 0, 1);
    rotate_columns(&mut w.0, &r, 0, 1);
    let r = choose(1, &Su2::aligned_with(&w, 1, 2));
    rotate_columns(&mut link.0, &r, 1, 2);
    rotate_columns(&mut w.0, &r, 1, 2);
    let r = choose(2, &Su2::aligned_with(&w, 0, 2));
    rotate_columns(&mut link.0, &r, 0, 2);
    link
}

#[inline(always)]
fn rotate_columns<V: Number, const ROWS: usize>(
    rows: &mut [[Complex<V>; 3]; ROWS],
    r: &Su2<V>,
    i: usize,
    j: usize,
) {
    for row in 0..ROWS {
        (rows[row][i], rows[row][j]) = r.rotate(rows[row][i], rows[row][j]);
    }
}
