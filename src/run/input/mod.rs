//! The input file: its keys and defaults. `docs/input.md` is their reference.

mod check;
mod parse;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::flow::{Architecture, LayerKind, Patch};
use crate::lattice::Size;
use crate::observe::{Stepping, time_past_t0};
use crate::sampler::{Measurement, Method, SamplerKind};
use crate::theory::{Boundary, Rung, Theory};
use crate::train::Training;
use crate::update::Update;

/// The first line of the copy of an input in an output folder.
pub(super) const HEADER: &str = "# lqflow input, format version 1\n";

/// How a model that is built into the program is named.
pub(super) const BUILTIN: &str = "builtin:";

/// A checked input. Keys whose default depends on other keys are options with a method of the same
/// name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    lattice: LatticeKeys,
    #[serde(default)]
    ladder: LadderKeys,
    #[serde(default)]
    update: Update,
    #[serde(default)]
    sampler: SamplerKeys,
    #[serde(default)]
    pub(super) bridge: BridgeKeys,
    #[serde(default)]
    pub(super) train: TrainKeys,
    #[serde(default)]
    measure: MeasureKeys,
    #[serde(default)]
    pub(super) run: RunKeys,
    #[serde(default)]
    pub(super) parallel: ParallelKeys,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected four whole numbers [x, y, z, t], or one for a hypercube")]
enum Extents {
    Hypercube(usize),
    Box(Size),
}

