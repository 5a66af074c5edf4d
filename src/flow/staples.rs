//! Weighted sums of the staples of a field of general matrices, and of their first variation.
//!
//! With `a b c` a staple of the field `V`, and `x y z` the same links of a second field `Z`,
//!
//! ```text
//! sum = sum_side [plain a b c + middle a y c + outer (x b c + a b z)] + own Z,
//! ```
//!
//! where each side has its own weights. Without `Z` there is only the first term.

use crate::lattice::{Row, RowSums, Site, Spare, Star, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::{Factor, Matrix, add_to_row, scaled_row};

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

/// The same without copies.
#[inline(always)]
fn factors<V: Lanes>([a, b, c]: [&[V; 18]; 3], backward: bool) -> [Factor<'_, V>; 3] {
    let (a, b, c) = (Matrix::from_ref(a), Matrix::from_ref(b), Matrix::from_ref(c));
    [a.factor().adjoint_if(backward), b.factor(), c.factor().adjoint_if(!backward)]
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
    fn legs<V: Lanes<Real = T>>(&self, field: usize, side: usize) -> [Matrix<V>; 3] {
        V::shared(
            #[inline(always)]
            || {
                let (star, spare) = (self.star(field), &mut Spare::default());
                let [a, b, c] = star.legs::<V>(side, spare);
                oriented([*Matrix::from_ref(a), *Matrix::from_ref(b), *Matrix::from_ref(c)], side)
            },
        )
    }

    #[inline(always)]
    fn star(&self, field: usize) -> Star<'_, T, 18> {
        self.fields[field].star(self.link.0, self.link.1)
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

    /// Adds the plain term of one side. `backward` repeats its parity, as a constant.
    #[inline(always)]
    fn add_plain<V: Lanes<Real = T>>(&self, side: usize, backward: bool, sum: &mut Matrix<V>) {
        let (star, spare) = (self.star(self.field), &mut Spare::default());
        let [a, b, c] = factors(star.legs(side, spare), backward);
        for i in 0..3 {
            let row = c.after(&b.after(&a.row(i)));
            add_to_row(&mut sum.0[i], self.weight(Term::Plain, side), &row);
        }
    }

    /// The same for all three terms.
    #[inline(always)]
    fn add_varied<V: Lanes<Real = T>>(
        &self,
        variation: usize,
        (side, backward): (usize, bool),
        sum: &mut Matrix<V>,
    ) {
        let (star, spare) = (self.star(self.field), &mut Spare::default());
        let [a, b, c] = factors(star.legs(side, spare), backward);
        let (star, spare) = (self.star(variation), &mut Spare::default());
        let [x, y, z] = factors(star.legs(side, spare), backward);
        let weight = |term| self.column + Term::column(term) + side;
        let [plain, middle, outer] =
            [weight(Term::Plain), weight(Term::Middle), weight(Term::Outer)];
        for i in 0..3 {
            let ab = b.after(&a.row(i));
            let mut before_c = scaled_row(self.weights.get(plain), &ab);
            sum.0[i] = z.after_add(&scaled_row(self.weights.get(outer), &ab), &sum.0[i]);
            before_c = y.after_add(&scaled_row(self.weights.get(middle), &a.row(i)), &before_c);
            before_c = b.after_add(&scaled_row(self.weights.get(outer), &x.row(i)), &before_c);
            sum.0[i] = c.after_add(&before_c, &sum.0[i]);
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
                    for plane in 0..3 {
                        self.add_plain(2 * plane, false, &mut sum);
                        self.add_plain(2 * plane + 1, true, &mut sum);
                    }
                    return sum;
                };
                let mut sum = self.own::<V>(variation).scale(self.weight(Term::Own, 0));
                for plane in 0..3 {
                    self.add_varied(variation, (2 * plane, false), &mut sum);
                    self.add_varied(variation, (2 * plane + 1, true), &mut sum);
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
