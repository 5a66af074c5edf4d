//! Timing the parts of a job on one rank of this machine, for a forecast.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::models::Recipe;
use crate::bridge::{Anneal, Bridges, Direction, Learned, LocalUpdate, Map, Route};
use crate::comm::Comm;
use crate::error::Result;
use crate::flow::Model;
use crate::lattice::{Address, Lattice, Links, Purpose, Size, volume};
use crate::observe::{Measurement, Meter};
use crate::sampler::Method;
use crate::simd::{Level, Real};
use crate::theory::{Plaquettes, Theory};
use crate::train::{Trainer, Training};

/// Above this many sites the time per site no longer changes.
const LARGEST_PROBE: usize = 1 << 19;

/// Each part of a step is repeated for about this long.
const PROBE_TIME: Duration = Duration::from_millis(400);

/// The mean seconds of `work`, leaving out the first call unless it is the only one.
fn timed(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    let (first, mut calls) = (start.elapsed(), 0);
    while start.elapsed() < PROBE_TIME + first && first < 10 * PROBE_TIME {
        work()?;
        calls += 1;
    }
    Ok(if calls == 0 { first } else { (start.elapsed() - first) / calls }.as_secs_f64())
}

/// Seconds on one rank, for the lattice of extents `size`.
pub(super) struct Probe {
    pub(super) size: Size,
    pub(super) update: f64,
    /// Forward and backward.
    pub(super) crossings: [f64; 2],
    /// A translation, and the local updates of a stack.
    pub(super) preparations: [f64; 2],
    /// Without the Wilson flow, and with it.
    pub(super) measurements: [f64; 2],
}

impl Probe {
    pub(super) fn take<T: Real>(
        method: &Method,
        model: Option<&Model>,
        level: Level,
    ) -> Result<Self> {
        let mut size = method.theory.size;
        while volume(size) > LARGEST_PROBE {
            let longest = size.iter_mut().max().expect("four extents");
            *longest = (*longest - 4).next_multiple_of(4).min(*longest - 2);
        }
        let (theory, rungs) = (
            Theory { size, ..method.theory },
            &method.rungs[method.rungs.len().saturating_sub(2)..],
        );
        let plaquettes = Arc::new(Plaquettes::new(&Lattice::<T>::local(size, level), &theory));
        let (mut links, couplings, mut steps) =
            (Links::cold(plaquettes.lattice()), plaquettes.couplings(rungs[rungs.len() - 1]), 0..);
        let mut step = || {
            method.update.apply(
                &mut links,
                &couplings,
                Address::new(0, Purpose::Update, 0, steps.next().unwrap_or(0)),
            );
            Ok(())
        };
        // Adaptive flows and inverses take their time only on a field that is rough.
        (0..3).try_for_each(|_| step())?;
        let update = timed(step)?;

        let wilson_loops = method.measurement.wilson_loops.min(Measurement::largest_loop(&theory));
        let meter = Meter::new(
            &Measurement { wilson_loops, ..method.measurement.clone() },
            &plaquettes,
            theory.boundary,
        );
        let [plain, flowed] =
            [false, true].map(|flowed| timed(|| meter.read(&links, flowed).map(drop)));
        let mut crossings = [0.0; 2];
        if rungs.len() == 2 {
            // So many steps are a whole cycle of the usual five shells, and of a sixth.
            let short = method.anneal.clone().map(|anneal| Anneal {
                steps: anneal.steps.min(if anneal.patch.is_some() { 243 } else { 4 }),
                ..anneal
            });
            let scale = method
                .anneal
                .as_ref()
                .zip(short.as_ref())
                .map_or(1.0, |(all, short)| all.steps as f64 / short.steps as f64);
            let rungs = [rungs[1].towards(rungs[0], 1.0 / scale), rungs[1]];
            let map =
                model.map(|model| Box::new(Learned::new(model, short.as_ref())) as Box<dyn Map<T>>);
            let mut bridges =
                Bridges::new((&theory, &rungs), (&plaquettes, 1), map, short.as_ref());
            for direction in [Direction::Backward, Direction::Forward] {
                let route = Route { bridge: 0, direction, seed: 0, round: 0 };
                crossings[direction as usize] =
                    scale * timed(|| bridges.carry(&mut links.clone(), 0, route).map(drop))?;
            }
        }
        let mut preparations = [0.0; 2];
        if method.translate {
            preparations[0] = timed(|| {
                links.translate([1; 4]);
                Ok(())
            })?;
        }
        if let Some(local) = method.local {
            let (local, address) = (
                LocalUpdate::new(&theory, &plaquettes, local),
                Address::new(0, Purpose::Local, 0, 0),
            );
            preparations[1] = timed(|| {
                local.apply(&mut [(0, rungs[0], &mut links)], address);
                Ok(())
            })?;
        }
        Ok(Self { size, update, crossings, preparations, measurements: [plain?, flowed?] })
    }
}

/// The seconds of a training on `ranks` ranks, and a model like the one that it will make.
pub(super) fn probe_training(recipe: &Recipe, ranks: usize, level: Level) -> Result<(f64, Model)> {
    let (threads, bridges) = (rayon::current_num_threads(), recipe.rungs.len() - 1);
    let own = (bridges * recipe.training.batch).div_ceil(ranks);
    let wave = Training { batch: threads.min(own), learning_rate: 0.0, ..recipe.training.clone() };
    let mut trainer = Trainer::new(
        &wave,
        (recipe.architecture, &recipe.rungs[bridges - 1..]),
        recipe.start.as_ref(),
        (&Arc::new(Comm::solo()), level),
    );
    // The first epoch also thermalises.
    trainer.rehearse(false)?;
    let (epoch, renewing) = (timed(|| trainer.rehearse(false))?, timed(|| trainer.rehearse(true))?);
    // Ranks share the chains, but each has the optimisers of all bridges.
    let renewals = (renewing - epoch).max(0.0) * (bridges * recipe.training.renewals()) as f64;
    Ok((
        epoch * (own.div_ceil(threads) * recipe.training.epochs) as f64 + renewals,
        trainer.model().clone(),
    ))
}
