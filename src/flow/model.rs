//! Trained flows for a whole ladder, and their file.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Architecture, Wiring};
use crate::error::{Error, Result};
use crate::io::{self, Format, History, Reader, Writer};
use crate::theory::Rung;

const FORMAT: Format = Format { name: "lqflow model", version: 1 };

/// What a model is and what it was trained for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The shape of each of its flows.
    pub architecture: Architecture,
    /// The ladder, which for an evolution is a finer one. There is one flow between each two
    /// neighbours.
    pub rungs: Vec<Rung>,
    /// The settings of its training.
    pub training: serde_json::Value,
}

/// One flow for each bridge of a ladder.
#[derive(Clone)]
pub struct Model {
    /// What it is.
    pub description: Description,
    /// The numbering of the parameters.
    pub wiring: Arc<Wiring>,
    /// By bridge.
    pub parameters: Vec<Vec<f64>>,
}

impl Model {
    /// A hash of the architecture and the parameters.
    pub fn hash(&self) -> String {
        let mut bytes = serde_json::to_vec(&self.description.architecture).expect("plain data");
        bytes
            .extend(self.parameters.iter().flatten().flat_map(|parameter| parameter.to_le_bytes()));
        format!("{:016x}", xxh3_64(&bytes))
    }

    /// The parameters of the flow that was trained for the couplings nearest to `ends`.
    pub fn nearest(&self, ends: [Rung; 2]) -> &[f64] {
        let apart =
            |a: &Rung, b: &Rung| (a.beta - b.beta).abs() + (a.defect_beta - b.defect_beta).abs();
        let distance = |pair: &[Rung]| apart(&pair[0], &ends[0]) + apart(&pair[1], &ends[1]);
        let flows = self.description.rungs.windows(2).map(distance).zip(&self.parameters);
        flows.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a model has a flow").1
    }

    /// The flows, with their weights, that a step of an evolution between `ends` is made of. Each
    /// flow stands for the middle of its rungs, and a step interpolates between those around it.
    pub fn blend(&self, ends: [Rung; 2]) -> Vec<(usize, f64)> {
        let middle = |pair: &[Rung]| (pair[0].defect_beta + pair[1].defect_beta) / 2.0;
        let offsets =
            self.description.rungs.windows(2).map(|pair| middle(pair) - middle(&ends)).enumerate();
        let nearest = |above: bool| {
            let side = offsets.clone().filter(|&(_, offset)| (offset > 0.0) == above);
            side.min_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        };
        match (nearest(false), nearest(true)) {
            (Some((lower, below)), Some((upper, above))) => {
                vec![(lower, above / (above - below)), (upper, below / (below - above))]
            }
            (lower, upper) => vec![(lower.or(upper).expect("a model has a flow").0, 1.0)],
        }
    }

    /// The parameters of a [`Self::blend`].
    pub fn blended(&self, blend: &[(usize, f64)]) -> Vec<f64> {
        let parameter =
            |k: usize| blend.iter().map(|&(flow, weight)| weight * self.parameters[flow][k]).sum();
        (0..self.wiring.parameter_count()).map(parameter).collect()
    }

    /// Writes it to `path` atomically, with the `curves` of its training. The parameters are
    /// rounded to single precision, in which they were trained.
    pub fn save(&self, path: &Path, curves: &History) -> Result<()> {
        let writer = Writer::create(path, FORMAT)?;
        writer.json("description", &self.description)?;
        let shape = [self.parameters.len(), self.wiring.parameter_count()];
        writer.array(
            "parameters",
            &shape,
            &self.parameters.iter().flatten().map(|&value| value as f32).collect::<Vec<_>>(),
        )?;
        curves.tables().try_for_each(|(name, table)| writer.table(name, table))?;
        writer.close()?;
        io::commit(path)
    }

    /// The curves of the training of the model at `path`.
    pub fn curves(path: &Path) -> Result<History> {
        Reader::open(path, FORMAT)?.tables("training")
    }

    /// Reads the model at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        let reader = Reader::open(path, FORMAT)?;
        let description: Description = reader.json("description")?;
        description.architecture.check().map_err(|fault| Error::file(path, fault))?;
        let wiring = Arc::new(Wiring::new(description.architecture));
        let count = wiring.parameter_count();
        let values: Vec<f64> =
            reader.array("parameters", (description.rungs.len().max(2) - 1) * count)?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::file(path, "some parameters are not finite numbers"));
        }
        Ok(Self {
            description,
            wiring,
            parameters: values.chunks(count).map(<[f64]>::to_vec).collect(),
        })
    }
}
