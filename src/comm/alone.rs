//! What stands for MPI in a build without it.

use hdf5::plist::FileAccessBuilder;
use hdf5::plist::dataset_transfer::DatasetTransferBuilder;

use super::{Comm, Job, Parcel, Reduction};

/// Where Open MPI, MPICH and `srun` put the number of ranks that they start.
const RANK_COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

pub(super) struct Universe;

/// There never is a group of several ranks.
pub(super) enum Ranks {}

pub(super) fn start() -> (Universe, Comm) {
    // Each rank would run the whole job, into the same folder.
    if RANK_COUNTS.iter().any(|name| std::env::var_os(name).is_some_and(|count| count != "1")) {
        Job::abort(
            "this lqflow was built without MPI, so it cannot run as several ranks; start it without a launcher, or build it with the default features",
            2,
        );
    }
    (Universe, Comm::solo())
}

pub(super) fn abort(_: &str, _: u8) {}

impl Ranks {
    pub(super) fn split(&self, _: usize) -> Comm {
        match *self {}
    }

    pub(super) fn node(&self) -> Comm {
        match *self {}
    }

    pub(super) fn barrier(&self) {
        match *self {}
    }

    pub(super) fn reduce<T>(&self, _: &mut [T], _: Reduction) {
        match *self {}
    }

    pub(super) fn exchange<R>(&self, _: Vec<Parcel<'_>>, _: impl FnOnce() -> R) -> R {
        match *self {}
    }

    pub(super) fn share_file(&self, _: &mut FileAccessBuilder, _: &mut DatasetTransferBuilder) {
        match *self {}
    }
}
