//! Samplers turn the work of bridges into exact statistics. They know nothing of what a bridge is
//! made of. Every method of [`Sampler`] is collective over all ranks.
//!
//! Chains are numbered stream by stream. Each lives on one rank subgroup and stays there; under
//! `exchange` it is its rung that changes.

mod exchange;
mod jarzynski;
mod measure;
mod metropolis;

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

pub use measure::Measurement;

use crate::bridge::Bridges;
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io::History;
use crate::lattice::{Address, Lattice, Links, Purpose};
use crate::simd::Real;
use crate::theory::{Couplings, Plaquettes, Rung, Theory};
use crate::update::Update;
use measure::{Meter, Readings};

/// The names of the tables that samplers write. `docs/files.md` gives their shapes.
pub mod tables {
    /// The step of each measurement, counted from the end of thermalisation.
    pub const MEASURE_STEP: &str = "measure/step";
    /// Under `exchange`, the chain of its stream that was on each rung.
    pub const MEASURED_CHAIN: &str = "measure/chain";
    /// The mean plaquette.
    pub const PLAQUETTE: &str = "measure/plaquette";
    /// The mean plaquette on the defect.
    pub const DEFECT_PLAQUETTE: &str = "measure/defect_plaquette";
    /// The energy density along the Wilson flow.
    pub const ENERGY: &str = "measure/energy";
    /// The topological charge along the Wilson flow.
    pub const CHARGE: &str = "measure/q";
    /// The work done on a measured field since the first rung: its weight is `exp(-work)`.
    pub const MEASURE_WORK: &str = "measure/work";
    /// The step of each round of bridges.
    pub const BRIDGE_STEP: &str = "bridge/step";
    /// The work of crossing a bridge towards the target.
    pub const FORWARD_WORK: &str = "bridge/work_forward";
    /// The work of crossing it the other way.
    pub const BACKWARD_WORK: &str = "bridge/work_backward";
    /// 1 where a proposal was accepted.
    pub const ACCEPTED: &str = "bridge/accepted";
    /// The rung of each chain after a round of swaps.
    pub const RUNG_OF_CHAIN: &str = "bridge/rung_of_chain";
}

/// How work becomes statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SamplerKind {
    /// One Markov chain, and no bridges.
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
    /// What a measurement consists of.
    pub measurement: Measurement,
    /// Independent copies of the whole sampler.
    pub streams: usize,
    /// The seed of all random numbers.
    pub seed: u64,
}

