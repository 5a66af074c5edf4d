//! Time: what it was spent on, and when to save and stop. No result depends on it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::input::RunKeys;
use super::{Machine, Progress};

/// What all ranks are to do after a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    Stop,
    Save,
    Continue,
}

pub(super) struct Clock<'a> {
    machine: &'a Machine,
    keys: &'a RunKeys,
    began: Instant,
    lap: Instant,
    saved: Instant,
}

impl<'a> Clock<'a> {
    pub(super) fn new(machine: &'a Machine, keys: &'a RunKeys) -> Self {
        let now = Instant::now();
        Self { machine, keys, began: now, lap: now, saved: now }
    }

    /// The core-seconds since the last call.
    pub(super) fn lap(&mut self) -> f64 {
        let start = std::mem::replace(&mut self.lap, Instant::now());
        (self.lap - start).as_secs_f64() * self.machine.cores as f64
    }

    /// Collective, so it also makes waiting for slower ranks count towards the step just done.
    pub(super) fn next(&self) -> Next {
        let out_of_time =
            self.keys.walltime.is_some_and(|limit| self.machine.start.elapsed() >= limit.0);
        let own = if out_of_time || self.machine.stop.load(Ordering::Relaxed) {
            Next::Stop
        } else if self.saved.elapsed() >= self.keys.checkpoint_every.0 {
            Next::Save
        } else {
            Next::Continue
        };
        [Next::Stop, Next::Save, Next::Continue][self.machine.world.min(own as usize)]
    }

    /// Notes that a checkpoint has just been written.
    pub(super) fn saved(&mut self) {
        self.saved = Instant::now();
    }

    /// Reports that `done` of `total` steps are done, of which `first` were before this clock.
    pub(super) fn report(&self, [first, done, total]: [f64; 3], describe: &dyn Fn() -> String) {
        let left = Duration::try_from_secs_f64(
            self.began.elapsed().as_secs_f64() * (total - done) / (done - first),
        );
        (self.machine.progress)(&Progress { fraction: done / total, left: left.ok(), describe });
    }
}
