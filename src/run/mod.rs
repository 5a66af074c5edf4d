//! From an input file to results: the plan, the run loop, checkpoints and stop signals.
//! The commands here are collective over all ranks.

mod bench;
mod builtin;
mod checkpoint;
mod clock;
mod folder;
mod input;
mod measure;
mod models;
mod plan;
mod sampling;
mod training;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use log::warn;

pub use bench::{Timing, bench};
pub use builtin::EXAMPLES;
pub use input::Input;
pub use measure::{FlowPoint, Measured, measure};
pub use plan::{Plan, Planner, Subgroup};

use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::io;
use crate::lattice::Lattice;
use crate::report::Summary;
use crate::simd::{Level, Real};
use checkpoint::Checkpoint;
use folder::Folder;
use input::Precision;

/// The ranks of a job, and what they agree on.
pub struct Machine {
    /// All ranks.
    pub world: Arc<Comm>,
    /// The CPU level that all of them have.
    pub level: Level,
    /// The threads of all ranks.
    pub cores: usize,
    /// When the job began.
    pub start: Instant,
    /// Set, on any rank, to have a run save its state and stop.
    pub stop: Arc<AtomicBool>,
}

impl Machine {
    /// The ranks of `world`, each with its rayon threads, and with vectors of at most `bits` bits.
    pub fn new(world: Arc<Comm>, bits: usize) -> Self {
        let level = Level::detect();
        let level = level.at_most(world.min(level.bits().min(bits)));
        let mut cores = [rayon::current_num_threads() as i64];
        world.sum(&mut cores);
        Self { world, level, cores: cores[0] as usize, start: Instant::now(), stop: Arc::default() }
    }

    /// Makes bad input that any rank has found the result of all ranks, so that they end together.
    /// Other errors are returned at once.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let message = match &result {
            Ok(_) => None,
            Err(Error::Input(message)) => Some(message),
            Err(_) => return result,
        };
        let speaker = self.world.min(message.map_or(self.world.size(), |_| self.world.rank()));
        if speaker == self.world.size() {
            return result;
        }
        let mut bytes = message.map(|message| message.clone().into_bytes()).unwrap_or_default();
        self.world.broadcast(speaker, &mut bytes);
        Err(Error::Input(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Plans the ranks, says if any stay idle, and returns the plan with this rank's lattice and
    /// chains.
    fn lay_out<T: Real>(&self, planner: &Planner) -> Result<(Plan, Option<Share<T>>)> {
        let plan = planner.plan(self.world.size())?;
        if plan.idle() > 0 {
            let better: Vec<String> =
                planner.better_counts(plan.ranks).iter().map(usize::to_string).collect();
            warn!(
                "{} of {} ranks stay idle; none would with {} ranks",
                plan.idle(),
                plan.ranks,
                better.join(" or ")
            );
        }
        let own =
            plan.subgroups.iter().position(|subgroup| subgroup.ranks.contains(&self.world.rank()));
        let comm = Arc::new(self.world.split(own.unwrap_or(plan.subgroups.len())));
        let share = own.map(|own| &plan.subgroups[own]);
        let share = share
            .map(|own| (Lattice::new(&own.decomposition, comm, self.level), own.chains.clone()));
        Ok((plan, share))
    }
}

/// The lattice of a rank's subgroup, and the chains on it.
type Share<T> = (Arc<Lattice<T>>, std::ops::Range<usize>);

/// How a command that can be stopped has ended.
#[derive(Debug)]
pub struct Outcome {
    /// False if it stopped early, with a checkpoint.
    pub finished: bool,
    /// The results so far. Only rank 0 has them.
    pub summary: Option<Summary>,
}

/// Trains what is not trained, thermalises, samples and reports, or goes on with that.
pub fn run(input: &Input, machine: &Machine) -> Result<Outcome> {
    match input.run.precision {
        Precision::Double => sampling::run::<f64>(input, machine),
        Precision::Single => sampling::run::<f32>(input, machine),
    }
}

/// Only trains, into `model.h5` in the output folder. `bridge.model` is ignored.
pub fn train(input: &Input, machine: &Machine) -> Result<Outcome> {
    let recipe = machine.agree(models::Recipe::new(input))?;
    let folder = machine.agree(Folder::claim(&input.run.output, &machine.world))?;
    let finished = training::obtain(&recipe, input, &folder, machine)?.is_some();
    Ok(Outcome { finished, summary: None })
}

/// Rewrites the summary of the run in `folder` from its last checkpoint. Not collective.
pub fn analyze(folder: &Path) -> Result<Summary> {
    let folder = Folder::at(folder);
    if !folder.checkpoint().exists() {
        return Err(Error::Input(format!(
            "{} does not exist: name the output folder of a run",
            folder.checkpoint().display()
        )));
    }
    let checkpoint = Checkpoint::read(&folder)?;
    write_summary(&folder, &checkpoint, &checkpoint.state.journal.read(&folder.journal())?)
}

fn write_summary(
    folder: &Folder,
    checkpoint: &Checkpoint,
    history: &io::History,
) -> Result<Summary> {
    let input = Input::parse(&checkpoint.input, Path::new("."), &[])?;
    let summary = Summary::new(&input.method(), history, checkpoint.facts(input.run.thermalize));
    io::replace(
        &folder.summary(),
        serde_json::to_string_pretty(&summary).expect("plain data") + "\n",
    )?;
    Ok(summary)
}
