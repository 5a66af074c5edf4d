//! Results as tables of text, for the terminal and the report.

use std::fmt::{self, Display, Formatter};

use super::{RungSummary, Summary};

/// Rows of cells, the first being the headings.
pub struct Grid(pub(super) Vec<Vec<String>>);

/// A heading, and an entry for each row where there is one.
type Column = (String, Vec<Option<String>>);

fn column<R, X: Display>(heading: &str, rows: &[R], entry: impl Fn(&R) -> Option<X>) -> Column {
    (heading.to_owned(), rows.iter().map(|row| entry(row).map(|value| value.to_string())).collect())
}

impl Grid {
    /// The `labels` of the rows, and those `columns` that have any entry. Without one it is empty.
    fn new(labels: Column, mut columns: Vec<Column>) -> Self {
        columns.retain(|(_, entries)| entries.iter().any(Option::is_some));
        let rows = if columns.is_empty() { 0 } else { labels.1.len() + 1 };
        columns.insert(0, labels);
        let cell = |row: usize, (heading, entries): &Column| {
            row.checked_sub(1)
                .map_or(heading.as_str(), |row| entries[row].as_deref().unwrap_or("-"))
                .to_owned()
        };
        Self(
            (0..rows).map(|row| columns.iter().map(|column| cell(row, column)).collect()).collect(),
        )
    }

    fn numbered(name: &str, columns: Vec<Column>) -> Self {
        Self::new(
            column(name, &(0..columns[0].1.len()).collect::<Vec<_>>(), |&row| Some(row)),
            columns,
        )
    }
}

impl Display for Grid {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let width = |k: usize| self.0.iter().map(|row| row[k].chars().count()).max().unwrap_or(0);
        self.0.iter().try_for_each(|row| {
            let cells: Vec<_> =
                row.iter().enumerate().map(|(k, cell)| format!("{cell:0$}", width(k))).collect();
            writeln!(formatter, "{}", cells.join("  ").trim_end())
        })
    }
}

/// The cost per sample of runs, given by name, and their gain over the first.
pub fn comparison(runs: &[(String, Summary)]) -> Grid {
    fn target(run: &(String, Summary)) -> Option<&RungSummary> {
        run.1.rungs.last()
    }
    let gain = |run: &(String, Summary)| {
        let (first, own) =
            (runs[0].1.cost_per_sample?, run.1.cost_per_sample.filter(|_| run.0 != runs[0].0)?);
        let mean = first.mean / own.mean;
        Some(super::Estimate {
            mean,
            error: mean * (first.error / first.mean).hypot(own.error / own.mean),
            chain: if first.is_reliable() { own.chain } else { first.chain },
        })
    };
    let columns = vec![
        column("beta", runs, |run| target(run)?.beta),
        column("steps", runs, |run| Some(run.1.facts.steps)),
        column("plaquette", runs, |run| target(run)?.plaquette),
        column("Q^2", runs, |run| target(run)?.charge.as_ref()?.q2),
        column("tau_int(Q^2)", runs, |run| target(run)?.charge.as_ref()?.q2?.tau_int()),
        column("core-seconds per sample", runs, |run| run.1.cost_per_sample),
        column("gain", runs, gain),
    ];
    Grid::new(column("run", runs, |run| Some(run.0.clone())), columns)
}

