//! The Wilson flow `dV/dt = Z(V) V`, `Z = [C V^dagger]_TA` with `C` the sum of staples, by
//! Runge-Kutta schemes that keep one exponent. With `Z_i = step * Z(W_i)`, a stage is
//!
//! ```text
//! X_i = a_i X_(i-1) + b_i Z_i,      W_(i+1) = exp(X_i) W_i.
//! ```
//!
//! Fixed steps use Luscher's scheme of third order (arXiv:1006.4518), as other codes do. Adaptive
//! ones use Carpenter and Kennedy's five stages of fourth order, which keep that order on a group
//! (Bazavov and Chuna, arXiv:2101.05320). Their distance from a step of third order is
//! `sum_i e_i Z_i`. The root mean square of that over the links, which does not grow with the
//! volume, sets the size of the next step.
//!
//! A defect is ignored. At an open boundary the force on spatial links is doubled, as their
//! plaquettes have half the weight.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Topology, clover};
use crate::error::{Error, Result};
use crate::lattice::{Field, LaneTable, Links, Site, SiteKernel, SiteTable, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::{Algebra, Su3};
use crate::theory::{Boundary, Couplings, Plaquettes, Rung};

/// The `a_i`, `b_i` and `e_i`.
type Scheme = &'static [[f64; 3]];

const THIRD_ORDER: Scheme = &[[0.0, 0.25, 0.0], [-17.0 / 9.0, 8.0 / 9.0, 0.0], [-1.0, 0.75, 0.0]];

/// The `e_i` are the differences from the weights of third order that leave out the last stage.
const FOURTH_ORDER: Scheme = &[
    [0.0, 0.149_659_021_999_229, -4.895_423_576_561_11],
    [-1.058_862_843_801_477, 0.379_210_312_999_627, 10.525_898_847_362_024],
    [-2.587_184_998_049_799, 0.822_955_029_386_982, -7.452_185_327_504_128],
    [-1.442_990_485_321_209, 0.699_450_455_949_122, 1.668_652_808_735_066],
    [-0.331_341_196_400_329, 0.153_057_247_968_152, 0.153_057_247_968_152],
];

/// The largest eigenvalue of the Laplacian is 16. The schemes are stable up to 2.5 and 4.6 over
/// that, so this limits a fixed step, and [`GRID`] an adaptive one.
const LARGEST_STEP: f64 = 0.15;

/// The spacing of the flow times at which observables are kept.
const GRID: f64 = 0.25;

/// Adaptive steps: the first, which suits even a random field, and the error aimed at.
const FIRST_STEP: f64 = 0.0625;
const TOLERANCE: f64 = 2e-2;

/// How the size of a step is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stepping {
    /// From the error of the step before.
    #[default]
    Adaptive,
    /// Always this, but for a shorter one to end on a given time.
    Fixed(f64),
}

impl Stepping {
    /// The fixed steps that are allowed.
    pub const STEPS: RangeInclusive<f64> = 1e-4..=LARGEST_STEP;
    /// The flow times that are allowed.
    pub const TIMES: RangeInclusive<f64> = 0.0..=1000.0;

    /// Times from 0 to exactly `end`, about a quarter apart and on whole steps.
    pub fn grid(self, end: f64) -> Vec<f64> {
        match self {
            Self::Adaptive => Self::Fixed(GRID).every_step(end),
            Self::Fixed(step) => Self::Fixed(step * (GRID / step).round()).every_step(end),
        }
    }

    /// Like [`Self::grid`], but with the end of every fixed step.
    pub fn every_step(self, end: f64) -> Vec<f64> {
        let Self::Fixed(step) = self else { return self.grid(end) };
        let times = (0..).map(|k| (f64::from(k) * step * 1e12).round() / 1e12);
        times.take_while(|&time| time < end - 1e-9).chain([end]).collect()
    }
}

/// The flow on one lattice.
pub struct WilsonFlow<T> {
    couplings: Couplings<T>,
    /// The factor on the force of each link.
    mobility: LaneTable<T>,
    boundary: Boundary,
    stepping: Stepping,
}

/// A field on its way.
struct Flowing<'a, T: Real> {
    links: Cow<'a, Links<T>>,
    /// The exponent of the latest stage, and the part of the error known so far.
    exponent: Field<T, 8>,
    error: Field<T, 8>,
}

