//! Our HDF5 files that hold fields: gauge files, and checkpoints, which stand for one of theirs.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::checksum::Checksum;
use super::stream::Encoding;
use super::{GaugeFormat, Header, Parsed};
use crate::error::{Error, Result};
use crate::io::fields::Stored;
use crate::io::{Format, Reader, Writer, reserve_fields};
use crate::lattice::check_size;
use crate::theory::Boundary;

pub(super) const MAGIC: &[u8] = b"\x89HDF";

const GAUGE: Format = Format { name: "lqflow gauge", version: 1 };

/// The format of checkpoints.
pub const CHECKPOINT: Format = Format { name: "lqflow checkpoint", version: 1 };

/// The field that a file stands for, kept as the JSON text `gauge`.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    /// Its first index in `links`.
    pub field: u32,
    /// Its hash, with that index as the label.
    pub checksum: u64,
    /// Its boundary condition.
    pub boundary: Boundary,
}

pub(super) fn read(path: &Path) -> Parsed<Header> {
    let cause = |error| match error {
        Error::File { cause, .. } => cause,
        other => other.to_string(),
    };
    let reader =
        Reader::open(path, CHECKPOINT).or_else(|_| Reader::open(path, GAUGE)).map_err(cause)?;
    let (contents, stored): (Contents, _) =
        (reader.json("gauge").map_err(cause)?, Stored::find(&reader)?);
    check_size(stored.size)?;
    if contents.field as usize >= stored.count || ![4, 8].contains(&stored.bytes) {
        return Err("its links are not those that it describes".into());
    }
    let mut encoding = Encoding::natural(stored.size, 2, stored.bytes, false);
    encoding.start =
        stored.start.saturating_add(encoding.length().saturating_mul(contents.field.into()));
    let header = Header::new(
        GaugeFormat::Hdf5,
        encoding,
        Some((Checksum::Own(contents.field), contents.checksum)),
    );
    Ok(Header { open: contents.boundary == Boundary::Open, ..header })
}

/// Writes the draft of `path` but for its links, and returns where they start.
pub(super) fn create(path: &Path, encoding: &Encoding, contents: &Contents) -> Result<u64> {
    let writer = Writer::create(path, GAUGE)?;
    writer.json("gauge", contents)?;
    let reserve = if encoding.bytes == 8 { reserve_fields::<f64> } else { reserve_fields::<f32> };
    reserve(writer, 1, encoding.size)
}
