//! `checkpoint.h5`, from which a run resumes on any number of ranks, and `data.h5`.

use hdf5::H5Type;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::io::{self, FieldFile, Format, History, Journal, Reader, Writer};
use crate::report::{CoreSeconds, Facts};
use crate::sampler::{Method, Sampler};
use crate::simd::Real;

const CHECKPOINT: Format = Format { name: "lqflow checkpoint", version: 1 };
const DATA: Format = Format { name: "lqflow data", version: 1 };

/// The state of a run, but for its fields. Random numbers have none.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// Steps done, thermalisation included.
    pub(super) step: u64,
    rung_of_chain: Vec<usize>,
    fingerprint: String,
    /// The hash of the model.
    pub(super) model: Option<String>,
    pub(super) core_seconds: CoreSeconds,
    pub(super) journal: Journal,
}

pub(super) struct Checkpoint {
    /// The resolved input.
    pub(super) input: String,
    pub(super) state: State,
}

/// How many collective transfers it takes to move all chains: the most that any subgroup has.
fn transfers<T: Real>(sampler: &mut Sampler<T>, world: &Comm) -> usize {
    world.max(sampler.chains().len())
}

impl Checkpoint {
    /// Reads everything but the fields. Not collective.
    pub(super) fn read(folder: &Folder) -> Result<Self> {
        let reader = Reader::open(&folder.checkpoint(), CHECKPOINT)?;
        Ok(Self { input: reader.text("input")?, state: reader.json("state")? })
    }

    /// Reads the fields and labels into `sampler`, and checks them against the fingerprint.
    pub(super) fn restore<T: Real + H5Type>(
        &self,
        folder: &Folder,
        sampler: &mut Sampler<T>,
        world: &Comm,
    ) -> Result<()> {
        let path = folder.checkpoint();
        let file = FieldFile::open(&path, world, false)?;
        for index in 0..transfers(sampler, world) {
            file.read(
                sampler.chains().get_mut(index).map(|chain| (chain.number, &mut chain.links)),
            )?;
        }
        file.close()?;
        sampler.rung_of_chain.clone_from(&self.state.rung_of_chain);
        match sampler.fingerprint() {
            Ok(fingerprint) if fingerprint == self.state.fingerprint => Ok(()),
            _ => Err(Error::file(&path, "it is damaged: its links do not match its fingerprint")),
        }
    }

    /// Commits the new `rows` of the history and the fields of `sampler` together. Rank 0 writes
    /// the metadata, all ranks write their links, and only then does the file replace the old one.
    pub(super) fn write<T: Real + H5Type>(
        &mut self,
        folder: &Folder,
        (sampler, rows): (&mut Sampler<T>, &History),
        world: &Comm,
    ) -> Result<()> {
        let path = folder.checkpoint();
        self.state.fingerprint = sampler.fingerprint()?;
        self.state.rung_of_chain.clone_from(&sampler.rung_of_chain);
        if world.is_root() {
            self.state.journal.append(&folder.journal(), rows)?;
            let writer = Writer::create(&path, CHECKPOINT)?;
            writer.text("input", &self.input)?;
            writer.json("state", &self.state)?;
            io::reserve_fields::<T>(
                &writer,
                sampler.method().chains(),
                sampler.method().theory.size,
            )?;
            writer.close()?;
        }
        world.barrier();
        let file = FieldFile::open(&io::draft(&path), world, true)?;
        for index in 0..transfers(sampler, world) {
            file.write(sampler.chains().get(index).map(|chain| (chain.number, &chain.links)))?;
        }
        file.close()?;
        world.barrier();
        if world.is_root() { io::commit(&path) } else { Ok(()) }
    }

    /// Replaces `data.h5` by `history`. Not collective.
    pub(super) fn write_data(
        &self,
        folder: &Folder,
        method: &Method,
        history: &History,
    ) -> Result<()> {
        let writer = Writer::create(&folder.data(), DATA)?;
        writer.text("input", &self.input)?;
        let (times, flowed) = (&method.measurement.times, method.flowed_rungs());
        writer.array("measure/flow_time", &[times.len()], times)?;
        writer.array("measure/flowed_rung", &[flowed.len()], &flowed)?;
        let measured: Vec<usize> = method.measured_rungs().collect();
        writer.array("measure/rung", &[measured.len()], &measured)?;
        history.tables().try_for_each(|(name, table)| writer.table(name, table))?;
        writer.close()?;
        io::commit(&folder.data())
    }

    pub(super) fn facts(&self, thermalize: u64) -> Facts {
        let State { step, fingerprint, model, core_seconds, .. } = &self.state;
        Facts {
            steps: step.saturating_sub(thermalize),
            fingerprint: fingerprint.clone(),
            model: model.clone(),
            core_seconds: *core_seconds,
        }
    }
}
