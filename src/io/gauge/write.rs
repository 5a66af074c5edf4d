//! Writing a gauge file in any format.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::checksum::Checksum;
use super::stream::Encoding;
use super::{Contents, GaugeFormat, lime, milc, nersc, openqcd, own, stored_averages};
use crate::error::{InFile, Result};
use crate::io::{commit, draft, reserve};
use crate::lattice::Links;
use crate::simd::Real;
use crate::theory::Boundary;

/// How a field is to be written.
#[derive(Clone, Copy, Debug)]
pub struct Saving {
    /// The format.
    pub format: GaugeFormat,
    /// Whether in double precision, where the format has a choice.
    pub double: bool,
    /// The boundary condition of the field.
    pub boundary: Boundary,
    /// Its place in a chain.
    pub step: u64,
}

impl Saving {
    /// Writes `links` to `path`, atomically. Collective.
    pub fn write<T: Real>(&self, path: &Path, links: &Links<T>) -> Result<()> {
        let (size, comm, bytes) =
            (links.lattice().size(), links.lattice().comm(), if self.double { 8 } else { 4 });
        let (mut encoding, kind) = match self.format {
            GaugeFormat::Nersc => (Encoding::natural(size, 3, bytes, true), Some(Checksum::Nersc)),
            GaugeFormat::Ildg => (Encoding::natural(size, 3, bytes, true), Some(Checksum::Scidac)),
            GaugeFormat::Milc => (Encoding::natural(size, 3, 4, false), Some(Checksum::Milc)),
            GaugeFormat::Hdf5 => (Encoding::natural(size, 2, bytes, false), Some(Checksum::Own(0))),
            GaugeFormat::Openqcd => (openqcd::encoding(size), None),
        };
        let checksum = kind.map_or(0, |kind| encoding.checksum(kind, links, self.boundary));
        let states_averages = matches!(self.format, GaugeFormat::Nersc | GaugeFormat::Openqcd);
        let averages =
            if states_averages { stored_averages(links, self.boundary) } else { [0.0; 2] };
        let part = draft(path);
        if comm.is_root() {
            let frame = |[before, after]: [Vec<u8>; 2]| {
                let (file, end) =
                    (File::create(&part).in_file(&part)?, before.len() as u64 + encoding.length());
                reserve(&part, end)?;
                file.write_all_at(&before, 0)
                    .and_then(|()| file.write_all_at(&after, end))
                    .in_file(&part)?;
                Ok(before.len() as u64)
            };
            encoding.start = match self.format {
                GaugeFormat::Nersc => {
                    frame([nersc::header(&encoding, checksum, averages, self), Vec::new()])
                }
                GaugeFormat::Ildg => frame(lime::frame(&encoding, checksum)),
                GaugeFormat::Milc => frame([milc::header(size, checksum), Vec::new()]),
                GaugeFormat::Openqcd => frame([openqcd::header(size, averages[0]), Vec::new()]),
                GaugeFormat::Hdf5 => own::create(
                    path,
                    &encoding,
                    &Contents { field: 0, checksum, boundary: self.boundary },
                ),
            }?;
        }
        comm.merge(std::slice::from_mut(&mut encoding.start));
        encoding.write(&part, links, self.boundary)?;
        comm.barrier();
        // openQCD demands the plaquette of the links as stored, to the rounding of double precision.
        if self.format == GaugeFormat::Openqcd && size_of::<T>() == 4 {
            let mut stored = Links::zeros(&links.lattice().in_double());
            encoding.read(&part, None, &mut stored)?;
            let header = openqcd::header(size, stored_averages(&stored, self.boundary)[0]);
            if comm.is_root() {
                File::options()
                    .write(true)
                    .open(&part)
                    .and_then(|file| file.write_all_at(&header, 0))
                    .in_file(&part)?;
            }
        }
        if comm.is_root() { commit(path) } else { Ok(()) }
    }
}
