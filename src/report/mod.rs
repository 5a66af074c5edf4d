//! From histories to results: `summary.json`, and the table on the terminal.

mod bridges;
mod estimate;
mod rungs;
mod table;

use serde::{Deserialize, Serialize};

pub use bridges::BridgeSummary;
pub use estimate::Estimate;
pub use rungs::RungSummary;

use crate::io::History;
use crate::sampler::Method;
use estimate::Series;
use rungs::RungAverages;

/// Wall time times cores, over all restarts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CoreSeconds {
    /// Everything, start-up included.
    pub total: f64,
    /// Training in this output folder.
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

/// What a summary says that the histories do not.
#[derive(Clone, Debug, Serialize)]
pub struct Facts {
    /// Steps done after thermalisation.
    pub steps: u64,
    /// A hash of all chains' final links.
    pub fingerprint: String,
    /// The hash of the model, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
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
    /// Core-seconds of updates and bridges per independent sample of `Q^2` on the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_sample: Option<Estimate>,
    /// What a user should know before trusting the numbers.
    pub warnings: Vec<String>,
}

impl Summary {
    /// Analyses the `history` of a run of `method`.
    pub fn new(method: &Method, history: &History, facts: Facts) -> Self {
        let measurements = Series::new(history, crate::sampler::tables::MEASURE_STEP);
        let mut warnings = Vec::new();
        let averages: Vec<RungAverages> = (0..method.rungs.len())
            .map(|rung| RungAverages::new(method, &measurements, rung, &mut warnings))
            .collect();
        let seconds = facts.core_seconds.update + facts.core_seconds.bridge;
        Self {
            format: "lqflow summary",
            format_version: 1,
            version: env!("CARGO_PKG_VERSION"),
            facts,
            rungs: averages.iter().map(|averages| averages.summary(&measurements)).collect(),
            bridges: bridges::summarize(method, history, (&averages, &measurements)),
            cost_per_sample: averages.last().and_then(|target| target.cost_per_sample(seconds)),
            warnings,
        }
    }
}
