//! The loop of a run: start or resume, thermalise, sample, save, report.

use std::path::Path;

use hdf5::H5Type;
use log::info;

use super::checkpoint::{Checkpoint, State};
use super::clock::{Clock, Next};
use super::folder::Folder;
use super::input::Input;
use super::models::Source;
use super::{Machine, Outcome, Planner, training, write_summary};
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io::{self, History, Nersc};
use crate::lattice::{Address, Purpose, volume};
use crate::sampler::{Sampler, SamplerKind, tables};
use crate::simd::Real;
use crate::train::training_seconds;
use crate::update::randomize;

pub(super) fn run<T: Real + H5Type>(input: &Input, machine: &Machine) -> Result<Outcome> {
    let (world, method) = (&machine.world, input.method());
    let mut clock = Clock::new(machine, &input.run);
    let source = machine.agree(Source::of(input))?;
    let resolved = input.resolved(source.as_ref().map(Source::architecture))?;
    let planner = Planner::new(method.theory.size, machine.level.lanes::<T>(), method.chains());
    let (plan, share) =
        machine.lay_out::<T>(&planner.with(input.parallel.groups, input.parallel.grid))?;
    let mut sampler = Sampler::new(&method, world, share);
    if !world.any(Folder::at(&input.run.output).checkpoint().exists()) {
        machine.agree(start(input, &mut sampler))?;
    }

    let folder = machine.agree(Folder::claim(&input.run.output, world))?;
    let resumed = world.any(folder.checkpoint().exists());
    let state =
        if resumed { resume(&folder, &resolved, &mut sampler, machine)? } else { State::default() };
    let mut checkpoint = Checkpoint { input: resolved, state };
    info!("{} rank(s), {} core(s), {}: {plan}", world.size(), machine.cores, machine.level.name());
    checkpoint.state.core_seconds.total += clock.lap();

    if let Some(source) = source {
        let Some(model) = model(source, input, &folder, machine)? else {
            return Ok(Outcome { finished: false, summary: None });
        };
        let state = &mut checkpoint.state;
        if state.model.replace(model.hash()).is_some_and(|before| before != model.hash()) {
            return Err(Error::Input(format!(
                "bridge.model: the run in {} began with another model",
                input.run.output.display()
            )));
        }
        if !resumed && world.is_root() && folder.training().exists() {
            state.core_seconds.train = training_seconds(&folder.training())?;
            state.core_seconds.total += state.core_seconds.train;
        }
        sampler.use_model(&model);
    }
    let mut history = History::default();
    if world.is_root() {
        io::replace(&folder.input(), &checkpoint.input)?;
        if resumed {
            history = checkpoint.state.journal.read(&folder.journal())?;
        }
    }
    let clock = Clock::new(machine, &input.run);
    Run {
        input,
        machine,
        folder,
        clock,
        sampler,
        checkpoint,
        history,
        rows: History::default(),
        exported: 0,
    }
    .finish(resumed)
}

fn start<T: Real>(input: &Input, sampler: &mut Sampler<T>) -> Result<()> {
    let (seed, size) = (sampler.method().seed, sampler.method().theory.size);
    match input.start() {
        "cold" => Ok(()),
        "hot" => {
            for chain in sampler.chains() {
                randomize(&mut chain.links, Address::new(seed, Purpose::Start, chain.number, 0));
            }
            Ok(())
        }
        path => {
            let named = |fault: String| {
                Error::Input(format!(
                    "run.start: {fault}; give \"cold\", \"hot\" or a NERSC file of the lattice"
                ))
            };
            let file = Nersc::open(Path::new(path)).map_err(|cause| named(cause.to_string()))?;
            if file.size != size {
                return Err(named(format!("{path} has the extents {:?}, not {size:?}", file.size)));
            }
            sampler.chains().iter_mut().try_for_each(|chain| file.read(&mut chain.links))
        }
    }
}

fn resume<T: Real + H5Type>(
    folder: &Folder,
    resolved: &str,
    sampler: &mut Sampler<T>,
    machine: &Machine,
) -> Result<State> {
    let checkpoint = Checkpoint::read(folder)?;
    let differences = Input::differences(&checkpoint.input, resolved);
    if !differences.is_empty() {
        let fault = format!(
            "{} is of a run with other settings: {}",
            folder.checkpoint().display(),
            differences.join(", ")
        );
        return Err(Error::Input(format!("{fault}; restore them, or choose another run.output")));
    }
    checkpoint.restore(folder, sampler, &machine.world)?;
    info!("resuming from {} after {} steps", folder.checkpoint().display(), checkpoint.state.step);
    Ok(checkpoint.state)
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

struct Run<'a, T> {
    input: &'a Input,
    machine: &'a Machine,
    folder: Folder,
    clock: Clock<'a>,
    sampler: Sampler<T>,
    checkpoint: Checkpoint,
    /// The rows that are saved, on rank 0, and those added since.
    history: History,
    rows: History,
    /// How many values `data.h5` was last written with.
    exported: usize,
}

