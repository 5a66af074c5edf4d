//! MILC: a magic number, the extents, 64 bytes of date, the order and two checksums, then the links
//! in single precision. All numbers have 32 bits, in the byte order that the first shows.

use super::checksum::{Checksum, pair};
use super::stream::Encoding;
use super::{GaugeFormat, Header, Parsed};
use crate::lattice::Size;

const MAGIC: u32 = 20103;
const RETIRED_MAGIC: u32 = 59354;
const LENGTH: usize = 96;

/// `None` if `start` is not the start of a MILC file.
pub(super) fn read(start: &[u8]) -> Option<Parsed<Header>> {
    let first = *start.first_chunk()?;
    let big_endian = [MAGIC, RETIRED_MAGIC].contains(&u32::from_be_bytes(first));
    let word = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<u32> =
        start.as_chunks().0.iter().take(LENGTH / 4).map(|&bytes| word(bytes)).collect();
    Some(match words[..] {
        [RETIRED_MAGIC, ..] => Err("a retired MILC format; have MILC save it anew".into()),
        [MAGIC, x, y, z, t, .., order, sum29, sum31] if words.len() == LENGTH / 4 => {
            if order != 0 {
                return Some(Err("a MILC file whose sites are not in natural order; have MILC save it with save_serial".into()));
            }
            let encoding =
                Encoding::natural([x, y, z, t].map(|extent| extent as usize), 3, 4, big_endian);
            Ok(Header::new(
                GaugeFormat::Milc,
                Encoding { start: LENGTH as u64, ..encoding },
                Some((Checksum::Milc, pair(sum29, sum31))),
            ))
        }
        [MAGIC, ..] => Err("truncated in its header".into()),
        _ => return None,
    })
}

/// The date stays empty, so that a field always gives the same file.
pub(super) fn header(size: Size, checksum: u64) -> Vec<u8> {
    let words = [
        &[MAGIC][..],
        &size.map(|extent| extent as u32),
        &[0; 17],
        &[(checksum >> 32) as u32, checksum as u32],
    ];
    words.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}
