//! The generator `g` of one link (see `frozen` for its formula), and its derivative `D`:
//! `dg = D omega` when the link changes by `dU = omega U`.
//!
//! With `W = sigma (A + sum_q c_q C_q) U^dagger`, `w_p = [C_p U^dagger]_TA` and
//! `h_p = [i C_p U^dagger]_TA`,
//!
//! ```text
//! D omega = -[W omega]_TA + (sigma / 3) sum_pq (r_pq w_q (w_p . omega) - m_pq h_q (h_p . omega)).
//! ```

use super::frozen::{Frozen, PerField, Terms, fill};
use super::role::Role;
use crate::lattice::RowSums;
use crate::simd::Lanes;
use crate::su3::{Algebra, Complex, Matrix, Operator, Su3};

/// The generator at one value of the active link.
pub(super) struct Generator<'a, V: Lanes> {
    frozen: &'a Frozen<'a, V>,
    link: Matrix<V>,
    /// `W / sigma`.
    loops: Matrix<V>,
    pub(super) value: Algebra<V>,
}

impl<'a, V: Lanes> Generator<'a, V> {
    #[inline(always)]
    pub(super) fn new(frozen: &'a Frozen<'a, V>, link: &Su3<V>) -> Self {
        V::shared(
            #[inline(always)]
            || {
                let (link, terms) = (link.matrix(), &frozen.terms);
                let (traces, mut sum) = (&mut PerField::new(), terms.constant);
                Self::take_traces(frozen, &link, traces);
                for q in 0..frozen.count() {
                    sum.add_complex(Self::coefficient(frozen, traces, q), &terms.features[q]);
                }
                let loops = sum.mul_adjoint(&link);
                let value = Algebra::project(&loops).scale(terms.sigma);
                Self { frozen, link, loops, value }
            },
        )
    }

    /// Adds the `t_p` to `traces`.
    #[inline(always)]
    fn take_traces(frozen: &Frozen<'_, V>, link: &Matrix<V>, traces: &mut PerField<Complex<V>>) {
        for p in 0..frozen.count() {
            traces.push(link.overlap(&frozen.terms.features[p]).scale(V::splat(1.0 / 3.0)));
        }
    }

    /// `c_q`.
    #[inline(always)]
    fn coefficient(frozen: &Frozen<'_, V>, traces: &[Complex<V>], q: usize) -> Complex<V> {
        let mut c = Complex::zero();
        for p in 0..traces.len() {
            c.re = frozen.weight(Role::RealTrace(p, q)).mul_add(traces[p].re, c.re);
            c.im = frozen.weight(Role::ImaginaryTrace(p, q)).mul_add(traces[p].im, c.im);
        }
        c
    }

    /// Adds each `w_p` and `h_p` to `directions`.
    #[inline(always)]
    fn take_directions(&self, directions: &mut PerField<[Algebra<V>; 2]>) {
        for p in 0..self.frozen.count() {
            let loops = self.frozen.terms.features[p].mul_adjoint(&self.link);
            directions.push([Algebra::project(&loops), Algebra::project(&loops.times_i())]);
        }
    }

    /// The role and the factor of term `(p, q)` in the sum over the `w` (part 0) or `h` (part 1).
    #[inline(always)]
    fn rank_one(part: usize, p: usize, q: usize) -> (Role, f64) {
        if part == 0 {
            (Role::RealTrace(p, q), 1.0 / 3.0)
        } else {
            (Role::ImaginaryTrace(p, q), -1.0 / 3.0)
        }
    }

    /// `D`.
    #[inline(always)]
    pub(super) fn derivative(&self) -> Operator<V> {
        V::shared(
            #[inline(always)]
            || {
                let sigma = self.frozen.terms.sigma;
                let w = self.loops.scale(sigma);
                let mut d = Operator::diagonal(w.trace().re.times(-1.0 / 3.0));
                d.add_commutator(-0.5, &self.value);
                d.add_anticommutator(-1.0, &Algebra::project(&w.times_i()));
                let directions = &mut PerField::new();
                self.take_directions(directions);
                for index in 0..2 * self.frozen.count() {
                    let (p, part) = (index / 2, index % 2);
                    let mut left = Algebra::zero();
                    for q in 0..self.frozen.count() {
                        let (role, factor) = Self::rank_one(part, p, q);
                        left = left.plus_scaled(
                            self.frozen.weight(role).times(factor),
                            &directions[q][part],
                        );
                    }
                    d.add_outer(&left.scale(sigma), &directions[p][part]);
                }
                d
            },
        )
    }

