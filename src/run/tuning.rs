//! Settling the keys that an input leaves to a pilot, once for the whole life of a run.

use std::path::Path;
use std::sync::atomic::Ordering;

use log::info;

use super::checkpoint::Checkpoint;
use super::folder::Folder;
use super::input::Input;
use super::{Machine, Planner, start};
use crate::error::Result;
use crate::io;
use crate::lattice::{Decomposition, SITE_REALS};
use crate::sampler::Method;
use crate::simd::Real;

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

/// A pilot takes a while, so what would be refused after it is refused first.
fn check_early<T: Real>(asked: &Input, folder: &Folder, machine: &Machine) -> Result<()> {
    let (size, world) = (asked.method().theory.size, &machine.world);
    let sites =
        Decomposition::for_at_most(size, machine.level.lanes::<T>(), world.size()).stored_sites();
    machine.check_memory("lattice.size", (SITE_REALS * size_of::<T>()) as f64 * sites as f64)?;
    let unstarted = world.is_root() && !folder.has_checkpoint();
    machine.agree(if unstarted {
        folder.check_unused().and(start::starting_file(asked).map(drop))
    } else {
        Ok(())
    })
}

/// Like [`tune`], unless the run in its output folder has found that already.
pub(super) fn settle<T: Real>(asked: &Input, machine: &Machine) -> Result<Input> {
    if !asked.needs_tuning() {
        return Ok(asked.clone());
    }
    let folder = Folder::at(&asked.run.output);
    check_early::<T>(asked, &folder, machine)?;
    let path = folder.checkpoint();
    let earlier = || {
        let (checkpoint, _) = io::load_newest(&path, Checkpoint::read_state).ok()?;
        Some((checkpoint.state.asked?, checkpoint.input))
    };
    // All ranks must take the same way. A damaged checkpoint is reported when the run resumes.
    let earlier = machine.world.is_root().then(earlier).flatten();
    let before = machine.world.first(earlier.as_ref().map(|texts| texts.0.as_str()));
    let tuned = machine.world.first(earlier.as_ref().map(|texts| texts.1.as_str()));
    let Some((before, tuned)) = before.zip(tuned) else { return tune(asked, machine) };
    Checkpoint::check_settings(&path, &before, &asked.resolved()?)?;
    Ok(asked.tuned_like(&Input::parse(&tuned, Path::new("."), &[])?))
}
