//! From histories to results: `summary.json`, `report.html`, CSV, and the table on the terminal.

mod averages;
mod bridges;
mod charge;
mod chart;
mod estimate;
mod export;
mod figures;
mod page;
mod pressure;
mod rungs;
mod scale;
mod table;
mod trips;

use serde::{Deserialize, Serialize};

pub use bridges::BridgeSummary;
pub use charge::Charge;
pub use estimate::{Correlation, Estimate};
pub use export::csv_files;
pub use page::{Page, comparison_page};
pub use pressure::Pressure;
pub use rungs::RungSummary;
pub use scale::{FlowEnergy, Scales};
pub use table::{Grid, comparison};
pub use trips::RoundTrips;

use crate::bridge::Protocol;
use crate::io::History;
use crate::sampler::{Method, tables};
use averages::Averages;
use estimate::Series;

/// Wall time times cores, over all restarts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CoreSeconds {
    /// Everything, start-up included.
    pub total: f64,
    /// Training in this output folder, and pilots.
    pub train: f64,
    /// The updates and bridges of thermalisation.
    pub thermalize: f64,
    /// Updates.
    pub update: f64,
    /// Bridges.
    pub bridge: f64,
    /// Measurements.
    pub measure: f64,
    /// Checkpoints and histories.
    pub io: f64,
}

impl std::ops::AddAssign for CoreSeconds {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.train += other.train;
        self.thermalize += other.thermalize;
        self.update += other.update;
        self.bridge += other.bridge;
        self.measure += other.measure;
        self.io += other.io;
    }
}

/// What a summary says that the histories do not.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Facts {
    /// Steps done after thermalisation.
    pub steps: u64,
    /// How many of them the analysis leaves out, if any.
    pub discarded: Option<u64>,
    /// A hash of all chains' final links.
    pub fingerprint: Option<String>,
    /// The hash of the model, if there is one.
    pub model: Option<String>,
    /// The protocol of each bridge, if a pilot has tuned them.
    pub protocols: Option<Vec<Protocol>>,
    /// The cost.
    pub core_seconds: CoreSeconds,
}

/// The results of a run. What was not measured is absent.
#[derive(Debug, Serialize)]
pub struct Summary {
    format: &'static str,
    format_version: u32,
    /// The version of the program that made it.
    pub version: &'static str,
    /// The state of the run.
    #[serde(flatten)]
    pub facts: Facts,
    /// One for each rung.
    pub rungs: Vec<RungSummary>,
    /// One for each pair of neighbouring rungs.
    pub bridges: Vec<BridgeSummary>,
    /// Under `exchange`, the round trips of the replicas.
    pub round_trips: Option<RoundTrips>,
    /// The pressure on each rung after the first, if the vacuum has been subtracted.
    pub pressure: Option<Vec<Pressure>>,
    /// Core-seconds of updates and bridges per independent sample of `Q^2` on the target.
    pub cost_per_sample: Option<Estimate>,
    /// What a user should know before trusting the numbers.
    pub warnings: Vec<String>,
}

impl Summary {
    /// Analyses the `histories` of independent jobs of one `method`.
    pub fn new(method: &Method, histories: &[History], facts: Facts) -> Self {
        let [rounds, measurements] = [tables::BRIDGE_STEP, tables::MEASURE_STEP]
            .map(|steps| Series::new(method, histories, steps));
        let mut warnings = Vec::new();
        let mut rungs = Vec::<RungSummary>::new();
        for rung in 0..method.rungs.len() {
            let mut averages = Averages::new(method, &measurements, rung);
            // Weighted samples are only as good as the chain that they come from.
            averages.trusted &= averages.works.is_none() || rungs[0].trusted;
            rungs.push(RungSummary::new(averages, &mut |text| {
                warnings.push(format!("rung {rung}: {text}"))
            }));
        }
        let kept =
            1.0 - facts.discarded.map_or(0.0, |discarded| discarded as f64 / facts.steps as f64);
        let seconds = kept * (facts.core_seconds.update + facts.core_seconds.bridge);
        Self {
            format: "lqflow summary",
            format_version: 1,
            version: env!("CARGO_PKG_VERSION"),
            facts,
            bridges: bridges::summarize(method, [&rounds, &measurements], &rungs, &mut warnings),
            round_trips: RoundTrips::new(method, &rounds),
            pressure: None,
            cost_per_sample: rungs
                .last()
                .and_then(|target| target.charge.as_ref()?.cost_per_sample(seconds)),
            rungs,
            warnings,
        }
    }
}
