//! Replica exchange. The fields on two neighbouring rungs cross their bridge in opposite
//! directions, and the pair is accepted with probability `min(1, exp(-W_forward - W_backward))`.

use rand::RngExt;

use super::{Sampler, Subgroup, tables};
use crate::bridge::{Crossing, Direction, Ledger};
use crate::error::Result;
use crate::io::History;
use crate::lattice::{Address, Purpose};
use crate::simd::Real;

impl<T: Real> Sampler<T> {
    /// Moves the periodic replicas by a random vector, so that the defect meets another part of them.
    fn translate(&mut self, step: u64) {
        let method = &self.method;
        for chain in self.subgroup.iter_mut().flat_map(|subgroup| &mut subgroup.chains) {
            if method.translate && method.rungs[self.rung_of_chain[chain.number]].is_physical() {
                let mut random =
                    Address::new(method.seed, Purpose::Translate, chain.number, step).generator();
                chain
                    .links
                    .translate(method.theory.size.map(|extent| random.random_range(0..extent)));
            }
        }
    }

    /// Updates every replica around the defect, before the swaps of one `parity`.
    fn update_locally(&mut self, step: u64, parity: usize) {
        let Some(Subgroup { chains, local: Some(local), .. }) = &mut self.subgroup else { return };
        let rung = |chain: usize| self.method.rungs[self.rung_of_chain[chain]];
        let mut fields: Vec<_> = chains
            .iter_mut()
            .map(|chain| (chain.number, rung(chain.number), &mut chain.links))
            .collect();
        local.apply(&mut fields, Address::new(self.method.seed, Purpose::Local, parity, step));
    }

    /// Tries every bridge of every stream once: the even ones, then the odd ones.
    pub(super) fn swap_round(&mut self, step: u64, rows: &mut History) -> Result<()> {
        let (streams, rungs) = (self.method.streams, self.method.rungs.len());
        let bridges = rungs - 1;
        // By stream and bridge. Ledgers are by direction first.
        let mut ledgers = vec![Ledger::default(); 2 * streams * bridges];
        let mut accepted = vec![0.0; streams * bridges];
        self.translate(step);
        for parity in 0..bridges.min(2) {
            self.update_locally(step, parity);
            // The bridge that each chain is to cross, if any, and which way.
            let tasks: Vec<Option<(usize, Direction)>> = (self.rung_of_chain.iter())
                .map(|&rung| match rung % 2 == parity {
                    true => (rung < bridges).then_some((rung, Direction::Forward)),
                    false => rung.checked_sub(1).map(|bridge| (bridge, Direction::Backward)),
                })
                .collect();
            let entry = |chain: usize, bridge: usize| chain / rungs * bridges + bridge;

            let mut proposals = Vec::new();
            if let Some(subgroup) = &mut self.subgroup {
                let (numbers, crossings): (Vec<_>, Vec<_>) = (subgroup.chains.iter())
                    .filter_map(|chain| {
                        let (bridge, direction) = tasks[chain.number]?;
                        Some((
                            entry(chain.number, bridge),
                            Crossing {
                                links: &chain.links,
                                traveller: chain.number,
                                route: self.method.route(bridge, direction, step),
                            },
                        ))
                    })
                    .unzip();
                proposals = subgroup.bridges.propose(&crossings)?;
                for ((number, crossing), proposal) in numbers.iter().zip(&crossings).zip(&proposals)
                {
                    ledgers[crossing.route.direction as usize * streams * bridges + number] =
                        proposal.ledger;
                }
            }
            self.world.merge(&mut ledgers);

            for (stream, bridge) in
                (0..streams).flat_map(|s| (parity..bridges).step_by(2).map(move |b| (s, b)))
            {
                let entry = stream * bridges + bridge;
                let work = ledgers[entry].work + ledgers[streams * bridges + entry].work;
                accepted[entry] = f64::from(self.method.accepts(work, stream, step, bridge)?);
            }
            let moves = |chain: usize| {
                tasks[chain].filter(|&(bridge, _)| accepted[entry(chain, bridge)] == 1.0)
            };
            if let Some(subgroup) = &mut self.subgroup {
                let crossing =
                    subgroup.chains.iter_mut().filter(|chain| tasks[chain.number].is_some());
                for (chain, proposal) in
                    crossing.zip(proposals).filter(|(chain, _)| moves(chain.number).is_some())
                {
                    subgroup.bridges.accept(&proposal, &mut chain.links);
                }
            }
            for (chain, rung) in self.rung_of_chain.iter_mut().enumerate() {
                if let Some((bridge, direction)) = moves(chain) {
                    *rung = bridge + usize::from(direction == Direction::Forward);
                }
            }
        }
        let (forward, backward) = ledgers.split_at(streams * bridges);
        self.record(Direction::Forward, forward, rows);
        self.record(Direction::Backward, backward, rows);
        rows.push(tables::ACCEPTED, &[streams, bridges], &accepted);
        let labels: Vec<f64> = self.rung_of_chain.iter().map(|&rung| rung as f64).collect();
        rows.push(tables::RUNG_OF_CHAIN, &[streams, rungs], &labels);
        Ok(())
    }
}
