//! The output folder: the names of its files, and who may write to it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use log::warn;

use super::input::HEADER;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::io::{self, Journal};
use crate::report::Page;

pub(super) struct Folder {
    path: PathBuf,
    /// The system releases it however the process ends, so a killed run never blocks its requeue.
    _lock: Option<File>,
}

fn refuse(fault: String) -> Error {
    Error::Input(format!("run.output: {fault}; choose another folder"))
}

impl Folder {
    /// The folder at `path`, for reading.
    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), _lock: None }
    }

    /// Refuses a folder with files that a run would overwrite. Not collective.
    pub(super) fn check_unused(&self) -> Result<()> {
        let foreign_input =
            fs::read(self.input()).is_ok_and(|text| !text.starts_with(HEADER.as_bytes()));
        let orphan = [self.data(), self.summary(), self.report(), self.configs(), self.vacuum()]
            .into_iter()
            .find(|file| file.exists() && !self.has_checkpoint());
        // A kill during the first checkpoint leaves a journal without one.
        let foreign_journal = !self.has_checkpoint() && Journal::is_foreign(&self.journal());
        let file = orphan
            .or(foreign_input.then(|| self.input()))
            .or(foreign_journal.then(|| self.journal()));
        file.map_or(Ok(()), |file| {
            Err(refuse(format!("a run there would overwrite or mix with {}", file.display())))
        })
    }

    /// Creates the folder and keeps other runs out of it. Rank 0 does the work.
    pub(super) fn claim(path: &Path, world: &Comm) -> Result<Self> {
        let mut folder = Self::at(path);
        if !world.is_root() {
            return Ok(folder);
        }
        folder.check_unused()?;
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(".lock")));
        let lock =
            lock.map_err(|cause| refuse(format!("cannot write to {} ({cause})", path.display())))?;
        match lock.try_lock() {
            Ok(()) => folder._lock = Some(lock),
            Err(TryLockError::WouldBlock) => {
                return Err(refuse(format!("another run is using {}", path.display())));
            }
            Err(TryLockError::Error(cause)) => {
                warn!("{} cannot be locked against a second run: {cause}", path.display())
            }
        }
        Ok(folder)
    }

    /// Creates a folder for results that come from other folders. It must not be that of a run.
    pub(super) fn for_analysis(path: &Path) -> Result<Self> {
        let folder = Self::at(path);
        if folder.has_checkpoint() || folder.input().exists() {
            return Err(Error::Input(format!(
                "--output: {} holds a run; choose another folder",
                path.display()
            )));
        }
        fs::create_dir_all(path)
            .map_err(|cause| Error::Input(format!("--output: {}: {cause}", path.display())))?;
        Ok(folder)
    }

    /// Replaces the summary and the report.
    pub(super) fn write_results(&self, page: &Page<'_>) -> Result<()> {
        io::replace(&self.summary(), io::to_json(page.summary))?;
        io::replace(&self.report(), page.html())
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn has_checkpoint(&self) -> bool {
        io::any_version(&self.checkpoint())
    }

    pub(super) fn report(&self) -> PathBuf {
        self.path.join("report.html")
    }

    pub(super) fn configs(&self) -> PathBuf {
        self.path.join("configs")
    }

    pub(super) fn vacuum(&self) -> PathBuf {
        self.path.join("vacuum")
    }

    pub(super) fn input(&self) -> PathBuf {
        self.path.join("input.toml")
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.path.join("checkpoint.h5")
    }

    pub(super) fn journal(&self) -> PathBuf {
        self.path.join("history.bin")
    }

    pub(super) fn data(&self) -> PathBuf {
        self.path.join("data.h5")
    }

    pub(super) fn summary(&self) -> PathBuf {
        self.path.join("summary.json")
    }

    pub(super) fn model(&self) -> PathBuf {
        self.path.join("model.h5")
    }

    pub(super) fn best_model(&self) -> PathBuf {
        self.path.join("best-model.h5")
    }

    pub(super) fn training(&self) -> PathBuf {
        self.path.join("training.h5")
    }
}
