//! Histories in memory, and the journal that keeps them safe between checkpoints.
//!
//! The journal only grows, so saving it costs what was added. A checkpoint notes how much of it
//! counts, and anything after that is dropped on a resume. After the line [`MAGIC`], it is a
//! sequence of [`History`] values in the `postcard` encoding, each with the rows added since the
//! one before.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, InFile, Result};

const MAGIC: &[u8] = b"lqflow history, format version 1\n";

/// Rows of numbers, all of one shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    row_shape: Vec<usize>,
    values: Vec<f64>,
}

impl Table {
    /// The shape of a row.
    pub fn row_shape(&self) -> &[usize] {
        &self.row_shape
    }

    /// All rows, one after another.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    fn width(&self) -> usize {
        self.row_shape.iter().product()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.width()
    }

    /// Row number `row`.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width()..][..self.width()]
    }

    /// The entry at `index` of every row.
    pub fn column(&self, index: &[usize]) -> Vec<f64> {
        let offset =
            index.iter().zip(&self.row_shape).fold(0, |offset, (i, extent)| offset * extent + i);
        self.values.iter().skip(offset).step_by(self.width()).copied().collect()
    }
}

/// Tables by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History(BTreeMap<String, Table>);

impl History {
    /// Appends whole rows to the table `name`.
    pub fn push(&mut self, name: &str, row_shape: &[usize], values: &[f64]) {
        let empty = || Table { row_shape: row_shape.to_vec(), values: Vec::new() };
        self.0.entry(name.to_owned()).or_insert_with(empty).values.extend(values);
    }

    /// Appends every row of `other`.
    pub fn extend(&mut self, other: &Self) {
        other.tables().for_each(|(name, table)| self.push(name, &table.row_shape, &table.values));
    }

    /// The table `name`, if it has any rows.
    pub fn get(&self, name: &str) -> Option<&Table> {
        self.0.get(name)
    }

    /// Drops the first `rows` rows of the tables whose names start with `prefix`.
    pub fn drop_first(&mut self, prefix: &str, rows: usize) {
        for (_, table) in self.0.iter_mut().filter(|(name, _)| name.starts_with(prefix)) {
            table.values.drain(..rows.min(table.rows()) * table.width());
        }
        self.0.retain(|_, table| !table.values.is_empty());
    }

    /// All tables.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &Table)> {
        self.0.iter().map(|(name, table)| (name.as_str(), table))
    }
}

/// The part of a journal file that counts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    /// The bytes after the first line.
    length: u64,
    /// The hash of the last entry, seeded with the hash before it.
    hash: u64,
}

impl Journal {
    /// Whether there is a file at `path` that is not a journal, nor the beginning of one.
    pub fn is_foreign(path: &Path) -> bool {
        fs::read(path).is_ok_and(|bytes| !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes))
    }

    /// Whether the file at `path` has lost some of the part that counts.
    pub fn is_lost(&self, path: &Path) -> bool {
        self.length > 0
            && fs::metadata(path).map_or(0, |file| file.len()) < MAGIC.len() as u64 + self.length
    }

    /// Writes `rows` after the part that counts, makes them durable, and counts them.
    pub fn append(&mut self, path: &Path, rows: &History) -> Result<()> {
        let entry = postcard::to_stdvec(rows).in_file(path)?;
        let write = || {
            let mut file =
                OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
            file.write_all(MAGIC)?;
            let end = file.seek(SeekFrom::Current(self.length as i64))?;
            file.set_len(end)?;
            file.write_all(&entry)?;
            file.sync_all()
        };
        write().in_file(path)?;
        self.length += entry.len() as u64;
        self.hash = xxh3_64_with_seed(&entry, self.hash);
        Ok(())
    }

    /// Reads the part that counts.
    pub fn read(&self, path: &Path) -> Result<History> {
        let bytes = fs::read(path).in_file(path)?;
        let damaged = || Error::file(path, "it is damaged, or belongs to another checkpoint");
        let mut rest = bytes
            .strip_prefix(MAGIC)
            .and_then(|rest| rest.get(..self.length as usize))
            .ok_or_else(damaged)?;
        let (mut history, mut hash) = (History::default(), 0);
        while !rest.is_empty() {
            let (rows, after) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
            hash = xxh3_64_with_seed(&rest[..rest.len() - after.len()], hash);
            history.extend(&rows);
            rest = after;
        }
        if hash == self.hash { Ok(history) } else { Err(damaged()) }
    }
}
