//! The deterministic part of a bridge.

use super::{Anneal, Direction};
use crate::error::Result;
use crate::flow::{Flow, Model, Scratch};
use crate::lattice::Links;
use crate::simd::Real;
use crate::theory::{Patch, Plaquettes, Rung};

/// An invertible map of fields for each step in the couplings. `examples/custom_bridge.rs` has one.
pub trait Map<T: Real> {
    /// Maps `links` from the lower of `ends` towards the upper or, by the exact inverse, back.
    /// `plaquettes` is the theory on their lattice. Returns `ln |det J|` of what was applied, with
    /// respect to the Haar measure, for each field of that lattice: one, unless it is a stack.
    fn apply(
        &mut self,
        links: &mut Links<T>,
        plaquettes: &Plaquettes<T>,
        ends: [Rung; 2],
        direction: Direction,
    ) -> Result<Vec<f64>>;

    /// The patch that it needs to be given in place of the whole lattice. It may then move only the
    /// links that [`Patch::surrounds`], since the work on a patch knows no plaquette outside it.
    fn patch(&self) -> Option<Patch> {
        None
    }
}

/// The flows of a [`Model`].
pub struct Learned<T> {
    model: Model,
    /// That of an evolution.
    gain: Option<f64>,
    /// They are laid out on first use, since most ranks never work on a patch.
    flows: Vec<([Rung; 2], Flow<T>)>,
    scratch: Option<Scratch<T>>,
}

impl<T> Learned<T> {
    /// The steps of an evolution, which `anneal` gives, take parameters interpolated between the
    /// model's flows. A whole bridge takes the nearest flow.
    pub fn new(model: &Model, anneal: Option<&Anneal>) -> Self {
        Self {
            model: model.clone(),
            gain: anneal.map(|anneal| anneal.gain),
            flows: Vec::new(),
            scratch: None,
        }
    }
}

impl<T: Real> Map<T> for Learned<T> {
    fn apply(
        &mut self,
        links: &mut Links<T>,
        _: &Plaquettes<T>,
        ends: [Rung; 2],
        direction: Direction,
    ) -> Result<Vec<f64>> {
        let Self { model, gain, flows, scratch } = self;
        // An evolution needs new parameters at every step, so all its steps share one flow.
        let index = flows
            .iter()
            .position(|(known, _)| gain.is_some() || *known == ends)
            .unwrap_or_else(|| {
                flows.push((
                    ends,
                    Flow::new(links.lattice(), &model.wiring, ends, model.nearest(ends)),
                ));
                flows.len() - 1
            });
        let flow = &mut flows[index].1;
        if let Some(gain) = *gain {
            flow.set_parameters(
                [ends[0], ends[0].towards(ends[1], gain)],
                &model.blended(&model.blend(ends)),
            );
        }
        flow.apply_to_stack(links, direction, scratch.get_or_insert_with(|| flow.scratch()))
    }

    fn patch(&self) -> Option<Patch> {
        self.model.description.architecture.patch
    }
}
