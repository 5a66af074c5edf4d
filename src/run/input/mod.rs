//! The input file, and what it asks for. `docs/input.md` is their reference.

mod check;
mod keys;
mod parse;
mod resolved;
mod rules;
mod table;
mod tuning;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Planner;
use crate::bridge::{Anneal, Local, Protocol};
use crate::flow::{Architecture, LayerKind};
use crate::lattice::Size;
use crate::observe::{Measurement, Stepping, time_past_t0};
use crate::sampler::{Method, SamplerKind};
use crate::simd::{Level, Real};
use crate::theory::{Boundary, DefectShape, MAX_PATCH, Patch, Rung, Theory};
use crate::train::{Evolution, Training};
use crate::update::Update;
use keys::{
    BridgeKeys, Count, Extents, FlowTime, FlowedRungs, LadderKeys, LatticeKeys, MeasureKeys,
    ParallelKeys, ProtocolKind, SamplerKeys, TrainKeys,
};
pub(super) use keys::{BridgeKind, Precision, RunKeys};

/// The evolutions of a pilot, which give the variance in each part of the protocol to 20%.
const PILOT_EVOLUTIONS: u64 = 48;

/// The most rungs of a ladder, and the most steps of a bridge. Steps over all bridges are numbered
/// in 32 bits, for their random numbers.
const MOST_RUNGS: usize = 1024;
const MOST_STEPS: usize = 4_000_000;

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
    parallel: ParallelKeys,
}

impl Input {
    /// The steps between rounds of bridges.
    pub(super) fn bridge_every(&self) -> u64 {
        self.sampler.every.unwrap_or(if self.sampler.kind == SamplerKind::Metropolis {
            1
        } else {
            10
        })
    }

    /// The rounds of swaps that follow each other then.
    pub(super) fn rounds(&self) -> u64 {
        self.sampler.rounds.unwrap_or(1)
    }

    /// The extent of a patch with up to `margin` more sites than the defect.
    fn extent_within(&self, margin: usize) -> usize {
        (self.defect_size().next_multiple_of(2) + margin).min(self.shortest_extent()).min(MAX_PATCH)
    }

    /// That patch, if it holds the defect.
    fn patch_within(&self, margin: usize) -> Option<Patch> {
        let (defect_size, extent) = (self.defect_size(), self.extent_within(margin));
        (defect_size > 0 && extent >= defect_size + 2).then_some(Patch { extent, defect_size })
    }

    fn local(&self) -> Option<Local> {
        let steps = self.sampler.local.unwrap_or(0);
        self.patch_within(4).filter(|_| steps > 0).map(|patch| Local { steps, patch })
    }

    /// The steps between measurements.
    pub(super) fn measure_every(&self) -> u64 {
        let with_bridges =
            matches!(self.sampler.kind, SamplerKind::Jarzynski | SamplerKind::Metropolis);
        self.measure.every.unwrap_or(if with_bridges { self.bridge_every() } else { 10 })
    }

