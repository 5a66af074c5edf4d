//! The memory and the time that a job will need.
//!
//! The time comes from timing each part of a step here, on one rank, and scaling it to the job's
//! ranks by the cost model that plans them. A lattice too large for that is timed in part.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::input::Input;
use super::models::{Recipe, Source};
use super::{Machine, Plan, start};
use crate::bridge::{Anneal, Bridges, Direction, Learned, Map, Route};
use crate::comm::Comm;
use crate::error::Result;
use crate::flow::{Architecture, Model, Wiring};
use crate::lattice::{Address, Decomposition, Lattice, Links, Purpose, Size, volume};
use crate::observe::{Measurement, Meter};
use crate::sampler::{Method, SamplerKind};
use crate::simd::{Level, Real};
use crate::theory::{Plaquettes, Theory};
use crate::train::{Trainer, Training};

/// The reals on a site of a gauge field.
pub(super) const LINKS: usize = 48;

/// The program itself, with MPI and HDF5.
const PROGRAM_BYTES: f64 = 50e6;

/// Above this many sites the time per site no longer changes.
const LARGEST_PROBE: usize = 1 << 19;

/// Each part of a step is repeated for about this long.
const PROBE_TIME: Duration = Duration::from_millis(400);

/// The reals per site of the scratch fields of a measurement or, if more, of a checkpoint's buffer.
pub(super) fn measuring(measurement: &Measurement) -> usize {
    let flow = if measurement.times.is_empty() { 0 } else { LINKS + 64 };
    flow.max(LINKS * if measurement.wilson_loops > 0 { 3 } else { 1 })
}

/// The bytes that the busiest rank of `plan` needs for sampling.
pub(super) fn memory<T>(method: &Method, architecture: Option<&Architecture>, plan: &Plan) -> f64 {
    let patched = method
        .anneal
        .as_ref()
        .map_or(architecture.and_then(|architecture| architecture.patch), |anneal| anneal.patch)
        .is_some();
    let moves = !patched && (architecture.is_some() || method.anneal.is_some());
    let copies = match method.kind {
        SamplerKind::Jarzynski => method.population,
        SamplerKind::Metropolis => 2,
        _ => usize::from(moves),
    };
    let smeared = architecture
        .filter(|_| !patched)
        .map_or(0, |architecture| 72 * (2 * architecture.smearing + 1));
    let bytes = |subgroup: &super::Subgroup| {
        let reals =
            LINKS * subgroup.chains.len() * (1 + copies) + smeared + measuring(&method.measurement);
        (reals * size_of::<T>()) as f64 * subgroup.decomposition.stored_sites() as f64
    };
    // On a patch every site has weights of its own. An evolution keeps one flow, in every lane of a stack.
    let flows = if method.anneal.is_some() {
        volume(plan.subgroups[0].decomposition.fold)
    } else {
        method.rungs.len() - 1
    };
    let weights = |architecture: &Architecture| {
        Some(volume(architecture.patch?.size()) * Wiring::new(*architecture).weights_per_site())
    };
    let tables = (architecture.and_then(weights).unwrap_or(0) * flows * size_of::<T>()) as f64;
    PROGRAM_BYTES + tables + plan.subgroups.iter().map(bytes).fold(0.0, f64::max)
}

/// What `lqflow check` finds.
#[derive(Debug)]
pub struct Forecast {
    /// The layout.
    pub plan: Plan,
    /// The threads of each rank.
    pub threads: usize,
    /// Rank counts that would leave none idle, if this one does.
    pub better_counts: Vec<usize>,
    /// The bytes of the busiest rank.
    pub memory: f64,
    /// The wall seconds of training, updates, bridges and measurements.
    pub seconds: [f64; 4],
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plan, threads, better_counts, memory, seconds } = self;
        writeln!(formatter, "layout: {} rank(s) of {threads} thread(s): {plan}", plan.ranks)?;
        if plan.idle() > 0 {
            writeln!(formatter, "warning: {}", plan.idleness(better_counts))?;
        }
        writeln!(formatter, "memory: {:.0} MB per rank", memory / 1e6)?;
        let show =
            |seconds: f64| humantime::format_duration(Duration::from_secs(seconds.round() as u64));
        let [train, update, bridge, measure] = seconds.map(show);
        let total = show(seconds.iter().sum());
        writeln!(
            formatter,
            "time: {total} (train {train}, update {update}, bridge {bridge}, measure {measure})"
        )
    }
}

