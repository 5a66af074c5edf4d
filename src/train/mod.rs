//! Training flows by the reverse Kullback-Leibler divergence, `<W> - Delta F`.
//!
//! Every bridge has `batch` chains on its lower rung, each a small lattice held by one rank. An
//! epoch updates each chain, takes its path gradient, and steps the optimiser, so every sample is
//! fresh. Chains are shared out over ranks and threads, and their gradients are summed in fixed
//! point: the model does not depend on how many there are. Methods of [`Trainer`] are collective.

mod checkpoint;
mod monitor;
mod optimizer;

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

pub use checkpoint::training_seconds;
pub use monitor::Window;

use crate::bridge::Region;
use crate::comm::Comm;
use crate::error::Result;
use crate::flow::{Architecture, Description, Flow, Model, Tape, Wiring};
use crate::io::History;
use crate::lattice::{Address, Lattice, Links, Purpose, Size, Sum};
use crate::simd::Level;
use crate::theory::{Couplings, Plaquettes, Rung, Theory};
use crate::update::Update;
use monitor::Monitor;
use optimizer::Optimizer;

/// The updates between the samples of a chain, and how many of them come before the first.
const UPDATE: Update = Update { heatbath: 1, overrelax: 1 };
const THERMALIZE: u64 = 100;

/// The learning rate rises for this many epochs, while the optimiser finds its basis.
const WARM_UP: f64 = 60.0;

/// The settings of a training.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Training {
    /// The extents of the lattice that the chains live on.
    pub size: Size,
    /// Chains per bridge.
    pub batch: usize,
    /// Steps of the optimiser.
    pub epochs: usize,
    /// The highest learning rate. It falls linearly to zero.
    pub learning_rate: f64,
    /// The seed of the chains.
    pub seed: u64,
    /// The hash of the model that it starts from, if not from the identity.
    pub from: Option<String>,
}

impl Training {
    /// The description of the model that it makes.
    pub fn describe(&self, architecture: Architecture, rungs: &[Rung]) -> Description {
        Description {
            architecture,
            rungs: rungs.to_vec(),
            training: serde_json::to_value(self).expect("plain data"),
        }
    }
}

/// One of the chains. They are numbered bridge by bridge.
struct Chain {
    number: usize,
    links: Links<f32>,
}

/// A training in progress. It works in single precision, whatever the run will use.
pub struct Trainer {
    training: Training,
    world: Arc<Comm>,
    model: Model,
    epoch: usize,
    optimizers: Vec<Optimizer>,
    monitor: Monitor,
    region: Region<f32>,
    /// By rung: the couplings of the chains' lattice, and those of the region.
    couplings: Vec<[Couplings<f32>; 2]>,
    /// By bridge, where this rank has chains.
    flows: Vec<Option<Flow<f32>>>,
    chains: Vec<Chain>,
    /// One for each thread that has chains.
    tapes: Vec<Tape<f32>>,
}

impl Trainer {
    /// Prepares to train flows between neighbouring `rungs`. Each starts as the identity, or as the
    /// flow of `start` that was trained for the nearest couplings.
    pub fn new(
        training: &Training,
        (architecture, rungs): (Architecture, &[Rung]),
        start: Option<&Model>,
        (world, level): (&Arc<Comm>, Level),
    ) -> Self {
        let wiring = start
            .map_or_else(|| Arc::new(Wiring::new(architecture)), |model| Arc::clone(&model.wiring));
        let ends = |bridge: usize| [rungs[bridge], rungs[bridge + 1]];
        let bridges = 0..rungs.len() - 1;
        let initial = |bridge| {
            start.map_or_else(|| wiring.identity(), |model| model.nearest(ends(bridge)).to_vec())
        };
        let parameters: Vec<_> = bridges.clone().map(initial).collect();

        let defect_size = architecture.patch.map_or(0, |patch| patch.defect_size);
        let theory = Theory { defect_size, ..Theory::periodic(training.size) };
        let lattice = Lattice::local(training.size, level);
        let whole = Arc::new(Plaquettes::new(&lattice, &theory));
        let region = Region::new(&theory, &whole, architecture.patch);

        let count = bridges.len() * training.batch;
        let own = world.rank() * count / world.size()..(world.rank() + 1) * count / world.size();
        let flow = |bridge: usize| {
            let needed = own.clone().any(|number| number / training.batch == bridge);
            needed.then(|| Flow::new(region.lattice(), &wiring, ends(bridge), &parameters[bridge]))
        };
        let flows: Vec<_> = bridges.clone().map(flow).collect();
        let threads = rayon::current_num_threads().min(own.len());
        let model = Model {
            description: training.describe(architecture, rungs),
            wiring: Arc::clone(&wiring),
            parameters,
        };
        Self {
            training: training.clone(),
            world: Arc::clone(world),
            epoch: 0,
            optimizers: bridges.map(|_| Optimizer::new(wiring.groups())).collect(),
            monitor: Monitor::new(training, &model.parameters),
            couplings: rungs
                .iter()
                .map(|&rung| [whole.couplings(rung), region.plaquettes().couplings(rung)])
                .collect(),
            tapes: flows
                .iter()
                .flatten()
                .take(1)
                .flat_map(|flow| (0..threads).map(|_| flow.tape()))
                .collect(),
            chains: own.map(|number| Chain { number, links: Links::cold(&lattice) }).collect(),
            model,
            region,
            flows,
        }
    }

