//! What `lqflow check` foretells of a job.
//!
//! The time comes from timing each part of a step here, on one rank, and scaling it to the job's
//! ranks by the cost model that plans them. A lattice too large for that is timed in part.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::input::Input;
use super::models::Source;
use super::probe::{Probe, probe_training};
use super::{Machine, Plan, memory, start, tuning};
use crate::comm::Comm;
use crate::error::Result;
use crate::flow::Model;
use crate::lattice::{Decomposition, Size, Traffic};
use crate::sampler::SamplerKind;
use crate::simd::{Level, Real};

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
    /// What a rank of the first subgroup sends in a sweep.
    pub traffic: Traffic,
    /// The wall seconds of training, updates, bridges and measurements.
    pub seconds: [f64; 4],
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plan, threads, better_counts, memory, traffic, seconds } = self;
        writeln!(formatter, "layout: {} rank(s) of {threads} thread(s): {plan}", plan.ranks)?;
        if plan.idle() > 0 {
            writeln!(formatter, "warning: {}", plan.idleness(better_counts))?;
        }
        writeln!(formatter, "memory: {:.0} MB per rank", memory / 1e6)?;
        if traffic.messages > 0 {
            let Traffic { messages, bytes } = traffic;
            writeln!(
                formatter,
                "halos: {messages} messages with {:.0} kB per rank and sweep",
                *bytes as f64 / 1e3
            )?;
        }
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

/// For `ranks` ranks, each with the threads of the present pool. Not collective.
pub(super) fn forecast<T: Real>(input: &Input, ranks: usize, level: Level) -> Result<Forecast> {
    let (source, threads) = (Source::of(input)?, rayon::current_num_threads());
    start::starting_file(input)?;
    let (alone, pilot) = (Machine::new(Arc::new(Comm::solo()), level.bits()), Instant::now());
    let input = &tuning::tune(&input.explicit(source.as_ref().map(Source::architecture)), &alone)?;
    let tuning = pilot.elapsed().as_secs_f64();
    let (method, planner) = (input.method(), input.planner::<T>(level));
    let plan = planner.plan(ranks)?;
    let mut memory =
        memory::sampling::<T>(&method, source.as_ref().map(Source::architecture), &plan);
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
    let traffic = Traffic::of_sweep(&plan.subgroups[0].decomposition, size_of::<T>());
    let better_counts = if plan.idle() > 0 { planner.better_counts(ranks) } else { Vec::new() };
    Ok(Forecast {
        plan,
        threads,
        better_counts,
        memory,
        traffic,
        seconds: [train + tuning, update, bridge, measure],
    })
}

/// The seconds of updates, bridges and measurements on the slowest subgroup.
fn sampling_seconds<T: Real>(
    input: &Input,
    plan: &Plan,
    probe: &Probe,
    (model, level): (Option<&Model>, Level),
) -> [f64; 3] {
    let (method, lanes) = (input.method(), level.lanes::<T>());
    let cost =
        |size: Size, ranks: usize| Decomposition::for_at_most(size, lanes, ranks.max(1)).cost();
    let load =
        |subgroup: &&super::Subgroup| subgroup.chains.len() as f64 * subgroup.decomposition.cost();
    let slowest =
        plan.subgroups.iter().max_by(|a, b| load(a).total_cmp(&load(b))).expect("a subgroup");
    let (chains, ranks) = (slowest.chains.len(), slowest.ranks.len());
    let share = slowest.decomposition.cost() / cost(probe.size, 1);
    let (steps, all_steps) = (input.run.steps, input.lead_in() + input.run.steps);
    let (bridges, [forward, backward]) = (method.rungs.len() - 1, probe.crossings);

    // By round: the crossings, how many of them can share a stack, and the fields measured.
    let (flowed, measured) = (method.flowed_rungs().len(), method.measured_rungs().len());
    let (copies, together) = (chains * method.population, plan.rounds_at_once::<T>(&method));
    let (crossings, each, alike, fields) = match method.kind {
        SamplerKind::Jarzynski => (together * copies * bridges, forward, together * copies, copies),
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
    let round = match model.and_then(|model| model.description.architecture.patch) {
        _ if method.has_stacks() => {
            (crossings / alike * alike.div_ceil(lanes)).div_ceil(ranks) as f64 * each
                / together as f64
        }
        Some(patch) => {
            let crew = cost(patch.size(), ranks / copies) / cost(patch.size(), 1);
            crossings.div_ceil(ranks.min(copies)) as f64 * each * crew
        }
        None => crossings as f64 * each * share,
    };
    let [translation, local] = probe.preparations;
    let preparation = translation * share * fields as f64
        + local * (bridges.min(2) * chains.div_ceil(lanes * ranks)) as f64;
    let crossing_steps =
        if method.kind == SamplerKind::Jarzynski { steps + input.pilot_steps() } else { all_steps };
    let rounds = crossing_steps / input.bridge_every() * input.rounds();
    // Under `exchange` a stream's flows are shared among all its chains.
    let replicas = if method.kind == SamplerKind::Exchange { measured } else { 1 };
    let [plain, with_flow] = probe.measurements;
    let measurement = (plain * measured as f64 + (with_flow - plain) * flowed as f64)
        * copies as f64
        / replicas as f64;
    [
        probe.update * share * (chains as u64 * all_steps) as f64,
        (round + preparation) * rounds as f64,
        measurement * share * (steps / input.measure_every()) as f64,
    ]
}
