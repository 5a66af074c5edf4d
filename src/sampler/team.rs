//! Sharing the Wilson flow. Under `exchange` on a defect only the target is flowed, and the ranks of
//! the other replicas would wait for that. So the subgroups that hold the same streams form a
//! *team*, and the field is spread over all its ranks.

use std::ops::Range;
use std::sync::Arc;

use super::measure::Readings;
use super::{Sampler, tables};
use crate::error::Result;
use crate::lattice::{Lattice, Links, Spot, Transfer};
use crate::observe::Meter;
use crate::simd::Real;
use crate::theory::Plaquettes;

/// The team of this rank's subgroup.
pub struct Team<T> {
    /// Its chains, which are whole streams.
    pub chains: Range<usize>,
    /// Where each of them lies in the job.
    pub homes: Vec<Spot>,
    /// Where a field lies while it is flowed.
    pub spread: Spot,
    /// This rank's share of that lattice, if it has one.
    pub lattice: Option<Arc<Lattice<T>>>,
}

impl<T: Real> Sampler<T> {
    /// Makes `team` run the Wilson flow of this rank's chains. Collective over the team.
    pub fn join(&mut self, team: Team<T>) {
        let (theory, measurement) = (&self.method.theory, &self.method.measurement);
        let meter = |lattice| {
            Meter::new(measurement, &Arc::new(Plaquettes::new(lattice, theory)), theory.boundary)
        };
        let meter = team.lattice.as_ref().map(meter);
        self.team = Some((team, meter));
    }

    /// Flows the chains of the team that are on a flowed rung.
    pub(super) fn flow_together(&self, readings: &mut Readings) -> Result<()> {
        let Some((team, meter)) = &self.team else { return Ok(()) };
        let flowed = self.method.flowed_rungs();
        for (number, &from) in team.chains.clone().zip(&team.homes) {
            let rung = self.rung_of_chain[number];
            if !flowed.contains(&rung) {
                continue;
            }
            let own = self
                .subgroup
                .iter()
                .flat_map(|own| &own.chains)
                .find(|chain| chain.number == number);
            let transfer = Transfer { size: self.method.theory.size, from, to: team.spread };
            let mut spread = team.lattice.as_ref().map(Links::zeros);
            transfer.deliver(
                &self.world,
                transfer.pack(own.map(|chain| &chain.links)),
                spread.as_mut(),
            );
            if let Some((links, meter)) = spread.zip(meter.as_ref()) {
                let rows = tables::of_flow(&meter.flow(&links)?);
                readings.add(&links, (number / self.method.rungs.len(), rung), rows);
            }
        }
        Ok(())
    }
}
