//! What to sample, and how.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::bridge::{Anneal, Direction, Local, Route};
use crate::error::{Error, Result};
use crate::lattice::{Address, Purpose};
use crate::observe::Measurement;
use crate::theory::{Rung, Theory};
use crate::update::Update;

/// How work becomes statistics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SamplerKind {
    /// One Markov chain, and no bridges.
    #[default]
    Chain,
    /// One chain on each rung, with swaps between neighbours.
    Exchange,
    /// One chain on the first rung, whose copies go up the ladder and carry weights.
    Jarzynski,
    /// One chain on the last rung, with proposals carried up from the Haar measure.
    Metropolis,
}

/// What to sample, and how.
#[derive(Clone, Debug)]
pub struct Method {
    /// The sampler.
    pub kind: SamplerKind,
    /// The geometry of the action.
    pub theory: Theory,
    /// The ladder. Its last rung is the target.
    pub rungs: Vec<Rung>,
    /// The sweeps of one step.
    pub update: Update,
    /// The updates on a bridge, if it has any.
    pub anneal: Option<Anneal>,
    /// Under `exchange` on a defect, the updates around it before each half of a round.
    pub local: Option<Local>,
    /// Whether the periodic replica is then also moved by a random vector before each round.
    pub translate: bool,
    /// Under `jarzynski`, the copies that are made of each field. Otherwise 1.
    pub population: usize,
    /// Whether they are resampled on the way.
    pub resample: bool,
    /// What a measurement consists of.
    pub measurement: Measurement,
    /// Independent copies of the whole sampler.
    pub streams: usize,
    /// The seed of all random numbers.
    pub seed: u64,
}

impl Method {
    /// One plain chain, with the default update, that is never flowed.
    pub fn chain(theory: Theory, rung: Rung) -> Self {
        Self {
            kind: SamplerKind::Chain,
            theory,
            rungs: vec![rung],
            update: Update::default(),
            anneal: None,
            local: None,
            translate: false,
            population: 1,
            resample: false,
            measurement: Measurement::default(),
            streams: 1,
            seed: 1,
        }
    }

    /// The rungs that the chains of one stream start on.
    pub(super) fn starting_rungs(&self) -> Range<usize> {
        match self.kind {
            SamplerKind::Exchange => 0..self.rungs.len(),
            SamplerKind::Chain | SamplerKind::Jarzynski => 0..1,
            SamplerKind::Metropolis => self.rungs.len() - 1..self.rungs.len(),
        }
    }

    /// The number of chains, over all streams.
    pub fn chains(&self) -> usize {
        self.streams * self.starting_rungs().len()
    }

    /// The rungs on which the plaquette is measured.
    pub fn measured_rungs(&self) -> Range<usize> {
        if self.kind == SamplerKind::Jarzynski {
            0..self.rungs.len()
        } else {
            self.starting_rungs()
        }
    }

    /// The rungs on which the Wilson flow is run.
    pub fn flowed_rungs(&self) -> Vec<usize> {
        let Measurement { times, all_rungs, .. } = &self.measurement;
        let flowed =
            |&rung: &usize| !times.is_empty() && (*all_rungs || self.rungs[rung].is_physical());
        self.measured_rungs().filter(flowed).collect()
    }

    /// The number of fields that are measured on each rung: the streams, times the population.
    pub fn copies(&self) -> usize {
        self.streams * self.population
    }

    /// The [legs](Anneal::legs) of each bridge.
    pub(super) fn legs(&self) -> usize {
        self.anneal.as_ref().map_or(1, Anneal::legs)
    }

    /// Whether its bridges are evolutions on a patch, which take one vector lane each.
    pub fn has_stacks(&self) -> bool {
        self.anneal.as_ref().is_some_and(|anneal| anneal.patch.is_some())
    }

    pub(super) fn route(&self, bridge: usize, direction: Direction, round: u64) -> Route {
        Route { bridge, direction, seed: self.seed, round }
    }

    /// The Metropolis test: true with probability `min(1, exp(-work))`.
    pub(super) fn accepts(
        &self,
        work: f64,
        stream: usize,
        step: u64,
        bridge: usize,
    ) -> Result<bool> {
        if !work.is_finite() {
            return Err(Error::NotFinite(format!("the work of a proposal at step {step}")));
        }
        let address = Address {
            stage: bridge as u32,
            ..Address::new(self.seed, Purpose::Accept, stream, step)
        };
        Ok(address.generator().random::<f64>() < (-work).exp())
    }
}
