//! Direct sampling by independence Metropolis. A field drawn from the Haar measure is carried up
//! the whole ladder and the chain's field down it, and the new field is accepted with probability
//! `min(1, exp(-W_forward - W_backward))`. Carrying the chain's field down anew each time keeps
//! this exact when it has been updated in between.

use super::{Sampler, Subgroup, tables};
use crate::bridge::{Direction, Ledger};
use crate::error::Result;
use crate::io::History;
use crate::lattice::{Address, Purpose};
use crate::simd::Real;
use crate::update::randomize;

impl<T: Real> Sampler<T> {
    /// Makes one proposal in each stream.
    pub(super) fn propose_independently(&mut self, step: u64, rows: &mut History) -> Result<()> {
        let (streams, count) = (self.method.streams, self.method.rungs.len() - 1);
        let [mut forward, mut backward] =
            [(); 2].map(|()| vec![Ledger::default(); streams * count]);
        let mut accepted = vec![0.0; streams];
        if let Some(Subgroup { chains, bridges, .. }) = &mut self.subgroup {
            for chain in chains {
                let own = chain.number * count..(chain.number + 1) * count;
                let mut field = chain.links.clone();
                for bridge in (0..count).rev() {
                    backward[own.start + bridge] = bridges.carry(
                        &mut field,
                        chain.number,
                        self.method.route(bridge, Direction::Backward, step),
                    )?;
                }
                randomize(
                    &mut field,
                    Address::new(self.method.seed, Purpose::Propose, chain.number, step),
                );
                for bridge in 0..count {
                    forward[own.start + bridge] = bridges.carry(
                        &mut field,
                        chain.number,
                        self.method.route(bridge, Direction::Forward, step),
                    )?;
                }
                let work = forward[own.clone()]
                    .iter()
                    .chain(&backward[own])
                    .map(|ledger| ledger.work)
                    .sum();
                if self.method.accepts(work, chain.number, step, 0)? {
                    chain.links = field;
                    accepted[chain.number] = 1.0;
                }
            }
        }
        for (direction, mut ledgers) in
            [(Direction::Forward, forward), (Direction::Backward, backward)]
        {
            self.world.merge(&mut ledgers);
            self.record(direction, &ledgers, rows);
        }
        self.world.merge(&mut accepted);
        rows.push(tables::ACCEPTED, &[streams, 1], &accepted);
        Ok(())
    }
}