/// The mean seconds of `work`, leaving out the first call unless it is the only one.
fn timed(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    let (first, mut calls) = (start.elapsed(), 0);
    while start.elapsed() < PROBE_TIME + first && first < 10 * PROBE_TIME {
        work()?;
        calls += 1;
    }
    Ok(if calls == 0 { first } else { (start.elapsed() - first) / calls }.as_secs_f64())
}

/// Seconds on one rank, for the lattice of extents `size`.
struct Probe {
    size: Size,
    update: f64,
    /// Forward and backward.
    crossings: [f64; 2],
    /// Without the Wilson flow, and with it.
    measurements: [f64; 2],
}

impl Probe {
    fn take<T: Real>(method: &Method, model: Option<&Model>, level: Level) -> Result<Self> {
        let mut size = method.theory.size;
        while volume(size) > LARGEST_PROBE {
            let longest = size.iter_mut().max().expect("four extents");
            *longest = (*longest - 4).next_multiple_of(4).min(*longest - 2);
        }
        let (theory, rungs) = (
            Theory { size, ..method.theory },
            &method.rungs[method.rungs.len().saturating_sub(2)..],
        );
        let plaquettes = Arc::new(Plaquettes::new(&Lattice::<T>::local(size, level), &theory));
        let (mut links, couplings, mut steps) =
            (Links::cold(plaquettes.lattice()), plaquettes.couplings(rungs[rungs.len() - 1]), 0..);
        let mut step = || {
            method.update.apply(
                &mut links,
                &couplings,
                Address::new(0, Purpose::Update, 0, steps.next().unwrap_or(0)),
            );
            Ok(())
        };
        // Adaptive flows and inverses take their time only on a field that is rough.
        (0..3).try_for_each(|_| step())?;
        let update = timed(step)?;

        let meter = Meter::new(&method.measurement, &plaquettes, theory.boundary);
        let [plain, flowed] =
            [false, true].map(|flowed| timed(|| meter.read(&links, flowed).map(drop)));
        let mut crossings = [0.0; 2];
        if rungs.len() == 2 {
            // Shells are updated in a cycle of up to 81 steps.
            let short = method.anneal.clone().map(|anneal| Anneal {
                steps: anneal.steps.min(if anneal.patch.is_some() { 243 } else { 4 }),
                ..anneal
            });
            let scale = method
                .anneal
                .as_ref()
                .zip(short.as_ref())
                .map_or(1.0, |(all, short)| all.steps as f64 / short.steps as f64);
            let rungs = [rungs[1].towards(rungs[0], 1.0 / scale), rungs[1]];
            let map = model
                .map(|model| Box::new(Learned::new(model, short.is_some())) as Box<dyn Map<T>>);
            let mut bridges = Bridges::new((&theory, &rungs), &plaquettes, map, short.as_ref());
            for direction in [Direction::Backward, Direction::Forward] {
                let route = Route { bridge: 0, direction, seed: 0, round: 0 };
                crossings[direction as usize] =
                    scale * timed(|| bridges.carry(&mut links.clone(), 0, route).map(drop))?;
            }
        }
        Ok(Self { size, update, crossings, measurements: [plain?, flowed?] })
    }
}

/// The seconds of a training on `ranks` ranks, and a model like the one that it will make.
fn probe_training(recipe: &Recipe, ranks: usize, level: Level) -> Result<(f64, Model)> {
    let (threads, bridges) = (rayon::current_num_threads(), recipe.rungs.len() - 1);
    let own = (bridges * recipe.training.batch).div_ceil(ranks);
    let wave = Training { batch: threads.min(own), learning_rate: 0.0, ..recipe.training.clone() };
    let mut trainer = Trainer::new(
        &wave,
        (recipe.architecture, &recipe.rungs[bridges - 1..]),
        recipe.start.as_ref(),
        (&Arc::new(Comm::solo()), level),
    );
    // The first epoch also thermalises.
    trainer.rehearse(false)?;
    let (epoch, renewing) = (timed(|| trainer.rehearse(false))?, timed(|| trainer.rehearse(true))?);
    // Ranks share the chains, but each has the optimisers of all bridges.
    let renewals = (renewing - epoch).max(0.0) * (bridges * recipe.training.renewals()) as f64;
    Ok((
        epoch * (own.div_ceil(threads) * recipe.training.epochs) as f64 + renewals,
        trainer.model().clone(),
    ))
}

