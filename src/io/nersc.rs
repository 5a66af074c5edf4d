//! Reading NERSC gauge files: a text header, then the links in natural order.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, InFile, Result};
use crate::lattice::{Links, Size, check_size, natural_index, volume};
use crate::simd::Real;
use crate::su3::Su3;

/// Real headers have a few kilobytes.
const LONGEST_HEADER: u64 = 1 << 20;

/// How far a stored link may be from SU(3): a hundred times the rounding of `f32`.
const UNITARITY: f64 = 1e-5;

/// A NERSC file whose header has been read and checked against its length.
#[derive(Debug)]
pub struct Nersc {
    path: PathBuf,
    /// The extents of the lattice.
    pub size: Size,
    data_start: u64,
    /// Per link, 12 or 18.
    reals: usize,
    /// Per real, 4 or 8.
    bytes: usize,
    /// Whether it may be big-endian, little-endian or, for a bare `IEEE32`, either.
    byte_orders: &'static [bool],
    checksum: Option<u32>,
}

impl Nersc {
    /// Reads the header. Any fault is bad input.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path).map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
    }

    fn parse(path: &Path) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let file = File::open(path)?;
        let mut start = Vec::new();
        (&file).take(LONGEST_HEADER).read_to_end(&mut start)?;
        if !start.starts_with(b"BEGIN_HEADER") {
            return Err("not a NERSC file: it does not start with BEGIN_HEADER".into());
        }
        let mut header = HashMap::new();
        let mut data_start = 0;
        let mut lines = start.split_inclusive(|&byte| byte == b'\n');
        loop {
            let line = lines.next().ok_or("the header has no END_HEADER")?;
            data_start += line.len() as u64;
            let line = String::from_utf8_lossy(line);
            if line.trim() == "END_HEADER" {
                break;
            }
            if let Some((key, value)) =
                line.split_once('=').filter(|(_, value)| !value.trim().is_empty())
            {
                header.entry(key.trim().to_owned()).or_insert_with(|| value.trim().to_owned());
            }
        }

        let required =
            |key: &str| header.get(key).ok_or_else(|| format!("the header has no {key}"));
        let mut size = [0; 4];
        for (d, extent) in size.iter_mut().enumerate() {
            let key = format!("DIMENSION_{}", d + 1);
            *extent =
                required(&key)?.parse().map_err(|_| format!("{key} is not a whole number"))?;
        }
        check_size(size)?;
        let reals = match required("DATATYPE")?.as_str() {
            "4D_SU3_GAUGE" => 12,
            "4D_SU3_GAUGE_3x3" => 18,
            other => return Err(format!("DATATYPE {other} is not an SU(3) gauge field").into()),
        };
        let (bytes, byte_orders): (_, &[bool]) =
            match header.get("FLOATING_POINT").map_or("IEEE32BIG", String::as_str) {
                "IEEE32BIG" => (4, &[true]),
                "IEEE64BIG" => (8, &[true]),
                "IEEE32LITTLE" => (4, &[false]),
                "IEEE64LITTLE" => (8, &[false]),
                "IEEE32" => (4, &[true, false]),
                "IEEE64" => (8, &[true, false]),
                other => return Err(format!("unknown FLOATING_POINT {other}").into()),
            };
        let checksum =
            header.get("CHECKSUM").map(|hex| u32::from_str_radix(hex.trim_start_matches("0x"), 16));
        let checksum =
            checksum.transpose().map_err(|_| "CHECKSUM is not a 32-bit hexadecimal number")?;
        let (expected, found) =
            ((volume(size) * 4 * reals * bytes) as u64, file.metadata()?.len() - data_start);
        if found != expected {
            let fault = if found < expected { "truncated" } else { "too long" };
            return Err(format!(
                "{fault}: its header implies {expected} bytes of data, and it has {found}"
            )
            .into());
        }
        Ok(Self { path: path.to_owned(), size, data_start, reals, bytes, byte_orders, checksum })
    }

    /// Reads the field into `links`, each rank its own sites, and projects it on SU(3) to remove
    /// the file's rounding. Collective.
    pub fn read<T: Real>(&self, links: &mut Links<T>) -> Result<()> {
        assert_eq!(links.lattice().size(), self.size);
        let mut fault = String::new();
        for &big_endian in self.byte_orders {
            let [checksum, broken] = self.read_as(links, big_endian)?;
            fault = match self.checksum {
                Some(stated) if stated != checksum as u32 => {
                    format!(
                        "the checksum is {:08x}, but the header says {stated:08x}",
                        checksum as u32
                    )
                }
                _ if broken > 0 => format!("{broken} links are not in SU(3)"),
                _ => return Ok(()),
            };
        }
        Err(Error::Input(format!("{}: {fault}", self.path.display())))
    }

    /// Returns the sum of the 32-bit words, and the number of links outside SU(3).
    fn read_as<T: Real>(&self, links: &mut Links<T>, big_endian: bool) -> Result<[i64; 2]> {
        let file = File::open(&self.path).in_file(&self.path)?;
        let lattice = links.lattice().clone();
        let link_bytes = self.reals * self.bytes;
        let mut line = vec![0; self.size[0] * 4 * link_bytes];
        let (mut line_start, mut checksum, mut broken) = (usize::MAX, 0u32, 0);
        for (x, place) in lattice.sites() {
            let start = natural_index(self.size, x) - x[0];
            if start != line_start {
                line_start = start;
                file.read_exact_at(&mut line, self.data_start + (start * 4 * link_bytes) as u64)
                    .in_file(&self.path)?;
            }
            let site = std::array::from_fn(|mu| {
                let mut stored = [0.0; 18];
                let link = &line[(4 * x[0] + mu) * link_bytes..][..link_bytes];
                for (real, bytes) in stored.iter_mut().zip(link.chunks(self.bytes)) {
                    let join = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
                    let bits = if big_endian {
                        bytes.iter().fold(0, join)
                    } else {
                        bytes.iter().rfold(0, join)
                    };
                    checksum = checksum.wrapping_add(bits as u32).wrapping_add((bits >> 32) as u32);
                    *real = if self.bytes == 4 {
                        f32::from_bits(bits as u32).into()
                    } else {
                        f64::from_bits(bits)
                    };
                }
                let link = Su3::from_reals(&std::array::from_fn(|k| stored[k])).orthonormalized();
                let mut pairs = link.matrix().to_reals().into_iter().zip(stored).take(self.reals);
                broken += i64::from(
                    !pairs.all(|(projected, stored)| (projected - stored).abs() < UNITARITY),
                );
                link.to_reals().map(T::from_f64)
            });
            links.set(place, &site);
        }
        links.renew_ghosts(0..4);
        let mut totals = [checksum.into(), broken];
        lattice.comm().sum(&mut totals);
        Ok(totals)
    }
}
