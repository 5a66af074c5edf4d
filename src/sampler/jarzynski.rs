//! Reweighting by Jarzynski's equality. Copies of a field of the first rung are carried up the
//! ladder, and with the weight `exp(-W)` of the work done so far they are samples of every rung.
//!
//! The copies of one field are a *population*. Resampling it replaces them by copies drawn in
//! proportion to their weights, all with the mean weight, which leaves every weighted sum unbiased.

use std::time::Instant;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::measure::Readings;
use super::{Chain, Sampler, Subgroup, tables};
use crate::bridge::{Anneal, Direction, Ledger};
use crate::error::{Error, Result};
use crate::io::History;
use crate::lattice::{Address, Purpose};
use crate::simd::Real;

/// A population is resampled when the effective fraction of its members falls below this.
const LEAST_EFFECTIVE: f64 = 0.5;

/// The state of copies that are on their way, but for their fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journey {
    /// The legs done, over the whole ladder.
    legs: usize,
    /// By copy and bridge. A subgroup keeps only its own up to date.
    ledgers: Vec<Ledger>,
    readings: Option<Readings>,
}

impl<T: Real> Sampler<T> {
    /// Whether copies have paused on their way up the ladder.
    pub fn is_travelling(&self) -> bool {
        self.journey.is_some()
    }

    /// The fraction of their way that they have gone.
    pub fn travelled(&self) -> Option<f64> {
        let legs =
            self.method.anneal.as_ref().map_or(1, Anneal::legs) * (self.method.rungs.len() - 1);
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
        let (first, population) = (self.method.chains(), self.method.population);
        if let Some(Subgroup { chains, copies, .. }) = &mut self.subgroup {
            copies.clear();
            for chain in chains.iter().filter(|_| journey.is_some()) {
                let numbers =
                    (0..population).map(|member| first + chain.number * population + member);
                copies.extend(numbers.map(|number| Chain { number, links: chain.links.clone() }));
            }
        }
        self.journey = journey;
    }

    /// Sends copies of each chain up the ladder, or further up, until they arrive or `pause` says
    /// so. Returns the seconds spent measuring.
    pub(super) fn send_copies(
        &mut self,
        (step, measure): (u64, bool),
        rows: &mut History,
        pause: &mut dyn FnMut() -> bool,
    ) -> Result<f64> {
        let (copies, bridges) = (self.method.copies(), self.method.rungs.len() - 1);
        let legs = self.method.anneal.as_ref().map_or(1, Anneal::legs);
        let mut measuring = 0.0;
        if self.journey.is_none() {
            let readings = measure.then(Readings::default);
            self.set_journey(Some(Journey {
                legs: 0,
                ledgers: vec![Ledger::default(); copies * bridges],
                readings,
            }));
            measuring += self.measure_copies(0)?;
        }
        loop {
            let done = self.advance(step, legs)?;
            if done.is_multiple_of(legs) {
                measuring += self.measure_copies(done / legs)?;
            }
            if done == legs * bridges {
                break;
            } else if pause() {
                return Ok(measuring);
            }
        }

        let Journey { ledgers, readings, .. } = self.journey().expect("a journey");
        self.set_journey(None);
        if !ledgers.iter().all(|ledger| ledger.work.is_finite()) {
            return Err(Error::NotFinite(format!("the work of an evolution at step {step}")));
        }
        self.record(Direction::Forward, &ledgers, rows);
        if let Some(readings) = readings {
            readings.record(copies, rows);
            let so_far = ledgers
                .chunks(bridges)
                .flat_map(|own| (0..=bridges).map(|rung| total_work(&own[..rung])));
            rows.push(tables::MEASURE_WORK, &[copies, bridges + 1], &so_far.collect::<Vec<_>>());
        }
        Ok(measuring)
    }

    /// Does the next leg, and returns how many are done.
    fn advance(&mut self, step: u64, legs: usize) -> Result<usize> {
        let (method, journey) = (&self.method, self.journey.as_mut().expect("a journey"));
        let (count, bridge) = (method.rungs.len() - 1, journey.legs / legs);
        if let Some(Subgroup { copies, bridges, .. }) = &mut self.subgroup {
            for population in copies.chunks_mut(method.population).filter(|_| method.resample) {
                let first = population[0].number - method.chains();
                let ledgers = &mut journey.ledgers[first * count..][..method.population * count];
                let address = Address {
                    stage: journey.legs as u32,
                    ..Address::new(method.seed, Purpose::Resample, first, step)
                };
                resample(population, (ledgers, bridge), address);
            }
            let mut travellers: Vec<_> = copies
                .iter_mut()
                .map(|copy| (copy.number - method.chains(), &mut copy.links))
                .collect();
            let route = method.route(bridge, Direction::Forward, step);
            let done = bridges.advance(&mut travellers, route, journey.legs % legs)?;
            for ((number, _), ledger) in travellers.iter().zip(done) {
                journey.ledgers[number * count + bridge] += ledger;
            }
        }
        journey.legs += 1;
        Ok(journey.legs)
    }

    /// Measures the copies on `rung`, if this journey is measured, and returns the seconds taken.
    fn measure_copies(&mut self, rung: usize) -> Result<f64> {
        let start = Instant::now();
        let readings = self.journey.as_mut().and_then(|journey| journey.readings.as_mut());
        if let Some((Subgroup { copies, meter, .. }, readings)) =
            self.subgroup.as_mut().zip(readings)
        {
            for copy in copies {
                readings.take(
                    &copy.links,
                    (copy.number - self.method.chains(), rung),
                    meter,
                    (&self.method, &self.hooks),
                )?;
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
    let least = works.iter().copied().fold(f64::INFINITY, f64::min);
    let weights: Vec<f64> = works.iter().map(|work| (least - work).exp()).collect();
    let mean = weights.iter().sum::<f64>() / size as f64;
    let mean_square = weights.iter().map(|weight| weight * weight).sum::<f64>() / size as f64;
    if mean * mean >= LEAST_EFFECTIVE * mean_square {
        return;
    }
    // A comb with one tooth per member is laid over the weights at a random offset.
    let mut reach = address.generator().random::<f64>();
    let (mut offspring, mut teeth) = (Vec::new(), 0);
    for weight in &weights {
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
    for (own, work) in ledgers.chunks_mut(bridges).zip(works) {
        own[bridge].work += least - mean.ln() - work;
    }
}
