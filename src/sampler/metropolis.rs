//! Direct sampling by independence Metropolis. A field drawn from the Haar measure is carried up
//! the whole ladder and the chain's field down it, and the new field is accepted with probability
//! `min(1, exp(-W_forward - W_backward))`. Carrying the chain's field down anew each time keeps
//! this exact when it has been updated in between.

use super::{Sampler, Subgroup, tables};
use crate::bridge::Direction;
use crate::error::Result;
use crate::io::History;
use crate::lattice::{Address, Purpose};
use crate::simd::Real;
use crate::update::randomize;

impl<T: Real> Sampler<T> {
    /// Makes one proposal in each stream.
    pub(super) fn propose_independently(&mut self, step: u64, rows: &mut History) -> Result<()> {
        let (streams, count) = (self.method.streams, self.method.rungs.len() - 1);
        let (mut forward, mut backward) = (vec![0.0; streams * count], vec![0.0; streams * count]);
        let mut accepted = vec![0.0; streams];
        if let Some(Subgroup { chains, bridges, .. }) = &mut self.subgroup {
            for chain in chains {
                let own = chain.number * count..(chain.number + 1) * count;
                let mut field = chain.links.clone();
                for bridge in (0..count).rev() {
                    backward[own.start + bridge] =
                        bridges.carry(&mut field, bridge, Direction::Backward)?;
                }
                randomize(
                    &mut field,
                    Address::new(self.method.seed, Purpose::Propose, chain.number, step),
                );
                for bridge in 0..count {
                    forward[own.start + bridge] =
                        bridges.carry(&mut field, bridge, Direction::Forward)?;
                }
                let work = forward[own.clone()].iter().chain(&backward[own]).sum();
                if self.method.accepts(work, chain.number, step, 0)? {
                    chain.links = field;
                    accepted[chain.number] = 1.0;
                }
            }
        }
        for (name, mut values) in [
            (tables::FORWARD_WORK, forward),
            (tables::BACKWARD_WORK, backward),
            (tables::ACCEPTED, accepted),
        ] {
            self.world.merge(&mut values);
            rows.push(name, &[streams, values.len() / streams], &values);
        }
        Ok(())
    }
}
