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
/// `exp(Re (r_k pull^dagger)_00)`. Exchanging columns 1 and 2 before and after reverses the order of
/// the subgroups.
#[inline(always)]
pub(super) fn walk<V: Number>(
    mut link: Su3<V>,
    (mut staples, reversed): (Matrix<V>, bool),
    choose: impl Fn(usize, &Su2<V>) -> Su2<V>,
) -> Su3<V> {
    if reversed {
        exchange_columns(&mut link.0, 1, 2);
        exchange_columns(&mut staples.0, 1, 2);
    }
    let mut w = staples.adjoint().mul_inline(&link.matrix());
    let r = choose(0, &Su2::aligned_with(&w, 0, 1));
    rotate_columns(&mut link.0, &r, 0, 1);
    rotate_columns(&mut w.0, &r, 0, 1);
    let r = choose(1, &Su2::aligned_with(&w, 1, 2));
    rotate_columns(&mut link.0, &r, 1, 2);
    rotate_columns(&mut w.0, &r, 1, 2);
    let r = choose(2, &Su2::aligned_with(&w, 0, 2));
    rotate_columns(&mut link.0, &r, 0, 2);
    if reversed {
        exchange_columns(&mut link.0, 2, 1);
    }
    link
}

/// The sign keeps the determinant. With `i` and `j` the other way round it is the inverse.
#[inline(always)]
fn exchange_columns<V: Number, const ROWS: usize>(
    rows: &mut [[Complex<V>; 3]; ROWS],
    i: usize,
    j: usize,
) {
    for row in 0..ROWS {
        (rows[row][i], rows[row][j]) = (rows[row][j], -rows[row][i]);
    }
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
