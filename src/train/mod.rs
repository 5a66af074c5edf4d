//! Training flows by the reverse Kullback-Leibler divergence, `<W> - Delta F`.
//!
//! Every bridge has `batch` chains on its lower rung, each a small lattice held by one rank. An
//! epoch updates each chain, takes its path gradient, and steps the optimiser, so every sample is
//! fresh. Chains are shared out over ranks and threads, and their gradients are summed in fixed
//! point: the model does not depend on how many there are. Methods of [`Trainer`] are collective.
//!
//! For an evolution, a copy of the chain goes through its steps, and each step's gradient is taken
//! on the spot, for its own layers alone. Steps share a few sets of parameters, by interpolation,
//! so memory does not depend on their number.

mod checkpoint;
mod monitor;
mod optimizer;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use checkpoint::training_seconds;
pub use monitor::Window;

use crate::bridge::{Packing, Region};
use crate::comm::Comm;
use crate::error::Result;
use crate::flow::{Architecture, Description, Flow, Model, Tape, Wiring};
use crate::io::History;
use crate::lattice::{Address, Lattice, Links, Purpose, Size, Sum};
use crate::simd::Level;
use crate::theory::{DefectShape, Plaquettes, Rung, Theory};
use crate::update::Update;
use monitor::Monitor;
use optimizer::{Optimizer, ROTATE_EVERY};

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
    /// Given if the flows are the layers of an evolution.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evolution: Option<Evolution>,
    /// The shape of the defect, if there is one.
    #[serde(skip_serializing_if = "is_slab")]
    pub defect_shape: DefectShape,
}

fn is_slab(shape: &DefectShape) -> bool {
    *shape == DefectShape::Slab
}

/// The evolution that the layers of a Stochastic Normalizing Flow are trained in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Evolution {
    /// Its steps between neighbouring rungs.
    pub steps: usize,
    /// The sets of parameters on each bridge.
    pub knots: usize,
}

impl Training {
    /// The number of epochs in which the optimiser also renews its basis.
    pub fn renewals(&self) -> usize {
        self.epochs.min(ROTATE_EVERY - 1) + self.epochs / ROTATE_EVERY
    }

    /// The shape of the defect that the model of `description` was trained on.
    pub fn defect_shape_of(description: &Description) -> DefectShape {
        DefectShape::deserialize(&description.training["defect_shape"]).unwrap_or_default()
    }

