//! An input with every default written out, as its output folder keeps it.

use std::path::Path;

use toml::{Table, Value};

use super::keys::{Count, Extents, SamplerKeys};
use super::table::Keys;
use super::{HEADER, Input};
use crate::error::{Error, Result};
use crate::flow::Architecture;
use crate::train::Training;

/// Keys, and whole tables, that may change when a run resumes. A model is compared by its hash.
const FREE: [&str; 9] = [
    "run.save_every",
    "run.save_format",
    "run.steps",
    "run.output",
    "run.checkpoint_every",
    "run.walltime",
    "parallel",
    "bridge.model",
    "train",
];

impl Input {
    /// The same input with every default written out.
    pub(in crate::run) fn explicit(&self, architecture: Option<&Architecture>) -> Self {
        let (mut input, method) = (self.clone(), self.method());
        input.lattice.size = Extents::Box(self.lattice.size.size());
        input.lattice.beta = self.lattice.beta.filter(|_| self.ladder.beta.is_none());
        input.lattice.defect_size = Some(self.defect_size());
        input.sampler = SamplerKeys {
            kind: self.sampler.kind,
            every: Some(self.bridge_every()),
            population: Some(method.population),
            resample: Some(method.resample),
            rounds: Some(self.rounds()),
            local: Some(method.local.map_or(0, |local| local.steps)),
            translate: Some(method.translate),
            acceptance: Some(self.acceptance()),
        };
        input.measure.slices = Some(method.measurement.slices);
        input.measure.every = Some(self.measure_every());
        input.measure.flow_end = Some(self.flow_end());
        input.run.start = Some(self.start().to_owned());
        if let Some(anneal) = method.anneal {
            input.bridge.steps = self.bridge.steps.or(Some(Count::Given(anneal.steps)));
            input.bridge.antithetic = Some(anneal.antithetic);
            input.bridge.gain = Some(anneal.gain);
            input.bridge.patch = Some(anneal.patch.map_or(0, |patch| patch.extent));
        }
        if let Some(architecture) = architecture {
            let Architecture { layer, passes, smearing, mask, patch } = *architecture;
            let bridge = &mut input.bridge;
            (bridge.layer, bridge.passes, bridge.smearing) =
                (Some(layer), Some(passes), Some(smearing));
            (bridge.mask, bridge.patch) = (Some(mask), patch.map(|patch| patch.extent));
            let Training { size, evolution, .. } = self.training(architecture, None);
            input.train.size = Some(Extents::Box(size));
            (input.train.steps, input.train.knots) =
                evolution.map(|evolution| (evolution.steps, evolution.knots)).unzip();
        }
        input
    }

    /// Every key that is set and applies, as a file that runs as it is.
    pub(in crate::run) fn resolved(&self) -> Result<String> {
        let table = Table::try_from(self);
        let mut keys = Keys(table.map_err(|cause| Error::Input(format!("run.output: {cause}")))?);
        keys.idle().into_iter().for_each(|(key, _)| drop(keys.remove(key)));
        keys.0.retain(|_, table| table.as_table().is_some_and(|table| !table.is_empty()));
        Ok(format!("{HEADER}\n{}", keys.0))
    }

    /// What differs between two resolved inputs, other than what may change on a resume and the keys `also`.
    pub(in crate::run) fn differences(before: &str, now: &str, also: &[&str]) -> Vec<String> {
        let [before, now] = [before, now].map(|text| {
            // An earlier release has not written the keys that came after it.
            let complete = Self::parse(text, Path::new("."), &[])
                .and_then(|input| input.explicit(None).resolved());
            let mut keys = Keys(complete.as_deref().unwrap_or(text).parse().unwrap_or_default());
            FREE.iter().chain(also).for_each(|key| drop(keys.remove(key)));
            keys
        });
        let all: std::collections::BTreeSet<String> =
            before.flattened().chain(now.flattened()).collect();
        let show = |keys: &Keys, key: &str| keys.get(key).map_or("absent".into(), Value::to_string);
        let changed = all.iter().filter(|key| before.get(key) != now.get(key));
        changed
            .map(|key| format!("{key} was {} and is now {}", show(&before, key), show(&now, key)))
            .collect()
    }
}