impl Method {
    /// The rungs that the chains of one stream start on.
    fn starting_rungs(&self) -> Range<usize> {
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

    /// The Metropolis test: true with probability `min(1, exp(-work))`.
    fn accepts(&self, work: f64, stream: usize, step: u64, bridge: usize) -> Result<bool> {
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

/// A Markov chain, or this rank's share of it.
pub struct Chain<T> {
    /// Its number among all chains.
    pub number: usize,
    /// Its field.
    pub links: Links<T>,
}

/// What a rank subgroup holds.
struct Subgroup<T> {
    plaquettes: Arc<Plaquettes<T>>,
    /// By rung.
    couplings: Vec<Couplings<T>>,
    bridges: Bridges<T>,
    meter: Meter<T>,
    chains: Vec<Chain<T>>,
}

/// A [`Method`] at work.
pub struct Sampler<T> {
    method: Method,
    world: Arc<Comm>,
    /// Absent on an idle rank.
    subgroup: Option<Subgroup<T>>,
    /// The rung of every chain, which every rank knows.
    pub rung_of_chain: Vec<usize>,
}

impl<T: Real> Sampler<T> {
    /// Starts cold chains. `share` is the lattice of this rank's subgroup, and the chains on it.
    pub fn new(
        method: &Method,
        world: &Arc<Comm>,
        share: Option<(Arc<Lattice<T>>, Range<usize>)>,
    ) -> Self {
        let subgroup = share.map(|(lattice, chains)| {
            let plaquettes = Arc::new(Plaquettes::new(&lattice, &method.theory));
            Subgroup {
                couplings: method.rungs.iter().map(|&rung| plaquettes.couplings(rung)).collect(),
                bridges: Bridges::new(&method.theory, &method.rungs, &plaquettes, None),
                meter: Meter::new(method, &plaquettes),
                chains: chains
                    .map(|number| Chain { number, links: Links::cold(&lattice) })
                    .collect(),
                plaquettes,
            }
        });
        let rung_of_chain = method.starting_rungs().cycle().take(method.chains()).collect();
        Self { method: method.clone(), world: Arc::clone(world), subgroup, rung_of_chain }
    }

    /// Makes the bridges apply the flows of `model`.
    pub fn use_model(&mut self, model: &Model) {
        if let Some(subgroup) = &mut self.subgroup {
            subgroup.bridges = Bridges::new(
                &self.method.theory,
                &self.method.rungs,
                &subgroup.plaquettes,
                Some(model),
            );
        }
    }

    /// What it samples.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The chains of this rank's subgroup.
    pub fn chains(&mut self) -> &mut [Chain<T>] {
        self.subgroup.as_mut().map_or(&mut [], |subgroup| &mut subgroup.chains)
    }

    /// Updates every chain once. Steps count from 1, thermalisation included.
    pub fn update(&mut self, step: u64) {
        let Some(Subgroup { chains, couplings, .. }) = &mut self.subgroup else { return };
        for Chain { number, links } in chains {
            let address = Address::new(self.method.seed, Purpose::Update, *number, step);
            self.method.update.apply(links, &couplings[self.rung_of_chain[*number]], address);
        }
    }

    /// One round of bridges, which adds a row to each `bridge/` table of `rows` but the steps. Under
    /// `jarzynski` the fields to measure exist only meanwhile, so `measure` says whether to; the
    /// seconds spent on that are returned.
    pub fn cross(&mut self, step: u64, measure: bool, rows: &mut History) -> Result<f64> {
        match self.method.kind {
            SamplerKind::Chain => Ok(0.0),
            SamplerKind::Exchange => self.swap_round(step, rows).map(|()| 0.0),
            SamplerKind::Metropolis => self.propose_independently(step, rows).map(|()| 0.0),
            SamplerKind::Jarzynski => self.send_copies(measure, rows),
        }
    }

    /// Measures every chain, which adds a row to each `measure/` table of `rows` but the steps.
    pub fn measure(&mut self, rows: &mut History) -> Result<()> {
        if self.method.kind == SamplerKind::Jarzynski {
            return Ok(());
        }
        let mut readings = Readings::new(&self.method);
        if let Some(Subgroup { chains, meter, .. }) = &mut self.subgroup {
            for Chain { number, links } in chains {
                let stream = *number / self.method.starting_rungs().len();
                meter.read(links, (stream, self.rung_of_chain[*number]), &mut readings)?;
            }
        }
        readings.record(&self.world, rows);
        if self.method.kind == SamplerKind::Exchange {
            let rungs = self.method.rungs.len();
            let mut chains = vec![0.0; self.rung_of_chain.len()];
            for (chain, rung) in self.rung_of_chain.iter().enumerate() {
                chains[chain / rungs * rungs + rung] = (chain % rungs) as f64;
            }
            rows.push(tables::MEASURED_CHAIN, &[self.method.streams, rungs], &chains);
        }
        Ok(())
    }

    /// A hash of all chains' links that does not depend on the layout. It fails if a link is not
    /// finite, so that a broken field is never saved.
    pub fn fingerprint(&self) -> Result<String> {
        let mut hash = 0u64;
        if let Some(Subgroup { chains, plaquettes, .. }) = &self.subgroup {
            for Chain { number, links } in chains {
                if !plaquettes.mean(links).is_finite() {
                    return Err(Error::NotFinite(format!("the plaquette of chain {number}")));
                }
                hash = hash.wrapping_add(links.hash_term(*number as u32));
            }
        }
        let mut halves = [i64::from(hash as u32), (hash >> 32) as i64];
        self.world.sum(&mut halves);
        Ok(format!("{:016x}", (halves[0] as u64).wrapping_add((halves[1] as u64) << 32)))
    }
}