impl Extents {
    fn size(self) -> Size {
        match self {
            Self::Hypercube(extent) => [extent; 4],
            Self::Box(size) => size,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LatticeKeys {
    size: Extents,
    beta: Option<f64>,
    #[serde(default)]
    boundary: Boundary,
    defect_size: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LadderKeys {
    beta: Option<Vec<f64>>,
    defect_beta: Option<Vec<f64>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SamplerKeys {
    kind: Option<SamplerKind>,
    every: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BridgeKind {
    #[default]
    None,
    Flow,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BridgeKeys {
    pub(super) kind: BridgeKind,
    layer: Option<LayerKind>,
    passes: Option<usize>,
    smearing: Option<usize>,
    mask: Option<usize>,
    patch: Option<usize>,
    pub(super) model: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TrainKeys {
    size: Option<Extents>,
    batch: usize,
    epochs: usize,
    learning_rate: f64,
    pub(super) from: Option<String>,
}

impl Default for TrainKeys {
    fn default() -> Self {
        Self { size: None, batch: 2, epochs: 600, learning_rate: 0.04, from: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a number, or \"t0\"")]
enum FlowTime {
    T0,
    #[serde(untagged)]
    At(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FlowedRungs {
    Physical,
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MeasureKeys {
    every: Option<u64>,
    flow_time: FlowTime,
    flow_end: Option<f64>,
    flow_step: Option<f64>,
    rungs: FlowedRungs,
}

impl Default for MeasureKeys {
    fn default() -> Self {
        Self {
            every: None,
            flow_time: FlowTime::T0,
            flow_end: None,
            flow_step: None,
            rungs: FlowedRungs::Physical,
        }
    }
}

/// The precision of the links.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Precision {
    Double,
    Single,
}

/// A duration written like `"1h 30m"`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Span(pub(super) Duration);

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
pub(super) struct RunKeys {
    seed: u64,
    start: Option<String>,
    pub(super) thermalize: u64,
    pub(super) steps: u64,
    streams: usize,
    pub(super) precision: Precision,
    pub(super) output: PathBuf,
    pub(super) checkpoint_every: Span,
    pub(super) walltime: Option<Span>,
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
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ParallelKeys {
    pub(super) groups: Option<usize>,
    pub(super) grid: Option<Size>,
}

impl Input {
    fn sampler_kind(&self) -> SamplerKind {
        let has_ladder = self.ladder.beta.is_some() || self.ladder.defect_beta.is_some();
        self.sampler.kind.unwrap_or(if has_ladder {
            SamplerKind::Exchange
        } else {
            SamplerKind::Chain
        })
    }

    /// The steps between rounds of bridges.
    pub(super) fn bridge_every(&self) -> u64 {
        self.sampler.every.unwrap_or(if self.sampler_kind() == SamplerKind::Metropolis {
            1
        } else {
            10
        })
    }

    /// The steps between measurements.
    pub(super) fn measure_every(&self) -> u64 {
        let with_bridges =
            matches!(self.sampler_kind(), SamplerKind::Jarzynski | SamplerKind::Metropolis);
        self.measure.every.unwrap_or(if with_bridges { self.bridge_every() } else { 10 })
    }

    /// `"cold"`, `"hot"` or a path. No proposal would ever replace a cold field under `metropolis`.
    pub(super) fn start(&self) -> &str {
        self.run.start.as_deref().unwrap_or(if self.sampler_kind() == SamplerKind::Metropolis {
            "hot"
        } else {
            "cold"
        })
    }

    fn rungs(&self) -> Vec<Rung> {
        let beta = self.lattice.beta.unwrap_or_default();
        match (&self.ladder.beta, &self.ladder.defect_beta) {
            (Some(betas), _) => betas.iter().copied().map(Rung::uniform).collect(),
            (_, Some(betas)) => {
                betas.iter().map(|&defect_beta| Rung { beta, defect_beta }).collect()
            }
            _ => vec![Rung::uniform(beta)],
        }
    }

    fn defect_size(&self) -> usize {
        self.ladder.defect_beta.as_ref().map_or(0, |_| self.lattice.defect_size.unwrap_or(2))
    }

    fn flow_end(&self) -> f64 {
        let finest = self.rungs().iter().map(|rung| rung.beta).fold(0.0, f64::max);
        match self.measure.flow_time {
            FlowTime::At(time) => time,
            FlowTime::T0 => self
                .measure
                .flow_end
                .unwrap_or_else(|| time_past_t0(finest, self.lattice.size.size())),
        }
    }

    /// What it asks to sample.
    pub fn method(&self) -> Method {
        let stepping = self.measure.flow_step.map_or(Stepping::Adaptive, Stepping::Fixed);
        let measurement = Measurement {
            times: if self.flow_end() > 0.0 { stepping.grid(self.flow_end()) } else { Vec::new() },
            stepping,
            all_rungs: self.measure.rungs == FlowedRungs::All,
            charge_at_t0: self.measure.flow_time == FlowTime::T0,
        };
        Method {
            kind: self.sampler_kind(),
            theory: Theory {
                size: self.lattice.size.size(),
                boundary: self.lattice.boundary,
                defect_size: self.defect_size(),
            },
            rungs: self.rungs(),
            update: self.update,
            measurement,
            streams: self.run.streams,
            seed: self.run.seed,
        }
    }

    fn shortest_extent(&self) -> usize {
        self.lattice.size.size().into_iter().min().unwrap_or(0)
    }

    /// The architecture of its flows. Keys that are left out are as in `base`, if that is given.
    pub(super) fn architecture(&self, base: Option<&Architecture>) -> Architecture {
        let (keys, defect_size) = (&self.bridge, self.defect_size());
        let layer = keys.layer.or(base.map(|base| base.layer)).unwrap_or(LayerKind::Residual);
        let smearing = keys.smearing.or(base.map(|base| base.smearing)).unwrap_or(2);
        let extent = keys.patch.or(base.and_then(|base| base.patch).map(|patch| patch.extent));
        let extent =
            extent.unwrap_or((defect_size.next_multiple_of(2) + 4).min(self.shortest_extent()));
        Architecture {
            layer,
            passes: keys.passes.or(base.map(|base| base.passes)).unwrap_or(1),
            smearing: if layer == LayerKind::Stout { 0 } else { smearing },
            mask: keys.mask.or(base.map(|base| base.mask)).unwrap_or(2),
            patch: (defect_size > 0).then_some(Patch { extent, defect_size }),
        }
    }

    /// The training of flows of `architecture`, starting from the model with the hash `from`.
    pub(super) fn training(&self, architecture: &Architecture, from: Option<String>) -> Training {
        let largest = architecture.patch.map_or(4, |patch| patch.extent + 2);
        let TrainKeys { size, batch, epochs, learning_rate, .. } = self.train;
        let size =
            size.map_or(self.lattice.size.size().map(|extent| extent.min(largest)), Extents::size);
        Training { size, batch, epochs, learning_rate, seed: self.run.seed, from }
    }

    /// The same input with every default written out.
    fn explicit(&self, architecture: Option<&Architecture>) -> Self {
        let mut input = self.clone();
        input.lattice.size = Extents::Box(self.lattice.size.size());
        input.lattice.beta = self.lattice.beta.filter(|_| self.ladder.beta.is_none());
        input.lattice.defect_size = Some(self.defect_size());
        input.sampler =
            SamplerKeys { kind: Some(self.sampler_kind()), every: Some(self.bridge_every()) };
        input.measure.every = Some(self.measure_every());
        input.measure.flow_end = Some(self.flow_end());
        input.run.start = Some(self.start().to_owned());
        if let Some(architecture) = architecture {
            let Architecture { layer, passes, smearing, mask, patch } = *architecture;
            let bridge = &mut input.bridge;
            (bridge.layer, bridge.passes, bridge.smearing) =
                (Some(layer), Some(passes), Some(smearing));
            (bridge.mask, bridge.patch) = (Some(mask), patch.map(|patch| patch.extent));
            input.train.size = Some(Extents::Box(self.training(architecture, None).size));
        }
        input
    }
}
