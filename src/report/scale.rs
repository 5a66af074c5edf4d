//! The scales that the Wilson flow sets, from the ensemble's mean of the energy density.

use serde::Serialize;

use super::averages::Averages;
use super::estimate::Estimate;
use crate::observe::ROOT_T0_IN_FM;
use crate::sampler::tables;
use crate::stats::{Observable, cubic_weights, first_crossing, slope_weights};

/// `t^2 <E(t)>` at `t0`, and its derivative in `ln t` at `w0^2`.
const LEVEL: f64 = 0.3;

/// The scales of one rung, in lattice units.
#[derive(Debug, Default, Serialize)]
pub struct Scales {
    /// The flow time where `t^2 <E(t)> = 0.3`.
    pub t0: Option<Estimate>,
    /// The same with the energy from the plaquette.
    pub t0_plaquette: Option<Estimate>,
    /// The root of the flow time where `t d(t^2 <E>)/dt = 0.3`.
    pub w0: Option<Estimate>,
    /// The lattice spacing in fm, from `t0`.
    pub a_fm: Option<Estimate>,
    /// `t^2 <E(t)>` on the grid of flow times, after 0.
    pub flow: Option<Vec<FlowEnergy>>,
}

/// `t^2 <E(t)>` at one flow time.
#[derive(Debug, Serialize)]
pub struct FlowEnergy {
    /// The flow time.
    pub t: f64,
    /// From the clover.
    pub t2e: Option<Estimate>,
    /// From the plaquette.
    pub t2e_plaquette: Option<Estimate>,
}

/// `t^2 <E(t)>` of the table `name`, at every flow time.
pub(super) fn curve(averages: &Averages<'_>, name: &str) -> Option<Vec<Observable>> {
    let point = |(k, t): (usize, &f64)| {
        Some(linear(&[(0, t * t)], &[averages.mean(averages.flowed(name, &[k])?)]))
    };
    averages
        .method
        .measurement
        .times
        .iter()
        .enumerate()
        .map(point)
        .collect::<Option<Vec<_>>>()
        .filter(|curve| !curve.is_empty())
}

fn linear(weights: &[(usize, f64)], curve: &[Observable]) -> Observable {
    let terms: Vec<_> = weights.iter().map(|&(k, weight)| (weight, &curve[k])).collect();
    Observable::derived(terms.iter().map(|(weight, point)| weight * point.value).sum(), &terms)
}

/// Where the cubic through the nearest points of a `curve` first reaches the level.
pub(super) fn crossing(times: &[f64], curve: &[Observable]) -> Option<Observable> {
    let (time, slope) =
        first_crossing(times, &curve.iter().map(|point| point.value).collect::<Vec<_>>(), LEVEL)?;
    Some(Observable::derived(time, &[(-1.0 / slope, &linear(&cubic_weights(times, time), curve))]))
}

/// `factor * x^exponent`.
fn power(factor: f64, x: &Observable, exponent: f64) -> Observable {
    let value = factor * x.value.powf(exponent);
    Observable::derived(value, &[(exponent * value / x.value, x)])
}

/// What to do if `curve` does not reach the level. It is nearly a straight line by then.
pub(super) fn advice(times: &[f64], curve: &[Observable], key: &str) -> String {
    let last = times.len() - 1;
    let (end, reached, slope) =
        (times[last], curve[last].value, linear(&slope_weights(times, last), curve).value);
    let remedy = match end + (LEVEL - reached) / slope {
        needed if slope > 0.0 && needed < 1000.0 => {
            format!("set {key} to about {:.1}", 1.2 * needed)
        }
        _ => "it has stopped rising, so the lattice is too small or the flow far too short"
            .to_owned(),
    };
    format!("the flow ends before t0, with t^2 E = {reached:.3} at t = {end}; {remedy}")
}

impl Scales {
    /// From the clover's `curve` and its `t0`.
    pub(super) fn new(
        averages: &Averages<'_>,
        clover: &[Observable],
        t0: Option<&Observable>,
    ) -> Self {
        let times = &averages.method.measurement.times;
        let plaquette = curve(averages, tables::PLAQUETTE_ENERGY);
        let slope =
            |k: usize| linear(&[(0, times[k])], &[linear(&slope_weights(times, k), clover)]);
        let w0_squared = crossing(times, &(0..times.len()).map(slope).collect::<Vec<_>>());
        let point = |k: usize| FlowEnergy {
            t: times[k],
            t2e: averages.estimate(&clover[k]),
            t2e_plaquette: plaquette.as_ref().and_then(|curve| averages.estimate(&curve[k])),
        };
        Self {
            t0: t0.and_then(|t0| averages.estimate(t0)),
            t0_plaquette: plaquette
                .as_ref()
                .and_then(|curve| averages.estimate(&crossing(times, curve)?)),
            w0: w0_squared.and_then(|square| averages.estimate(&power(1.0, &square, 0.5))),
            a_fm: t0.and_then(|t0| averages.estimate(&power(ROOT_T0_IN_FM, t0, -0.5))),
            flow: Some((1..times.len()).map(point).collect()),
        }
    }
}
