//! Reweighting by Jarzynski's equality. A copy of a field of the first rung is carried up the
//! ladder, and with the weight `exp(-W)` of the work done so far it is a sample of every rung.

use std::time::Instant;

use super::measure::Readings;
use super::{Sampler, Subgroup, tables};
use crate::bridge::Direction;
use crate::error::Result;
use crate::io::History;
use crate::simd::Real;

impl<T: Real> Sampler<T> {
    /// Sends one copy of each stream up the ladder. Returns the seconds spent measuring.
    pub(super) fn send_copies(&mut self, measure: bool, rows: &mut History) -> Result<f64> {
        let (streams, rungs) = (self.method.streams, self.method.rungs.len());
        let mut works = vec![0.0; streams * (rungs - 1)];
        let mut readings = Readings::new(&self.method);
        let mut measuring = 0.0;
        if let Some(Subgroup { chains, bridges, meter, .. }) = &mut self.subgroup {
            for chain in chains {
                let mut copy = chain.links.clone();
                for rung in 0..rungs {
                    if let Some(bridge) = rung.checked_sub(1) {
                        works[chain.number * (rungs - 1) + bridge] =
                            bridges.carry(&mut copy, bridge, Direction::Forward)?;
                    }
                    if measure {
                        let start = Instant::now();
                        meter.read(&copy, (chain.number, rung), &mut readings)?;
                        measuring += start.elapsed().as_secs_f64();
                    }
                }
            }
        }
        self.world.merge(&mut works);
        rows.push(tables::FORWARD_WORK, &[streams, rungs - 1], &works);
        if measure {
            readings.record(&self.world, rows);
            let so_far = |works: &[f64]| {
                (0..rungs).map(|rung| works[..rung].iter().sum()).collect::<Vec<f64>>()
            };
            let totals: Vec<f64> = works.chunks(rungs - 1).flat_map(so_far).collect();
            rows.push(tables::MEASURE_WORK, &[streams, rungs], &totals);
        }
        Ok(measuring)
    }
}
