//! Files: ours, which are HDF5 but for the history journal, and other codes' gauge fields.

mod fields;
mod hdf;
mod history;
mod nersc;

pub use fields::{FieldFile, reserve_fields};
pub use hdf::{Format, Reader, Writer};
pub use history::{History, Journal, Table};
pub use nersc::Nersc;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{InFile, Result};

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

/// Replaces the file at `path` by `contents`, atomically.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(draft(path), contents).in_file(path)?;
    commit(path)
}
