//! The life of the MPI job: start-up, threads per rank, and ending all ranks on a failure.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::environment::Universe;
use mpi::request::StaticScope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

use super::Comm;

/// The tag of the message "I have failed and will say so". All other messages have tag 0.
const FAILURE_TAG: i32 = 1;

/// How long a failing rank listens for lower ranks that fail with it.
const FAILURE_WINDOW: Duration = Duration::from_millis(700);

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
        // Serialized rather than Funneled: a panicking worker thread calls `abort`.
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)
            .expect("MPI is initialised only once");
        std::panic::set_hook(Box::new(|panic| Self::abort(&format!("lqflow {panic}"), 1)));
        Self { world: Arc::new(Comm::wrap(universe.world())), _universe: universe }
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
        static FIRST_THREAD: Mutex<()> = Mutex::new(());
        let _held_until_exit = FIRST_THREAD.lock();
        if mpi::environment::is_finalized() || SimpleCommunicator::world().size() == 1 {
            eprintln!("error: {message}");
            std::process::exit(code.into());
        }
        let world = SimpleCommunicator::world();
        let mut notices: Vec<_> = (world.rank() + 1..world.size())
            .map(|rank| {
                world.process_at_rank(rank).immediate_send_with_tag(StaticScope, &0u8, FAILURE_TAG)
            })
            .collect();
        let start = Instant::now();
        let mut speaker = true;
        // A silent rank outwaits the speaker, whose abort ends it.
        while start.elapsed() < FAILURE_WINDOW * if speaker { 1 } else { 20 } {
            notices = notices.into_iter().filter_map(|notice| notice.test().err()).collect();
            speaker &= world.any_process().immediate_probe_with_tag(FAILURE_TAG).is_none();
            std::thread::sleep(Duration::from_millis(5));
        }
        eprintln!("error on rank {}: {message}", world.rank());
        world.abort(code.into())
    }
}
