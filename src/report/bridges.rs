//! The statistics of the work on each bridge, and differences between its rungs.

use serde::Serialize;

use super::estimate::{Estimate, Series, are_spread, combine, map};
use super::rungs::RungAverages;
use crate::io::History;
use crate::sampler::{Method, SamplerKind, tables};
use crate::stats::{Observable, Weights};

/// The results on one bridge.
#[derive(Debug, Default, Serialize)]
pub struct BridgeSummary {
    /// The number of crossings or swap attempts.
    pub attempts: usize,
    /// The forward work; under `exchange`, the forward plus the backward work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Estimate>,
    /// Its variance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_variance: Option<Estimate>,
    /// The mean of `min(1, exp(-work))`. Under `metropolis` the last bridge has that of the ladder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<Estimate>,
    /// `-ln(Z_next / Z_first)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_f: Option<Estimate>,
    /// The mean work from the first rung, less `delta_f`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kl: Option<Estimate>,
    /// The effective fraction of the samples on the next rung.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ess: Option<Estimate>,
    /// The plaquette on the upper rung less that on the lower, with their correlation in the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plaquette_difference: Option<Estimate>,
    /// The same for `<Q^2>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q2_difference: Option<Estimate>,
    /// The same for `t0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub t0_difference: Option<Estimate>,
}

pub(super) fn summarize(
    method: &Method,
    history: &History,
    (rungs, measurements): (&[RungAverages], &Series<'_>),
) -> Vec<BridgeSummary> {
    let series = Series::new(history, tables::BRIDGE_STEP);
    let summary = |(bridge, pair): (usize, &[RungAverages])| {
        let (lower, upper) = (&pair[0], &pair[1]);
        let difference = |lower: Option<&Observable>, upper: Option<&Observable>, trusted: bool| {
            measurements
                .estimate(&upper?.minus(lower?), trusted && pair.iter().all(|rung| rung.trusted))
        };
        let charges = lower.charge.as_ref().zip(upper.charge.as_ref());
        BridgeSummary {
            plaquette_difference: difference(
                lower.plaquette.as_ref(),
                upper.plaquette.as_ref(),
                true,
            ),
            q2_difference: charges
                .and_then(|(a, b)| difference(Some(&a.q2), Some(&b.q2), a.moves() && b.moves())),
            t0_difference: difference(lower.t0.as_ref(), upper.t0.as_ref(), true),
            ..of_work(method, &series, bridge)
        }
    };
    rungs.windows(2).enumerate().map(summary).collect()
}

fn of_work(method: &Method, series: &Series<'_>, bridge: usize) -> BridgeSummary {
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
    let work = Observable::mean(total(&names[..if swaps { 2 } else { 1 }], bridge));
    if work.samples() == 0 {
        return BridgeSummary::default();
    }
    let mut summary = BridgeSummary {
        attempts: work.samples(),
        work: series.estimate(&work, true),
        work_variance: series.estimate(&work.variance(), true),
        ..BridgeSummary::default()
    };
    if swaps {
        summary.acceptance = acceptance(bridge);
        return summary;
    }
    let accumulated = total(&[tables::FORWARD_WORK], 0);
    let weights = Weights::new(&accumulated);
    let (delta_f, trusted) = (weights.free_energy(), are_spread(&weights));
    summary.kl = series.estimate(&Observable::mean(accumulated).minus(&delta_f), trusted);
    summary.delta_f = series.estimate(&delta_f, trusted);
    summary.ess = series.estimate(&weights.effective_fraction(), trusted);
    if method.kind == SamplerKind::Metropolis && bridge + 2 == method.rungs.len() {
        summary.acceptance = acceptance(0);
    }
    summary
}
