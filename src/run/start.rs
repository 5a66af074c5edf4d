//! Setting a run up: its ranks, its first fields or its checkpoint, and its model.

use std::path::Path;
use std::time::Instant;

use log::{info, warn};

use super::checkpoint::{Checkpoint, State};
use super::clock::Clock;
use super::folder::Folder;
use super::input::Input;
use super::models::Source;
use super::sampling::Run;
use super::{Custom, Machine, Outcome, memory, training, tuning};
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io::gauge::GaugeFile;
use crate::io::{self, H5Type, History};
use crate::lattice::{Address, Purpose};
use crate::sampler::Sampler;
use crate::simd::Real;
use crate::train::training_seconds;
use crate::update::randomize;

pub(super) fn run<T: Real + H5Type>(
    input: &Input,
    machine: &Machine,
    custom: &Custom<T>,
) -> Result<Outcome> {
    let (world, mut clock) = (&machine.world, Clock::new(machine, &input.run));
    let source = machine.agree(Source::of(input))?;
    let architecture = source.as_ref().map(Source::architecture);
    let asked = &input.explicit(architecture);
    if custom.map.is_some() && (source.is_some() || asked.method().rungs.len() == 1) {
        return Err(Error::Input("bridge.kind: this program brings its own map, which needs a ladder and \"none\" or \"anneal\"".into()));
    }

    let patches = custom.map.as_ref().map(|map| map().patch()).zip(asked.method().anneal);
    if let Some((needed, _)) = patches.filter(|(needed, anneal)| *needed != anneal.patch) {
        let extent = needed.map_or(0, |patch| patch.extent);
        return Err(Error::Input(format!(
            "bridge.patch: the map of this program acts on another region; make it {extent}"
        )));
    }
    let pilot = Instant::now();
    let input = &match tuning::settle::<T>(asked, machine) {
        Err(stopped @ Error::Stopped) => {
            info!("{stopped}");
            return Ok(Outcome { finished: false, summary: None });
        }
        settled => settled?,
    };
    let tuning = if asked.needs_tuning() {
        pilot.elapsed().as_secs_f64() * machine.cores as f64
    } else {
        0.0
    };
    let (method, resolved) = (input.method(), input.resolved()?);
    let plan = machine.plan(&input.planner::<T>(machine.level))?;
    machine.check_memory("lattice.size", memory::sampling::<T>(&method, architecture, &plan))?;
    if let Some(vacuum) = super::vacuum_of(input) {
        let plan = vacuum.planner::<T>(machine.level).plan(world.size())?;
        let bytes = memory::sampling::<T>(&vacuum.method(), architecture, &plan);
        machine.check_memory("lattice.vacuum_size", bytes)?;
    }
    if let Some(Source::Trained(recipe)) = &source {
        recipe.check_memory(machine)?;
    }
    let mut sampler = machine.sampler(&method, &plan);
    sampler.hooks.observers.clone_from(&custom.observers);
    if !world.any(Folder::at(&input.run.output).has_checkpoint()) {
        machine.agree(first_fields(input, &mut sampler))?;
    }

    let folder = machine.agree(Folder::claim(&input.run.output, world))?;
    let resumed = world.any(folder.has_checkpoint());
    let (mut state, history) = if resumed {
        Checkpoint::resume(&folder, &resolved, &mut sampler, world)?
    } else {
        let mut state =
            State::new(custom.names(), asked.needs_tuning().then(|| asked.resolved()).transpose()?);
        state.core_seconds.train = tuning;
        (state, History::default())
    };
    if state.custom != custom.names() {
        return Err(Error::Input(format!(
            "run.output: the run there has other additions ({:?}) than this program; choose another folder",
            state.custom
        )));
    }
    info!("{} rank(s), {} core(s), {}: {plan}", world.size(), machine.cores, machine.level.name());
    if asked.needs_tuning() {
        let steps =
            method.anneal.as_ref().map(|anneal| format!(", {} steps on each bridge", anneal.steps));
        let couplings: Vec<f64> = method.rungs.iter().map(|rung| rung.defect_beta).collect();
        info!("tuned: the ladder {couplings:?}{}", steps.unwrap_or_default());
    }
    if resumed {
        info!("resuming in {} after {} steps", folder.path().display(), state.step);
    }
    state.core_seconds.total += clock.lap();

    if let Some(source) = source {
        let Some(model) = model(source, input, &folder, machine)? else {
            return Ok(Outcome { finished: false, summary: None });
        };
        if state.model.replace(model.hash()).is_some_and(|before| before != model.hash()) {
            return Err(Error::Input(format!(
                "bridge.model: the run in {} began with another model",
                folder.path().display()
            )));
        }
        if !resumed && world.is_root() && io::any_version(&folder.training()) {
            match io::load_newest(&folder.training(), training_seconds) {
                Ok((seconds, _)) => state.core_seconds.train = seconds,
                Err(fault) => warn!("{fault}; the cost of the training is left out"),
            }
            state.core_seconds.total += state.core_seconds.train;
        }
        sampler.use_model(&model);
    }
    custom.map.iter().for_each(|map| sampler.use_map(map()));
    state.protocols.iter().for_each(|protocols| sampler.follow(protocols));
    if world.is_root() {
        io::replace(&folder.input(), &resolved)?;
    }
    Run::new((input, machine), folder, sampler, (Checkpoint { input: resolved, state }, history))
        .finish(resumed)
}

/// The file that `run.start` names, if it names one.
pub(super) fn starting_file(input: &Input) -> Result<Option<GaugeFile>> {
    let (path, size) = (input.start(), input.method().theory.size);
    if ["cold", "hot"].contains(&path) {
        return Ok(None);
    }
    let fault = match GaugeFile::open(Path::new(path), Some(size)) {
        Ok(file) if file.size() == size => return Ok(Some(file)),
        Ok(file) => format!("{path} has the extents {:?}, not {size:?}", file.size()),
        Err(cause) => cause.to_string(),
    };
    Err(Error::Input(format!(
        "run.start: {fault}; give \"cold\", \"hot\" or a gauge file of the lattice"
    )))
}

fn first_fields<T: Real>(input: &Input, sampler: &mut Sampler<T>) -> Result<()> {
    let file = starting_file(input)?;
    for chain in sampler.chains() {
        if let Some(file) = &file {
            file.read(&mut chain.links)?;
        } else if input.start() == "hot" {
            randomize(
                &mut chain.links,
                Address::new(input.run.seed, Purpose::Start, chain.number, 0),
            );
        }
    }
    Ok(())
}

/// `None` if its training was stopped early.
fn model(
    source: Source,
    input: &Input,
    folder: &Folder,
    machine: &Machine,
) -> Result<Option<Model>> {
    match source {
        Source::Trained(recipe) => training::obtain(&recipe, input, folder, machine),
        Source::Named(named) => {
            machine.agree(if machine.world.is_root() { named.keep_in(folder) } else { Ok(()) })?;
            Ok(Some(named.model))
        }
    }
}
