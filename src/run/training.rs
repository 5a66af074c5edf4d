//! The loop of a training: progress, checkpoints, and what is left in the output folder.

use log::{info, warn};

use super::Machine;
use super::clock::{Clock, Next};
use super::folder::Folder;
use super::input::Input;
use super::models::Recipe;
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io;
use crate::train::Trainer;

/// The model of `recipe`: the one in `folder` if it is there, or else trained now. `None` if the
/// training was stopped early.
pub(super) fn obtain(
    recipe: &Recipe,
    input: &Input,
    folder: &Folder,
    machine: &Machine,
) -> Result<Option<Model>> {
    if !machine.world.any(folder.model().exists()) {
        return train(recipe, input, folder, machine);
    }
    let model = Model::load(&folder.model())?;
    let (has, wanted) =
        (&model.description, recipe.training.describe(recipe.architecture, &recipe.rungs));
    if *has != wanted {
        let path = folder.model();
        let fault = format!(
            "{} was trained with other settings ({}; {})",
            path.display(),
            has.architecture,
            has.training
        );
        return Err(Error::Input(format!(
            "run.output: {fault}; name it in bridge.model to use it, or choose another folder"
        )));
    }
    info!("using the trained model {}", folder.model().display());
    Ok(Some(model))
}

fn train(
    recipe: &Recipe,
    input: &Input,
    folder: &Folder,
    machine: &Machine,
) -> Result<Option<Model>> {
    let (world, training) = (&machine.world, &recipe.training);
    let mut clock = Clock::new(machine, &input.run);
    let mut trainer = Trainer::new(
        training,
        (recipe.architecture, &recipe.rungs),
        recipe.start.as_ref(),
        (world, machine.level),
    );
    let mut seconds = 0.0;
    if world.any(io::any_version(&folder.training())) {
        let damaged;
        (seconds, damaged) = io::load_newest(&folder.training(), |path| trainer.resume(path))?;
        world.barrier();
        if damaged && world.is_root() {
            io::set_aside(&folder.training())?;
        }
    }
    let (first, bridges) = (trainer.epoch(), recipe.rungs.len() - 1);
    let count = trainer.model().wiring.parameter_count();
    info!(
        "training {bridges} flow(s) of {count} parameters ({}) from epoch {first}",
        recipe.architecture
    );
    if bridges * training.batch < machine.cores {
        let (busy, batch) = (bridges * training.batch, machine.cores.div_ceil(bridges));
        warn!(
            "training keeps only {busy} of {} cores busy; train.batch = {batch} would use all",
            machine.cores
        );
    }

    while trainer.epoch() < training.epochs {
        let windows = match trainer.step() {
            Ok(windows) => windows,
            Err(error) => {
                if world.is_root() {
                    trainer.best_model().save(&folder.best_model(), trainer.curves())?;
                    info!("the best model so far is kept as {}", folder.best_model().display());
                }
                world.barrier();
                return Err(error);
            }
        };
        let (epoch, epochs) = (trainer.epoch(), training.epochs);
        for (bridge, window) in windows.iter().flatten().enumerate() {
            info!(
                "epoch {epoch}/{epochs}, bridge {bridge}: loss {:.3}, ESS {:.3}, Var(W) {:.3} ({:.3} without the flow)",
                window.loss, window.ess, window.variance, window.variance_without,
            );
        }
        clock.report([first, epoch, epochs].map(|count| count as f64), &|| {
            format!("training, epoch {epoch}/{epochs}")
        });
        let next = clock.next();
        if next != Next::Continue && epoch < epochs {
            seconds += clock.lap();
            trainer.save(&folder.training(), seconds)?;
            clock.saved();
            if next == Next::Stop {
                info!("stopped at epoch {epoch}; run again to go on");
                return Ok(None);
            }
        }
    }
    if world.is_root() {
        trainer.model().save(&folder.model(), trainer.curves())?;
        info!("wrote {}", folder.model().display());
    }
    trainer.save(&folder.training(), seconds + clock.lap())?;
    // Go on with the model as a resumed run would find it.
    world.barrier();
    Model::load(&folder.model()).map(Some)
}
