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

/// Turns the legs of a staple as they are stored into factors of its product.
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
    fn star(&self, field: usize) -> Star<'_, T, 18> {
        self.fields[field].star(self.link.0, self.link.1)
    }

    /// The adjoint of [`factors`] for one `leg`, with the derivative `weight * bar`.
    #[inline(always)]
    fn add_to_leg<V: Lanes<Real = T>>(
        &self,
        (side, leg): (usize, usize),
        (weight, bar): (V, &Matrix<V>),
        field_bar: &mut Writer<'_, T, 18>,
    ) {
        V::shared(
            #[inline(always)]
            || {
                if leg == 2 * ((side + 1) % 2) {
                    field_bar.add_to_leg(
                        self.link,
                        (side, leg),
                        bar.adjoint().scale(weight).to_reals(),
                    );
                } else {
                    field_bar.add_to_leg(self.link, (side, leg), bar.scale(weight).to_reals());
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
        let (column, backward) = (self.column + side, side % 2 == 1);
        let (star, spare) = (self.star(self.field), &mut Spare::default());
        let [a, b, c] = factors::<V>(star.legs(side, spare), backward);
        let (a_dagger, b_dagger) = (a.adjoint_if(true), b.adjoint_if(true));
        // The derivatives with respect to the first two legs, the last two, and each alone.
        let ab_bar = sum_bar.factor().times(&c.adjoint_if(true));
        let bc_bar = a_dagger.times(&sum_bar.factor());
        let a_bar = ab_bar.factor().times(&b_dagger);
        let b_bar = a_dagger.times(&ab_bar.factor());
        let c_bar = b_dagger.times(&bc_bar.factor());
        let plain: V = self.weight(Term::Plain, side);
        weights_bar.add(column + Term::Plain.column(), b.dot(&b_bar));
        let Some(variation) = self.variation else {
            for (leg, bar) in [(0, &a_bar), (1, &b_bar), (2, &c_bar)] {
                self.add_to_leg((side, leg), (plain, bar), &mut fields_bar[self.field]);
            }
            return;
        };

        let (star, spare) = (self.star(variation), &mut Spare::default());
        let [x, y, z] = factors::<V>(star.legs(side, spare), backward);
        let (x_dagger, y_dagger) = (x.adjoint_if(true), y.adjoint_if(true));
        let (middle, outer): (V, V) =
            (self.weight(Term::Middle, side), self.weight(Term::Outer, side));
        weights_bar.add(column + Term::Middle.column(), y.dot(&b_bar));
        weights_bar.add(column + Term::Outer.column(), x.dot(&a_bar) + z.dot(&c_bar));
        for (leg, bar) in [(0, (outer, &a_bar)), (1, (middle, &b_bar)), (2, (outer, &c_bar))] {
            self.add_to_leg((side, leg), bar, &mut fields_bar[variation]);
        }

        let before_z_bar = sum_bar.factor().times(&z.adjoint_if(true));
        let after_x_bar = x_dagger.times(&sum_bar.factor());
        let terms = [
            (&a_bar, (middle, ab_bar.factor(), y_dagger), (before_z_bar.factor(), b_dagger)),
            (&b_bar, (outer, x_dagger, ab_bar.factor()), (a_dagger, before_z_bar.factor())),
            (&c_bar, (middle, y_dagger, bc_bar.factor()), (b_dagger, after_x_bar.factor())),
        ];
        for leg in 0..3 {
            let (of_plain, (weight, p, q), (r, s)) = &terms[leg];
            let mut bar = of_plain.scale(plain);
            bar.add_scaled(*weight, &p.times(q));
            bar.add_scaled(outer, &r.times(s));
            self.add_to_leg((side, leg), (V::one(), &bar), &mut fields_bar[self.field]);
        }
    }
}
