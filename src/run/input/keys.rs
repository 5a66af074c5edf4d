//! The keys of an input, table by table. Those whose default depends on others are options.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::flow::LayerKind;
use crate::io::gauge::GaugeFormat;
use crate::lattice::Size;
use crate::sampler::SamplerKind;
use crate::theory::{Boundary, DefectShape};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected four whole numbers [x, y, z, t], or one for a hypercube")]
pub(super) enum Extents {
    Hypercube(usize),
    Box(Size),
}

impl Extents {
    pub(super) fn size(self) -> Size {
        match self {
            Self::Hypercube(extent) => [extent; 4],
            Self::Box(size) => size,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LatticeKeys {
    pub(super) size: Extents,
    pub(super) beta: Option<f64>,
    #[serde(default)]
    pub(super) boundary: Boundary,
    pub(super) defect_size: Option<usize>,
    #[serde(default)]
    pub(super) defect_shape: DefectShape,
    pub(super) vacuum_size: Option<Extents>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LadderKeys {
    pub(super) beta: Option<Vec<f64>>,
    pub(super) defect_beta: Option<Vec<f64>>,
    pub(super) rungs: Option<Count>,
}

/// A number that a pilot can choose.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a whole number, or \"auto\"")]
pub(super) enum Count {
    Auto,
    #[serde(untagged)]
    Given(usize),
}

impl Count {
    pub(super) fn given(self) -> Option<usize> {
        match self {
            Self::Auto => None,
            Self::Given(count) => Some(count),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SamplerKeys {
    #[serde(default)]
    pub(super) kind: SamplerKind,
    pub(super) population: Option<usize>,
    pub(super) resample: Option<bool>,
    pub(super) every: Option<u64>,
    pub(super) rounds: Option<u64>,
    pub(super) local: Option<usize>,
    pub(super) translate: Option<bool>,
    pub(super) acceptance: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::run) enum BridgeKind {
    #[default]
    None,
    Flow,
    Anneal,
    Snf,
}

impl BridgeKind {
    pub(in crate::run) fn has_layers(self) -> bool {
        matches!(self, Self::Flow | Self::Snf)
    }

    pub(super) fn has_updates(self) -> bool {
        matches!(self, Self::Anneal | Self::Snf)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "lowercase",
    expecting = "expected \"linear\", \"optimal\", or a list of fractions"
)]
pub(super) enum ProtocolKind {
    #[default]
    Linear,
    Optimal,
    #[serde(untagged)]
    Table(Vec<f64>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::run) struct BridgeKeys {
    pub(in crate::run) kind: BridgeKind,
    pub(super) steps: Option<Count>,
    pub(super) protocol: ProtocolKind,
    pub(super) antithetic: Option<bool>,
    pub(super) gain: Option<f64>,
    pub(super) layer: Option<LayerKind>,
    pub(super) passes: Option<usize>,
    pub(super) smearing: Option<usize>,
    pub(super) mask: Option<usize>,
    pub(super) patch: Option<usize>,
    pub(in crate::run) model: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::run) struct TrainKeys {
    pub(super) size: Option<Extents>,
    pub(super) batch: usize,
    pub(super) epochs: usize,
    pub(super) learning_rate: f64,
    pub(super) steps: Option<usize>,
    pub(super) knots: Option<usize>,
    pub(in crate::run) from: Option<String>,
}

impl Default for TrainKeys {
    fn default() -> Self {
        Self {
            size: None,
            batch: 2,
            epochs: 600,
            learning_rate: 0.04,
            steps: None,
            knots: None,
            from: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a number, or \"t0\"")]
pub(super) enum FlowTime {
    T0,
    #[serde(untagged)]
    At(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FlowedRungs {
    Physical,
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MeasureKeys {
    pub(super) every: Option<u64>,
    pub(super) flow_time: FlowTime,
    pub(super) flow_end: Option<f64>,
    pub(super) flow_step: Option<f64>,
    pub(super) rungs: FlowedRungs,
    pub(super) slices: Option<bool>,
    pub(super) wilson_loops: usize,
}

impl Default for MeasureKeys {
    fn default() -> Self {
        Self {
            every: None,
            flow_time: FlowTime::T0,
            flow_end: None,
            flow_step: None,
            rungs: FlowedRungs::Physical,
            slices: None,
            wilson_loops: 0,
        }
    }
}

/// The precision of the links.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::run) enum Precision {
    Double,
    Single,
}

/// A duration written like `"1h 30m"`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(in crate::run) struct Span(pub(in crate::run) Duration);

impl TryFrom<String> for Span {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        humantime::parse_duration(&text)
            .map(Self)
            .map_err(|cause| format!("{cause}; write it like \"10m\" or \"1h 30m\""))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::run) struct RunKeys {
    pub(in crate::run) seed: u64,
    pub(super) start: Option<String>,
    pub(in crate::run) thermalize: u64,
    pub(in crate::run) steps: u64,
    pub(super) streams: usize,
    pub(in crate::run) precision: Precision,
    pub(in crate::run) output: PathBuf,
    pub(in crate::run) checkpoint_every: Span,
    pub(in crate::run) walltime: Option<Span>,
    pub(in crate::run) save_every: Option<u64>,
    pub(in crate::run) save_format: GaugeFormat,
}

impl Default for RunKeys {
    fn default() -> Self {
        Self {
            seed: 1,
            start: None,
            thermalize: 500,
            steps: 2000,
            streams: 1,
            precision: Precision::Double,
            output: PathBuf::new(),
            checkpoint_every: Span(Duration::from_secs(600)),
            walltime: None,
            save_every: None,
            save_format: GaugeFormat::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::run) struct ParallelKeys {
    pub(in crate::run) groups: Option<usize>,
    pub(in crate::run) grid: Option<Size>,
}
