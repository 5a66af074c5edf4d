//! Bridges carry a field from one rung to its neighbour and return the work.
//!
//! | Bridge | Layers | Updates |
//! |---|---|---|
//! | `none` | | |
//! | `flow` | a [`Map`] | |
//! | `anneal` | | an [`Anneal`] |
//! | `snf` | a [`Map`] | an [`Anneal`] |
//!
//! All methods that take a field are collective over the ranks that share it.

mod local;
mod map;
mod protocol;
mod region;
mod shells;
mod stages;

use std::rc::Rc;
use std::sync::Arc;

pub use local::{Local, LocalUpdate};
pub use map::{Learned, Map};
pub use protocol::{Metric, Protocol, SEGMENTS};
pub use region::{Packing, Part, Region};
pub use stages::Ledger;

use crate::error::Result;
pub use crate::flow::Direction;
use crate::lattice::Links;
use crate::simd::Real;
use crate::theory::{Patch, Plaquettes, Rung, Theory};
use crate::update::Update;
use shells::Shells;
use stages::Stages;

/// The Monte Carlo steps of a non-equilibrium evolution.
#[derive(Clone, Debug)]
pub struct Anneal {
    /// The steps between neighbouring rungs.
    pub steps: usize,
    /// How the couplings change.
    pub protocol: Protocol,
    /// Learned layers move the field as for a step this many times as large. Updates leave the slow
    /// modes behind, so it pays to go further than suits one step alone.
    pub gain: f64,
    /// The sweeps of a step on the whole lattice.
    pub update: Update,
    /// If given, a step is one heatbath sweep of a shell around the defect instead.
    pub patch: Option<Patch>,
    /// Whether one antithetic sweep takes the place of either.
    pub antithetic: bool,
}

/// A way across one bridge, at one time of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// Bridge `b` joins rungs `b` and `b + 1`.
    pub bridge: usize,
    /// Which way.
    pub direction: Direction,
    /// The seed of the run.
    pub seed: u64,
    /// The step of the run. A traveller may take a route only once, as it names random numbers.
    pub round: u64,
}

/// A field that is to cross a bridge.
pub struct Crossing<'a, T> {
    /// The field.
    pub links: &'a Links<T>,
    /// Its number among all that may take this route.
    pub traveller: usize,
    /// Where it goes.
    pub route: Route,
}

/// A crossing that has been computed, and may be accepted or dropped.
pub struct Proposal<T> {
    /// Its work.
    pub ledger: Ledger,
    /// What the region becomes, if it changes, and the slot of this field in it.
    arrival: Option<(Rc<Part<T>>, usize)>,
}

/// The bridges of a ladder, on the lattice of one rank subgroup.
pub struct Bridges<T>(Stages<T>);

impl<T: Real> Bridges<T> {
    /// Bridges with the layers of `map` and the updates of `anneal`, if those are given. Up to so
    /// many `fields` will cross at a time.
    pub fn new(
        (theory, rungs): (&Theory, &[Rung]),
        (plaquettes, fields): (&Arc<Plaquettes<T>>, usize),
        map: Option<Box<dyn Map<T>>>,
        anneal: Option<&Anneal>,
    ) -> Self {
        let needed = map.as_ref().and_then(|map| map.patch());
        let patch = anneal.map_or(needed, |anneal| anneal.patch);
        assert!(map.is_none() || needed == patch, "layers and updates share one patch");
        let packing = if anneal.is_some() { Packing::Stacked } else { Packing::Folded(fields) };
        let region = Region::new(theory, plaquettes, patch, packing);
        let protocol = anneal.map(|anneal| anneal.protocol.clone()).unwrap_or_default();
        Self(Stages {
            rungs: rungs.to_vec(),
            map,
            shells: anneal.and(patch).map(|patch| Shells::new(region.lattice(), theory, patch)),
            anneal: anneal.cloned(),
            protocols: vec![protocol; rungs.len() - 1],
            region,
        })
    }

    /// Gives each bridge a protocol of its own.
    pub fn follow(&mut self, protocols: &[Protocol]) {
        self.0.protocols.clone_from_slice(protocols);
    }

