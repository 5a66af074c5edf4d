//! The fields that a layer derives from the frozen links, in passes that go down and up again.
//!
//! `V_0` is the gauge field with the active links set to zero. On the way down it is smeared,
//!
//! ```text
//! V_(k+1) = N(V_k + staples of V_k),      k = 0 .. D - 1,
//! ```
//!
//! where `N` scales a matrix to the length of a unitary one and takes one Newton step towards the
//! nearest such matrix. That bounds `V` for all fields and weights. On the way up,
//!
//! ```text
//! Z_k = [(staples of V_k, varied along Z_(k+1)) V_k^dagger]_TA V_k,      k = D .. 1,
//! ```
//!
//! which with the right weights is the gradient of the smeared fields' actions, taken back through
//! the smearing. Changing a coupling must move the long wavelengths much further than the short
//! ones. The force of a smeared field does that, but it also stirs up the rough field beneath it;
//! this gradient is smooth as seen from the rough field, and does not.
//!
//! The fields are numbered in the order they are made: `V_0 .. V_D, Z_D .. Z_1`.

use std::ops::Range;

use super::architecture::Shape;
use super::role::Role;
use super::staples::{Staples, Term};
use crate::lattice::{LaneTable, RowSums, Site, SiteKernel, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::{Algebra, Matrix, Su3};

/// Added to the squared length in `N`, so that a link that is zero stays zero.
const LEAST_LENGTH_SQUARED: f64 = 0.01;

/// Makes the links of `V_0` in some directions.
pub(super) struct Freeze<'a, T> {
    pub(super) links: View<'a, T, 12>,
    pub(super) masks: &'a LaneTable<T>,
    pub(super) frozen: Writer<'a, T, 18>,
    pub(super) directions: Range<usize>,
}

impl<T: Real> SiteKernel<T> for Freeze<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in self.directions.start..self.directions.end {
            let link = Su3::<V>::from_reals(&self.links.get(site, mu)).matrix();
            self.frozen.set(site, mu, &link.scale(self.masks.row(site).get(mu)).to_reals());
        }
        []
    }
}

/// The factor that gives `matrix` the length of a unitary matrix.
#[inline(always)]
fn shrink<V: Lanes>(matrix: &Matrix<V>) -> V {
    V::one()
        / matrix.dot(matrix).mul_add(V::splat(1.0 / 3.0), V::splat(LEAST_LENGTH_SQUARED)).sqrt()
}

/// The pass that makes field `number + 1` from those before it.
pub(super) struct Pass<'a, T> {
    pub(super) shape: &'a Shape,
    pub(super) number: usize,
    pub(super) weights: &'a LaneTable<T>,
    pub(super) fields: &'a [View<'a, T, 18>],
}

impl<T: Real> Pass<'_, T> {
    #[inline(always)]
    fn goes_down(&self) -> bool {
        self.number < self.shape.smearing
    }

    #[inline(always)]
    fn staples<'a>(&'a self, link: (&'a Site, usize)) -> Staples<'a, T> {
        Staples {
            fields: self.fields,
            field: self.number.min(2 * self.shape.smearing - self.number),
            variation: self.shape.is_varied(self.number).then_some(self.number),
            link,
            weights: self.weights.row(link.0),
            column: self.shape.column(Role::Pass(self.number, Term::Plain), link.1),
        }
    }

    /// The new link, and the sum of staples that it is made from.
    #[inline(always)]
    fn link<V: Lanes<Real = T>>(&self, (site, mu): (&Site, usize)) -> [Matrix<V>; 2] {
        let staples = self.staples((site, mu));
        let (sum, own) =
            (staples.sum::<V>(), Matrix::from_reals(&self.fields[staples.field].get(site, mu)));
        if !self.goes_down() {
            return [Algebra::project(&sum.mul_adjoint(&own)).matrix().mul(&own), sum];
        }
        let scaled = (sum + own).scale(shrink(&(sum + own)));
        let mut result = scaled.scale(V::splat(1.5));
        result.add_scaled(V::splat(-0.5), &scaled.mul_adjoint(&scaled).mul(&scaled));
        [result, sum]
    }

    /// Adds the adjoint at one link to `fields_bar` and `weights_bar`, given its `sum` of staples.
    #[inline(always)]
    pub(super) fn adjoint<V: Lanes<Real = T>>(
        &self,
        (site, mu): (&Site, usize),
        (sum, result_bar): (&Matrix<V>, &Matrix<V>),
        fields_bar: &mut [Writer<'_, T, 18>],
        weights_bar: &mut RowSums<'_, T>,
    ) {
        let staples = self.staples((site, mu));
        let own = Matrix::<V>::from_reals(&self.fields[staples.field].get(site, mu));
        let (sum_bar, own_bar) = if self.goes_down() {
            let factor = shrink(&(*sum + own));
            let scaled = (*sum + own).scale(factor);
            let mut bar = result_bar.scale(V::splat(1.5));
            bar.add_scaled(V::splat(-0.5), &scaled.cube_adjoint(result_bar));
            bar.add_scaled(bar.dot(&scaled).times(-1.0 / 3.0), &scaled);
            (bar.scale(factor), bar.scale(factor))
        } else {
            let force = Algebra::project(&sum.mul_adjoint(&own)).matrix();
            let force_bar = Algebra::project(&result_bar.mul_adjoint(&own)).matrix();
            (force_bar.mul(&own), force.adjoint_mul(result_bar) + force_bar.adjoint_mul(sum))
        };
        fields_bar[staples.field].add(site, mu, &own_bar.to_reals());
        staples.adjoint(&sum_bar, fields_bar, weights_bar);
    }
}

/// A pass and where its results go. The sums of staples are kept only for a gradient.
pub(super) struct PassInto<'a, T> {
    pub(super) pass: Pass<'a, T>,
    pub(super) result: Writer<'a, T, 18>,
    pub(super) sums: Option<Writer<'a, T, 18>>,
}

impl<T: Real> SiteKernel<T> for PassInto<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in 0..4 {
            let [result, sum] = self.pass.link::<V>((site, mu));
            self.result.set(site, mu, &result.to_reals());
            if let Some(sums) = &self.sums {
                sums.set(site, mu, &sum.to_reals());
            }
        }
        []
    }
}
