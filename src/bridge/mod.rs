//! Bridges carry a field from one rung to its neighbour and return the work,
//!
//! ```text
//! W = S_to(f(U)) - S_from(U) - ln |det df/dU|,
//! ```
//!
//! where `f` is the identity, a learned flow, or on the way back that flow's inverse.
//! All methods that take a field are collective over the ranks that share it.

mod region;

use std::sync::Arc;

pub use region::Region;

use crate::error::Result;
pub use crate::flow::Direction;
use crate::flow::{Flow, Model, Scratch};
use crate::lattice::Links;
use crate::simd::Real;
use crate::theory::{Plaquettes, Rung, Theory};

/// A field that is to cross a bridge.
pub struct Crossing<'a, T> {
    /// The field.
    pub links: &'a Links<T>,
    /// Bridge `b` joins rungs `b` and `b + 1`.
    pub bridge: usize,
    /// Which way.
    pub direction: Direction,
}

/// A crossing that has been computed, and may be accepted or dropped.
pub struct Proposal<T> {
    /// Its work.
    pub work: f64,
    /// What the region becomes. A patch is held only by the rank that computed it.
    arrival: Option<Links<T>>,
}

struct Flows<T> {
    region: Region<T>,
    model: Model,
    /// By bridge. They are laid out on first use, since most ranks never work on a patch.
    flows: Vec<Option<Flow<T>>>,
    scratch: Option<Scratch<T>>,
}

/// The bridges of a ladder, on the lattice of one rank subgroup.
pub struct Bridges<T> {
    rungs: Vec<Rung>,
    plaquettes: Arc<Plaquettes<T>>,
    learned: Option<Flows<T>>,
}

impl<T: Real> Bridges<T> {
    /// Bridges that each apply the nearest flow of `model` or, without one, only change the
    /// couplings.
    pub fn new(
        theory: &Theory,
        rungs: &[Rung],
        plaquettes: &Arc<Plaquettes<T>>,
        model: Option<&Model>,
    ) -> Self {
        let learned = model.map(|model| Flows {
            region: Region::new(theory, plaquettes, model.description.architecture.patch),
            model: model.clone(),
            flows: rungs.windows(2).map(|_| None).collect(),
            scratch: None,
        });
        Self { rungs: rungs.to_vec(), plaquettes: Arc::clone(plaquettes), learned }
    }

    /// Computes `crossings` and leaves their fields as they are. Patches are dealt out to the
    /// ranks, which work on them side by side.
    pub fn propose(&mut self, crossings: &[Crossing<'_, T>]) -> Result<Vec<Proposal<T>>> {
        let ends = |crossing: &Crossing<'_, T>| {
            let (lower, upper) = (self.rungs[crossing.bridge], self.rungs[crossing.bridge + 1]);
            if crossing.direction == Direction::Forward { (lower, upper) } else { (upper, lower) }
        };
        let Some(Flows { region, model, flows, scratch }) = &mut self.learned else {
            let unmoved = |crossing: &Crossing<'_, T>| {
                let (from, to) = ends(crossing);
                Proposal {
                    work: self.plaquettes.action_change(crossing.links, from, to),
                    arrival: None,
                }
            };
            return Ok(crossings.iter().map(unmoved).collect());
        };
        let comm = self.plaquettes.lattice().comm();
        let mut arrivals: Vec<_> = (crossings.iter().enumerate())
            .map(|(index, crossing)| region.extract(crossing.links, index % comm.size()))
            .collect();
        let mut works = vec![0.0; crossings.len()];
        for ((crossing, arrival), work) in crossings.iter().zip(&mut arrivals).zip(&mut works) {
            let Some(links) = arrival else { continue };
            let flow = flows[crossing.bridge].get_or_insert_with(|| {
                let rungs = [self.rungs[crossing.bridge], self.rungs[crossing.bridge + 1]];
                Flow::new(region.lattice(), &model.wiring, rungs, model.nearest(rungs))
            });
            let scratch = scratch.get_or_insert_with(|| flow.scratch());
            let before = region.plaquettes().traces(links);
            let log_jacobian = flow.apply(links, crossing.direction, scratch)?;
            let (from, to) = ends(crossing);
            *work =
                region.plaquettes().traces(links).action(to) - before.action(from) - log_jacobian;
        }
        comm.merge(&mut works);
        Ok(works
            .into_iter()
            .zip(arrivals)
            .map(|(work, arrival)| Proposal { work, arrival })
            .collect())
    }

    /// Makes `links`, the field that `proposal` started from, into the field it arrived at.
    pub fn accept(&self, proposal: Proposal<T>, links: &mut Links<T>) {
        if let Some(learned) = &self.learned {
            learned.region.insert(proposal.arrival, links);
        }
    }

    /// Takes `links` across one bridge and returns the work.
    pub fn carry(
        &mut self,
        links: &mut Links<T>,
        bridge: usize,
        direction: Direction,
    ) -> Result<f64> {
        let proposal = self.propose(&[Crossing { links, bridge, direction }])?.remove(0);
        let work = proposal.work;
        self.accept(proposal, links);
        Ok(work)
    }
}
