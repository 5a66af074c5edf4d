//! openQCD: the extents with time first and three times the plaquette, then for each odd site the
//! links that leave and reach it in each direction. It is little-endian, and has no magic number.

use super::stream::Encoding;
use super::{GaugeFormat, Header};
use crate::lattice::{Coord, Size, check_size};

const LENGTH: u64 = 24;

/// The plaquette is the only checksum. This allows for its sum, and for a field in single precision.
const TOLERANCE: f64 = 1e-6;

pub(super) fn encoding(size: Size) -> Encoding {
    Encoding { natural: false, ..Encoding::natural(size, 3, 8, false) }
}

/// The place in the file of the link from `x` along `mu`.
pub(super) fn link_number(size: Size, mut x: Coord, mu: usize) -> usize {
    let reaches = x.iter().sum::<usize>().is_multiple_of(2);
    x[mu] = (x[mu] + usize::from(reaches)) % size[mu];
    let site = [3, 0, 1, 2].iter().fold(0, |index, &d| index * size[d] + x[d]);
    site / 2 * 8 + 2 * ((mu + 1) % 4) + usize::from(reaches)
}

/// `None` unless `start` could be the start of an openQCD file.
pub(super) fn read(start: &[u8]) -> Option<Header> {
    let (extents, rest) = start.split_first_chunk::<16>()?;
    let [t, x, y, z] =
        std::array::from_fn(|d| u32::from_le_bytes(extents.as_chunks().0[d]) as usize);
    check_size([x, y, z, t]).ok()?;
    let header = Header::new(
        GaugeFormat::Openqcd,
        Encoding { start: LENGTH, ..encoding([x, y, z, t]) },
        None,
    );
    Some(Header {
        averages: [Some((f64::from_le_bytes(*rest.first_chunk()?) / 3.0, TOLERANCE)), None],
        ..header
    })
}

pub(super) fn header([x, y, z, t]: Size, plaquette: f64) -> Vec<u8> {
    let extents = [t, x, y, z].into_iter().flat_map(|extent| (extent as u32).to_le_bytes());
    extents.chain((3.0 * plaquette).to_le_bytes()).collect()
}
