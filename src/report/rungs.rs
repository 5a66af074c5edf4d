//! The observables of one rung.

use std::collections::HashMap;

use serde::Serialize;

use super::estimate::{Estimate, Series, are_spread, combine, map};
use crate::sampler::{Method, tables};
use crate::stats::{Observable, Weights, cubic_weights, first_crossing};
use crate::theory::Rung;

/// `t^2 <E(t)>` at `t0`.
const T0_LEVEL: f64 = 0.3;

/// The charge is frozen if its nearest integer changed fewer times than this.
const LEAST_CHANGES: usize = 10;

/// The results on one rung.
#[derive(Debug, Serialize)]
pub struct RungSummary {
    /// The coupling.
    pub beta: f64,
    /// The coupling on the defect, with a defect ladder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defect_beta: Option<f64>,
    /// The mean plaquette.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plaquette: Option<Estimate>,
    /// The mean plaquette on the defect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defect_plaquette: Option<Estimate>,
    /// The flow time at which the charge is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow_time: Option<f64>,
    /// The topological charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q: Option<Estimate>,
    /// Its square.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q2: Option<Estimate>,
    /// How often its nearest integer changed between measurements of one chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q_changes: Option<usize>,
    /// The flow time where `t^2 <E(t)> = 0.3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub t0: Option<Estimate>,
}

pub(super) struct Charge {
    time: f64,
    q: Observable,
    pub(super) q2: Observable,
    q4: f64,
    changes: usize,
}

impl Charge {
    pub(super) fn moves(&self) -> bool {
        self.changes >= LEAST_CHANGES
    }
}

/// The averages on one rung, reweighted if the sampler needs that.
pub(super) struct RungAverages {
    rung: Rung,
    has_defect: bool,
    /// Whether enough samples carry weight.
    pub(super) trusted: bool,
    pub(super) plaquette: Option<Observable>,
    defect_plaquette: Option<Observable>,
    pub(super) t0: Option<Observable>,
    pub(super) charge: Option<Charge>,
}

impl RungAverages {
    pub(super) fn new(
        method: &Method,
        series: &Series<'_>,
        rung: usize,
        warnings: &mut Vec<String>,
    ) -> Self {
        let weights =
            series.samples(tables::MEASURE_WORK, &[rung]).map(|works| Weights::new(&works));
        let average = |samples| match &weights {
            Some(weights) => weights.average(samples),
            None => Observable::mean(samples),
        };
        let measured = method.measured_rungs().position(|measured| measured == rung);
        let plaquette = |name: &str| series.samples(name, &[measured?]).map(average);
        let mut averages = Self {
            rung: method.rungs[rung],
            has_defect: method.theory.defect_size > 0,
            trusted: rung == 0 || weights.as_ref().is_none_or(are_spread),
            plaquette: plaquette(tables::PLAQUETTE),
            defect_plaquette: plaquette(tables::DEFECT_PLAQUETTE),
            t0: None,
            charge: None,
        };
        if !averages.trusted {
            warnings.push(format!("rung {rung}: a few weights dominate; use closer rungs, a better bridge or more steps"));
        }

        let times = &method.measurement.times;
        let flowed = method.flowed_rungs().iter().position(|&flowed| flowed == rung);
        let along_flow = |name: &str, time: usize| series.samples(name, &[flowed?, time]);
        let energies: Option<Vec<_>> =
            (0..times.len()).map(|time| along_flow(tables::ENERGY, time).map(average)).collect();
        let (Some(energies), Some(&end)) = (energies, times.last()) else { return averages };
        averages.t0 = t0(times, &energies);
        let time = averages
            .t0
            .as_ref()
            .filter(|_| method.measurement.charge_at_t0)
            .map_or(end, |t0| t0.value);
        if method.measurement.charge_at_t0 && averages.t0.is_none() {
            let reached = end * end * energies[times.len() - 1].value;
            warnings.push(format!(
                "rung {rung}: t^2 E is only {reached:.3} at t = {end}, where Q is taken instead of at t0; use a larger lattice or raise measure.flow_end"
            ));
        }
        let terms = cubic_weights(times, time).into_iter();
        let q = combine(
            terms.filter_map(|(time, weight)| Some((weight, along_flow(tables::CHARGE, time)?))),
        );
        let chains =
            series.samples(tables::MEASURED_CHAIN, &[rung]).unwrap_or_else(|| map(&q, |_| 0.0));
        let changes = q.iter().zip(&chains).map(|(q, chains)| tunnellings(q, chains)).sum();
        if changes < LEAST_CHANGES {
            warnings.push(format!("rung {rung}: round(Q) changed {changes} times, so the charge is frozen or the run too short"));
        }
        let (q2, q4) = (average(map(&q, |q| q * q)), average(map(&q, |q| q.powi(4))).value);
        averages.charge = Some(Charge { time, q: average(q), q2, q4, changes });
        averages
    }

    pub(super) fn summary(&self, series: &Series<'_>) -> RungSummary {
        let estimate =
            |observable: &Option<Observable>| series.estimate(observable.as_ref()?, self.trusted);
        let charge = self.charge.as_ref();
        RungSummary {
            beta: self.rung.beta,
            defect_beta: self.has_defect.then_some(self.rung.defect_beta),
            plaquette: estimate(&self.plaquette),
            defect_plaquette: estimate(&self.defect_plaquette),
            flow_time: charge.map(|charge| charge.time),
            q: charge.and_then(|charge| series.estimate(&charge.q, self.trusted && charge.moves())),
            q2: charge
                .and_then(|charge| series.estimate(&charge.q2, self.trusted && charge.moves())),
            q_changes: charge.map(|charge| charge.changes),
            t0: estimate(&self.t0),
        }
    }

    /// `seconds` times `error(<Q^2>)^2 / Var(Q^2)`. A frozen charge has not been sampled at all.
    pub(super) fn cost_per_sample(&self, seconds: f64) -> Option<Estimate> {
        let charge = self.charge.as_ref().filter(|charge| charge.moves())?;
        let analysis = charge.q2.analyse()?;
        let mean = seconds * analysis.error.powi(2) / (charge.q4 - charge.q2.value.powi(2));
        let error = mean * analysis.tau_int_error / analysis.tau_int;
        mean.is_finite().then_some(Estimate { mean, error, chain: None })
    }
}

/// How often a chain shows another round(Q) than when it was last measured here. Swaps that merely
/// trade frozen chains do not count.
fn tunnellings(charges: &[f64], chains: &[f64]) -> usize {
    let mut last = HashMap::new();
    let changed = |(q, chain): &(&f64, &f64)| {
        last.insert(**chain as usize, q.round()).is_some_and(|before| before != q.round())
    };
    charges.iter().zip(chains).filter(changed).count()
}

/// Solves `t^2 <E(t)> = 0.3` on the cubic through the nearest grid points.
fn t0(times: &[f64], energies: &[Observable]) -> Option<Observable> {
    let curve: Vec<f64> =
        times.iter().zip(energies).map(|(t, energy)| t * t * energy.value).collect();
    let (t0, slope) = first_crossing(times, &curve, T0_LEVEL)?;
    let derivative =
        |(k, weight): (usize, f64)| (-weight * times[k] * times[k] / slope, &energies[k]);
    Some(Observable::derived(
        t0,
        &cubic_weights(times, t0).into_iter().map(derivative).collect::<Vec<_>>(),
    ))
}
