//! The steps of a bridge. Step `k` of `n` changes the couplings from `c_k` to `c_(k+1)`, applies
//! the layers `g_k` if there are any, and then updates at `c_(k+1)` if the bridge anneals:
//!
//! ```text
//! W = sum_k S_(k+1)(g_k(U_k)) - S_k(U_k) - ln |det dg_k/dU|.
//! ```
//!
//! The way back is the exact reverse: the steps, the sweeps, their phases and the subgroups all
//! come in the opposite order, and the layers are inverted.

use std::ops::{AddAssign, Range};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::protocol::SEGMENTS;
use super::shells::Shells;
use super::{Anneal, Direction, Map, Protocol, Region, Route};
use crate::error::Result;
use crate::lattice::{Address, Links, Purpose, Sweep};
use crate::simd::Real;
use crate::theory::Rung;
use crate::update::{antithetic, heatbath};

/// What a crossing has done to a field: its action has changed by `work + heat + log_jacobian`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Ledger {
    /// The work.
    pub work: f64,
    /// The change of the action in the updates.
    pub heat: f64,
    /// `ln |det J|` of the layers.
    pub log_jacobian: f64,
    /// The work in each part of the protocol.
    pub profile: [f64; SEGMENTS],
}

impl AddAssign for Ledger {
    fn add_assign(&mut self, other: Self) {
        let terms: &[f64] = bytemuck::cast_slice(bytemuck::bytes_of(&other));
        let sums: &mut [f64] = bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(self));
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

pub(super) struct Stages<T> {
    pub(super) rungs: Vec<Rung>,
    pub(super) region: Region<T>,
    pub(super) map: Option<Box<dyn Map<T>>>,
    pub(super) anneal: Option<Anneal>,
    /// By bridge.
    pub(super) protocols: Vec<Protocol>,
    pub(super) shells: Option<Shells>,
}

impl<T: Real> Stages<T> {
    pub(super) fn steps(&self) -> usize {
        self.anneal.as_ref().map_or(1, |anneal| anneal.steps)
    }

    /// The couplings after `step` steps up a bridge.
    fn couplings(&self, bridge: usize, step: usize) -> Rung {
        self.rungs[bridge]
            .towards(self.rungs[bridge + 1], self.protocols[bridge].at(step, self.steps()))
    }

    /// Takes `links`, which are the region of the `travellers`, through some of the steps of a
    /// `route`, counted from its start. The heat is complete only once all steps are added up.
    pub(super) fn cross(
        &mut self,
        links: &mut Links<T>,
        (route, travellers): (Route, &[u32]),
        positions: Range<usize>,
    ) -> Result<Vec<Ledger>> {
        let (steps, forward) = (self.steps(), route.direction == Direction::Forward);
        let mut ledgers = vec![Ledger::default(); travellers.len()];
        for position in positions {
            let step = if forward { position } else { steps - 1 - position };
            let ends = [step, step + 1].map(|step| self.couplings(route.bridge, step));
            let [from, to] = if forward { ends } else { [ends[1], ends[0]] };
            if position == 0 {
                self.add_to_heat(&mut ledgers, -1.0, links, from);
            }
            if !forward {
                self.update(links, (route, travellers), step, from);
            }
            let changes = self.transform(links, route, ends)?;
            for (ledger, [action, log_jacobian]) in ledgers.iter_mut().zip(changes) {
                ledger.work += action - log_jacobian;
                ledger.profile[step * SEGMENTS / steps] += action - log_jacobian;
                ledger.log_jacobian += log_jacobian;
                ledger.heat -= if self.anneal.is_some() { action } else { 0.0 };
            }
            if forward {
                self.update(links, (route, travellers), step, to);
            }
            if position + 1 == steps {
                self.add_to_heat(&mut ledgers, 1.0, links, to);
            }
        }
        Ok(ledgers)
    }

    /// The heat is the whole change of the action, less that outside the updates.
    fn add_to_heat(&self, ledgers: &mut [Ledger], sign: f64, links: &Links<T>, rung: Rung) {
        if self.anneal.is_some() {
            let traces = self.region.plaquettes().stack_traces(links);
            ledgers
                .iter_mut()
                .zip(traces)
                .for_each(|(ledger, traces)| ledger.heat += sign * traces.action(rung));
        }
    }

    /// Changes the couplings between the lower and the upper of `ends`, and applies the layers.
    /// Returns the change of the action and `ln |det J|` of each field.
    fn transform(
        &mut self,
        links: &mut Links<T>,
        route: Route,
        ends: [Rung; 2],
    ) -> Result<Vec<[f64; 2]>> {
        let plaquettes = self.region.plaquettes();
        let [from, to] =
            if route.direction == Direction::Forward { ends } else { [ends[1], ends[0]] };
        let Some(map) = &mut self.map else {
            return Ok(plaquettes
                .action_changes(links, from, to)
                .into_iter()
                .map(|change| [change, 0.0])
                .collect());
        };
        let before = plaquettes.stack_traces(links);
        let log_jacobians = map.apply(links, plaquettes, ends, route.direction)?;
        let after = plaquettes.stack_traces(links);
        Ok((0..after.len())
            .map(|k| [after[k].action(to) - before[k].action(from), log_jacobians[k]])
            .collect())
    }

    fn update(
        &self,
        links: &mut Links<T>,
        (route, travellers): (Route, &[u32]),
        step: usize,
        rung: Rung,
    ) {
        let Some(anneal) = &self.anneal else { return };
        let reversed = route.direction == Direction::Backward;
        let purpose = if reversed { Purpose::Backward } else { Purpose::Forward };
        let address = Address {
            stage: (route.bridge * anneal.steps + step) as u32,
            ..Address::new(route.seed, purpose, 0, route.round)
        };
        let couplings = self.region.plaquettes().couplings(rung);
        let only = self.shells.as_ref().map(|shells| shells.due(step));
        // The fields of a stack differ in their streams, and whole fields in their addresses.
        let (chain, fields) =
            if only.is_some() { (0, travellers) } else { (travellers[0], &[][..]) };
        let (address, sweep) = (Address { chain, ..address }, Sweep { only, reversed, fields });
        if anneal.antithetic {
            antithetic(links, &couplings, address, sweep);
        } else if only.is_some() {
            heatbath(links, &couplings, address, sweep);
        } else {
            anneal.update.apply_as(links, &couplings, address, sweep);
        }
    }
}