impl<T: Real + H5Type> Run<'_, T> {
    fn finish(mut self, resumed: bool) -> Result<Outcome> {
        let (first, last) =
            (self.checkpoint.state.step, self.input.run.thermalize + self.input.run.steps);
        let mut next = Next::Continue;
        while self.checkpoint.state.step < last && next != Next::Stop {
            if next == Next::Save {
                self.save(false)?;
            }
            next = self.step()?;
            if self.clock.log_is_due() {
                self.log_progress(first, last);
            }
        }
        if !resumed || first < last {
            self.save(true)?;
        } else if self.machine.world.is_root() {
            self.checkpoint.write_data(&self.folder, self.sampler.method(), &self.history)?;
        }
        let finished = self.checkpoint.state.step >= last;
        if !finished {
            info!(
                "stopped after {} of {last} steps; run again to go on",
                self.checkpoint.state.step
            );
        }
        let summary = self
            .machine
            .world
            .is_root()
            .then(|| write_summary(&self.folder, &self.checkpoint, &self.history));
        Ok(Outcome { finished, summary: summary.transpose()? })
    }

    /// An update, then the bridges and the measurement if they are due. Both are counted from the
    /// end of thermalisation, during which bridges run unrecorded if they can change a chain.
    fn step(&mut self) -> Result<Next> {
        let State { step, core_seconds: seconds, .. } = &mut self.checkpoint.state;
        *step += 1;
        let count = *step as i64 - self.input.run.thermalize as i64;
        let (sampling, kind) = (count > 0, self.sampler.method().kind);
        let due = |every: u64| count % every as i64 == 0;
        let measure = sampling && due(self.input.measure_every());

        self.sampler.update(*step);
        let next = self.clock.next();
        let updating = self.clock.lap();

        let mut measuring = 0.0;
        let crosses = kind != SamplerKind::Chain && (sampling || kind != SamplerKind::Jarzynski);
        if crosses && due(self.input.bridge_every()) {
            let rows = if sampling { &mut self.rows } else { &mut History::default() };
            rows.push(tables::BRIDGE_STEP, &[], &[count as f64]);
            measuring = self.sampler.cross(*step, measure, rows)? * self.machine.cores as f64;
        }
        let bridging = self.clock.lap() - measuring;

        if measure {
            self.rows.push(tables::MEASURE_STEP, &[], &[count as f64]);
            self.sampler.measure(&mut self.rows)?;
            measuring += self.clock.lap();
        }

        seconds.total += updating + bridging + measuring;
        if sampling {
            seconds.update += updating;
            seconds.bridge += bridging;
            seconds.measure += measuring;
        } else {
            seconds.thermalize += updating + bridging;
        }
        Ok(next)
    }

    /// Writes a checkpoint. Rewriting `data.h5` costs its length, so until the `last` time it is
    /// done only while that is less than the fields', or when the history has grown by a quarter.
    fn save(&mut self, last: bool) -> Result<()> {
        let (world, rows) = (&self.machine.world, std::mem::take(&mut self.rows));
        self.checkpoint.write(&self.folder, (&mut self.sampler, &rows), world)?;
        if world.is_root() {
            self.history.extend(&rows);
            let method = self.sampler.method();
            let values: usize = self.history.tables().map(|(_, table)| table.values().len()).sum();
            if last
                || values < method.chains() * volume(method.theory.size) * 48
                || 4 * values >= 5 * self.exported
            {
                self.checkpoint.write_data(&self.folder, method, &self.history)?;
                self.exported = values;
            }
        }
        world.barrier();
        self.clock.saved();
        let (seconds, saving) = (&mut self.checkpoint.state.core_seconds, self.clock.lap());
        seconds.io += saving;
        seconds.total += saving;
        Ok(())
    }

    fn log_progress(&self, first: u64, last: u64) {
        let (step, keys) = (self.checkpoint.state.step, &self.input.run);
        let place = match step.checked_sub(keys.thermalize) {
            Some(count) => format!("step {count}/{}", keys.steps),
            None => format!("thermalising, step {step}/{}", keys.thermalize),
        };
        let accepted = [&self.history, &self.rows]
            .map(|history| history.get(tables::ACCEPTED).map_or(&[][..], |table| table.values()));
        let attempts = accepted[0].len() + accepted[1].len();
        let rate = 100.0 * accepted.into_iter().flatten().sum::<f64>() / attempts as f64;
        let rate = if attempts > 0 { format!(", {rate:.0}% accepted") } else { String::new() };
        info!("{place}{rate}, {} left", self.clock.time_left(step - first, last - step));
    }
}