/// For `ranks` ranks, each with the threads of the present pool. Not collective.
pub(super) fn forecast<T: Real>(input: &Input, ranks: usize, level: Level) -> Result<Forecast> {
    let (source, threads) = (Source::of(input)?, rayon::current_num_threads());
    let input = &input.explicit(source.as_ref().map(Source::architecture));
    start::starting_file(input)?;
    let (method, planner) = (input.method(), input.planner::<T>(level));
    let plan = planner.plan(ranks)?;
    let mut memory = memory::<T>(&method, source.as_ref().map(Source::architecture), &plan);
    let (train, model) = match source {
        Some(Source::Trained(recipe)) => {
            memory += recipe.memory(threads, ranks);
            Machine::check_memory_alone("train.size", recipe.memory(threads, usize::MAX))?;
            probe_training(&recipe, ranks, level).map(|(seconds, model)| (seconds, Some(model)))?
        }
        Some(Source::Named(named)) => (0.0, Some(named.model)),
        None => (0.0, None),
    };
    let probe = Probe::take::<T>(&method, model.as_ref(), level)?;
    let [update, bridge, measure] =
        sampling_seconds::<T>(input, &plan, &probe, (model.as_ref(), level));
    let better_counts = if plan.idle() > 0 { planner.better_counts(ranks) } else { Vec::new() };
    Ok(Forecast { plan, threads, better_counts, memory, seconds: [train, update, bridge, measure] })
}

/// The seconds of updates, bridges and measurements on the slowest subgroup.
fn sampling_seconds<T: Real>(
    input: &Input,
    plan: &Plan,
    probe: &Probe,
    (model, level): (Option<&Model>, Level),
) -> [f64; 3] {
    let method = input.method();
    let whole = Decomposition::for_grid(probe.size, level.lanes::<T>(), [1; 4])
        .expect("even extents fold")
        .cost();
    let load =
        |subgroup: &&super::Subgroup| subgroup.chains.len() as f64 * subgroup.decomposition.cost();
    let slowest =
        plan.subgroups.iter().max_by(|a, b| load(a).total_cmp(&load(b))).expect("a subgroup");
    let (chains, share) = (slowest.chains.len(), slowest.decomposition.cost() / whole);
    let (steps, all_steps) = (input.run.steps, input.lead_in() + input.run.steps);
    let (bridges, [forward, backward]) = (method.rungs.len() - 1, probe.crossings);

    // By round: the crossings, how many of them can share a stack, and the fields measured.
    let (flowed, measured) = (method.flowed_rungs().len(), method.measured_rungs().len());
    let (crossings, each, alike, fields) = match method.kind {
        SamplerKind::Jarzynski => (
            chains * method.population * bridges,
            forward,
            chains * method.population,
            chains * method.population,
        ),
        SamplerKind::Metropolis => (2 * chains * bridges, (forward + backward) / 2.0, 1, chains),
        _ => {
            let streams = chains.div_ceil(bridges + 1);
            (
                (2 * streams * bridges).min(chains * bridges.min(2)),
                (forward + backward) / 2.0,
                streams,
                streams,
            )
        }
    };
    let round = match (&method.anneal, model.and_then(|model| model.description.architecture.patch))
    {
        (Some(Anneal { patch: Some(_), .. }), _) => {
            (crossings / alike * alike.div_ceil(level.lanes::<T>())).div_ceil(slowest.ranks.len())
                as f64
                * each
        }
        (None, Some(_)) => crossings.div_ceil(slowest.ranks.len()) as f64 * each,
        _ => crossings as f64 * each * share,
    };
    let rounds =
        if method.kind == SamplerKind::Jarzynski { steps + input.pilot_steps() } else { all_steps }
            / input.bridge_every();
    let at_most = if method.kind == SamplerKind::Exchange { chains } else { usize::MAX };
    let [plain, with_flow] = probe.measurements;
    let measurement = plain * (fields * measured).min(at_most) as f64
        + (with_flow - plain) * (fields * flowed).min(at_most) as f64;
    [
        probe.update * share * (chains as u64 * all_steps) as f64,
        round * rounds as f64,
        measurement * share * (steps / input.measure_every()) as f64,
    ]
}
