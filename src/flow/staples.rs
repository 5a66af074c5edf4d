//! Weighted sums of the staples of a field of general matrices, and of their first variation.
//!
//! With `a b c` a staple of the field `V`, and `x y z` the same links of a second field `Z`,
//!
//! ```text
//! sum = sum_side [plain a b c + middle a y c + outer (x b c + a b z)] + own Z,
//! ```
//!
//! where each side has its own weights. Without `Z` there is only the first term.

use crate::lattice::{Row, RowSums, Site, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Matrix;

/// A term of the sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Plain,
    Middle,
    Outer,
    Own,
}

impl Term {
    /// The terms of a sum that has a second field, or has not.
    pub(super) fn all(varied: bool) -> &'static [Self] {
        if varied { &[Self::Plain, Self::Middle, Self::Outer, Self::Own] } else { &[Self::Plain] }
    }

    /// The number of weights of such a sum.
    #[inline(always)]
    pub(super) fn width(varied: bool) -> usize {
        if varied { Self::Own.column() + 1 } else { 6 }
    }

    /// The place of its weight for side 0 among them.
    #[inline(always)]
    pub(super) fn column(self) -> usize {
        6 * self as usize
    }
}

/// The sum at one link.
pub(super) struct Staples<'a, T> {
    pub(super) fields: &'a [View<'a, T, 18>],
    /// The numbers of `V` and `Z` among the fields.
    pub(super) field: usize,
    pub(super) variation: Option<usize>,
    pub(super) link: (&'a Site, usize),
    pub(super) weights: Row<'a, T>,
    /// The column of its first weight.
    pub(super) column: usize,
}

/// Turns the legs of a staple as they are stored into factors of its product, and back.
#[inline(always)]
fn oriented<V: Lanes>([a, b, c]: [Matrix<V>; 3], side: usize) -> [Matrix<V>; 3] {
    if side.is_multiple_of(2) { [a, b, c.adjoint()] } else { [a.adjoint(), b, c] }
}

