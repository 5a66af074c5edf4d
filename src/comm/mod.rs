//! Communication between ranks. This is the only module that names MPI.
//!
//! Every method of [`Comm`] that moves data is collective: all of its ranks must call it, in the
//! same order. A communicator of one rank makes no MPI call, so it works on any thread and without
//! a [`Job`].

mod job;

use std::thread::{self, ThreadId};

use bytemuck::Pod;
use mpi::collective::SystemOperation;
use mpi::raw::AsRaw;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Root, Source};

pub use job::Job;

/// MPI counts are 32-bit, so longer buffers travel in pieces of this many elements.
const PIECE: usize = 1 << 27;

/// A group of ranks.
pub struct Comm {
    /// Absent when the group is this rank alone.
    shared: Option<Handle>,
    rank: usize,
    size: usize,
}

struct Handle {
    communicator: SimpleCommunicator,
    owner: ThreadId,
}

// SAFETY: `Comm::mpi` hands the communicator only to the thread that created it.
unsafe impl Sync for Handle {}
// SAFETY: as above. Freeing it on another thread is a serialised call, which `Job` asks MPI for.
unsafe impl Send for Handle {}

/// What a rank sends to one peer and receives from it in [`Comm::exchange`].
pub struct Parcel<'a> {
    /// The other rank.
    pub peer: usize,
    /// The bytes for it.
    pub outgoing: &'a [u8],
    /// Room for exactly the bytes it sends.
    pub incoming: &'a mut [u8],
}

impl Comm {
    /// This rank alone.
    pub fn solo() -> Self {
        Self { shared: None, rank: 0, size: 1 }
    }

    fn wrap(communicator: SimpleCommunicator) -> Self {
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        let owner = thread::current().id();
        Self { shared: (size > 1).then_some(Handle { communicator, owner }), rank, size }
    }

    fn mpi(&self) -> Option<&SimpleCommunicator> {
        let handle = self.shared.as_ref()?;
        assert_eq!(handle.owner, thread::current().id(), "MPI was called from a worker thread");
        Some(&handle.communicator)
    }

    /// The number of this rank in the group.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks in the group.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether this is rank 0.
    pub fn is_root(&self) -> bool {
        self.rank == 0
    }

    /// The ranks that pass the same `colour`, in their present order.
    pub fn split(&self, colour: usize) -> Self {
        self.mpi()
            .and_then(|mpi| mpi.split_by_color(Color::with_value(colour as i32)))
            .map_or_else(Self::solo, Self::wrap)
    }

    /// The ranks that share this rank's node.
    pub fn node(&self) -> Self {
        self.mpi().map_or_else(Self::solo, |mpi| Self::wrap(mpi.split_shared(0)))
    }

    /// Waits for all ranks.
    pub fn barrier(&self) {
        if let Some(mpi) = self.mpi() {
            mpi.barrier();
        }
    }

    fn all_reduce<T: Equivalence + Copy>(&self, values: &mut [T], operation: SystemOperation) {
        let Some(mpi) = self.mpi() else { return };
        for piece in values.chunks_mut(PIECE) {
            let own = piece.to_vec();
            mpi.all_reduce_into(&own[..], piece, operation);
        }
    }

    /// Replaces `values` by their sums over the ranks. Integers make the order immaterial.
    pub fn sum(&self, values: &mut [i64]) {
        self.all_reduce(values, SystemOperation::sum());
    }

    fn extreme(&self, value: usize, operation: SystemOperation) -> usize {
        let mut values = [i64::try_from(value).expect("a count")];
        self.all_reduce(&mut values, operation);
        values[0] as usize
    }

    /// The least `value` of any rank.
    pub fn min(&self, value: usize) -> usize {
        self.extreme(value, SystemOperation::min())
    }

    /// The greatest `value` of any rank.
    pub fn max(&self, value: usize) -> usize {
        self.extreme(value, SystemOperation::max())
    }

    /// Whether `flag` holds on any rank.
    pub fn any(&self, flag: bool) -> bool {
        self.max(usize::from(flag)) == 1
    }

    /// Gives every rank all entries of `values`, bit for bit, when each entry is set by one rank
    /// and left zero by the others.
    pub fn merge<T: Pod>(&self, values: &mut [T]) {
        self.all_reduce::<u8>(bytemuck::cast_slice_mut(values), SystemOperation::bitwise_or());
    }

    /// Overwrites `values` with those of rank `root`, whatever their number.
    pub fn broadcast<T: Pod>(&self, root: usize, values: &mut Vec<T>) {
        let Some(mpi) = self.mpi() else { return };
        let root = mpi.process_at_rank(root as i32);
        let mut length = values.len() as u64;
        root.broadcast_into(&mut length);
        values.resize(length as usize, T::zeroed());
        for piece in bytemuck::cast_slice_mut::<T, u8>(values).chunks_mut(PIECE) {
            root.broadcast_into(piece);
        }
    }

    /// Sends and receives `parcels`, at most one per peer, and runs `meanwhile` while they travel.
    pub fn exchange<R>(&self, parcels: Vec<Parcel<'_>>, meanwhile: impl FnOnce() -> R) -> R {
        let Some(mpi) = self.mpi() else { return meanwhile() };
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for Parcel { peer, outgoing, incoming } in parcels {
                let peer = mpi.process_at_rank(peer as i32);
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

    /// Makes HDF5 files opened with `access` shared by the ranks of this group.
    pub fn share_file(&self, access: &mut hdf5::plist::FileAccessBuilder) {
        if let Some(mpi) = self.mpi() {
            access.mpio(mpi.as_raw(), None);
        }
    }
}
