//! The life of the MPI job: start-up, threads per rank, and ending all ranks on a failure.

use std::sync::Arc;

use super::Comm;
use super::ranks::{self, Universe};

/// A running MPI job. Dropping it finalises MPI, which every rank must do together.
pub struct Job {
    world: Arc<Comm>,
    _universe: Universe,
}

impl Job {
    /// Initialises MPI, and makes a panic on any rank end the whole job.
    ///
    /// # Panics
    /// If MPI is already initialised.
    pub fn start() -> Self {
        let (universe, world) = ranks::start();
        std::panic::set_hook(Box::new(|panic| Self::abort(&format!("lqflow {panic}"), 1)));
        Self { world: Arc::new(world), _universe: universe }
    }

    /// All ranks.
    pub fn world(&self) -> &Arc<Comm> {
        &self.world
    }

    /// This rank's fair share of its node: each CPU it may run on is divided among the ranks that
    /// may run there. Collective.
    pub fn fair_threads(&self) -> usize {
        let cpus = core_affinity::get_core_ids().unwrap_or_default();
        let node = self.world.node();
        let highest = cpus.iter().map(|cpu| cpu.id).max().unwrap_or(0);
        let mut users = vec![0; node.max(highest) + 1];
        for cpu in &cpus {
            users[cpu.id] = 1;
        }
        node.sum(&mut users);
        let share: f64 = cpus.iter().map(|cpu| 1.0 / users[cpu.id] as f64).sum();
        // This one also knows a container's CPU quota.
        let allowed = std::thread::available_parallelism().map_or(1, usize::from);
        ((share + 1e-6) as usize).clamp(1, allowed)
    }

    /// Ends every rank with exit status `code`, whatever the others are doing. Of the ranks that
    /// fail together, only the lowest prints its `message`.
    pub fn abort(message: &str, code: u8) -> ! {
        ranks::abort(message, code);
        eprintln!("error: {message}");
        std::process::exit(code.into())
    }
}
