//! `checkpoint.h5`, from which a run resumes on any number of ranks.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::input::Input;
use crate::bridge::Protocol;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::io::gauge::{CHECKPOINT, Contents};
use crate::io::{self, FieldFile, H5Type, History, Journal, Reader, Writer};
use crate::report::{CoreSeconds, Facts};
use crate::sampler::{Journey, Sampler};
use crate::simd::Real;

/// The state of a run, but for its fields. Random numbers have none.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// Steps begun, thermalisation included. Only a journey can leave the last one unfinished.
    pub(super) step: u64,
    journey: Option<Journey>,
    rung_of_chain: Vec<usize>,
    /// Of each field.
    hashes: Vec<u64>,
    /// The resolved input before its tuning, if it had one.
    #[serde(default)]
    pub(super) asked: Option<String>,
    /// The hash of the model.
    pub(super) model: Option<String>,
    /// The names of the user's own observables.
    pub(super) custom: Vec<String>,
    /// The rows of a pilot while it runs, and then the protocols that it gave.
    pub(super) pilot: History,
    pub(super) protocols: Option<Vec<Protocol>>,
    pub(super) core_seconds: CoreSeconds,
    journal: Journal,
}

impl State {
    /// The state before the first step.
    pub(super) fn new(custom: Vec<String>, asked: Option<String>) -> Self {
        Self { custom, asked, ..Self::default() }
    }
}

pub(super) struct Checkpoint {
    /// The resolved input.
    pub(super) input: String,
    pub(super) state: State,
}

impl Checkpoint {
    /// Reads everything but the fields from `path`, with its history. Not collective.
    pub(super) fn read(path: &Path, folder: &Folder) -> Result<(Self, History)> {
        let checkpoint = Self::read_state(path)?;
        let history = checkpoint.state.journal.read(&folder.journal())?;
        Ok((checkpoint, history))
    }

    pub(super) fn read_state(path: &Path) -> Result<Self> {
        let reader = Reader::open(path, CHECKPOINT)?;
        io::check_fields(&reader)?;
        Ok(Self { input: reader.text("input")?, state: reader.json("state")? })
    }

    /// Refuses to go on from the checkpoint at `path` if the resolved input was another `before`.
    pub(super) fn check_settings(path: &Path, before: &str, now: &str) -> Result<()> {
        let differences = Input::differences(before, now, &[]).join(", ");
        if differences.is_empty() {
            return Ok(());
        }
        let fault = format!("{} is of a run with other settings: {differences}", path.display());
        Err(Error::Input(format!("{fault}; restore them, or choose another run.output")))
    }

    /// Loads the newest whole checkpoint of the run of the resolved `input` into `sampler`. Only
    /// rank 0 gets the history.
    pub(super) fn resume<T: Real + H5Type>(
        folder: &Folder,
        input: &str,
        sampler: &mut Sampler<T>,
        world: &Comm,
    ) -> Result<(State, History)> {
        let load = |path: &Path| {
            let read = if world.is_root() {
                Self::read(path, folder)
            } else {
                Self::read_state(path).map(|state| (state, History::default()))
            };
            if let Some(fault) = world.first(read.as_ref().err().map(Error::to_string).as_deref()) {
                return Err(read.err().unwrap_or(Error::file(path, fault)));
            }
            let (checkpoint, history) = read?;
            Self::check_settings(path, &checkpoint.input, input)?;
            checkpoint.restore(path, sampler, world)?;
            Ok((checkpoint.state, history))
        };
        let (resumed, damaged) = io::load_newest(&folder.checkpoint(), load)?;
        if damaged && world.is_root() {
            io::set_aside(&folder.checkpoint())?;
        }
        Ok(resumed)
    }

    /// Reads the fields and labels into `sampler`, and checks them against their hashes.
    fn restore<T: Real + H5Type>(
        &self,
        path: &Path,
        sampler: &mut Sampler<T>,
        world: &Comm,
    ) -> Result<()> {
        sampler.set_journey(self.state.journey.clone());
        sampler.rung_of_chain.clone_from(&self.state.rung_of_chain);
        let mut read = || {
            let (file, mut fields) = (FieldFile::open(path, world, false)?, sampler.fields());
            for index in 0..world.max(fields.len()) {
                file.read(fields.get_mut(index).map(|field| (field.number, &mut field.links)))?;
            }
            file.close()
        };
        // The other ranks may be waiting in a collective read, so there is no falling back from here.
        read().map_err(|cause| Error::Transfer(cause.to_string()))?;
        if sampler.hashes() == self.state.hashes {
            Ok(())
        } else {
            Err(Error::file(path, "it is damaged: its links do not match their hashes"))
        }
    }

    /// Commits the `rows` that follow those `saved`, and the fields of `sampler` together. Rank 0 writes
    /// the metadata, all ranks write their links, and only then does the file replace the old one.
    pub(super) fn write<T: Real + H5Type>(
        &mut self,
        folder: &Folder,
        sampler: &mut Sampler<T>,
        [saved, rows]: [&History; 2],
        world: &Comm,
    ) -> Result<()> {
        let (path, state) = (folder.checkpoint(), &mut self.state);
        sampler.check_links()?;
        (state.hashes, state.journey) = (sampler.hashes(), sampler.journey());
        state.rung_of_chain.clone_from(&sampler.rung_of_chain);
        if world.is_root() {
            let theory = sampler.method().theory;
            // To `measure` and `run.start` it stands for the first chain on the highest rung that has one.
            let field = state
                .rung_of_chain
                .iter()
                .position(|rung| Some(rung) == state.rung_of_chain.iter().max())
                .unwrap_or(0);
            if state.journal.is_lost(&folder.journal()) {
                state.journal = Journal::default();
                state.journal.append(&folder.journal(), saved)?;
            }
            state.journal.append(&folder.journal(), rows)?;
            let writer = Writer::create(&path, CHECKPOINT)?;
            writer.text("input", &self.input)?;
            writer.json("state", state)?;
            writer.json(
                "gauge",
                &Contents {
                    field: field as u32,
                    checksum: state.hashes[field],
                    boundary: theory.boundary,
                },
            )?;
            io::reserve_fields::<T>(writer, sampler.field_count(), theory.size)?;
        }
        world.barrier();
        let (file, fields) = (FieldFile::open(&io::draft(&path), world, true)?, sampler.fields());
        for index in 0..world.max(fields.len()) {
            file.write(fields.get(index).map(|field| (field.number, &field.links)))?;
        }
        file.close()?;
        world.barrier();
        if world.is_root() { io::commit_keeping_previous(&path) } else { Ok(()) }
    }

    /// `lead_in` is the number of steps that do not count.
    pub(super) fn facts(&self, lead_in: u64) -> Facts {
        let state = &self.state;
        let fingerprint = state.hashes.iter().fold(0u64, |sum, &hash| sum.wrapping_add(hash));
        Facts {
            steps: state.step.saturating_sub(lead_in + u64::from(state.journey.is_some())),
            discarded: None,
            fingerprint: Some(format!("{fingerprint:016x}")),
            model: state.model.clone(),
            protocols: state.protocols.clone(),
            core_seconds: state.core_seconds,
        }
    }
}