    /// The epochs done.
    pub fn epoch(&self) -> usize {
        self.epoch
    }

    /// The model as it stands.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model with the lowest loss so far on each bridge.
    pub fn best_model(&self) -> Model {
        Model { parameters: self.monitor.best.clone(), ..self.model.clone() }
    }

    /// The loss, the variance of the work and the effective sample size of every [`Window`].
    pub fn curves(&self) -> &History {
        &self.monitor.state.curves
    }

    /// Does one epoch. If that ends a window, returns its figures for each bridge.
    pub fn step(&mut self) -> Result<Option<Vec<Window>>> {
        let (batch, count) = (self.training.batch, self.model.wiring.parameter_count());
        let mut gradients = vec![Sum::default(); self.flows.len() * count];
        // For each chain: the work with the flow, and without.
        let mut works = vec![[0.0; 2]; self.flows.len() * batch];
        let (mut chains, mut tapes) =
            (std::mem::take(&mut self.chains), std::mem::take(&mut self.tapes));
        for wave in chains.chunks_mut(tapes.len().max(1)) {
            let samples: Vec<_> = wave
                .par_iter_mut()
                .zip(&mut tapes)
                .map(|(chain, tape)| self.sample(chain, tape))
                .collect();
            for (chain, (work, gradient)) in wave.iter().zip(samples) {
                works[chain.number] = work;
                let sums = &mut gradients[chain.number / batch * count..];
                sums.iter_mut().zip(gradient).for_each(|(sum, term)| sum.add_term(term));
            }
        }
        (self.chains, self.tapes) = (chains, tapes);
        self.world.merge(&mut works);
        Sum::across(&self.world, &mut gradients);
        let gradients: Vec<f64> = gradients.iter().map(|sum| sum.value() / batch as f64).collect();

        let progress = self.epoch as f64 / self.training.epochs as f64;
        self.epoch += 1;
        let windows =
            self.monitor.observe(self.epoch, &works, &gradients, &self.model.parameters)?;
        let rate = self.training.learning_rate
            * (self.epoch as f64 / WARM_UP).min(1.0).powi(2)
            * (1.0 - progress);
        for ((optimizer, parameters), gradient) in
            self.optimizers.iter_mut().zip(&mut self.model.parameters).zip(gradients.chunks(count))
        {
            optimizer.step(parameters, gradient, rate);
        }
        self.lay_out_parameters();
        Ok(windows)
    }

    fn lay_out_parameters(&mut self) {
        for (flow, parameters) in self.flows.iter_mut().zip(&self.model.parameters) {
            flow.iter_mut().for_each(|flow| flow.set_parameters(parameters));
        }
    }

    /// Updates a chain. Returns its work with and without the flow, and its gradient.
    fn sample(&self, chain: &mut Chain, tape: &mut Tape<f32>) -> ([f64; 2], Vec<f64>) {
        let (bridge, slot) =
            (chain.number / self.training.batch, chain.number % self.training.batch);
        let ([chain_couplings, lower], [_, upper]) =
            (&self.couplings[bridge], &self.couplings[bridge + 1]);
        let last = THERMALIZE + self.epoch as u64;
        for step in if self.epoch == 0 { 0..=last } else { last..=last } {
            let address = Address {
                stage: bridge as u32,
                ..Address::new(self.training.seed, Purpose::Train, slot, step)
            };
            UPDATE.apply(&mut chain.links, chain_couplings, address);
        }
        let mut links =
            self.region.extract(&chain.links, 0).expect("this rank holds the whole chain");
        let before = self.region.plaquettes().traces(&links);
        let flow = self.flows[bridge].as_ref().expect("a flow for every chain");
        let (log_jacobian, gradient) = flow.path_gradient(&mut links, [lower, upper], tape);
        let (from, to) =
            (self.model.description.rungs[bridge], self.model.description.rungs[bridge + 1]);
        let flowed = self.region.plaquettes().traces(&links).action(to) - log_jacobian;
        ([flowed, before.action(to)].map(|action| action - before.action(from)), gradient)
    }
}
