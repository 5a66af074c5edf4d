//! Samplers turn the work of bridges into exact statistics. None of them depends on what a
//! bridge is made of. Every method of [`Sampler`] is collective over all ranks.
//!
//! Chains are numbered stream by stream. Each lives on one rank subgroup and stays there; under
//! `exchange` it is its rung that changes.

mod exchange;
mod jarzynski;
mod measure;
mod method;
mod metropolis;
pub mod tables;
mod team;
mod tuning;

use std::ops::Range;
use std::sync::Arc;

pub use jarzynski::Journey;
pub use measure::{Hooks, Keeper, Observer};
pub use method::{Method, SamplerKind};
pub use team::Team;
pub use tuning::Tuner;

use crate::bridge::{Bridges, Direction, Learned, Ledger, LocalUpdate, Map, Protocol, SEGMENTS};
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io::History;
use crate::lattice::{Address, Lattice, Links, Purpose};
use crate::observe::Meter;
use crate::simd::Real;
use crate::theory::{Couplings, Plaquettes};
use jarzynski::Round;
use measure::Readings;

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
    local: Option<LocalUpdate<T>>,
    meter: Meter<T>,
    chains: Vec<Chain<T>>,
    /// Under `jarzynski`, the fields on their way up the ladder. Their numbers follow the chains'.
    copies: Vec<Chain<T>>,
}