    /// `"cold"`, `"hot"` or a path. No proposal would ever replace a cold field under `metropolis`.
    pub(super) fn start(&self) -> &str {
        self.run.start.as_deref().unwrap_or(if self.sampler.kind == SamplerKind::Metropolis {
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

    fn theory(&self) -> Theory {
        Theory {
            size: self.lattice.size.size(),
            boundary: self.lattice.boundary,
            defect_size: self.defect_size(),
            defect_shape: self.lattice.defect_shape,
        }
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
            slices: self.measure.slices.unwrap_or(self.lattice.boundary == Boundary::Open),
            wilson_loops: self.measure.wilson_loops,
        };
        Method {
            kind: self.sampler.kind,
            theory: self.theory(),
            rungs: self.rungs(),
            update: self.update,
            anneal: self.anneal(),
            local: self.local(),
            translate: self.sampler.translate.unwrap_or(false),
            population: self.population(),
            resample: self.sampler.resample.unwrap_or(self.population() > 1 && self.can_resample()),
            measurement,
            streams: self.run.streams,
            seed: self.run.seed,
        }
    }

    /// The planner of its ranks, for links of `T` in the vectors of `level`.
    pub(super) fn planner<T: Real>(&self, level: Level) -> Planner {
        Planner::new(self.lattice.size.size(), level.lanes::<T>(), self.method().chains())
            .with(self.parallel.groups, self.parallel.grid)
    }

    fn population(&self) -> usize {
        self.sampler.population.unwrap_or(if self.sampler.resample == Some(true) { 8 } else { 1 })
    }

    /// Whether there is any point between the first rung and the last at which copies are at rest.
    fn can_resample(&self) -> bool {
        self.rungs().len() > 2 || self.anneal().is_some_and(|anneal| anneal.legs() > 1)
    }

    fn anneal(&self) -> Option<Anneal> {
        let (keys, defect_size) = (&self.bridge, self.defect_size());
        let patch = match keys.patch {
            _ if keys.kind.has_layers() => self.architecture(None).patch,
            Some(extent) => {
                (extent > 0 && defect_size > 0).then_some(Patch { extent, defect_size })
            }
            None => self.patch_within(8),
        };
        let protocol = match &keys.protocol {
            ProtocolKind::Table(fractions) => {
                Protocol::from_table(fractions.clone()).unwrap_or_default()
            }
            _ => Protocol::default(),
        };
        let steps = keys
            .steps
            .and_then(Count::given)
            .unwrap_or(if patch.is_some() && !keys.kind.has_layers() { 2000 } else { 200 });
        let gain = keys.gain.unwrap_or(1.0);
        keys.kind.has_updates().then_some(Anneal {
            steps,
            protocol,
            gain,
            update: self.update,
            patch,
            antithetic: keys.antithetic.unwrap_or(self.lattice.defect_shape == DefectShape::Ball),
        })
    }

    /// The steps after thermalisation that serve as the pilot of an optimal protocol.
    pub(super) fn pilot_steps(&self) -> u64 {
        let rounds = PILOT_EVOLUTIONS.div_ceil((self.run.streams * self.population()) as u64);
        if self.bridge.protocol == ProtocolKind::Optimal { rounds * self.bridge_every() } else { 0 }
    }

    /// The steps before the first that counts.
    pub(super) fn lead_in(&self) -> u64 {
        self.run.thermalize + self.pilot_steps()
    }

    /// The extents of the lattice on which the vacuum is sampled too, if the pressure is wanted.
    pub(super) fn vacuum_size(&self) -> Option<Size> {
        self.lattice.vacuum_size.map(Extents::size)
    }

    /// The same run on that lattice, into `output`, with the `model` of this one if it has layers.
    pub(super) fn vacuum(&self, output: &Path, model: &Path) -> Option<Self> {
        let mut vacuum = self.clone();
        vacuum.lattice.size = vacuum.lattice.vacuum_size.take()?;
        // Other random numbers make the two independent.
        vacuum.run.seed ^= 1 << 62;
        vacuum.run.output = output.to_owned();
        vacuum.run.start.take_if(|start| start != "hot");
        (vacuum.run.save_every, vacuum.parallel.grid) = (None, None);
        (vacuum.measure.flow_time, vacuum.measure.wilson_loops) = (FlowTime::At(0.0), 0);
        vacuum.bridge.model = self.bridge.kind.has_layers().then(|| model.display().to_string());
        Some(vacuum)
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
        let extent = extent.unwrap_or(self.extent_within(4));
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
        // A defect's coupling goes all the way from 0, where the best layers change quickly.
        let [steps, knots] = if architecture.patch.is_some() { [16, 4] } else { [4, 1] };
        let evolution = Evolution {
            steps: self.train.steps.unwrap_or(steps),
            knots: self.train.knots.unwrap_or(knots),
        };
        let evolution = (self.bridge.kind == BridgeKind::Snf).then_some(evolution);
        let (seed, defect_shape) = (self.run.seed, self.lattice.defect_shape);
        Training { size, batch, epochs, learning_rate, seed, from, evolution, defect_shape }
    }
}
