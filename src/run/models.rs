//! Where the flows of a run come from: a model that the input names, or a training.

use std::path::Path;

use log::warn;

use super::builtin::MODELS;
use super::folder::Folder;
use super::input::{BUILTIN, BridgeKind, Input};
use crate::error::{Error, InFile, Result};
use crate::flow::{Architecture, Model};
use crate::io;
use crate::theory::Rung;
use crate::train::Training;

/// A model that an input names, with the bytes of its file.
pub(super) struct Named {
    pub(super) model: Model,
    bytes: Vec<u8>,
}

impl Named {
    /// Loads the model `name`, the value of `key`, and checks that it suits `input`.
    fn load(input: &Input, key: &str, name: &str) -> Result<Self> {
        let load = || match name.strip_prefix(BUILTIN) {
            None => Ok(Self {
                model: Model::load(Path::new(name))?,
                bytes: std::fs::read(name).in_file(Path::new(name))?,
            }),
            Some(builtin) => {
                let (_, bytes) =
                    MODELS.into_iter().find(|&(known, _)| known == builtin).ok_or_else(|| {
                        Error::Input(format!(
                            "there is no {name}; the built-in models are {}",
                            MODELS.map(|(known, _)| known).join(", ")
                        ))
                    })?;
                // HDF5 reads from files only.
                let file = tempfile::NamedTempFile::new().in_file(&std::env::temp_dir())?;
                std::fs::write(&file, bytes).in_file(file.path())?;
                Ok(Self { model: Model::load(file.path())?, bytes: bytes.to_vec() })
            }
        };
        let named = load().map_err(|cause: Error| Error::Input(format!("{key}: {cause}")))?;
        input.check_model(key, &named.model)?;
        Ok(named)
    }

    /// Copies it into the output folder, unless that holds it already. Not collective.
    pub(super) fn keep_in(&self, folder: &Folder) -> Result<()> {
        if !folder.model().exists() {
            return io::replace(&folder.model(), &self.bytes);
        }
        if Model::load(&folder.model())?.hash() != self.model.hash() {
            let advice = "leave bridge.model out to use that one, or choose another run.output";
            return Err(Error::Input(format!(
                "bridge.model: {} is another model; {advice}",
                folder.model().display()
            )));
        }
        Ok(())
    }
}

/// How to train the flows of an input.
pub(super) struct Recipe {
    pub(super) architecture: Architecture,
    pub(super) rungs: Vec<Rung>,
    pub(super) training: Training,
    pub(super) start: Option<Model>,
}

impl Recipe {
    pub(super) fn new(input: &Input) -> Result<Self> {
        if !input.bridge.kind.has_layers() {
            return Err(Error::Input(
                "bridge.kind: there is nothing to train unless it is \"flow\" or \"snf\"".into(),
            ));
        }
        let start = input
            .train
            .from
            .as_ref()
            .map(|name| Named::load(input, "train.from", name))
            .transpose()?;
        let start = start.map(|named| named.model);
        let architecture =
            input.architecture(start.as_ref().map(|model| &model.description.architecture));
        let training = input.training(&architecture, start.as_ref().map(Model::hash));
        Ok(Self { architecture, rungs: input.method().rungs, training, start })
    }
}

/// The source of a run's flows.
pub(super) enum Source {
    Named(Named),
    Trained(Recipe),
}

impl Source {
    /// `None` if the bridges have no flows.
    pub(super) fn of(input: &Input) -> Result<Option<Self>> {
        if !input.bridge.kind.has_layers() {
            return Ok(None);
        }
        let Some(name) = &input.bridge.model else {
            return Ok(Some(Self::Trained(Recipe::new(input)?)));
        };
        let named = Named::load(input, "bridge.model", name)?;
        let (trained, wanted) = (&named.model.description.rungs, input.method().rungs);
        // An evolution interpolates, so its model need only span its rungs.
        let span = |pick: fn(f64, f64) -> f64| {
            trained.iter().map(|rung| rung.defect_beta).reduce(pick).unwrap_or_default()
        };
        let spans = |rung: &Rung| {
            (span(f64::min)..=span(f64::max)).contains(&rung.defect_beta)
                && (named.model.description.architecture.patch.is_none()
                    || trained.iter().all(|known| known.beta == rung.beta))
        };
        let suits = if input.bridge.kind == BridgeKind::Snf {
            wanted.iter().all(spans)
        } else {
            wanted.windows(2).all(|pair| trained.windows(2).any(|known| known == pair))
        };
        if !suits {
            let show =
                |rungs: &[Rung]| rungs.iter().map(Rung::to_string).collect::<Vec<_>>().join(", ");
            warn!(
                "the model was trained for other couplings ({}) than it is used at ({}). Results stay exact, but its flows may be poor: train.from can start a training from it",
                show(trained),
                show(&wanted)
            );
        }
        Ok(Some(Self::Named(named)))
    }

    pub(super) fn architecture(&self) -> &Architecture {
        match self {
            Self::Named(named) => &named.model.description.architecture,
            Self::Trained(recipe) => &recipe.architecture,
        }
    }
}
