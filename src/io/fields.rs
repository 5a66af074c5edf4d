//! Gauge fields in an HDF5 file that all ranks read or write together.
//!
//! The dataset `links` has the indices `[field, t, z, y, x, mu, row, column, (re, im)]`, with the
//! first two rows of each matrix.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use hdf5::plist::dataset_create::{AllocTime, FillTime};
use hdf5::plist::dataset_transfer::DatasetTransfer;
use hdf5::{H5Type, Hyperslab, SliceOrIndex};
use ndarray::{ArrayViewD, IxDyn};

use super::{Reader, Writer, reserve};
use crate::comm::Comm;
use crate::error::{InFile, Result};
use crate::lattice::{Lattice, Links, Size};
use crate::simd::Real;

const NAME: &str = "links";
const SITE_SHAPE: [usize; 4] = [4, 2, 3, 2];

/// Ends a draft with room for `count` fields, and returns the position of the first in the file.
pub fn reserve_fields<T: H5Type>(writer: Writer, count: usize, [x, y, z, t]: Size) -> Result<u64> {
    let builder = writer
        .file
        .new_dataset::<T>()
        .alloc_time(Some(AllocTime::Early))
        .fill_time(FillTime::Never)
        .obj_track_times(false);
    let dataset = builder
        .shape([&[count, t, z, y, x], &SITE_SHAPE[..]].concat())
        .create(NAME)
        .in_file(&writer.path)?;
    let (start, length) =
        (dataset.offset().expect("it is allocated early"), dataset.storage_size());
    drop(dataset);
    let path = writer.path.clone();
    writer.close()?;
    reserve(&path, start + length)?;
    Ok(start)
}

/// Where the fields of a file lie.
pub(super) struct Stored {
    pub(super) start: u64,
    pub(super) count: usize,
    pub(super) size: Size,
    /// Of one real.
    pub(super) bytes: usize,
}

impl Stored {
    pub(super) fn find(reader: &Reader) -> hdf5::Result<Self> {
        let dataset = reader.file.dataset(NAME)?;
        match (dataset.offset(), &dataset.shape()[..]) {
            (Some(start), &[count, t, z, y, x, ref site @ ..]) if site == SITE_SHAPE => {
                Ok(Self { start, count, size: [x, y, z, t], bytes: dataset.dtype()?.size() })
            }
            _ => Err("its links are not stored as lqflow stores them".into()),
        }
    }
}

/// Fails if the description of the fields in a file is damaged. Not collective.
pub fn check_fields(reader: &Reader) -> Result<()> {
    Stored::find(reader).map(drop).in_file(&reader.path)
}

/// The fields of an open file. Every method is collective; a rank with no field passes `None`.
pub struct FieldFile {
    /// Closing is collective too, so a rank that fails alone must leave these open.
    handles: ManuallyDrop<(hdf5::Dataset, hdf5::File)>,
    transfer: DatasetTransfer,
    path: PathBuf,
}

impl FieldFile {
    /// Opens the file at `path` on all ranks of `comm`.
    pub fn open(path: &Path, comm: &Comm, writable: bool) -> Result<Self> {
        let open = || {
            let (mut options, mut transfer) =
                (hdf5::File::with_options(), DatasetTransfer::build());
            comm.share_file(options.fapl(), &mut transfer);
            let file = ManuallyDrop::new(if writable {
                options.open_rw(path)
            } else {
                options.open(path)
            }?);
            let dataset = file.dataset(NAME)?;
            let handles = ManuallyDrop::new((dataset, ManuallyDrop::into_inner(file)));
            let transfer = transfer.finish()?;
            Ok::<_, hdf5::Error>(Self { handles, transfer, path: path.to_owned() })
        };
        open().in_file(path)
    }

    /// Writes each rank's share of its field into the slot with the given number.
    pub fn write<T: Real + H5Type>(&self, field: Option<(usize, &Links<T>)>) -> Result<()> {
        let (selection, shape) = share(field.map(|(slot, links)| (slot, &**links.lattice())));
        let values = field.map(|(_, links)| links.to_natural()).unwrap_or_default();
        let values = ArrayViewD::from_shape(shape, &values).in_file(&self.path)?;
        self.handles
            .0
            .as_writer()
            .transfer(&self.transfer)
            .write_slice(values, selection)
            .in_file(&self.path)
    }

    /// The reverse of [`Self::write`].
    pub fn read<T: Real + H5Type>(&self, field: Option<(usize, &mut Links<T>)>) -> Result<()> {
        let (selection, _) = share(field.as_ref().map(|(slot, links)| (*slot, &**links.lattice())));
        let reader = self.handles.0.as_reader().transfer(&self.transfer);
        let values = reader.read_slice::<T, _, IxDyn>(selection).in_file(&self.path)?;
        if let Some((_, links)) = field {
            links.fill_natural(&values.into_raw_vec_and_offset().0);
        }
        Ok(())
    }

    /// Closes the file.
    pub fn close(self) -> Result<()> {
        let (dataset, file) = ManuallyDrop::into_inner(self.handles);
        drop(dataset);
        file.close().in_file(&self.path)
    }
}

/// The part of the dataset that this rank holds, and its shape.
fn share<T: Real>(field: Option<(usize, &Lattice<T>)>) -> (Hyperslab, Vec<usize>) {
    // Start, stride, count and length of the runs along each index.
    let mut runs = vec![[0, 1, 0, 1]; 5];
    if let Some((slot, lattice)) = field {
        runs[0] = [slot, 1, 1, 1];
        for (run, owned) in runs[1..].iter_mut().zip(lattice.owned().iter().rev()) {
            *run = [owned.start, owned.stride, owned.count, owned.length];
        }
    }
    runs.extend(SITE_SHAPE.map(|extent| [0, 1, extent, 1]));
    let slices = runs.iter().map(|&[start, step, count, block]| SliceOrIndex::SliceCount {
        start,
        step,
        count,
        block,
    });
    (slices.collect::<Vec<_>>().into(), runs.iter().map(|run| run[2] * run[3]).collect())
}
