//! Gauge files: NERSC, ILDG and SciDAC, openQCD, MILC, and ours.
//!
//! Each format only reads and writes its header. The links behind it are moved by `stream`, every
//! rank its own. In all formats, open boundaries show as zero time links on the last slice.

mod checksum;
mod lime;
mod milc;
mod nersc;
mod openqcd;
mod own;
mod stream;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use own::{CHECKPOINT, Contents};
pub use write::Saving;

use crate::error::{Error, Result};
use crate::lattice::{Links, Size, Sum, check_size};
use crate::simd::Real;
use crate::theory::{Boundary, Kind, Plaquettes, Theory};
use checksum::Checksum;
use stream::Encoding;

/// A format of gauge files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GaugeFormat {
    /// NERSC, with three rows in the field's precision
    #[default]
    Nersc,
    /// ILDG, with the records of SciDAC
    Ildg,
    /// openQCD, always in double precision
    Openqcd,
    /// MILC, always in single precision
    Milc,
    /// Our HDF5
    Hdf5,
}

impl GaugeFormat {
    /// Its name, which also serves as the extension of a file.
    pub fn name(self) -> &'static str {
        ["nersc", "ildg", "openqcd", "milc", "hdf5"][self as usize]
    }
}

/// What is wrong with a header.
type Parsed<X> = std::result::Result<X, Box<dyn std::error::Error>>;

/// What a header says.
struct Header {
    format: GaugeFormat,
    /// The possible ones: a bare `IEEE32` leaves the byte order to the checksum.
    encodings: Vec<Encoding>,
    checksum: Option<(Checksum, u64)>,
    /// The plaquette and the link trace, each with its tolerance.
    averages: [Option<(f64, f64)>; 2],
    open: bool,
}

impl Header {
    fn new(format: GaugeFormat, encoding: Encoding, checksum: Option<(Checksum, u64)>) -> Self {
        Self { format, encodings: vec![encoding], checksum, averages: [None; 2], open: false }
    }
}

/// A gauge file whose header has been read and checked against its length.
pub struct GaugeFile {
    path: PathBuf,
    header: Header,
}

impl GaugeFile {
    /// Detects the format and reads the header. `size` serves a file that states none. Any fault is
    /// bad input. Not collective.
    pub fn open(path: &Path, size: Option<Size>) -> Result<Self> {
        let header = read_header(path, size).map_err(|cause| refusal(path, cause))?;
        Ok(Self { path: path.to_owned(), header })
    }

    /// Its format.
    pub fn format(&self) -> GaugeFormat {
        self.header.format
    }

    /// The extents of its lattice.
    pub fn size(&self) -> Size {
        self.header.encodings[0].size
    }

    /// Whether it is in double precision.
    pub fn is_double(&self) -> bool {
        self.header.encodings[0].bytes == 8
    }

    /// Reads the field into `links`, verifies all that the header states, and returns the boundary
    /// condition. Links are projected on SU(3) to remove the file's rounding. Collective.
    pub fn read<T: Real>(&self, links: &mut Links<T>) -> Result<Boundary> {
        assert_eq!(links.lattice().size(), self.size());
        let mut faults = Vec::new();
        for encoding in &self.header.encodings {
            let found =
                encoding.read(&self.path, self.header.checksum.map(|(kind, _)| kind), links)?;
            match self.verify(&found, links) {
                Ok(boundary) => return Ok(boundary),
                Err(fault) => faults.push(fault.to_string()),
            }
        }
        Err(refusal(&self.path, faults.join("; in the other byte order, ")))
    }

    fn verify<T: Real>(&self, found: &stream::Found, links: &Links<T>) -> Parsed<Boundary> {
        if let Some((_, stated)) =
            self.header.checksum.filter(|&(_, stated)| stated != found.checksum)
        {
            return Err(format!(
                "the checksum is {:x}, but the file says {stated:x}",
                found.checksum
            )
            .into());
        }
        let cut = found.cut == links.lattice().volume() / self.size()[3];
        let broken = found.broken + if cut { 0 } else { found.cut };
        if broken > 0 {
            return Err(format!("{broken} links are not in SU(3)").into());
        }
        let boundary = if cut || self.header.open { Boundary::Open } else { Boundary::Periodic };
        if self.header.averages.iter().any(Option::is_some) {
            let pairs = self.header.averages.into_iter().zip(stored_averages(links, boundary));
            for (name, (stated, found)) in ["plaquette", "link trace"].into_iter().zip(pairs) {
                if let Some((stated, _)) = stated.filter(|(stated, tolerance)| {
                    !(..=*tolerance).contains(&(stated - found).abs())
                }) {
                    return Err(
                        format!("the {name} is {found}, but the header says {stated}").into()
                    );
                }
            }
        }
        Ok(boundary)
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("{}: {cause}", path.display()))
}

fn read_header(path: &Path, size: Option<Size>) -> Parsed<Header> {
    // Real headers have a few kilobytes.
    const LONGEST_HEADER: u64 = 1 << 20;
    let (file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(LONGEST_HEADER).read_to_end(&mut start)?;
    let length = file.metadata()?.len();
    let header = if start.starts_with(nersc::MAGIC) {
        nersc::read(&start)?
    } else if start.starts_with(&lime::MAGIC) {
        lime::read(&file, length, size)?
    } else if start.starts_with(own::MAGIC) {
        own::read(path)?
    } else {
        let formats = "NERSC, ILDG, SciDAC, openQCD, MILC or lqflow";
        milc::read(&start)
            .or_else(|| openqcd::read(&start).map(Ok))
            .ok_or(format!("not a gauge file of {formats}"))??
    };
    let encoding = &header.encodings[0];
    check_size(encoding.size)?;
    let end = encoding.start.saturating_add(encoding.length());
    let has_more = matches!(header.format, GaugeFormat::Ildg | GaugeFormat::Hdf5);
    if length < end || length > end && !has_more {
        let fault = if length < end { "truncated" } else { "too long" };
        return Err(format!("{fault}: its header implies {end} bytes, and it has {length}").into());
    }
    Ok(header)
}

/// Whether a file holds zero for the link from a site of slice `t` along `mu`.
fn is_cut(size: Size, boundary: Boundary, t: usize, mu: usize) -> bool {
    boundary == Boundary::Open && mu == 3 && t + 1 == size[3]
}

/// `<Re tr U> / 3`, where the links cut by an open boundary count as zero. Collective.
pub fn link_trace<T: Real>(links: &Links<T>, boundary: Boundary) -> f64 {
    let (lattice, mut sum) = (links.lattice(), [Sum::default()]);
    for (x, place) in lattice.sites() {
        for mu in (0..4).filter(|&mu| !is_cut(lattice.size(), boundary, x[3], mu)) {
            sum[0].add_term(stream::widen(links.link(place, mu)).matrix().trace().re);
        }
    }
    Sum::across(lattice.comm(), &mut sum);
    sum[0].value() / (12 * lattice.volume()) as f64
}

/// The plain means of the plaquette and the link trace of a field as it is stored.
fn stored_averages<T: Real>(links: &Links<T>, boundary: Boundary) -> [f64; 2] {
    let (lattice, theory) =
        (links.lattice(), Theory { boundary, ..Theory::periodic(links.lattice().size()) });
    let kind =
        |x, mu, nu| if theory.kind(x, mu, nu) == Kind::Absent { Kind::Absent } else { Kind::Bulk };
    [
        Plaquettes::with_kinds(lattice, kind).traces(links).bulk / (6 * lattice.volume()) as f64,
        link_trace(links, boundary),
    ]
}