impl Summary {
    /// The main results: on the rungs, on the bridges, and the pressure.
    pub(super) fn main_grids(&self) -> [Grid; 3] {
        let (rungs, bridges, pressure) =
            (&self.rungs, &self.bridges, self.pressure.as_deref().unwrap_or_default());
        let mut of_rungs = vec![
            column("beta", rungs, |rung| rung.beta),
            column("defect_beta", rungs, |rung| rung.defect_beta),
            column("plaquette", rungs, |rung| rung.plaquette),
            column("t0", rungs, |rung| rung.scales.t0),
            column("Q", rungs, |rung| rung.charge.as_ref()?.q),
            column("Q^2", rungs, |rung| rung.charge.as_ref()?.q2),
            column("tau_int(Q)", rungs, |rung| rung.charge.as_ref()?.q?.tau_int()),
        ];
        let custom = rungs.last().into_iter().flat_map(|target| target.custom.iter().flatten());
        of_rungs.extend(
            custom.map(|(name, _)| {
                column(name, rungs, |rung| rung.custom.as_ref()?.get(name).copied())
            }),
        );
        let of_bridges = vec![
            column("attempts", bridges, |bridge| Some(bridge.attempts)),
            column("work", bridges, |bridge| bridge.work),
            column("variance", bridges, |bridge| bridge.work_variance),
            column("acceptance", bridges, |bridge| bridge.acceptance),
            column("delta_f", bridges, |bridge| bridge.delta_f),
            column("kl", bridges, |bridge| bridge.kl),
            column("ess", bridges, |bridge| bridge.ess),
        ];
        let of_pressure = vec![
            column("T/Tc", pressure, |point| point.t_over_tc.map(|ratio| format!("{ratio:.3}"))),
            column("p/T^4", pressure, |point| Some(point.pressure)),
        ];
        [
            Grid::numbered("rung", of_rungs),
            Grid::numbered("bridge", of_bridges),
            Grid::new(column("beta", pressure, |point| point.beta), of_pressure),
        ]
    }

    /// The other results on the rungs: without the Wilson flow, and with it.
    pub(super) fn further_grids(&self) -> [Grid; 2] {
        let rungs = &self.rungs;
        let rough = vec![
            column("spatial plaquette", rungs, |rung| rung.spatial_plaquette),
            column("temporal plaquette", rungs, |rung| rung.temporal_plaquette),
            column("defect plaquette", rungs, |rung| rung.defect_plaquette),
            column("|Polyakov loop|", rungs, |rung| rung.polyakov),
            column("its susceptibility", rungs, |rung| rung.polyakov_susceptibility),
        ];
        let flowed = vec![
            column("w0", rungs, |rung| rung.scales.w0),
            column("a in fm", rungs, |rung| rung.scales.a_fm),
            column("round(Q)^2", rungs, |rung| rung.charge.as_ref()?.q2_rounded),
            column("t0^2 chi", rungs, |rung| rung.charge.as_ref()?.t0_squared_susceptibility),
            column("b2", rungs, |rung| rung.charge.as_ref()?.b2),
            column("tau_int(Q^2)", rungs, |rung| rung.charge.as_ref()?.q2?.tau_int()),
        ];
        [rough, flowed].map(|columns| Grid::numbered("rung", columns))
    }

    /// What follows the tables.
    pub(super) fn notes(&self) -> Vec<String> {
        let facts = &self.facts;
        let mut state =
            format!("{} steps, {:.0} core-seconds", facts.steps, facts.core_seconds.total);
        state.extend(facts.discarded.map(|steps| format!(", {steps} steps discarded")));
        state.extend(facts.fingerprint.as_ref().map(|hash| format!(", fingerprint {hash}")));
        let cost = self
            .cost_per_sample
            .map(|cost| format!("core-seconds per independent sample of Q^2: {cost}"));
        let trips = self.round_trips.as_ref().map(|trips| {
            let each = trips.steps.map(|steps| format!(", of {steps} steps each"));
            format!("{} round trips of replicas{}", trips.count, each.unwrap_or_default())
        });
        let doubts = self
            .main_grids()
            .iter()
            .flat_map(|grid| grid.0.iter().flatten())
            .chain(&trips)
            .any(|cell| cell.contains(")?"));
        let legend = doubts.then(|| "? marks an error that cannot be trusted".to_owned());
        [Some(state), trips, cost, legend].into_iter().flatten().collect()
    }
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.main_grids().iter().try_for_each(|grid| grid.fmt(formatter))?;
        self.notes().iter().try_for_each(|note| writeln!(formatter, "{note}"))?;
        self.warnings.iter().try_for_each(|warning| writeln!(formatter, "warning: {warning}"))
    }
}
