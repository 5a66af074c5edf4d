//! Communication between ranks. This is the only module that names MPI.
//!
//! Every method of [`Comm`] that moves data is collective: all of its ranks must call it, in the
//! same order. A communicator of one rank makes no MPI call, so it works on any thread and without
//! a [`Job`].

mod job;
#[cfg_attr(not(feature = "mpi"), path = "alone.rs")]
mod ranks;

use bytemuck::Pod;
use hdf5::plist::FileAccessBuilder;
use hdf5::plist::dataset_transfer::DatasetTransferBuilder;

pub use job::Job;
use ranks::Ranks;

/// A group of ranks.
pub struct Comm {
    /// Absent when the group is this rank alone.
    shared: Option<Ranks>,
    rank: usize,
    size: usize,
}

#[derive(Clone, Copy)]
enum Reduction {
    Sum,
    Least,
    Greatest,
    Or,
}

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
        self.shared.as_ref().map_or_else(Self::solo, |ranks| ranks.split(colour))
    }

    /// The ranks that share this rank's node.
    pub fn node(&self) -> Self {
        self.shared.as_ref().map_or_else(Self::solo, Ranks::node)
    }

    /// Waits for all ranks.
    pub fn barrier(&self) {
        self.shared.iter().for_each(Ranks::barrier);
    }

    /// Replaces `values` by their sums over the ranks. Integers make the order immaterial.
    pub fn sum(&self, values: &mut [i64]) {
        self.shared.iter().for_each(|ranks| ranks.reduce(values, Reduction::Sum));
    }

    fn extreme(&self, value: usize, reduction: Reduction) -> usize {
        let mut values = [i64::try_from(value).expect("a count")];
        self.shared.iter().for_each(|ranks| ranks.reduce(&mut values, reduction));
        values[0] as usize
    }

    /// The least `value` of any rank.
    pub fn min(&self, value: usize) -> usize {
        self.extreme(value, Reduction::Least)
    }

    /// The greatest `value` of any rank.
    pub fn max(&self, value: usize) -> usize {
        self.extreme(value, Reduction::Greatest)
    }

    /// Whether `flag` holds on any rank.
    pub fn any(&self, flag: bool) -> bool {
        self.max(usize::from(flag)) == 1
    }

    /// Gives every rank all entries of `values`, bit for bit, when each entry is set by one rank
    /// and left zero by the others.
    pub fn merge<T: Pod>(&self, values: &mut [T]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        self.shared.iter().for_each(|ranks| ranks.reduce(bytes, Reduction::Or));
    }

    /// The `values` of all ranks, one rank after another, however many each has.
    pub fn concatenate<T: Pod>(&self, values: &[T]) -> Vec<T> {
        let mut counts = vec![0; self.size];
        counts[self.rank] = values.len();
        self.merge(&mut counts);
        let mut all = vec![T::zeroed(); counts.iter().sum()];
        all[counts[..self.rank].iter().sum()..][..values.len()].copy_from_slice(values);
        self.merge(&mut all);
        all
    }

    /// The `text` of the lowest rank that has one.
    pub fn first(&self, text: Option<&str>) -> Option<String> {
        let speaker = self.min(text.map_or(self.size, |_| self.rank));
        let own = text.filter(|_| speaker == self.rank).unwrap_or_default();
        (speaker < self.size)
            .then(|| String::from_utf8_lossy(&self.concatenate(own.as_bytes())).into_owned())
    }

    /// Sends and receives `parcels`, at most one per peer, and runs `meanwhile` while they travel.
    pub fn exchange<R>(&self, parcels: Vec<Parcel<'_>>, meanwhile: impl FnOnce() -> R) -> R {
        match &self.shared {
            Some(ranks) => ranks.exchange(parcels, meanwhile),
            None => meanwhile(),
        }
    }

    /// Makes an HDF5 file shared by the ranks of this group, and its transfers collective.
    pub fn share_file(
        &self,
        access: &mut FileAccessBuilder,
        transfer: &mut DatasetTransferBuilder,
    ) {
        self.shared.iter().for_each(|ranks| ranks.share_file(access, transfer));
    }
}
