//! Converting a gauge file.

use std::path::PathBuf;

use super::Machine;
use super::measure::load;
use crate::error::{Error, Result};
use crate::io::gauge::{GaugeFormat, Saving};
use crate::lattice::{SITE_REALS, Size};
use crate::theory::Theory;

/// What `lqflow convert` is to do.
#[derive(Debug)]
pub struct Conversion {
    /// The file to read.
    pub from: PathBuf,
    /// The extents of its lattice, if it states none.
    pub size: Option<Size>,
    /// The file to write.
    pub to: PathBuf,
    /// Its format.
    pub format: GaugeFormat,
    /// Whether it may replace a file.
    pub force: bool,
}

impl Conversion {
    /// Converts, keeping the precision where the format has a choice.
    pub fn run(&self, machine: &Machine) -> Result<()> {
        if machine.world.any(self.to.exists() && !self.force) {
            return Err(Error::Input(format!(
                "{} exists; give --force to replace it",
                self.to.display()
            )));
        }
        let (file, loaded) = load(&self.from, self.size, 2 * SITE_REALS, machine)?;
        let Some((links, Theory { boundary, .. })) = loaded else { return Ok(()) };
        Saving { format: self.format, double: file.is_double(), boundary, step: 0 }
            .write(&self.to, &links)
    }
}
