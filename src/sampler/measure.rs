//! Measuring fields, and collecting the results of all subgroups into rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tables;
use crate::comm::Comm;
use crate::error::Result;
use crate::io::History;
use crate::lattice::Links;
use crate::observe::Meter;
use crate::simd::Real;

/// An observable of the user's own: a collective function of a field, equal on all its ranks.
pub type Observer<T> = Arc<dyn Fn(&Links<T>) -> f64>;

/// What is done with a measured field, given its copy and rung. It is collective over the field.
pub type Keeper<T> = Box<dyn Fn(&Links<T>, usize, usize) -> Result<()>>;

/// What is done with a field beside measuring it.
pub struct Hooks<T> {
    /// Further observables, by name.
    pub observers: Vec<(String, Observer<T>)>,
    /// Set while measured fields are to be saved.
    pub keeper: Option<Keeper<T>>,
}

/// The copy and the rung of a field, and one row of each table for it alone.
type Reading = ((usize, usize), History);

/// The readings of one round of measurements.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Readings {
    /// Those that every rank has.
    shared: Vec<Reading>,
    /// Those that this rank has yet to share.
    own: Vec<Reading>,
}

impl Readings {
    /// Measures the field of a copy on a rung, its `place`. Collective over the field.
    pub(super) fn take<T: Real>(
        &mut self,
        (links, place): (&Links<T>, (usize, usize)),
        (meter, flowed): (&Meter<T>, bool),
        observers: &[(String, Observer<T>)],
    ) -> Result<()> {
        let mut rows = tables::of_sample(&meter.read(links, flowed)?);
        for (name, observer) in observers {
            rows.push(&format!("{}{name}", tables::CUSTOM), &[], &[observer(links)]);
        }
        self.add(links, place, rows);
        Ok(())
    }

    /// Adds `rows` that all ranks of `links` have measured on them.
    pub(super) fn add<T: Real>(&mut self, links: &Links<T>, place: (usize, usize), rows: History) {
        if links.lattice().comm().is_root() {
            self.own.push((place, rows));
        }
    }

    /// Gives every rank all readings. Collective over `world`.
    pub(super) fn merge(&mut self, world: &Comm) {
        let bytes = world
            .concatenate(&postcard::to_stdvec(&std::mem::take(&mut self.own)).expect("plain data"));
        let mut rest = &bytes[..];
        while let Ok((readings, after)) = postcard::take_from_bytes::<Vec<Reading>>(rest) {
            self.shared.extend(readings);
            rest = after;
        }
    }

    /// Adds a row, by copy and rung, to each table for each of so many `rounds`.
    pub(super) fn record(mut self, [rounds, copies]: [usize; 2], rows: &mut History) {
        self.shared.sort_by_key(|&(place, _)| place);
        let mut joined = History::default();
        self.shared.iter().for_each(|(_, reading)| joined.extend(reading));
        for (name, table) in joined.tables() {
            rows.push(
                name,
                &[&[copies, table.rows() / (rounds * copies)], table.row_shape()].concat(),
                table.values(),
            );
        }
    }
}
