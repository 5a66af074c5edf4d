//! Estimates, and the series of samples they are made from.

use std::fmt;

use serde::Serialize;

use crate::io::History;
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
    /// False if the history is frozen or too short, or a few weights dominate.
    pub reliable: bool,
}

/// The mean, with the error in its last two digits: `0.59368(24)`.
impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = (1.0 - self.error.log10().floor()).clamp(0.0, 9.0);
        let (places, error) = (decimals as usize, self.error * 10f64.powf(decimals));
        let doubt = if self.chain.is_some_and(|chain| !chain.reliable) { "?" } else { "" };
        if self.error >= 1.0 {
            formatter.pad(&format!("{:.places$}({:.places$}){doubt}", self.mean, self.error))
        } else {
            formatter.pad(&format!("{:.places$}({error:.0}){doubt}", self.mean))
        }
    }
}

/// The tables of a history whose rows were written at the same, evenly spaced steps.
pub(super) struct Series<'a> {
    history: &'a History,
    spacing: f64,
}

impl<'a> Series<'a> {
    /// `steps` names the table of those steps.
    pub(super) fn new(history: &'a History, steps: &str) -> Self {
        // The first row is written one spacing after thermalisation.
        Self { history, spacing: history.get(steps).map_or(1.0, |table| table.values()[0]) }
    }

    /// The entry at `index` of a table, by stream and sample.
    pub(super) fn samples(&self, name: &str, index: &[usize]) -> Option<Vec<Vec<f64>>> {
        let table = self.history.get(name)?;
        Some(
            (0..table.row_shape()[0])
                .map(|stream| table.column(&[&[stream], index].concat()))
                .collect(),
        )
    }

    /// The estimate of an observable, which is unreliable unless `trusted`.
    pub(super) fn estimate(&self, observable: &Observable, trusted: bool) -> Option<Estimate> {
        let analysis = observable.analyse()?;
        let chain = Correlation {
            tau_int: analysis.tau_int * self.spacing,
            tau_int_error: analysis.tau_int_error * self.spacing,
            reliable: analysis.reliable && trusted,
        };
        Some(Estimate { mean: observable.value, error: analysis.error, chain: Some(chain) })
    }
}

/// Whether enough samples carry weight.
pub(super) fn are_spread(weights: &Weights) -> bool {
    let fraction = weights.effective_fraction();
    fraction.value * fraction.samples() as f64 >= LEAST_EFFECTIVE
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
