//! Averages on one rung, reweighted if the sampler needs that.

use super::estimate::{Estimate, Series, combine};
use crate::sampler::{Method, tables};
use crate::stats::{Observable, Weights, cubic_weights};

/// Samples, by stream and time.
pub(super) type Samples = Vec<Vec<f64>>;

pub(super) struct Averages<'a> {
    pub(super) method: &'a Method,
    pub(super) series: &'a Series<'a>,
    pub(super) rung: usize,
    /// The work done on each sample, if they have weights.
    pub(super) works: Option<Samples>,
    weights: Option<Weights>,
    /// Under `exchange`, the chain that gave each sample.
    pub(super) chains: Option<Samples>,
    /// Whether nothing speaks against all errors on this rung.
    pub(super) trusted: bool,
}

impl<'a> Averages<'a> {
    pub(super) fn new(method: &'a Method, series: &'a Series<'a>, rung: usize) -> Self {
        let works = series.samples(tables::MEASURE_WORK, &[rung]).filter(|_| rung > 0);
        let weights = works.as_deref().map(Weights::new);
        let trusted = weights.as_ref().is_none_or(|weights| series.are_spread(weights));
        let chains = series.samples(tables::MEASURED_CHAIN, &[rung]);
        Self { method, series, rung, works, weights, chains, trusted }
    }

    /// The entry at `index` of a table that has every measured rung.
    pub(super) fn measured(&self, name: &str, index: &[usize]) -> Option<Samples> {
        let position = self.method.measured_rungs().position(|rung| rung == self.rung)?;
        self.series.samples(name, &[&[position], index].concat())
    }

    /// The same for a table that has the flowed rungs.
    pub(super) fn flowed(&self, name: &str, index: &[usize]) -> Option<Samples> {
        let position = self.method.flowed_rungs().into_iter().position(|rung| rung == self.rung)?;
        self.series.samples(name, &[&[position], index].concat())
    }

    /// The same at any flow `time`.
    pub(super) fn at_time(&self, name: &str, time: f64, index: &[usize]) -> Option<Samples> {
        let term = |(k, weight)| Some((weight, self.flowed(name, &[&[k], index].concat())?));
        let terms: Option<Vec<_>> =
            cubic_weights(&self.method.measurement.times, time).into_iter().map(term).collect();
        terms.map(combine)
    }

    pub(super) fn mean(&self, samples: Samples) -> Observable {
        match &self.weights {
            Some(weights) => weights.average(samples),
            None => Observable::mean(samples),
        }
    }

    pub(super) fn estimate(&self, observable: &Observable) -> Option<Estimate> {
        self.estimate_if(observable, true)
    }

    /// The same, but unreliable unless it is `sampled`.
    pub(super) fn estimate_if(&self, observable: &Observable, sampled: bool) -> Option<Estimate> {
        self.series.analyse(&self.in_streams(observable), self.trusted && sampled)
    }

    /// An observable of this rung as its errors need it: in independent streams, with their chains.
    pub(super) fn in_streams(&self, observable: &Observable) -> Observable {
        self.series.pooled(observable).given_by(self.chains.clone().unwrap_or_default())
    }

    pub(super) fn estimate_mean(&self, samples: Option<Samples>) -> Option<Estimate> {
        self.estimate(&self.mean(samples?))
    }
}
