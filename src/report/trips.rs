//! Round trips of replicas: from one end of the ladder to the other, and back.

use serde::Serialize;

use super::estimate::{Estimate, Series, combine};
use crate::sampler::{Method, tables};
use crate::stats::Observable;

/// The round trips of all replicas.
#[derive(Debug, Serialize)]
pub struct RoundTrips {
    /// Their number: half that of the arrivals at one end of the ladder from the other.
    pub count: usize,
    /// The steps that a replica takes for one.
    pub steps: Option<Estimate>,
}

/// 1 wherever a `path` reaches an end of the ladder after it was last at the other, and else 0.
fn arrivals(path: &[f64], top: f64) -> Vec<f64> {
    let mut latest = None;
    let arrives = |&rung: &f64| {
        (rung == 0.0 || rung == top) && latest.replace(rung).is_some_and(|end| end != rung)
    };
    path.iter().map(arrives).map(f64::from).collect()
}

impl RoundTrips {
    pub(super) fn new(method: &Method, rounds: &Series<'_>) -> Option<Self> {
        let rungs = method.rungs.len();
        let of_chain = |chain: usize| {
            let paths = rounds.samples(tables::RUNG_OF_CHAIN, &[chain])?;
            Some((0.5, paths.iter().map(|path| arrivals(path, (rungs - 1) as f64)).collect()))
        };
        let trips = combine((0..rungs).map(of_chain).collect::<Option<Vec<_>>>()?);
        let streams = trips.len();
        let (count, rate) = (trips.iter().flatten().sum::<f64>() as usize, Observable::mean(trips));
        let steps = rungs as f64 * rounds.spacing / rate.value;
        // With few trips for each replica, those that are unfinished bias the time.
        let trusted = count >= 10 * rungs * streams;
        let steps =
            (count > 0).then(|| Observable::derived(steps, &[(-steps / rate.value, &rate)]));
        Some(Self { count, steps: steps.and_then(|steps| rounds.estimate(&steps, trusted)) })
    }
}
