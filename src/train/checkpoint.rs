//! The file from which a training resumes. Once the training is done, it keeps only its cost.

use std::path::Path;

use super::Trainer;
use crate::error::{Error, Result};
use crate::flow::Description;
use crate::io::{self, Format, Reader, Writer};
use crate::lattice::volume;

const FORMAT: Format = Format { name: "lqflow training", version: 1 };

/// The core-seconds that the training with the checkpoint at `path` has taken.
pub fn training_seconds(path: &Path) -> Result<f64> {
    Reader::open(path, FORMAT)?.json("core_seconds")
}

impl Trainer {
    /// The number of chains, and of reals in each.
    fn chain_shape(&self) -> [usize; 2] {
        [(self.rungs.len() - 1) * self.training.batch, volume(self.training.size) * 4 * 12]
    }

    /// All real numbers of the state, in the order of the file.
    fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        let parameters = self.model.parameters.iter_mut().chain(&mut self.monitor.best).flatten();
        parameters.chain(self.optimizers.iter_mut().flat_map(|optimizer| optimizer.state()))
    }

    /// Replaces the checkpoint at `path`.
    pub fn save(&mut self, path: &Path, core_seconds: f64) -> Result<()> {
        let finished = self.epoch == self.training.epochs;
        let [chains, reals] = if finished { [0, 0] } else { self.chain_shape() };
        let mut links = vec![0f32; chains * reals];
        for chain in self.chains.iter().filter(|_| !finished) {
            links[chain.number * reals..][..reals].copy_from_slice(&chain.links.to_natural());
        }
        self.world.merge(&mut links);
        if !self.world.is_root() {
            return Ok(());
        }
        let writer = Writer::create(path, FORMAT)?;
        writer.json("description", &self.model.description)?;
        writer.json("epoch", &self.epoch)?;
        writer.json("core_seconds", &core_seconds)?;
        if !finished {
            writer.json("monitor", &self.monitor.state)?;
            writer.array("links", &[chains, reals], &links)?;
            let numbers: Vec<f64> = self.numbers().map(|number| *number).collect();
            writer.array("state", &[numbers.len()], &numbers)?;
        }
        writer.close()?;
        io::commit_keeping_previous(path)?;
        if finished {
            std::fs::remove_file(io::previous(path)).ok();
        }
        Ok(())
    }

    /// Goes on from the checkpoint at `path` and returns the core-seconds spent so far. That of a
    /// finished training holds nothing to go on from, and is ignored.
    pub fn resume(&mut self, path: &Path) -> Result<f64> {
        let reader = Reader::open(path, FORMAT)?;
        let (description, epoch): (Description, usize) =
            (reader.json("description")?, reader.json("epoch")?);
        if description.training["epochs"] == epoch {
            return Ok(0.0);
        }
        if description != self.model.description {
            let advice = "restore the settings, choose another run.output, or delete the file";
            return Err(Error::Input(format!(
                "{} is an unfinished training with other settings: {advice}",
                path.display()
            )));
        }
        let numbers: Vec<f64> = reader.array("state", self.numbers().count())?;

        let [chains, reals] = self.chain_shape();
        let links: Vec<f32> = reader.array("links", chains * reals)?;
        let seconds = reader.json("core_seconds")?;
        (self.epoch, self.monitor.state) = (epoch, reader.json("monitor")?);
        self.numbers().zip(numbers).for_each(|(number, stored)| *number = stored);
        self.optimizers.iter_mut().for_each(|optimizer| optimizer.steps = epoch);
        for chain in &mut self.chains {
            chain.links.fill_natural(&links[chain.number * reals..][..reals]);
        }
        Ok(seconds)
    }
}
