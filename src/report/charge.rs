//! The topological charge of one rung, and its moments.

use std::collections::HashMap;

use serde::Serialize;

use super::averages::{Averages, Samples};
use super::estimate::{Estimate, map};
use crate::lattice::volume;
use crate::observe::bulk;
use crate::sampler::tables;
use crate::stats::Observable;

/// The charge is frozen if its nearest integer changed fewer times than this.
const LEAST_CHANGES: usize = 10;

/// The charge at one flow time.
#[derive(Debug, Serialize)]
pub struct Charge {
    /// That time.
    pub flow_time: f64,
    /// The topological charge.
    pub q: Option<Estimate>,
    /// Its square.
    pub q2: Option<Estimate>,
    /// Its nearest integer.
    pub q_rounded: Option<Estimate>,
    /// The square of that.
    pub q2_rounded: Option<Estimate>,
    /// `<Q^2> / V`; with open boundaries, that of the bulk.
    pub susceptibility: Option<Estimate>,
    /// The same times `t0^2`.
    pub t0_squared_susceptibility: Option<Estimate>,
    /// `-(<Q^4> - 3 <Q^2>^2) / (12 <Q^2>)`.
    pub b2: Option<Estimate>,
    /// How often its nearest integer changed between measurements of one chain.
    pub q_changes: usize,
    /// Whether that was too seldom for the charge to have been sampled.
    pub frozen: bool,
    /// The energy density, by time slice.
    pub slice_energy: Option<Vec<Estimate>>,
    /// The charge, by time slice.
    pub slice_q: Option<Vec<Estimate>>,
    #[serde(skip)]
    pub(super) history: Samples,
    /// The works that weight that history.
    #[serde(skip)]
    pub(super) works: Option<Samples>,
    /// `<Q>` and `<Q^2>`, and the variance of `Q^2`.
    #[serde(skip)]
    pub(super) moments: ([Observable; 2], f64),
}

impl Charge {
    pub(super) fn new(
        averages: &Averages<'_>,
        flow_time: f64,
        t0: Option<&Observable>,
    ) -> Option<Self> {
        let (theory, history) =
            (averages.method.theory, averages.at_time(tables::CHARGE, flow_time, &[])?);
        let chains = averages.chains.clone().unwrap_or_else(|| map(&history, |_| 0.0));
        // The members of a population start from one field, so their changes are not independent.
        let q_changes = history
            .iter()
            .zip(&chains)
            .step_by(averages.method.population)
            .map(|(q, chains)| tunnellings(q, chains))
            .sum();
        let frozen = q_changes < LEAST_CHANGES;
        let estimate = |observable: &Observable| averages.estimate_if(observable, !frozen);
        let moment = |samples: &Samples, power| averages.mean(map(samples, |q| q.powi(power)));
        let ([q, q2, q4], rounded) =
            ([1, 2, 4].map(|power| moment(&history, power)), map(&history, f64::round));

        let in_bulk = averages
            .at_time(tables::BULK_CHARGE, flow_time, &[])
            .map_or_else(|| q2.clone(), |q| moment(&q, 2));
        let sites = (volume(theory.size) / theory.size[3]
            * bulk(theory.size[3], theory.boundary).len()) as f64;
        let chi = Observable::derived(in_bulk.value / sites, &[(1.0 / sites, &in_bulk)]);
        let scaled = |t0: &Observable| {
            let square = t0.value * t0.value;
            Observable::derived(
                square * chi.value,
                &[(square, &chi), (2.0 * t0.value * chi.value, t0)],
            )
        };
        let ratio = q4.value / (12.0 * q2.value);
        let b2 = Observable::derived(
            q2.value / 4.0 - ratio,
            &[(0.25 + ratio / q2.value, &q2), (-ratio / q4.value, &q4)],
        );
        let by_slice = |name| {
            (0..theory.size[3])
                .map(|t| averages.estimate_mean(averages.at_time(name, flow_time, &[t])))
                .collect()
        };
        let variance = q4.value - q2.value * q2.value;
        Some(Self {
            flow_time,
            q: estimate(&q),
            q2: estimate(&q2),
            q_rounded: estimate(&moment(&rounded, 1)),
            q2_rounded: estimate(&moment(&rounded, 2)),
            susceptibility: estimate(&chi),
            t0_squared_susceptibility: t0.and_then(|t0| estimate(&scaled(t0))),
            b2: estimate(&b2),
            q_changes,
            frozen,
            slice_energy: by_slice(tables::SLICE_ENERGY),
            slice_q: by_slice(tables::SLICE_CHARGE),
            history,
            works: averages.works.clone(),
            moments: ([q, q2], variance),
        })
    }

    /// `seconds` times `error(<Q^2>)^2 / Var(Q^2)`. It is as doubtful as that error, and a frozen
    /// charge has not been sampled at all.
    pub(super) fn cost_per_sample(&self, seconds: f64) -> Option<Estimate> {
        let q2 = self.q2.filter(|_| !self.frozen)?;
        let (mean, tau_int) = (seconds * q2.error.powi(2) / self.moments.1, q2.tau_int()?);
        (mean.is_finite() && mean > 0.0).then_some(Estimate {
            mean,
            error: mean * tau_int.error / tau_int.mean,
            chain: q2.chain,
        })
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