    /// Adds the adjoint of `g` and, if `d_bar` is given, of `D` to `bar` and `weights_bar`.
    #[inline(always)]
    pub(super) fn adjoint(
        &self,
        (g_bar, d_bar): (&Algebra<V>, Option<&Operator<V>>),
        bar: &mut Terms<V>,
        weights_bar: &mut RowSums<'_, V::Real>,
    ) {
        V::shared(
            #[inline(always)]
            || {
                let (frozen, terms) = (self.frozen, &self.frozen.terms);
                let mut w_bar = g_bar.matrix();
                if let Some(d_bar) = d_bar {
                    w_bar.add_scaled(V::splat(-0.5), &d_bar.commutator_part().matrix());
                    w_bar = w_bar + d_bar.anticommutator_part().matrix().times_i();
                    w_bar.add_diagonal(Complex::new(d_bar.trace().times(-1.0 / 3.0), V::zero()));
                    self.rank_one_adjoint(d_bar, bar, weights_bar);
                }
                bar.sigma = bar.sigma + w_bar.dot(&self.loops);
                let sum_bar = w_bar.scale(terms.sigma).mul(&self.link);
                bar.constant = bar.constant + sum_bar;
                let (traces, traces_bar) = (&mut PerField::new(), &mut PerField::new());
                Self::take_traces(frozen, &self.link, traces);
                fill(traces_bar, frozen.count(), Complex::<V>::zero());
                for q in 0..frozen.count() {
                    bar.features[q]
                        .add_complex(Self::coefficient(frozen, traces, q).conj(), &sum_bar);
                    let c_bar = terms.features[q].overlap(&sum_bar);
                    for p in 0..frozen.count() {
                        let (real, imaginary) = (Role::RealTrace(p, q), Role::ImaginaryTrace(p, q));
                        weights_bar.add(frozen.column(real), c_bar.re * traces[p].re);
                        weights_bar.add(frozen.column(imaginary), c_bar.im * traces[p].im);
                        let t_bar = &mut traces_bar[p];
                        t_bar.re = frozen.weight(real).mul_add(c_bar.re, t_bar.re);
                        t_bar.im = frozen.weight(imaginary).mul_add(c_bar.im, t_bar.im);
                    }
                }
                for p in 0..frozen.count() {
                    bar.features[p]
                        .add_complex(traces_bar[p].scale(V::splat(1.0 / 3.0)), &self.link);
                }
            },
        )
    }

    #[inline(always)]
    fn rank_one_adjoint(
        &self,
        d_bar: &Operator<V>,
        bar: &mut Terms<V>,
        weights_bar: &mut RowSums<'_, V::Real>,
    ) {
        let (frozen, sigma) = (self.frozen, self.frozen.terms.sigma);
        let directions = &mut PerField::new();
        self.take_directions(directions);
        let bars = &mut PerField::new();
        fill(bars, frozen.count(), [Algebra::zero(); 2]);
        for index in 0..2 * frozen.count() {
            let (p, part) = (index / 2, index % 2);
            let image = d_bar.apply(&directions[p][part]);
            let mut left = Algebra::zero();
            for q in 0..frozen.count() {
                let (role, factor) = Self::rank_one(part, p, q);
                let weight = frozen.weight(role).times(factor);
                weights_bar.add(
                    frozen.column(role),
                    image.dot(&directions[q][part]) * sigma.times(factor),
                );
                bars[q][part] = bars[q][part].plus_scaled(weight * sigma, &image);
                left = left.plus_scaled(weight, &directions[q][part]);
            }
            bar.sigma = bar.sigma + left.dot(&image);
            bars[p][part] = bars[p][part].plus_scaled(sigma, &d_bar.apply_transposed(&left));
        }
        for p in 0..frozen.count() {
            let loops_bar = bars[p][0].matrix() - bars[p][1].matrix().times_i();
            bar.features[p] = bar.features[p] + loops_bar.mul(&self.link);
        }
    }

    /// The derivative with respect to `omega` that goes with `bar`. The link enters only through
    /// the loops `X U^dagger` of the frozen terms, so moving it is the same as moving all of them.
    #[inline(always)]
    pub(super) fn link_derivative(&self, bar: &Terms<V>) -> Algebra<V> {
        let terms = &self.frozen.terms;
        let mut sum = bar.constant.adjoint_mul(&terms.constant);
        for p in 0..self.frozen.count() {
            sum = sum + bar.features[p].adjoint_mul(&terms.features[p]);
        }
        Algebra::project(&self.link.mul(&sum).mul_adjoint(&self.link))
    }
}