impl<T: Real> Staples<'_, T> {
    #[inline(always)]
    fn weight<V: Lanes<Real = T>>(&self, term: Term, side: usize) -> V {
        self.weights.get(self.column + term.column() + side)
    }

    #[inline(always)]
    fn own<V: Lanes<Real = T>>(&self, field: usize) -> Matrix<V> {
        Matrix::from_reals(&self.fields[field].get(self.link.0, self.link.1))
    }

    #[inline(always)]
    fn stored_legs<V: Lanes<Real = T>>(&self, field: usize, side: usize) -> [Matrix<V>; 3] {
        let [a, b, c] = &self.fields[field].star(self.link.0, self.link.1).legs::<V>(side);
        [Matrix::from_reals(a), Matrix::from_reals(b), Matrix::from_reals(c)]
    }

    #[inline(always)]
    fn legs<V: Lanes<Real = T>>(&self, field: usize, side: usize) -> [Matrix<V>; 3] {
        V::shared(
            #[inline(always)]
            || oriented(self.stored_legs(field, side), side),
        )
    }

    /// The adjoint of [`Self::legs`].
    #[inline(always)]
    fn add_to_legs<V: Lanes<Real = T>>(
        &self,
        bars: [Matrix<V>; 3],
        side: usize,
        field_bar: &mut Writer<'_, T, 18>,
    ) {
        V::shared(
            #[inline(always)]
            || {
                let bars = oriented(bars, side);
                for leg in 0..3 {
                    field_bar.add_to_leg(self.link, (side, leg), bars[leg].to_reals());
                }
            },
        )
    }

    /// `a b c`, in one piece since it is most of the cost of a flow.
    #[inline(always)]
    fn plain<V: Lanes<Real = T>>(&self, side: usize) -> Matrix<V> {
        let [a, b, c] = &self.stored_legs::<V>(self.field, side);
        if side.is_multiple_of(2) {
            a.mul_inline(b).mul_inline(&c.adjoint())
        } else {
            a.adjoint().mul_inline(b).mul_inline(c)
        }
    }

    /// The middle leg `m = plain b + middle y`, and all that multiplies `c`: `a m + outer x b`.
    #[inline(always)]
    fn first_two<V: Lanes<Real = T>>(
        &self,
        side: usize,
        [a, b, _]: &[Matrix<V>; 3],
        [x, y, _]: &[Matrix<V>; 3],
    ) -> [Matrix<V>; 2] {
        let mut middle = b.scale(self.weight(Term::Plain, side));
        middle.add_scaled(self.weight(Term::Middle, side), y);
        let mut first_two = a.mul(&middle);
        first_two.add_scaled(self.weight(Term::Outer, side), &x.mul(b));
        [middle, first_two]
    }

    #[inline(always)]
    pub(super) fn sum<V: Lanes<Real = T>>(&self) -> Matrix<V> {
        V::shared(
            #[inline(always)]
            || {
                let Some(variation) = self.variation else {
                    let mut sum = Matrix::zero();
                    for side in 0..6 {
                        sum.add_scaled(self.weight(Term::Plain, side), &self.plain(side));
                    }
                    return sum;
                };
                let mut sum = self.own::<V>(variation).scale(self.weight(Term::Own, 0));
                for side in 0..6 {
                    let (legs, varied) =
                        (self.legs::<V>(self.field, side), self.legs(variation, side));
                    sum = sum + self.first_two(side, &legs, &varied)[1].mul(&legs[2]);
                    sum.add_scaled(
                        self.weight(Term::Outer, side),
                        &legs[0].mul(&legs[1]).mul(&varied[2]),
                    );
                }
                sum
            },
        )
    }

    /// Adds the adjoint of [`Self::sum`] to `fields_bar` and `weights_bar`.
    #[inline(always)]
    pub(super) fn adjoint<V: Lanes<Real = T>>(
        &self,
        sum_bar: &Matrix<V>,
        fields_bar: &mut [Writer<'_, T, 18>],
        weights_bar: &mut RowSums<'_, T>,
    ) {
        V::shared(
            #[inline(always)]
            || {
                for side in 0..6 {
                    self.side_adjoint(side, sum_bar, fields_bar, weights_bar);
                }
                if let Some(variation) = self.variation {
                    weights_bar
                        .add(self.column + Term::Own.column(), sum_bar.dot(&self.own(variation)));
                    fields_bar[variation].add(
                        self.link.0,
                        self.link.1,
                        &sum_bar.scale(self.weight(Term::Own, 0)).to_reals(),
                    );
                }
            },
        )
    }

    #[inline(always)]
    fn side_adjoint<V: Lanes<Real = T>>(
        &self,
        side: usize,
        sum_bar: &Matrix<V>,
        fields_bar: &mut [Writer<'_, T, 18>],
        weights_bar: &mut RowSums<'_, T>,
    ) {
        let column = self.column + side;
        let legs @ [a, b, c] = &self.legs::<V>(self.field, side);
        let first_two_bar = sum_bar.mul_adjoint(c);
        let middle_bar = a.adjoint_mul(&first_two_bar);
        weights_bar.add(column + Term::Plain.column(), middle_bar.dot(b));
        let mut b_bar = middle_bar.scale(self.weight(Term::Plain, side));
        let Some(variation) = self.variation else {
            let middle = b.scale(self.weight(Term::Plain, side));
            let bars =
                [first_two_bar.mul_adjoint(&middle), b_bar, a.mul(&middle).adjoint_mul(sum_bar)];
            return self.add_to_legs(bars, side, &mut fields_bar[self.field]);
        };

        let varied @ [x, y, z] = &self.legs::<V>(variation, side);
        let [middle, first_two] = &self.first_two(side, legs, varied);
        let outer: V = self.weight(Term::Outer, side);
        let (x_bar, z_bar) = (first_two_bar.mul_adjoint(b), a.mul(b).adjoint_mul(sum_bar));
        weights_bar.add(column + Term::Middle.column(), middle_bar.dot(y));
        weights_bar.add(column + Term::Outer.column(), x_bar.dot(x) + z_bar.dot(z));
        let bars = [
            x_bar.scale(outer),
            middle_bar.scale(self.weight(Term::Middle, side)),
            z_bar.scale(outer),
        ];
        self.add_to_legs(bars, side, &mut fields_bar[variation]);

        let before_z_bar = sum_bar.mul_adjoint(z);
        let mut a_bar = first_two_bar.mul_adjoint(middle);
        a_bar.add_scaled(outer, &before_z_bar.mul_adjoint(b));
        b_bar.add_scaled(outer, &(x.adjoint_mul(&first_two_bar) + a.adjoint_mul(&before_z_bar)));
        self.add_to_legs(
            [a_bar, b_bar, first_two.adjoint_mul(sum_bar)],
            side,
            &mut fields_bar[self.field],
        );
    }
}
