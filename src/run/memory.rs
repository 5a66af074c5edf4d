//! The memory that a job needs, and refusing one that cannot fit.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::models::Recipe;
use super::{Machine, Plan};
use crate::error::{Error, Result};
use crate::flow::{Architecture, Wiring};
use crate::lattice::{SITE_REALS, volume};
use crate::observe::Measurement;
use crate::sampler::{Method, SamplerKind};

/// The program itself, with MPI and HDF5.
const PROGRAM_BYTES: f64 = 50e6;

/// The reals per site of the scratch fields of a measurement or, if more, of a checkpoint's buffer.
pub(super) fn measuring(measurement: &Measurement) -> usize {
    let flow = if measurement.times.is_empty() { 0 } else { SITE_REALS + 64 };
    flow.max(SITE_REALS * if measurement.wilson_loops > 0 { 3 } else { 1 })
}

/// The bytes that the busiest rank of `plan` needs for sampling.
pub(super) fn sampling<T>(
    method: &Method,
    architecture: Option<&Architecture>,
    plan: &Plan,
) -> f64 {
    let stacked = method.anneal.as_ref().and_then(|anneal| anneal.patch);
    let patched = stacked.or(architecture.and_then(|architecture| architecture.patch)).is_some();
    let moves = !patched && (architecture.is_some() || method.anneal.is_some());
    let copies = match method.kind {
        SamplerKind::Jarzynski => method.population * plan.rounds_at_once::<T>(method),
        SamplerKind::Metropolis => 2,
        _ => usize::from(moves),
    };
    let smeared = architecture
        .filter(|_| !patched)
        .map_or(0, |architecture| 72 * (2 * architecture.smearing + 1));
    let bytes = |subgroup: &super::Subgroup| {
        let reals = SITE_REALS * subgroup.chains.len() * (1 + copies)
            + smeared
            + measuring(&method.measurement);
        (reals * size_of::<T>()) as f64 * subgroup.decomposition.stored_sites() as f64
    };
    let lanes = volume(plan.subgroups[0].decomposition.fold);
    let stack =
        stacked.map_or(0, |patch| SITE_REALS * lanes * volume(patch.size()) * size_of::<T>());
    // On a patch every site has weights of its own. An evolution keeps one flow, in every lane of a stack.
    let flows = if method.anneal.is_some() { lanes } else { method.rungs.len() - 1 };
    let weights = |architecture: &Architecture| {
        Some(volume(architecture.patch?.size()) * Wiring::new(*architecture).weights_per_site())
    };
    let tables = (architecture.and_then(weights).unwrap_or(0) * flows * size_of::<T>()) as f64;
    PROGRAM_BYTES + stack as f64 + tables + plan.subgroups.iter().map(bytes).fold(0.0, f64::max)
}

impl Recipe {
    /// Refuses a training that cannot fit. Collective.
    pub(super) fn check_memory(&self, machine: &Machine) -> Result<()> {
        machine.check_memory(
            "train.size",
            self.memory(rayon::current_num_threads(), machine.world.size()),
        )
    }

    /// The bytes that its fields take on one of `ranks` ranks, each with so many `threads`.
    pub(super) fn memory(&self, threads: usize, ranks: usize) -> f64 {
        let (Architecture { passes, mask, smearing, patch, .. }, sites) =
            (self.architecture, volume(self.training.size) as f64);
        let chains = (self.rungs.len() - 1) * self.training.batch;
        let tape = SITE_REALS * (passes * mask * (4 + patch.map_or(0, |_| mask)) + 2)
            + 72 * (6 * smearing + 4);
        let taped = patch.map_or(sites, |patch| volume(patch.size()) as f64);
        let own = chains.div_ceil(ranks);
        // A checkpoint gathers all chains.
        4.0 * (SITE_REALS as f64 * sites * (own + 2 * chains) as f64
            + taped * (tape * threads.min(own)) as f64)
    }
}

impl Machine {
    /// Refuses a job whose ranks each need more `bytes` than their node has for them. `key` names
    /// the cause. Collective.
    pub(super) fn check_memory(&self, key: &str, bytes: f64) -> Result<()> {
        self.agree(Self::check_memory_alone(key, bytes * self.world.node().size() as f64))
    }

    /// The same for all that this node needs. Not collective.
    pub(super) fn check_memory_alone(key: &str, bytes: f64) -> Result<()> {
        let system = System::new_with_specifics(
            RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
        );
        let has = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
            as f64;
        // A system that does not tell reports 0.
        if has == 0.0 || bytes <= has {
            return Ok(());
        }
        let [needs, has] = [bytes, has].map(|bytes| bytes / 1e9);
        Err(Error::Input(format!(
            "{key}: it needs {needs:.1} GB of memory on a node that has {has:.1} GB; use more nodes or a smaller lattice"
        )))
    }
}
