//! The links of a gauge file, each rank reading or writing its own.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::checksum::Checksum;
use super::{is_cut, openqcd};
use crate::error::{InFile, Result};
use crate::lattice::{Lattice, Links, Place, Size, natural_index, volume};
use crate::simd::Real;
use crate::su3::Su3;
use crate::theory::Boundary;

/// How far a stored link may be from SU(3): a hundred times the rounding of `f32`.
const UNITARITY: f64 = 1e-5;

/// The most links in one read or write: a whole number of sites.
const PIECE: usize = 1 << 14;

/// How the links lie in a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    pub(super) size: Size,
    /// The position of the first link.
    pub(super) start: u64,
    /// Per link, 2 or 3.
    pub(super) rows: usize,
    /// Per real, 4 or 8.
    pub(super) bytes: usize,
    pub(super) big_endian: bool,
    /// Whether the order is the natural one, or that of openQCD.
    pub(super) natural: bool,
}

/// What reading has shown, over all ranks.
pub(super) struct Found {
    pub(super) checksum: u64,
    /// Links that are zero where an open boundary would cut them.
    pub(super) cut: usize,
    /// Other links outside SU(3).
    pub(super) broken: usize,
}

/// A link of this rank.
struct Entry {
    /// Its number in the file.
    number: u64,
    place: Place,
    mu: u8,
    /// Whether an open boundary would cut it.
    on_border: bool,
}

pub(super) fn widen<T: Real>(reals: [T; 12]) -> Su3<f64> {
    Su3::from_reals(&reals.map(T::to_f64))
}

impl Encoding {
    pub(super) fn natural(size: Size, rows: usize, bytes: usize, big_endian: bool) -> Self {
        Self { size, start: 0, rows, bytes, big_endian, natural: true }
    }

    pub(super) fn link_bytes(&self) -> usize {
        6 * self.rows * self.bytes
    }

    /// The bytes of all links.
    pub(super) fn length(&self) -> u64 {
        (4 * volume(self.size) * self.link_bytes()) as u64
    }

    /// Calls `transfer` on each run of this rank's links that are neighbours in the file, with
    /// its position and a buffer of its length.
    fn in_runs<T: Real>(
        &self,
        lattice: &Lattice<T>,
        mut transfer: impl FnMut(&[Entry], u64, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut entries = Vec::new();
        for (x, place) in lattice.sites() {
            entries.extend((0..4).map(|mu| Entry {
                number: if self.natural {
                    4 * natural_index(self.size, x) + mu
                } else {
                    openqcd::link_number(self.size, x, mu)
                } as u64,
                place,
                mu: mu as u8,
                on_border: is_cut(self.size, Boundary::Open, x[3], mu),
            }));
        }
        entries.sort_unstable_by_key(|entry| entry.number);
        let mut buffer = vec![0; PIECE * self.link_bytes()];
        for run in
            entries.chunk_by(|a, b| a.number + 1 == b.number).flat_map(|run| run.chunks(PIECE))
        {
            transfer(
                run,
                self.start + run[0].number * self.link_bytes() as u64,
                &mut buffer[..run.len() * self.link_bytes()],
            )?;
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> [f64; 18] {
        let mut reals = [0.0; 18];
        if self.bytes == 4 {
            let real = if self.big_endian { f32::from_be_bytes } else { f32::from_le_bytes };
            reals
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(slot, &bytes)| *slot = real(bytes).into());
        } else {
            let real = if self.big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
            reals
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(slot, &bytes)| *slot = real(bytes));
        }
        reals
    }

    fn encode<T: Real>(
        &self,
        run: &[Entry],
        (links, boundary): (&Links<T>, Boundary),
        buffer: &mut [u8],
    ) {
        for (entry, bytes) in run.iter().zip(buffer.chunks_mut(self.link_bytes())) {
            let link = widen(links.link(entry.place, entry.mu.into()));
            // Other codes expect a link in double precision to be unitary to that precision.
            let link = if self.bytes > size_of::<T>() { link.orthonormalized() } else { link };
            let reals = if entry.on_border && boundary == Boundary::Open {
                [0.0; 18]
            } else {
                link.matrix().to_reals()
            };
            for (bytes, real) in bytes.chunks_mut(self.bytes).zip(reals) {
                match self.bytes {
                    4 => bytes.copy_from_slice(&(real as f32).to_le_bytes()),
                    _ => bytes.copy_from_slice(&real.to_le_bytes()),
                }
                if self.big_endian {
                    bytes.reverse();
                }
            }
        }
    }

    /// Collective. Cut links become unit matrices.
    pub(super) fn read<T: Real>(
        &self,
        path: &Path,
        kind: Option<Checksum>,
        links: &mut Links<T>,
    ) -> Result<Found> {
        let (file, lattice) = (File::open(path).in_file(path)?, links.lattice().clone());
        let (mut sum, mut counts) = (0, [0; 2]);
        self.in_runs(&lattice, |run, position, buffer| {
            file.read_exact_at(buffer, position).in_file(path)?;
            sum = kind.map_or(0, |kind| kind.add(sum, self, run[0].number, buffer));
            for (entry, bytes) in run.iter().zip(buffer.chunks(self.link_bytes())) {
                let stored = self.decode(bytes);
                let mut link =
                    Su3::from_reals(&std::array::from_fn(|k| stored[k])).orthonormalized();
                let mut pairs =
                    link.matrix().to_reals().into_iter().zip(stored).take(6 * self.rows);
                if entry.on_border && stored == [0.0; 18] {
                    (link, counts[0]) = (Su3::identity(), counts[0] + 1);
                } else if !pairs.all(|(projected, stored)| (projected - stored).abs() < UNITARITY) {
                    counts[1] += 1;
                }
                links.set_link(entry.place, entry.mu.into(), &link.to_reals().map(T::from_f64));
            }
            Ok(())
        })?;
        links.renew_ghosts(0..4);
        lattice.comm().sum(&mut counts);
        let checksum = kind.map_or(0, |kind| kind.across(lattice.comm(), sum));
        Ok(Found { checksum, cut: counts[0] as usize, broken: counts[1] as usize })
    }

    /// The checksum of what [`Self::write`] writes. Collective.
    pub(super) fn checksum<T: Real>(
        &self,
        kind: Checksum,
        links: &Links<T>,
        boundary: Boundary,
    ) -> u64 {
        let mut sum = 0;
        let summed = self.in_runs(links.lattice(), |run, _, buffer| {
            self.encode(run, (links, boundary), buffer);
            sum = kind.add(sum, self, run[0].number, buffer);
            Ok(())
        });
        summed.expect("nothing is transferred");
        kind.across(links.lattice().comm(), sum)
    }

    /// Writes this rank's links into an existing file, durably.
    pub(super) fn write<T: Real>(
        &self,
        path: &Path,
        links: &Links<T>,
        boundary: Boundary,
    ) -> Result<()> {
        let file = File::options().write(true).open(path).in_file(path)?;
        self.in_runs(links.lattice(), |run, position, buffer| {
            self.encode(run, (links, boundary), buffer);
            file.write_all_at(buffer, position).in_file(path)
        })?;
        file.sync_data().in_file(path)
    }
}