    /// The description of the model that it makes.
    pub fn describe(&self, architecture: Architecture, rungs: &[Rung]) -> Description {
        let knots = self.evolution.map_or(1, |evolution| evolution.knots);
        let finer = |pair: &[Rung]| {
            let (lower, upper) = (pair[0], pair[1]);
            (1..=knots).map(move |knot| lower.towards(upper, knot as f64 / knots as f64))
        };
        Description {
            architecture,
            rungs: rungs[..1].iter().copied().chain(rungs.windows(2).flat_map(finer)).collect(),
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
    rungs: Vec<Rung>,
    /// Those of the chains' lattice.
    plaquettes: Arc<Plaquettes<f32>>,
    chains: Vec<Chain>,
    /// One for each thread that has chains.
    benches: Vec<Bench>,
}

/// What a thread needs to take a gradient.
struct Bench {
    flow: Flow<f32>,
    tape: Tape<f32>,
}

/// What one chain gives in an epoch.
#[derive(Default)]
struct Sample {
    /// The work with the layers, and without.
    works: [f64; 2],
    /// By flow.
    gradients: BTreeMap<usize, Vec<f64>>,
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
        let description = training.describe(architecture, rungs);
        let initial = |pair: &[Rung]| {
            start.map_or_else(
                || wiring.identity(),
                |model| model.nearest([pair[0], pair[1]]).to_vec(),
            )
        };
        let parameters: Vec<_> = description.rungs.windows(2).map(initial).collect();

        let defect_size = architecture.patch.map_or(0, |patch| patch.defect_size);
        let theory = Theory {
            defect_size,
            defect_shape: training.defect_shape,
            ..Theory::periodic(training.size)
        };
        let lattice = Lattice::local(training.size, level);
        let plaquettes = Arc::new(Plaquettes::new(&lattice, &theory));
        let region = Region::new(&theory, &plaquettes, architecture.patch, Packing::Folded(1));

        let count = (rungs.len() - 1) * training.batch;
        let own = world.rank() * count / world.size()..(world.rank() + 1) * count / world.size();
        let bench = |_| {
            let flow = Flow::new(region.lattice(), &wiring, [rungs[0], rungs[1]], &parameters[0]);
            Bench { tape: flow.tape(), flow }
        };
        Self {
            training: training.clone(),
            world: Arc::clone(world),
            epoch: 0,
            optimizers: parameters.iter().map(|_| Optimizer::new(wiring.groups())).collect(),
            monitor: Monitor::new(training, rungs.len() - 1, &parameters),
            benches: (0..rayon::current_num_threads().min(own.len())).map(bench).collect(),
            chains: own.map(|number| Chain { number, links: Links::cold(&lattice) }).collect(),
            model: Model { description, wiring, parameters },
            rungs: rungs.to_vec(),
            plaquettes,
            region,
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
        let mut gradients = vec![Sum::default(); self.optimizers.len() * count];
        let mut works = vec![[0.0; 2]; (self.rungs.len() - 1) * batch];
        let (mut chains, mut benches) =
            (std::mem::take(&mut self.chains), std::mem::take(&mut self.benches));
        for wave in chains.chunks_mut(benches.len().max(1)) {
            let samples: Vec<_> = wave
                .par_iter_mut()
                .zip(&mut benches)
                .map(|(chain, bench)| self.sample(chain, bench))
                .collect();
            for (chain, sample) in wave.iter().zip(samples) {
                works[chain.number] = sample.works;
                for (flow, gradient) in sample.gradients {
                    let sums = &mut gradients[flow * count..];
                    sums.iter_mut().zip(gradient).for_each(|(sum, term)| sum.add_term(term));
                }
            }
        }
        (self.chains, self.benches) = (chains, benches);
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
        Ok(windows)
    }

    /// Does an epoch with or without a `renewal` of the basis, to time it. That spoils the training.
    pub fn rehearse(&mut self, renewal: bool) -> Result<()> {
        self.optimizers
            .iter_mut()
            .for_each(|optimizer| optimizer.steps = ROTATE_EVERY - usize::from(renewal));
        self.step().map(drop)
    }

    /// Updates a chain, and takes a copy across its bridge.
    fn sample(&self, chain: &mut Chain, Bench { flow, tape }: &mut Bench) -> Sample {
        let (bridge, slot) =
            (chain.number / self.training.batch, chain.number % self.training.batch);
        let (lower, upper) = (self.rungs[bridge], self.rungs[bridge + 1]);
        let address = |step: u64, stage: usize| Address {
            stage: (stage * (self.rungs.len() - 1) + bridge) as u32,
            ..Address::new(self.training.seed, Purpose::Train, slot, step)
        };
        let (last, couplings) = (THERMALIZE + self.epoch as u64, self.plaquettes.couplings(lower));
        for step in if self.epoch == 0 { 0..=last } else { last..=last } {
            UPDATE.apply(&mut chain.links, &couplings, address(step, 0));
        }

        let (region, evolution) = (self.region.plaquettes(), self.training.evolution);
        let steps = evolution.map_or(1, |evolution| evolution.steps);
        let (mut copy, mut sample) = (chain.links.clone(), Sample::default());
        for step in 0..steps {
            let ends @ [from, to] =
                [step, step + 1].map(|step| lower.towards(upper, step as f64 / steps as f64));
            let blend = evolution.map_or(vec![(bridge, 1.0)], |_| self.model.blend(ends));
            flow.set_parameters(ends, &self.model.blended(&blend));
            let mut part = self.region.extract(&[&copy], 0);
            let links = part.links.as_mut().expect("this rank holds the whole chain");
            let before = region.traces(links);
            let couplings = ends.map(|rung| region.couplings(rung));
            let (log_jacobian, gradient) = flow.path_gradient(links, couplings.each_ref(), tape);
            sample.works[0] += region.traces(links).action(to) - log_jacobian - before.action(from);
            sample.works[1] += before.action(to) - before.action(from);
            for (flow, weight) in blend {
                let sums =
                    sample.gradients.entry(flow).or_insert_with(|| vec![0.0; gradient.len()]);
                sums.iter_mut().zip(&gradient).for_each(|(sum, term)| *sum += weight * term);
            }
            if step + 1 < steps {
                self.region.insert((&part, 0), &mut copy);
                UPDATE.apply(&mut copy, &self.plaquettes.couplings(to), address(last, step + 1));
            }
        }
        sample
    }
}
