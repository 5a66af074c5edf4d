//! Estimates, and the series of samples they are made from.

use std::fmt;

use serde::Serialize;

use crate::io::History;
use crate::sampler::{Method, tables};
use crate::stats::{Observable, Weights};

/// Weights count for too few samples to be trusted if their effective number is below this.
const LEAST_EFFECTIVE: f64 = 30.0;

/// A result with its standard error.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    /// The result.
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
    /// For an estimate along a chain, how its samples are correlated.
    #[serde(flatten)]
    pub chain: Option<Correlation>,
}

/// The autocorrelation of an estimate.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Correlation {
    /// The integrated autocorrelation time, in steps.
    pub tau_int: f64,
    /// Its standard error.
    pub tau_int_error: f64,
    /// False if a warning of the summary casts doubt on the error.
    pub reliable: bool,
}

/// The mean, with the error in its last two digits: `0.59368(24)`.
impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = (1.0 - self.error.log10().floor()).clamp(0.0, 9.0);
        let (places, error) = (decimals as usize, self.error * 10f64.powf(decimals));
        let doubt = if self.is_reliable() { "" } else { "?" };
        if self.error >= 1.0 {
            formatter.pad(&format!("{:.places$}({:.places$}){doubt}", self.mean, self.error))
        } else {
            formatter.pad(&format!("{:.places$}({error:.0}){doubt}", self.mean))
        }
    }
}

impl Estimate {
    /// Whether nothing speaks against its error.
    pub fn is_reliable(&self) -> bool {
        self.chain.is_none_or(|chain| chain.reliable)
    }

    /// Its autocorrelation time, as an estimate of its own.
    pub fn tau_int(&self) -> Option<Self> {
        let chain = self.chain?;
        Some(Self { mean: chain.tau_int, error: chain.tau_int_error, ..*self })
    }
}

/// The tables of one or more jobs whose rows were written at the same, evenly spaced steps.
pub(super) struct Series<'a> {
    histories: &'a [History],
    /// The steps between rows.
    pub(super) spacing: f64,
    /// The independent streams of all jobs. A table may have a whole population for each.
    streams: usize,
}

impl<'a> Series<'a> {
    /// `steps` names the table of those steps.
    pub(super) fn new(method: &Method, histories: &'a [History], steps: &str) -> Self {
        // The first row is written one spacing after thermalisation, unless rows have been discarded.
        let gaps = histories.iter().filter_map(|history| history.get(steps)).map(|table| {
            match *table.values() {
                [first, second, ..] => second - first,
                _ => table.values()[0],
            }
        });
        let spacing = gaps.reduce(f64::min).unwrap_or(1.0);
        let copies =
            histories.iter().filter(|history| history.get(steps).is_some()).filter_map(|history| {
                history
                    .get(tables::FORWARD_WORK)
                    .or(history.get(tables::PLAQUETTE))
                    .map(|table| table.row_shape()[0])
            });
        Self { histories, spacing, streams: (copies.sum::<usize>() / method.population).max(1) }
    }

    /// The names of the tables.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.histories.iter().take(1).flat_map(|history| history.tables().map(|(name, _)| name))
    }

    /// The entry at `index` of a table, by stream or copy, and sample.
    pub(super) fn samples(&self, name: &str, index: &[usize]) -> Option<Vec<Vec<f64>>> {
        let tables = self.histories.iter().filter_map(|history| history.get(name));
        let columns = tables.flat_map(|table| {
            (0..table.row_shape()[0]).map(|stream| table.column(&[&[stream], index].concat()))
        });
        Some(columns.collect::<Vec<_>>()).filter(|streams| !streams.is_empty())
    }

    /// An observable with one history for each independent stream.
    pub(super) fn pooled(&self, observable: &Observable) -> Observable {
        observable.pooled(self.streams)
    }

    /// The same for weights.
    pub(super) fn pooled_weights(&self, weights: &Weights) -> Weights {
        weights.pooled(self.streams)
    }

    /// The estimate of an observable, which is unreliable unless `trusted`.
    pub(super) fn estimate(&self, observable: &Observable, trusted: bool) -> Option<Estimate> {
        self.analyse(&self.pooled(observable), trusted)
    }

    /// The same for one that has been pooled.
    pub(super) fn analyse(&self, observable: &Observable, trusted: bool) -> Option<Estimate> {
        let analysis = observable.analyse()?;
        let chain = Correlation {
            tau_int: analysis.tau_int * self.spacing,
            tau_int_error: analysis.tau_int_error * self.spacing,
            reliable: analysis.reliable && trusted,
        };
        let finite = observable.value.is_finite() && analysis.error.is_finite();
        finite.then_some(Estimate {
            mean: observable.value,
            error: analysis.error,
            chain: Some(chain),
        })
    }

    /// Whether enough independent samples carry weight.
    pub(super) fn are_spread(&self, weights: &Weights) -> bool {
        let pooled = self.pooled_weights(weights);
        let fraction = pooled.effective_fraction();
        fraction.value.min(pooled.gaussian_fraction()) * fraction.samples() as f64
            >= LEAST_EFFECTIVE
    }
}

/// Applies `function` to every sample.
pub(super) fn map(samples: &[Vec<f64>], function: impl Fn(f64) -> f64) -> Vec<Vec<f64>> {
    samples.iter().map(|stream| stream.iter().map(|&sample| function(sample)).collect()).collect()
}

/// The sum of `factor * samples`, sample by sample.
pub(super) fn combine(terms: impl IntoIterator<Item = (f64, Vec<Vec<f64>>)>) -> Vec<Vec<f64>> {
    let scaled = terms.into_iter().map(|(factor, samples)| map(&samples, |sample| factor * sample));
    let add = |mut sum: Vec<Vec<f64>>, term: Vec<Vec<f64>>| {
        sum.iter_mut().flatten().zip(term.iter().flatten()).for_each(|(sum, term)| *sum += term);
        sum
    };
    scaled.reduce(add).unwrap_or_default()
}