    /// Computes `crossings` and leaves their fields as they are. Patches on the same route share
    /// a stack, and stacks are dealt out to the crews, which work on them side by side.
    pub fn propose(&mut self, crossings: &[Crossing<'_, T>]) -> Result<Vec<Proposal<T>>> {
        let Some(first) = crossings.first() else { return Ok(Vec::new()) };
        if self.0.map.is_none() && self.0.anneal.is_none() {
            return Ok(crossings.iter().map(|crossing| self.unmoved(crossing)).collect());
        }
        let (comm, depth) = (first.links.lattice().comm(), self.0.region.lattice().depth());
        let mut order: Vec<usize> = (0..crossings.len()).collect();
        order.sort_by_key(|&k| (crossings[k].route.bridge, crossings[k].route.direction as u8));
        let alike = order.chunk_by(|&a, &b| crossings[a].route == crossings[b].route);
        let stacks: Vec<&[usize]> = alike.flat_map(|alike| alike.chunks(depth)).collect();
        let extract = |(index, stack): (usize, &&[usize])| {
            let fields: Vec<_> = stack.iter().map(|&k| crossings[k].links).collect();
            self.0.region.extract(&fields, index)
        };
        let parts: Vec<_> = stacks.iter().enumerate().map(extract).collect();

        let mut ledgers = vec![Ledger::default(); crossings.len()];
        let mut arrivals = vec![None; crossings.len()];
        for (stack, mut part) in stacks.iter().zip(parts) {
            if let Some(links) = &mut part.links {
                let travellers: Vec<u32> =
                    stack.iter().map(|&k| crossings[k].traveller as u32).collect();
                let done = self.0.cross(
                    links,
                    (crossings[stack[0]].route, &travellers),
                    0..self.0.steps(),
                )?;
                stack.iter().zip(done).for_each(|(&k, ledger)| ledgers[k] = ledger);
            }
            let part = Rc::new(part);
            stack
                .iter()
                .zip(0..)
                .for_each(|(&k, slot)| arrivals[k] = Some((Rc::clone(&part), slot)));
        }
        comm.merge(&mut ledgers);
        let proposal = |(ledger, arrival)| Proposal { ledger, arrival };
        Ok(ledgers.into_iter().zip(arrivals).map(proposal).collect())
    }

    fn unmoved(&self, Crossing { links, route, .. }: &Crossing<'_, T>) -> Proposal<T> {
        let (lower, upper) = (self.0.rungs[route.bridge], self.0.rungs[route.bridge + 1]);
        let change = self.0.region.plaquettes().action_changes(links, lower, upper)[0];
        let work = if route.direction == Direction::Forward { change } else { -change };
        Proposal { ledger: Ledger { work, ..Ledger::default() }, arrival: None }
    }

    /// Makes `links`, the field that `proposal` started from, into the field it arrived at.
    pub fn accept(&self, proposal: &Proposal<T>, links: &mut Links<T>) {
        if let Some((part, slot)) = &proposal.arrival {
            self.0.region.insert((part, *slot), links);
        }
    }

    /// Takes `travellers`, each with its number, along one `leg` of their routes. See
    /// [`Anneal::legs`].
    pub fn advance(
        &mut self,
        travellers: &mut [(usize, Route, &mut Links<T>)],
        leg: usize,
    ) -> Result<Vec<Ledger>> {
        if self.0.region.patch().is_none() {
            let step = |(number, route, links): &mut (usize, Route, &mut Links<T>)| {
                Ok(self.0.cross(links, (*route, &[*number as u32]), leg..leg + 1)?[0])
            };
            return travellers.iter_mut().map(step).collect();
        }
        let crossings: Vec<_> = travellers
            .iter()
            .map(|&(traveller, route, ref links)| Crossing { links, traveller, route })
            .collect();
        let proposals = self.propose(&crossings)?;
        for (proposal, (.., links)) in proposals.iter().zip(travellers) {
            self.accept(proposal, links);
        }
        Ok(proposals.iter().map(|proposal| proposal.ledger).collect())
    }

    /// Takes one field all the way along a route.
    pub fn carry(
        &mut self,
        links: &mut Links<T>,
        traveller: usize,
        route: Route,
    ) -> Result<Ledger> {
        let proposal = self.propose(&[Crossing { links, traveller, route }])?.remove(0);
        self.accept(&proposal, links);
        Ok(proposal.ledger)
    }
}

impl Anneal {
    /// The parts of a bridge between which an evolution can pause or be resampled: its steps or,
    /// on a patch, where they are short, all of it.
    pub fn legs(&self) -> usize {
        if self.patch.is_some() { 1 } else { self.steps }
    }
}
