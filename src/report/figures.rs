//! The figures of a report.

use super::chart::Chart;
use super::estimate::Series;
use super::{Charge, Estimate, Page, RungSummary};
use crate::sampler::tables;
use crate::stats::Weights;

/// The most streams, or replicas, whose histories are drawn.
const MOST_HISTORIES: usize = 4;

fn mark(position: f64, estimate: Option<Estimate>) -> Option<[f64; 3]> {
    estimate.map(|estimate| [position, estimate.mean, estimate.error])
}

/// The outline of the density of weighted `samples`, in bins centred on multiples of `width`.
fn histogram(samples: &[(f64, f64)], width: f64) -> Vec<(f64, f64)> {
    let mut bins = std::collections::BTreeMap::<i64, f64>::new();
    samples
        .iter()
        .for_each(|(x, weight)| *bins.entry((x / width).round() as i64).or_default() += weight);
    let norm = width * bins.values().sum::<f64>();
    let outline = |(&bin, weight): (&i64, &f64)| {
        let [left, right] = [-0.5, 0.5].map(|side| (bin as f64 + side) * width);
        [(left, 0.0), (left, weight / norm), (right, weight / norm), (right, 0.0)]
    };
    bins.iter().flat_map(outline).collect()
}

fn of_charge(name: &str, charge: &Charge, series: &Series<'_>, first_step: f64) -> [Chart; 3] {
    let mut history =
        Chart::new(format!("Q on {name}, at flow time {:.2}", charge.flow_time), ["step", "Q"]);
    for (stream, values) in charge.history.iter().enumerate().take(MOST_HISTORIES) {
        let label =
            if charge.history.len() > 1 { format!("stream {stream}") } else { String::new() };
        history = history.line(
            label,
            values.iter().enumerate().map(|(k, &q)| (first_step + k as f64 * series.spacing, q)),
        );
    }

    let values = charge.history.concat();
    let weights = charge.works.as_ref().map(|works| Weights::new(works).scaled().concat());
    let weights = weights.unwrap_or_else(|| vec![1.0; values.len()]);
    let widest = values.iter().fold(0.0, |widest, q| q.abs().max(widest));
    let weighted: Vec<_> = values.into_iter().zip(weights).collect();
    let density = Chart::new(format!("Distribution of Q on {name}"), ["Q", "density"])
        .line("", histogram(&weighted, (widest / 8.0).ceil().max(1.0) / 4.0));

    let mut windows = Chart::new(
        format!("Autocorrelation on {name}"),
        ["summation window, in steps", "tau_int, in steps"],
    );
    let longest = [charge.q, charge.q2]
        .iter()
        .flatten()
        .filter_map(Estimate::tau_int)
        .fold(0.0, |longest, tau| tau.mean.max(longest));
    for (label, moment) in ["Q", "Q^2"].into_iter().zip(&charge.moments.0) {
        let sums = series
            .pooled(moment)
            .tau_by_window()
            .into_iter()
            .take((15.0 * longest / series.spacing) as usize + 10);
        windows = windows.line(
            label,
            sums.enumerate()
                .map(|(window, sum)| (window as f64 * series.spacing, sum * series.spacing)),
        );
    }
    [history, density, windows]
}

