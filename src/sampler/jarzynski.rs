//! Reweighting by Jarzynski's equality. Copies of a field of the first rung are carried up the
//! ladder, and with the weight `exp(-W)` of the work done so far they are samples of every rung.
//!
//! The copies of one field are a *population*. Resampling it replaces them by copies drawn in
//! proportion to their weights, all with the mean weight, which leaves every weighted sum unbiased.
//!
//! The chain does not depend on its copies, so those of several rounds can wait and leave together.
//! That fills the lanes and the ranks of evolutions on a patch, and changes no result.

use std::time::Instant;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::measure::Readings;
use super::{Chain, Keeper, Method, Sampler, Subgroup, tables};
use crate::bridge::{Direction, Ledger, Route};
use crate::error::{Error, Result};
use crate::io::History;
use crate::lattice::{Address, Purpose};
use crate::simd::Real;
use crate::stats::Weights;

/// A population is resampled when the effective fraction of its members falls below this.
const LEAST_EFFECTIVE: f64 = 0.5;

/// The state of copies that are on their way, but for their fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journey {
    /// The legs done, over the whole ladder.
    legs: usize,
    /// By round, copy and bridge. A subgroup keeps only its own up to date.
    ledgers: Vec<Ledger>,
    readings: Option<Readings>,
}

/// A time at which the chains were copied, and what is to be done with the copies.
pub(super) struct Round<T> {
    step: u64,
    measure: bool,
    keeper: Option<Keeper<T>>,
}

impl Method {
    /// The number and the route of a `copy` that was made at `step`. The lanes of a stack share a
    /// route, so there it is the number that tells rounds apart. It has 30 bits.
    fn ticket(&self, copy: usize, step: u64, bridge: usize) -> (usize, Route) {
        let span = if self.has_stacks() { (1 << 30) / self.copies() as u64 } else { 1 };
        (
            copy + self.copies() * (step % span) as usize,
            self.route(bridge, Direction::Forward, step - step % span),
        )
    }
}

impl<T: Real> Sampler<T> {
    /// Whether copies have paused on their way up the ladder.
    pub fn is_travelling(&self) -> bool {
        self.journey.is_some()
    }

    /// The fraction of their way that they have gone.
    pub fn travelled(&self) -> Option<f64> {
        let legs = self.method.legs() * (self.method.rungs.len() - 1);
        self.journey.as_ref().map(|journey| journey.legs as f64 / legs as f64)
    }

    /// The state of those copies, for a checkpoint.
    pub fn journey(&self) -> Option<Journey> {
        let mut journey = self.journey.clone()?;
        let own = self.subgroup.iter().flat_map(|subgroup| &subgroup.copies);
        let bridges = self.method.rungs.len() - 1;
        let mut ledgers = vec![Ledger::default(); journey.ledgers.len()];
        for first in own.map(|copy| (copy.number - self.method.chains()) * bridges) {
            ledgers[first..][..bridges].copy_from_slice(&journey.ledgers[first..][..bridges]);
        }
        self.world.merge(&mut ledgers);
        journey.ledgers = ledgers;
        journey.readings.iter_mut().for_each(|readings| readings.merge(&self.world));
        Some(journey)
    }

    /// Drops all copies and, given a `journey`, takes it up with new ones.
    pub fn set_journey(&mut self, journey: Option<Journey>) {
        self.subgroup.iter_mut().for_each(|subgroup| subgroup.copies.clear());
        if journey.is_some() {
            self.copy_chains(0);
        }
        self.journey = journey;
    }

    /// Makes the copies of the waiting round with this `index`.
    fn copy_chains(&mut self, index: usize) {
        let (first, population) =
            (self.method.chains() + index * self.method.copies(), self.method.population);
        if let Some(Subgroup { chains, copies, .. }) = &mut self.subgroup {
            for chain in chains {
                let numbers =
                    (0..population).map(|member| first + chain.number * population + member);
                copies.extend(numbers.map(|number| Chain { number, links: chain.links.clone() }));
            }
        }
    }

    /// Copies each chain, unless copies are on their way, and sends those that wait if there are
    /// enough. Returns the seconds spent measuring.
    pub(super) fn send_copies(
        &mut self,
        (step, measure): (u64, bool),
        rows: &mut History,
        pause: &mut dyn FnMut() -> bool,
    ) -> Result<f64> {
        if !self.is_travelling() {
            self.copy_chains(self.waiting.len());
        }
        self.waiting.push(Round { step, measure, keeper: self.hooks.keeper.take() });
        match self.rounds_at_once {
            1 => self.travel(rows, pause),
            enough if self.is_travelling() || self.waiting.len() == enough => self.catch_up(rows),
            _ => Ok(0.0),
        }
    }

    /// Sends all copies that wait, which adds the rows that their rounds still lack. Returns the
    /// seconds spent measuring.
    pub fn catch_up(&mut self, rows: &mut History) -> Result<f64> {
        if self.waiting.is_empty() { Ok(0.0) } else { self.travel(rows, &mut || false) }
    }

