//! Settling the keys that an input leaves to a pilot, once for the whole life of a run.

use std::path::Path;
use std::sync::atomic::Ordering;

use log::info;

use super::checkpoint::Checkpoint;
use super::folder::Folder;
use super::input::Input;
use super::{Machine, Planner};
use crate::error::Result;
use crate::io;
use crate::sampler::Method;

/// `asked` with what its pilots find.
pub(super) fn tune(asked: &Input, machine: &Machine) -> Result<Input> {
    if !asked.needs_tuning() {
        return Ok(asked.clone());
    }
    info!("tuning on a small lattice");
    let start = |method: &Method| {
        let planner =
            Planner::new(method.theory.size, machine.level.lanes::<f32>(), method.chains());
        Ok(machine.sampler(method, &planner.plan(machine.world.size())?))
    };
    // The walltime is left to the run, whose first checkpoint keeps what was found.
    asked.tuned(&start, &|| machine.world.any(machine.stop.load(Ordering::Relaxed)))
}

/// The same, unless the run in its output folder has found that already.
pub(super) fn settle(asked: &Input, machine: &Machine) -> Result<Input> {
    let path = Folder::at(&asked.run.output).checkpoint();
    let earlier = || {
        let (checkpoint, _) = io::load_newest(&path, Checkpoint::read_state).ok()?;
        Some((checkpoint.state.asked?, checkpoint.input))
    };
    // All ranks must take the same way. A damaged checkpoint is reported when the run resumes.
    let earlier = (asked.needs_tuning() && machine.world.is_root()).then(earlier).flatten();
    let before = machine.world.first(earlier.as_ref().map(|texts| texts.0.as_str()));
    let tuned = machine.world.first(earlier.as_ref().map(|texts| texts.1.as_str()));
    let Some((before, tuned)) = before.zip(tuned) else { return tune(asked, machine) };
    Checkpoint::check_settings(&path, &before, &asked.resolved()?)?;
    Ok(asked.tuned_like(&Input::parse(&tuned, Path::new("."), &[])?))
}