impl Page<'_> {
    fn series(&self, steps: &str) -> (Series<'_>, f64) {
        let first = self
            .histories
            .iter()
            .find_map(|history| history.get(steps))
            .map_or(0.0, |table| table.values()[0]);
        (Series::new(self.method, self.histories, steps), first)
    }

    pub(super) fn topology(&self) -> Vec<Chart> {
        let (series, first_step) = self.series(tables::MEASURE_STEP);
        let of_rung = |(rung, summary): (usize, &RungSummary)| {
            Some(of_charge(&format!("rung {rung}"), summary.charge.as_ref()?, &series, first_step))
        };
        self.summary.rungs.iter().enumerate().rev().filter_map(of_rung).flatten().collect()
    }

    pub(super) fn observables(&self) -> Vec<Chart> {
        let (series, first_step) = self.series(tables::MEASURE_STEP);
        let mut plaquette = Chart::new("Plaquette on the target", ["step", "plaquette"]);
        for values in series
            .samples(tables::PLAQUETTE, &[self.method.measured_rungs().len() - 1])
            .iter()
            .flatten()
            .take(MOST_HISTORIES)
        {
            plaquette = plaquette.line(
                "",
                values
                    .iter()
                    .enumerate()
                    .map(|(k, &value)| (first_step + k as f64 * series.spacing, value)),
            );
        }
        let target = self.summary.rungs.last();
        let flow = target.iter().flat_map(|target| target.scales.flow.iter().flatten());
        let energy = Chart::new("Wilson flow on the target", ["flow time t", "t^2 E"])
            .line("clover", flow.clone().filter_map(|point| Some((point.t, point.t2e?.mean))))
            .line("plaquette", flow.filter_map(|point| Some((point.t, point.t2e_plaquette?.mean))));
        let slices = target
            .and_then(|target| target.charge.as_ref()?.slice_energy.as_ref())
            .into_iter()
            .flatten();
        let slices = Chart::new("Flowed energy by time slice", ["time slice", "E"])
            .marks(slices.enumerate().filter_map(|(t, &energy)| mark(t as f64, Some(energy))));
        let pressure = self
            .summary
            .pressure
            .iter()
            .flatten()
            .filter_map(|point| mark(point.beta?, Some(point.pressure)));
        vec![plaquette, energy, slices, Chart::new("Pressure", ["beta", "p / T^4"]).marks(pressure)]
    }

    pub(super) fn bridges(&self) -> Vec<Chart> {
        let bridges = self.summary.bridges.iter().enumerate();
        let bars = |title: &str, axis, entry: fn(&super::BridgeSummary) -> Option<Estimate>| {
            let bar = |(number, bridge): (usize, _)| {
                entry(bridge).map(|estimate| (number.to_string(), estimate.mean, estimate.error))
            };
            Chart::new(title, ["bridge", axis]).bars(bridges.clone().filter_map(bar))
        };
        let (series, first_step) = self.series(tables::BRIDGE_STEP);
        let mut paths = Chart::new("Paths of replicas, at the start", ["step", "rung"]);
        for chain in 0..self.method.rungs.len().min(MOST_HISTORIES) {
            let rungs = series
                .samples(tables::RUNG_OF_CHAIN, &[chain])
                .into_iter()
                .flatten()
                .next()
                .unwrap_or_default();
            let path = rungs.into_iter().take(15 * self.method.rungs.len()).enumerate().map(
                |(k, rung)| (first_step + k as f64 * series.spacing, rung + 0.04 * chain as f64),
            );
            paths = paths.line("", path);
        }
        let mut charts = vec![
            bars("Acceptance", "acceptance", |bridge| bridge.acceptance),
            bars("Effective sample size", "fraction", |bridge| bridge.ess),
            paths,
        ];
        for (number, bridge) in bridges.clone() {
            if let Some(variance) = bridge.work_variance.filter(|variance| variance.mean > 0.0) {
                let works: Vec<_> = bridge.works.iter().map(|&work| (work, 1.0)).collect();
                let title = format!("Work on bridge {number}");
                charts.push(
                    Chart::new(title, ["work", "density"])
                        .line("", histogram(&works, variance.mean.sqrt() / 3.0)),
                );
            }
        }
        charts
    }

    pub(super) fn costs(&self) -> Vec<Chart> {
        let spent = &self.summary.facts.core_seconds;
        let parts = [
            ("train", spent.train),
            ("thermalize", spent.thermalize),
            ("update", spent.update),
            ("bridge", spent.bridge),
            ("measure", spent.measure),
            ("io", spent.io),
        ];
        let bars = parts.map(|(name, seconds)| (name.to_owned(), seconds, 0.0));
        let mut charts = vec![Chart::new("Where the time went", ["", "core-seconds"]).bars(bars)];
        for (name, axis) in [
            ("training/work_variance", "variance of the work"),
            ("training/ess", "effective fraction"),
        ] {
            if let Some((epochs, table)) =
                self.curves.get("training/epoch").zip(self.curves.get(name))
            {
                let curve = |chart: Chart, bridge| {
                    chart.line(
                        format!("bridge {bridge}"),
                        epochs.values().iter().copied().zip(table.column(&[bridge])),
                    )
                };
                charts.push(
                    (0..table.row_shape()[0])
                        .fold(Chart::new("Training of the model", ["epoch", axis]), curve),
                );
            }
        }
        charts
    }
}
