//! From an input file to results: the plan, the run loop, checkpoints and stop signals.
//! The commands here are collective over all ranks, unless they say otherwise.

mod analysis;
mod bench;
mod builtin;
mod checkpoint;
mod clock;
mod convert;
mod data;
mod ensemble;
mod folder;
mod forecast;
mod input;
mod machine;
mod measure;
mod memory;
mod models;
mod plan;
mod probe;
mod sampling;
mod start;
mod training;
mod tuning;

pub use analysis::Analysis;
pub use bench::{Timing, bench};
pub use builtin::EXAMPLES;
pub use convert::Conversion;
pub use forecast::Forecast;
pub use input::Input;
pub use machine::{Machine, Progress};
pub use measure::{Measured, measure, summarize_files};
pub use plan::{Plan, Planner, Subgroup};

use crate::bridge::Map;
use crate::error::Result;
use crate::report::Summary;
use crate::sampler::Observer;
use crate::simd::{Level, Real};
use folder::Folder;
use input::Precision;

/// Makes a [`Map`] for each run.
pub type MapMaker<T> = Box<dyn Fn() -> Box<dyn Map<T>>>;

/// What a program of the user's own adds to a run with links of `T`.
#[derive(Default)]
pub struct Custom<T> {
    /// Observables, by name. They get histories and estimates like the built-in ones.
    pub observers: Vec<(String, Observer<T>)>,
    /// The map of every bridge, or of every step of one that anneals.
    pub map: Option<MapMaker<T>>,
}

impl<T: Real> Custom<T> {
    /// What a checkpoint remembers of it.
    fn names(&self) -> Vec<String> {
        self.observers
            .iter()
            .map(|(name, _)| name.clone())
            .chain(self.map.as_ref().map(|_| "a map".to_owned()))
            .collect()
    }
}

/// The same for both precisions.
#[derive(Default)]
pub struct Additions {
    /// For `run.precision = "double"`.
    pub double: Custom<f64>,
    /// For `run.precision = "single"`.
    pub single: Custom<f32>,
}

/// How a command that can be stopped has ended.
#[derive(Debug)]
pub struct Outcome {
    /// False if it stopped early, with a checkpoint.
    pub finished: bool,
    /// The results so far. Only rank 0 has them.
    pub summary: Option<Summary>,
}

/// The input of the second run that the pressure needs, if it is wanted.
fn vacuum_of(input: &Input) -> Option<Input> {
    let folder = Folder::at(&input.run.output);
    input.vacuum(&folder.vacuum(), &folder.model())
}

/// Trains what is not trained, thermalises, samples and reports, or goes on with that.
pub fn run(input: &Input, machine: &Machine, additions: &Additions) -> Result<Outcome> {
    let outcome = match input.run.precision {
        Precision::Double => start::run(input, machine, &additions.double),
        Precision::Single => start::run(input, machine, &additions.single),
    }?;
    let Some(vacuum) = vacuum_of(input).filter(|_| outcome.finished) else { return Ok(outcome) };
    let folder = machine.agree(Folder::claim(&input.run.output, &machine.world))?;
    let finished = run(&vacuum, machine, additions)?.finished;
    Ok(Outcome {
        finished,
        summary: machine.world.is_root().then(|| analysis::report_again(&folder)).transpose()?,
    })
}

/// Only trains, into `model.h5` in the output folder. `bridge.model` is ignored.
pub fn train(input: &Input, machine: &Machine) -> Result<Outcome> {
    let recipe = machine.agree(models::Recipe::new(input))?;
    recipe.check_memory(machine)?;
    let folder = machine.agree(Folder::claim(&input.run.output, &machine.world))?;
    let finished = training::obtain(&recipe, input, &folder, machine)?.is_some();
    Ok(Outcome { finished, summary: None })
}

/// What a run needs from its start on `ranks` ranks, each with the threads of the present rayon
/// pool. It writes nothing. Not collective.
pub fn check(input: &Input, ranks: usize, level: Level) -> Result<Forecast> {
    let of = |input: &Input| match input.run.precision {
        Precision::Double => forecast::forecast::<f64>(input, ranks, level),
        Precision::Single => forecast::forecast::<f32>(input, ranks, level),
    };
    let mut forecast = of(input)?;
    if let Some(mut vacuum) = vacuum_of(input) {
        // The model that it takes from the first run is not there yet, and is trained only once.
        vacuum.bridge.model.clone_from(&input.bridge.model);
        let more = of(&vacuum)?;
        forecast.memory = forecast.memory.max(more.memory);
        (1..4).for_each(|part| forecast.seconds[part] += more.seconds[part]);
    }
    Ok(forecast)
}
