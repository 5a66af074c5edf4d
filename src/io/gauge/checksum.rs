//! The checksums of gauge files. None depends on the order in which sites are added.

use super::stream::Encoding;
use crate::comm::Comm;
use crate::lattice::site_hash;

#[derive(Clone, Copy, Debug)]
pub(super) enum Checksum {
    /// The sum of all 32-bit words.
    Nersc,
    /// Word `i`, rotated by `i mod 29` and by `i mod 31`, goes into two exclusive ors.
    Milc,
    /// The same for the CRC-32 of site `i`.
    Scidac,
    /// The hash of the field with this label.
    Own(u32),
}

/// Two 32-bit sums as one number.
pub(super) fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

fn rotated(word: u32, index: u64) -> u64 {
    pair(word.rotate_left((index % 29) as u32), word.rotate_left((index % 31) as u32))
}

impl Checksum {
    fn join(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Nersc => (a + b) & u64::from(u32::MAX),
            Self::Milc | Self::Scidac => a ^ b,
            Self::Own(_) => a.wrapping_add(b),
        }
    }

    /// Adds to `sum` the whole sites in `bytes`, which start at link number `first` of the file.
    pub(super) fn add(self, sum: u64, encoding: &Encoding, first: u64, bytes: &[u8]) -> u64 {
        let join = |sum, term| self.join(sum, term);
        let sites = (first / 4..).zip(bytes.chunks(4 * encoding.link_bytes()));
        let word = if encoding.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let words = bytes.as_chunks().0.iter().map(|&bytes| word(bytes));
        match self {
            Self::Nersc => words.map(u64::from).fold(sum, join),
            Self::Milc => {
                words.zip(18 * first..).map(|(word, index)| rotated(word, index)).fold(sum, join)
            }
            Self::Scidac => {
                sites.map(|(site, bytes)| rotated(crc32fast::hash(bytes), site)).fold(sum, join)
            }
            Self::Own(label) => {
                sites.map(|(site, bytes)| site_hash(label, site, bytes)).fold(sum, join)
            }
        }
    }

    /// Joins the sums of all ranks. Collective.
    pub(super) fn across(self, comm: &Comm, sum: u64) -> u64 {
        comm.concatenate(&[sum]).into_iter().fold(0, |a, b| self.join(a, b))
    }
}
