//! The statistics of the work on each bridge, and differences between its rungs.

use serde::Serialize;

use super::estimate::{Estimate, Series, combine, map};
use super::rungs::RungSummary;
use crate::sampler::{Method, SamplerKind, tables};
use crate::stats::{Observable, Weights};

/// The results on one bridge.
#[derive(Debug, Default, Serialize)]
pub struct BridgeSummary {
    /// The number of crossings or swap attempts.
    pub attempts: usize,
    /// The forward work; under `exchange`, the forward plus the backward work.
    pub work: Option<Estimate>,
    /// Its variance.
    pub work_variance: Option<Estimate>,
    /// The change of the action in the updates of a forward crossing.
    pub heat: Option<Estimate>,
    /// `ln |det J|` of its layers.
    pub log_jacobian: Option<Estimate>,
    /// The mean of `min(1, exp(-work))`. Under `metropolis` the last bridge has that of the ladder.
    pub acceptance: Option<Estimate>,
    /// `-ln(Z_next / Z_first)`.
    pub delta_f: Option<Estimate>,
    /// The mean work from the first rung, less `delta_f`.
    pub kl: Option<Estimate>,
    /// The effective fraction of the samples on the next rung.
    pub ess: Option<Estimate>,
    /// The plaquette on the upper rung less that on the lower, with their correlation in the error.
    pub plaquette_difference: Option<Estimate>,
    /// The same for `<Q^2>`.
    pub q2_difference: Option<Estimate>,
    /// The same for `t0`.
    pub t0_difference: Option<Estimate>,
    /// The samples of `work`.
    #[serde(skip)]
    pub(super) works: Vec<f64>,
}

pub(super) fn summarize(
    method: &Method,
    [rounds, measurements]: [&Series<'_>; 2],
    rungs: &[RungSummary],
    warnings: &mut Vec<String>,
) -> Vec<BridgeSummary> {
    let summary = |(bridge, pair): (usize, &[RungSummary])| {
        let [plaquette_difference, q2_difference, t0_difference] = std::array::from_fn(|k| {
            let ((lower, first), (upper, second)) =
                (pair[0].compared[k].as_ref()?, pair[1].compared[k].as_ref()?);
            // Not by chain: what a chain gives to the two rungs cancels.
            measurements.estimate(&upper.minus(lower), *first && *second)
        });
        BridgeSummary {
            plaquette_difference,
            q2_difference,
            t0_difference,
            ..of_work(method, rounds, (bridge, rungs[0].trusted), warnings)
        }
    };
    rungs.windows(2).enumerate().map(summary).collect()
}

/// What would spread the weights, given the `variance` of the work. It falls as the inverse of the
/// number of steps, and at 1 a third of the samples are effective.
fn remedy(method: &Method, variance: f64) -> String {
    match &method.anneal {
        _ if method.resample => "raise bridge.steps, sampler.population or run.steps".into(),
        _ if variance <= 1.0 => "raise run.steps, so that about 100 samples cross".into(),
        Some(anneal) => format!(
            "about {:.0} bridge.steps would do, with 100 evolutions",
            (anneal.steps as f64 * variance).ceil()
        ),
        None => format!(
            "use closer rungs, or bridge.kind = \"anneal\" with at least {:.0} bridge.steps",
            variance.ceil()
        ),
    }
}

/// `stationary` says whether the fields of the first rung look like equilibrium.
fn of_work(
    method: &Method,
    series: &Series<'_>,
    (bridge, stationary): (usize, bool),
    warnings: &mut Vec<String>,
) -> BridgeSummary {
    // The sum of the work in some directions over the bridges from `first` to this one.
    let total = |names: &[&str], first: usize| {
        let terms = names
            .iter()
            .flat_map(|name| (first..=bridge).filter_map(move |b| series.samples(name, &[b])));
        combine(terms.map(|samples| (1.0, samples)))
    };
    let acceptance = |first: usize| {
        let work = total(&[tables::FORWARD_WORK, tables::BACKWARD_WORK], first);
        series.estimate(&Observable::mean(map(&work, |work| (-work).exp().min(1.0))), true)
    };
    let swaps = method.kind == SamplerKind::Exchange;
    let names = [tables::FORWARD_WORK, tables::BACKWARD_WORK];
    let works = total(&names[..if swaps { 2 } else { 1 }], bridge);
    let work = Observable::mean(works.clone());
    let mean_of = |name| series.estimate(&Observable::mean(series.samples(name, &[bridge])?), true);
    if work.samples() == 0 {
        return BridgeSummary::default();
    }
    let mut summary = BridgeSummary {
        attempts: work.samples(),
        work: series.estimate(&work, true),
        work_variance: series.estimate(&work.variance(), true),
        heat: mean_of(tables::HEAT[0]),
        log_jacobian: mean_of(tables::LOG_JACOBIAN[0]),
        works: works.concat(),
        ..BridgeSummary::default()
    };
    if swaps {
        summary.acceptance = acceptance(bridge);
        return summary;
    }
    let accumulated = total(&[tables::FORWARD_WORK], 0);
    let (mut weights, accumulated) = (Weights::new(&accumulated), Observable::mean(accumulated));
    let (delta_f, trusted) = (weights.free_energy(), series.are_spread(&weights));
    if !trusted {
        let remedy = remedy(method, accumulated.variance().value);
        warnings.push(format!("rung {}: a few weights dominate; {remedy}", bridge + 1));
    }
    let trusted = trusted && stationary;
    // Resampling evens out the weights within a population, so only those of populations say anything.
    if method.resample {
        weights = series.pooled_weights(&weights);
    }
    summary.kl = series.estimate(&accumulated.minus(&delta_f), trusted);
    summary.delta_f = series.estimate(&delta_f, trusted);
    summary.ess = series.estimate(&weights.effective_fraction(), trusted);
    if method.kind == SamplerKind::Metropolis && bridge + 2 == method.rungs.len() {
        summary.acceptance = acceptance(0);
    }
    summary
}