    /// Takes the copies up the ladder, or further up, until they arrive or `pause` says so.
    fn travel(&mut self, rows: &mut History, pause: &mut dyn FnMut() -> bool) -> Result<f64> {
        let (copies, bridges) = (self.method.copies(), self.method.rungs.len() - 1);
        let legs = self.method.legs();
        let (rounds, mut measuring) = (&std::mem::take(&mut self.waiting), 0.0);
        let measured = rounds.iter().filter(|round| round.measure).count();
        if !self.is_travelling() {
            let ledgers = vec![Ledger::default(); rounds.len() * copies * bridges];
            self.journey = Some(Journey {
                legs: 0,
                ledgers,
                readings: (measured > 0).then(Readings::default),
            });
            measuring += self.measure_copies(rounds, 0)?;
        }
        loop {
            let done = self.advance(rounds, legs)?;
            if done.is_multiple_of(legs) {
                measuring += self.measure_copies(rounds, done / legs)?;
            }
            if done == legs * bridges {
                break;
            } else if pause() {
                return Ok(measuring);
            }
        }

        let Journey { ledgers, readings, .. } = self.journey().expect("a journey");
        self.set_journey(None);
        readings.into_iter().for_each(|readings| readings.record([measured, copies], rows));
        for (round, ledgers) in rounds.iter().zip(ledgers.chunks(copies * bridges)) {
            if !ledgers.iter().all(|ledger| ledger.work.is_finite()) {
                return Err(Error::NotFinite(format!(
                    "the work of an evolution at step {}",
                    round.step
                )));
            }
            self.record(Direction::Forward, ledgers, rows);
            if round.measure {
                let so_far = ledgers
                    .chunks(bridges)
                    .flat_map(|own| (0..=bridges).map(|rung| total_work(&own[..rung])));
                rows.push(
                    tables::MEASURE_WORK,
                    &[copies, bridges + 1],
                    &so_far.collect::<Vec<_>>(),
                );
            }
        }
        Ok(measuring)
    }

    /// Does the next leg, and returns how many are done.
    fn advance(&mut self, rounds: &[Round<T>], legs: usize) -> Result<usize> {
        let (method, journey) = (&self.method, self.journey.as_mut().expect("a journey"));
        let (count, bridge) = (method.rungs.len() - 1, journey.legs / legs);
        let entry = |copy: &Chain<T>| copy.number - method.chains();
        let origin = |entry: usize| (entry % method.copies(), rounds[entry / method.copies()].step);
        if let Some(Subgroup { copies, bridges, .. }) = &mut self.subgroup {
            for population in copies.chunks_mut(method.population).filter(|_| method.resample) {
                let first = entry(&population[0]);
                let ledgers = &mut journey.ledgers[first * count..][..method.population * count];
                let (copy, step) = origin(first);
                let address = Address {
                    stage: journey.legs as u32,
                    ..Address::new(method.seed, Purpose::Resample, copy, step)
                };
                resample(population, (ledgers, bridge), address);
            }
            let mut travellers = Vec::new();
            for field in copies.iter_mut() {
                let (copy, step) = origin(entry(field));
                let (number, route) = method.ticket(copy, step, bridge);
                travellers.push((number, route, &mut field.links));
            }
            let done = bridges.advance(&mut travellers, journey.legs % legs)?;
            for (copy, ledger) in copies.iter().zip(done) {
                journey.ledgers[entry(copy) * count + bridge] += ledger;
            }
        }
        journey.legs += 1;
        Ok(journey.legs)
    }

    /// Measures the copies of the measured `rounds` on `rung`, and returns the seconds taken.
    fn measure_copies(&mut self, rounds: &[Round<T>], rung: usize) -> Result<f64> {
        let (start, method) = (Instant::now(), &self.method);
        let readings = self.journey.as_mut().and_then(|journey| journey.readings.as_mut());
        if let Some((Subgroup { copies, meter, .. }, readings)) =
            self.subgroup.as_ref().zip(readings)
        {
            let meter = (meter, method.flowed_rungs().contains(&rung));
            for Chain { number, links } in copies {
                let entry = number - method.chains();
                let Round { measure: true, keeper, .. } = &rounds[entry / method.copies()] else {
                    continue;
                };
                readings.take((links, (entry, rung)), meter, &self.hooks.observers)?;
                keeper.iter().try_for_each(|keep| keep(links, entry % method.copies(), rung))?;
            }
        }
        Ok(start.elapsed().as_secs_f64())
    }
}

fn total_work(ledgers: &[Ledger]) -> f64 {
    ledgers.iter().fold(0.0, |sum, ledger| sum + ledger.work)
}

/// Systematic resampling, if the weights are uneven. `ledgers` are by member and bridge; the change
/// of each member's weight is booked as work on the present `bridge`.
fn resample<T: Real>(
    population: &mut [Chain<T>],
    (ledgers, bridge): (&mut [Ledger], usize),
    address: Address,
) {
    let (size, bridges) = (population.len(), ledgers.len() / population.len());
    let works: Vec<f64> = ledgers.chunks(bridges).map(total_work).collect();
    let all = Weights::new(std::slice::from_ref(&works));
    if all.effective_fraction().value >= LEAST_EFFECTIVE {
        return;
    }
    let weights = &all.scaled()[0];
    let mean = weights.iter().sum::<f64>() / size as f64;
    // A comb with one tooth per member is laid over the weights at a random offset.
    let mut reach = address.generator().random::<f64>();
    let (mut offspring, mut teeth) = (Vec::new(), 0);
    for weight in weights {
        reach += weight / mean;
        offspring.push((reach as usize).min(size) - teeth);
        teeth = (reach as usize).min(size);
    }
    let parents = (0..size)
        .flat_map(|member| std::iter::repeat_n(member, offspring[member].saturating_sub(1)));
    for (parent, heir) in parents.zip((0..size).filter(|&member| offspring[member] == 0)) {
        let [parent, heir] = population.get_disjoint_mut([parent, heir]).expect("two members");
        heir.links.copy_from(&parent.links);
    }
    let common = all.free_energy().value;
    for (own, work) in ledgers.chunks_mut(bridges).zip(works) {
        own[bridge].work += common - work;
    }
}