impl<T: Real> WilsonFlow<T> {
    /// Prepares the flow of the theory whose `plaquettes` and `boundary` are given.
    pub fn new(plaquettes: &Plaquettes<T>, boundary: Boundary, stepping: Stepping) -> Self {
        let lattice = plaquettes.lattice();
        let last = lattice.size()[3] - 1;
        let borders =
            SiteTable::new(lattice, |x| boundary == Boundary::Open && (x[3] == 0 || x[3] == last));
        Self {
            couplings: plaquettes.couplings(Rung::uniform(3.0)),
            mobility: borders.values(4, |&border, mu| if border && mu < 3 { 2.0 } else { 1.0 }),
            boundary,
            stepping,
        }
    }

    /// Flows a copy of `links` through the rising `times`, and at each hands the flowed field and
    /// its clover observables to `observe`.
    pub fn run(
        &self,
        links: &Links<T>,
        times: &[f64],
        mut observe: impl FnMut(&Links<T>, Topology),
    ) -> Result<()> {
        let [exponent, error] = [(); 2].map(|()| Field::zeros(links.lattice()));
        let mut field = Flowing { links: Cow::Borrowed(links), exponent, error };
        let (mut now, mut wanted) = (0.0, FIRST_STEP);
        for &time in times {
            while time - now > 1e-9 {
                let left = time - now;
                let step = match self.stepping {
                    Stepping::Fixed(step) => step.min(left),
                    Stepping::Adaptive => left / (left / wanted - 1e-9).ceil(),
                };
                let error = self.step(&mut field, step);
                if error.is_nan() {
                    return Err(Error::NotFinite("the Wilson flow of a field".into()));
                }
                wanted = (step * (TOLERANCE / error).sqrt().sqrt()).min(2.0 * wanted).min(GRID);
                now += step;
            }
            observe(
                &field.links,
                clover::measure(&field.links, &mut field.exponent, self.boundary),
            );
        }
        Ok(())
    }

    /// Takes one step and returns its error, which is 0 or NaN for a fixed one.
    fn step(&self, Flowing { links, exponent, error }: &mut Flowing<'_, T>, step: f64) -> f64 {
        let (lattice, adaptive) =
            (Arc::clone(links.lattice()), self.stepping == Stepping::Adaptive);
        let (scheme, mut squares) = (if adaptive { FOURTH_ORDER } else { THIRD_ORDER }, 0.0);
        for (stage, &factors) in scheme.iter().enumerate() {
            let force = Force {
                links: links.view(),
                couplings: &self.couplings,
                mobility: &self.mobility,
                exponent: exponent.writer(),
                error: adaptive.then(|| error.writer()),
                first: stage == 0,
                factors,
                step,
            };
            if stage + 1 == scheme.len() {
                [squares] = lattice.total(lattice.blocks(), &force);
            } else {
                lattice.visit(lattice.blocks(), &force);
            }
            links.to_mut().rewrite(|links, blocks| {
                lattice.visit(blocks, &Rotate { exponent: exponent.view(), links });
            });
        }
        step * (squares / (4 * lattice.volume()) as f64).sqrt()
    }
}

struct Force<'a, T> {
    links: View<'a, T, 12>,
    couplings: &'a Couplings<T>,
    mobility: &'a LaneTable<T>,
    exponent: Writer<'a, T, 8>,
    error: Option<Writer<'a, T, 8>>,
    first: bool,
    factors: [f64; 3],
    step: f64,
}

impl<T: Real> SiteKernel<T, 1> for Force<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 1] {
        let [old, in_exponent, in_error] = self.factors;
        let mut squares = V::zero();
        for mu in 0..4 {
            let star = self.links.star(site, mu);
            let staples = self.couplings.staples::<V>(&star);
            let loops = staples.mul_inline(&Su3::from_reals(&star.link()).matrix().adjoint());
            let z = Algebra::project(&loops).scale(self.mobility.row(site).get(mu));
            let mut exponent = z.scale(V::splat(in_exponent * self.step));
            let mut error = z.scale(V::splat(in_error));
            if !self.first {
                exponent =
                    exponent.plus_scaled(V::splat(old), &Algebra(self.exponent.get(site, mu)));
            }
            self.exponent.set(site, mu, &exponent.0);
            if let Some(errors) = &self.error {
                if !self.first {
                    error = error + Algebra(errors.get(site, mu));
                }
                errors.set(site, mu, &error.0);
            }
            squares = squares + error.dot(&error);
        }
        [squares]
    }
}

struct Rotate<'a, T> {
    exponent: View<'a, T, 8>,
    links: Writer<'a, T, 12>,
}

impl<T: Real> SiteKernel<T> for Rotate<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        for mu in 0..4 {
            let link = Su3::<V>::from_reals(&self.links.get(site, mu));
            self.links.set(
                site,
                mu,
                &Algebra(self.exponent.get(site, mu)).rotate(&link).to_reals(),
            );
        }
        []
    }
}
