//! Why a command fails.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A failure that ends a command.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A signal has ended a pilot that leaves nothing to save.
    #[error("stopped during the tuning; run again to start it anew")]
    Stopped,
    /// The user asked for something impossible. Every rank finds it, before any work is done.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written, or does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A collective transfer of fields has failed, perhaps on this rank alone.
    #[error("{0}")]
    Transfer(String),
    /// The iteration that inverts a learned layer did not reach rounding accuracy.
    #[error("the inverse of flow layer {layer} did not converge on {links} links")]
    Inverse {
        /// The layer, counted from 0.
        layer: usize,
        /// How many links failed.
        links: usize,
    },
    /// A training has run away.
    #[error(
        "the training of bridge {bridge} diverged at epoch {epoch}: {cause}; lower train.learning_rate"
    )]
    Diverged {
        /// The bridge, counted from 0.
        bridge: usize,
        /// The epoch, counted from 1.
        epoch: usize,
        /// How it showed.
        cause: String,
    },
    /// A field is no longer a gauge field.
    #[error(
        "{links} links of field {field} are NaN or have left SU(3); the last checkpoint stands"
    )]
    Broken {
        /// The number of the chain or copy.
        field: usize,
        /// How many links failed.
        links: usize,
    },
    /// A quantity came out as NaN or infinite.
    #[error("{0} is not a finite number")]
    NotFinite(String),
}

/// The result of anything that can fail with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A failure of the file at `path`.
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Names the file that a foreign error is about.
pub trait InFile<T> {
    /// Turns the error into an [`Error::File`].
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}