/// A [`Method`] at work.
pub struct Sampler<T> {
    method: Method,
    world: Arc<Comm>,
    /// Absent on an idle rank.
    subgroup: Option<Subgroup<T>>,
    /// With its meter, if this rank takes part in its flows.
    team: Option<(Team<T>, Option<Meter<T>>)>,
    /// The rung of every chain, which every rank knows.
    pub rung_of_chain: Vec<usize>,
    journey: Option<Journey>,
    /// Under `jarzynski`, the rounds whose copies have not left yet.
    waiting: Vec<Round<T>>,
    /// How many rounds leave together. Above 1 they never pause, and [`Self::catch_up`] must come
    /// before the histories are used or the fields are saved.
    pub rounds_at_once: usize,
    /// Whether the bridges have layers.
    learned: bool,
    /// Whether rounds are a pilot, which records where the work is done.
    pub piloting: bool,
    /// What is done with measured fields.
    pub hooks: Hooks<T>,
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
                bridges: Bridges::new(
                    (&method.theory, &method.rungs),
                    (&plaquettes, chains.len()),
                    None,
                    method.anneal.as_ref(),
                ),
                local: method
                    .local
                    .map(|local| LocalUpdate::new(&method.theory, &plaquettes, local)),
                copies: Vec::new(),
                meter: Meter::new(&method.measurement, &plaquettes, method.theory.boundary),
                chains: chains
                    .map(|number| Chain { number, links: Links::cold(&lattice) })
                    .collect(),
                plaquettes,
            }
        });
        let rung_of_chain = method.starting_rungs().cycle().take(method.chains()).collect();
        Self {
            method: method.clone(),
            world: Arc::clone(world),
            subgroup,
            rung_of_chain,
            team: None,
            journey: None,
            waiting: Vec::new(),
            rounds_at_once: 1,
            learned: false,
            piloting: false,
            hooks: Hooks { observers: Vec::new(), keeper: None },
        }
    }

    /// Makes the bridges apply the flows of `model`.
    pub fn use_model(&mut self, model: &Model) {
        self.use_map(Box::new(Learned::new(model, self.method.anneal.as_ref())));
    }

    /// Makes the bridges apply `map`.
    pub fn use_map(&mut self, map: Box<dyn Map<T>>) {
        if let Some(subgroup) = &mut self.subgroup {
            subgroup.bridges = Bridges::new(
                (&self.method.theory, &self.method.rungs),
                (&subgroup.plaquettes, subgroup.chains.len() * self.method.population),
                Some(map),
                self.method.anneal.as_ref(),
            );
        }
        self.learned = true;
    }

    /// The protocols that make each bridge dissipate evenly, as judged from the rows of a `pilot`,
    /// each with the variance of the work that it will have.
    pub fn tuned_protocols(&self, pilot: &History) -> Option<Vec<(Protocol, f64)>> {
        let (table, anneal) = pilot.get(tables::PROFILE).zip(self.method.anneal.as_ref())?;
        let protocol = |bridge: usize| {
            let works = |segment| {
                (0..self.method.copies())
                    .flat_map(|copy| table.column(&[copy, bridge, segment]))
                    .collect()
            };
            Protocol::even_dissipation(&(0..SEGMENTS).map(works).collect::<Vec<_>>(), anneal.steps)
        };
        Some((0..self.method.rungs.len() - 1).map(protocol).collect())
    }

    /// Gives each bridge a protocol of its own.
    pub fn follow(&mut self, protocols: &[Protocol]) {
        self.subgroup.iter_mut().for_each(|subgroup| subgroup.bridges.follow(protocols));
    }

    /// What it samples.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The chains of this rank's subgroup.
    pub fn chains(&mut self) -> &mut [Chain<T>] {
        self.subgroup.as_mut().map_or(&mut [], |subgroup| &mut subgroup.chains)
    }

    /// All fields of this rank's subgroup that a checkpoint must keep: the chains, and any copies.
    pub fn fields(&mut self) -> Vec<&mut Chain<T>> {
        self.subgroup
            .iter_mut()
            .flat_map(|own| own.chains.iter_mut().chain(&mut own.copies))
            .collect()
    }

    /// The number of such fields in all subgroups.
    pub fn field_count(&self) -> usize {
        self.method.chains() + if self.is_travelling() { self.method.copies() } else { 0 }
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
    /// seconds spent on that are returned. An evolution also asks now and then whether to `pause`.
    /// If so it adds no rows, and the next call goes on with it.
    pub fn cross(
        &mut self,
        (step, measure): (u64, bool),
        rows: &mut History,
        pause: &mut dyn FnMut() -> bool,
    ) -> Result<f64> {
        match self.method.kind {
            SamplerKind::Chain => Ok(0.0),
            SamplerKind::Exchange => self.swap_round(step, rows).map(|()| 0.0),
            SamplerKind::Metropolis => self.propose_independently(step, rows).map(|()| 0.0),
            SamplerKind::Jarzynski => self.send_copies((step, measure), rows, pause),
        }
    }

    /// Adds the rows of one direction, given its `ledgers` by copy and bridge.
    fn record(&self, direction: Direction, ledgers: &[Ledger], rows: &mut History) {
        let shape = [self.method.copies(), self.method.rungs.len() - 1];
        let mut push = |names: [&str; 2], entry: fn(&Ledger) -> f64| {
            rows.push(
                names[direction as usize],
                &shape,
                &ledgers.iter().map(entry).collect::<Vec<_>>(),
            );
        };
        push([tables::FORWARD_WORK, tables::BACKWARD_WORK], |ledger| ledger.work);
        if self.method.anneal.is_some() {
            push(tables::HEAT, |ledger| ledger.heat);
        }
        if self.learned {
            push(tables::LOG_JACOBIAN, |ledger| ledger.log_jacobian);
        }
        if self.piloting && direction == Direction::Forward {
            let profiles: Vec<f64> = ledgers.iter().flat_map(|ledger| ledger.profile).collect();
            rows.push(tables::PROFILE, &[shape[0], shape[1], SEGMENTS], &profiles);
        }
    }

    /// Measures every chain, which adds a row to each `measure/` table of `rows` but the steps.
    pub fn measure(&mut self, rows: &mut History) -> Result<()> {
        if self.method.kind == SamplerKind::Jarzynski {
            return Ok(());
        }
        let mut readings = Readings::default();
        if let Some(Subgroup { chains, meter, .. }) = &self.subgroup {
            for Chain { number, links } in chains {
                let (stream, rung) =
                    (*number / self.method.starting_rungs().len(), self.rung_of_chain[*number]);
                let flowed = self.team.is_none() && self.method.flowed_rungs().contains(&rung);
                readings.take((links, (stream, rung)), (meter, flowed), &self.hooks.observers)?;
                self.hooks.keeper.iter().try_for_each(|keep| keep(links, stream, rung))?;
            }
        }
        self.flow_together(&mut readings)?;
        readings.merge(&self.world);
        readings.record([1, self.method.streams], rows);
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

    /// The hash of each of the [`Self::fields`] of all subgroups. None depends on the layout.
    pub fn hashes(&self) -> Vec<u64> {
        let mut halves = vec![[0; 2]; self.field_count()];
        for Chain { number, links } in
            self.subgroup.iter().flat_map(|own| own.chains.iter().chain(&own.copies))
        {
            let hash = links.hash_term(*number as u32);
            halves[*number] = [i64::from(hash as u32), (hash >> 32) as i64];
        }
        self.world.sum(halves.as_flattened_mut());
        halves
            .into_iter()
            .map(|[low, high]| (low as u64).wrapping_add((high as u64) << 32))
            .collect()
    }

    /// Fails if a link is NaN or has left SU(3). Collective over each subgroup.
    pub fn check_links(&mut self) -> Result<()> {
        self.fields().into_iter().try_for_each(|field| match field.links.count_broken() {
            0 => Ok(()),
            links => Err(Error::Broken { field: field.number, links }),
        })
    }
}
