//! The calls to MPI.

use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use hdf5::plist::FileAccessBuilder;
use hdf5::plist::dataset_transfer::{DatasetTransferBuilder, MpioTransferMode};
use mpi::Threading;
use mpi::collective::SystemOperation;
pub(super) use mpi::environment::Universe;
use mpi::raw::AsRaw;
use mpi::request::StaticScope;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Source};

use super::{Comm, Parcel, Reduction};

/// MPI counts are 32-bit, so longer buffers travel in pieces of this many elements.
const PIECE: usize = 1 << 27;

/// The tag of the message "I have failed and will say so". All other messages have tag 0.
const FAILURE_TAG: i32 = 1;

/// How long a failing rank listens for lower ranks that fail with it.
const FAILURE_WINDOW: Duration = Duration::from_millis(700);

/// A group of several ranks.
pub(super) struct Ranks {
    communicator: SimpleCommunicator,
    owner: ThreadId,
}

// SAFETY: `Ranks::mpi` hands the communicator only to the thread that created it.
unsafe impl Sync for Ranks {}
// SAFETY: as above. Freeing it on another thread is a serialised call, which `start` asks MPI for.
unsafe impl Send for Ranks {}

pub(super) fn start() -> (Universe, Comm) {
    // Serialized rather than Funneled: a panicking worker thread calls `abort`.
    let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)
        .expect("MPI is initialised only once");
    let world = wrap(universe.world());
    (universe, world)
}

fn wrap(communicator: SimpleCommunicator) -> Comm {
    let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
    let owner = thread::current().id();
    Comm { shared: (size > 1).then_some(Ranks { communicator, owner }), rank, size }
}

/// Ends the job, unless this is its only rank.
pub(super) fn abort(message: &str, code: u8) {
    static FIRST_THREAD: Mutex<()> = Mutex::new(());
    // Held until the process ends.
    std::mem::forget(FIRST_THREAD.lock());
    if mpi::environment::is_finalized() || SimpleCommunicator::world().size() == 1 {
        return;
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

impl Ranks {
    fn mpi(&self) -> &SimpleCommunicator {
        assert_eq!(self.owner, thread::current().id(), "MPI was called from a worker thread");
        &self.communicator
    }

    pub(super) fn split(&self, colour: usize) -> Comm {
        self.mpi().split_by_color(Color::with_value(colour as i32)).map_or_else(Comm::solo, wrap)
    }

    pub(super) fn node(&self) -> Comm {
        wrap(self.mpi().split_shared(0))
    }

    pub(super) fn barrier(&self) {
        self.mpi().barrier();
    }

    pub(super) fn reduce<T: Equivalence + Copy>(&self, values: &mut [T], reduction: Reduction) {
        let operation = match reduction {
            Reduction::Sum => SystemOperation::sum(),
            Reduction::Least => SystemOperation::min(),
            Reduction::Greatest => SystemOperation::max(),
            Reduction::Or => SystemOperation::bitwise_or(),
        };
        for piece in values.chunks_mut(PIECE) {
            let own = piece.to_vec();
            self.mpi().all_reduce_into(&own[..], piece, operation);
        }
    }

    pub(super) fn exchange<R>(&self, parcels: Vec<Parcel<'_>>, meanwhile: impl FnOnce() -> R) -> R {
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for Parcel { peer, outgoing, incoming } in parcels {
                let peer = self.mpi().process_at_rank(peer as i32);
                for piece in incoming.chunks_mut(PIECE) {
                    requests.push(peer.immediate_receive_into(scope, piece));
                }
                for piece in outgoing.chunks(PIECE) {
                    requests.push(peer.immediate_send(scope, piece));
                }
            }
            let result = meanwhile();
            requests.into_iter().for_each(|request| request.wait_without_status());
            result
        })
    }

    pub(super) fn share_file(
        &self,
        access: &mut FileAccessBuilder,
        transfer: &mut DatasetTransferBuilder,
    ) {
        access.mpio(self.mpi().as_raw(), None);
        transfer.mpio(MpioTransferMode::Collective);
    }
}
