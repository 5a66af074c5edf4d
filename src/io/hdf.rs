//! HDF5 files of ours, as one rank reads and writes them.
//!
//! Each has the root attributes `format` and `format_version`. Texts, JSON among them, are arrays
//! of UTF-8 bytes, since HDF5 does not checksum strings of variable length. Arrays and the file's
//! own structure are checksummed, and nothing carries a time stamp.

use std::path::{Path, PathBuf};

use hdf5::H5Type;
use hdf5::types::FixedAscii;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{History, Table, draft};
use crate::error::{Error, InFile, Result};

/// Arrays are stored in chunks of about this many values.
const CHUNK: usize = 1 << 16;

type Name = FixedAscii<32>;

/// A kind of file and the version of its layout that this program writes.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The `format` attribute.
    pub name: &'static str,
    /// The `format_version` attribute.
    pub version: u32,
}

/// The [`draft`] of a file, being written.
pub struct Writer {
    pub(super) file: hdf5::File,
    pub(super) path: PathBuf,
}

impl Writer {
    /// Starts the draft of `path`.
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        hdf5::silence_errors(true);
        let path = draft(path);
        // The 1.10 layout checksums all metadata, the indices of chunks included.
        let file = hdf5::File::with_options()
            .with_fapl(|access| access.libver_v110())
            .with_fcpl(|creation| creation.obj_track_times(false))
            .create(&path);
        let writer = Self { file: file.in_file(&path)?, path };
        writer.attribute("format", &Name::from_ascii(format.name).in_file(&writer.path)?)?;
        writer.attribute("format_version", &format.version)?;
        Ok(writer)
    }

    fn attribute<T: H5Type>(&self, name: &str, value: &T) -> Result<()> {
        self.file
            .new_attr::<T>()
            .create(name)
            .and_then(|attribute| attribute.write_scalar(value))
            .in_file(&self.path)
    }

    /// Adds a text.
    pub fn text(&self, name: &str, text: &str) -> Result<()> {
        self.array(name, &[text.len()], text.as_bytes())
    }

    /// Adds `value` as JSON.
    pub fn json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.text(name, &serde_json::to_string(value).in_file(&self.path)?)
    }

    /// Adds an array, and the groups in its `name`.
    pub fn array<T: H5Type>(&self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        // A group that HDF5 creates on the way would get a time stamp.
        if let Some((group, _)) =
            name.split_once('/').filter(|(group, _)| !self.file.link_exists(group))
        {
            self.file
                .create_group_builder()
                .obj_track_times(false)
                .create(group)
                .in_file(&self.path)?;
        }
        let mut builder = self.file.new_dataset::<T>().obj_track_times(false);
        if !values.is_empty() {
            let mut chunk = shape.to_vec();
            chunk[0] = (CHUNK * shape[0] / values.len()).clamp(1, shape[0]);
            builder = builder.chunk(chunk).fletcher32();
        }
        builder
            .shape(shape)
            .create(name)
            .and_then(|dataset| dataset.write_raw(values))
            .in_file(&self.path)
    }

    /// Adds a table as an array whose first index is the row.
    pub fn table(&self, name: &str, table: &Table) -> Result<()> {
        self.array(name, &[&[table.rows()], table.row_shape()].concat(), table.values())
    }

    /// Closes the draft, which [`commit`](super::commit) then puts in place.
    pub fn close(self) -> Result<()> {
        self.file.flush().and_then(|()| self.file.close()).in_file(&self.path)
    }
}

/// A file open for reading.
pub struct Reader {
    pub(super) file: hdf5::File,
    pub(super) path: PathBuf,
}

impl Reader {
    /// Opens `path`, which must be of this `format` and no newer.
    pub fn open(path: &Path, format: Format) -> Result<Self> {
        hdf5::silence_errors(true);
        // For a missing or unreadable file, the system's message is clearer than HDF5's.
        std::fs::File::open(path).in_file(path)?;
        let wrong = |cause: &dyn std::fmt::Display| {
            Error::file(path, format!("not an {} file ({cause})", format.name))
        };
        let reader = Self {
            file: hdf5::File::open(path).map_err(|cause| wrong(&cause))?,
            path: path.to_owned(),
        };
        let name =
            reader.attribute::<Name>("format").map_err(|_| wrong(&"it has no format attribute"))?;
        if name.as_str() != format.name {
            return Err(wrong(&format_args!("it is an {name} file")));
        }
        match reader.attribute::<u32>("format_version")? {
            version if version <= format.version => Ok(reader),
            version => {
                Err(Error::file(path, format!("format version {version} needs a newer lqflow")))
            }
        }
    }

    fn attribute<T: H5Type>(&self, name: &str) -> Result<T> {
        self.file.attr(name).and_then(|attribute| attribute.read_scalar()).in_file(&self.path)
    }

    /// The shape and the values of an array.
    fn read<T: H5Type>(&self, name: &str) -> Result<(Vec<usize>, Vec<T>)> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::file(&self.path, format!("it is damaged: {name}: {cause}"))
        };
        let dataset = self.file.dataset(name).map_err(|cause| damaged(&cause))?;
        // Nothing is compressed, so this bounds the memory that a false shape can claim.
        if dataset.size() as u64 > self.file.size() {
            return Err(damaged(&"it is larger than the file"));
        }
        Ok((dataset.shape(), dataset.read_raw().map_err(|cause| damaged(&cause))?))
    }

    /// A text.
    pub fn text(&self, name: &str) -> Result<String> {
        String::from_utf8(self.read(name)?.1).in_file(&self.path)
    }

    /// A text that holds JSON.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?).in_file(&self.path)
    }

    /// An array that must have `length` values.
    pub fn array<T: H5Type>(&self, name: &str, length: usize) -> Result<Vec<T>> {
        match self.read(name)?.1 {
            values if values.len() == length => Ok(values),
            values => Err(Error::file(
                &self.path,
                format!("{name} has {} values, not {length}", values.len()),
            )),
        }
    }

    /// The tables in a `group`, which may be absent.
    pub fn tables(&self, group: &str) -> Result<History> {
        let mut tables = History::default();
        if self.file.link_exists(group) {
            for name in
                self.file.group(group).and_then(|group| group.member_names()).in_file(&self.path)?
            {
                let name = format!("{group}/{name}");
                let (shape, values) = self.read(&name)?;
                tables.push(&name, shape.get(1..).unwrap_or_default(), &values);
            }
        }
        Ok(tables)
    }
}
