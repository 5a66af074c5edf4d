//! Files: ours, which are HDF5 but for the history journal, and other codes' gauge fields.

mod fields;
pub mod gauge;
mod hdf;
mod history;
mod json;

pub use fields::{FieldFile, check_fields, reserve_fields};
pub use hdf::{Format, Reader, Writer};
pub use hdf5::H5Type;
pub use history::{History, Journal, Table};
pub use json::to_json;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use log::warn;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use crate::error::{Error, InFile, Result};

/// Where the next version of `path` is written before [`commit`] puts it in place.
pub fn draft(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".part");
    name.into()
}

/// Replaces `path` by its [`draft`], so that a crash at any moment leaves one of the two whole.
pub fn commit(path: &Path) -> Result<()> {
    let draft = draft(path);
    File::open(&draft).and_then(|file| file.sync_all()).in_file(&draft)?;
    fs::rename(&draft, path).in_file(path)?;
    let folder = std::path::absolute(path).in_file(path)?.with_file_name("");
    File::open(&folder).and_then(|folder| folder.sync_all()).in_file(&folder)
}

/// Where [`commit_keeping_previous`] keeps the version before `path`.
pub fn previous(path: &Path) -> PathBuf {
    path.with_extension("previous.h5")
}

/// Like [`commit`], but the old version stays as the [`previous`] one. A crash may leave only that.
pub fn commit_keeping_previous(path: &Path) -> Result<()> {
    if path.exists() {
        fs::rename(path, previous(path)).in_file(path)?;
    }
    commit(path)
}

/// Whether there is any version of `path`.
pub fn any_version(path: &Path) -> bool {
    path.exists() || previous(path).exists()
}

/// Calls `load` on `path` or, if that is missing or cannot be read, on the [`previous`] version.
/// Also returns whether `path` was passed over as damaged.
pub fn load_newest<X>(path: &Path, mut load: impl FnMut(&Path) -> Result<X>) -> Result<(X, bool)> {
    let older = previous(path);
    if !path.exists() && older.exists() {
        return Ok((load(&older)?, false));
    }
    match load(path) {
        Err(fault @ Error::File { .. }) if older.exists() => {
            let loaded = load(&older).map_err(|also| {
                Error::file(path, format!("no version can be used: {fault}; {also}"))
            })?;
            warn!("{fault}; going back to {}", older.display());
            Ok((loaded, true))
        }
        other => Ok((other?, false)),
    }
}

/// Renames a damaged file, so that it never takes the place of the [`previous`] one.
pub fn set_aside(path: &Path) -> Result<()> {
    fs::rename(path, path.with_extension("damaged.h5")).in_file(path)
}

/// Claims disk space for the first `length` bytes of a file, where the file system can. A full disk
/// then shows here, with its cause, and not halfway through a parallel write.
fn reserve(path: &Path, length: u64) -> Result<()> {
    let file = File::options().write(true).open(path).in_file(path)?;
    match fallocate(&file, FallocateFlags::empty(), 0, length) {
        Ok(()) | Err(Errno::OPNOTSUPP) => Ok(()),
        Err(cause) => Err(Error::file(path, std::io::Error::from(cause))),
    }
}

/// Replaces the file at `path` by `contents`, atomically.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(draft(path), contents).in_file(path)?;
    commit(path)
}
