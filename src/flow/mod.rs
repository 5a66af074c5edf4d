//! Learned flows: gauge-equivariant, invertible maps of the field with an exact Jacobian.
//!
//! A layer moves the *active* links, those of one direction and one class of sites, by
//! `U' = exp(g) U`. The generator `g` depends on `U` itself and on *frozen* links only, so the
//! Jacobian is a product of real 8x8 determinants, one per link, with respect to the Haar measure.
//!
//! | Step | Module |
//! |---|---|
//! | Set the active links to zero, smear the rest, and bring its force back | `smear`, `staples` |
//! | Combine the staples and bound the Lipschitz constant | `frozen` |
//! | Build `g` and its derivative in `U` | `generator` |
//! | Exponentiate, and take the determinant | `jacobian` |
//!
//! Each step has its adjoint beside it. `x_bar` is the derivative of a scalar with respect to `x`:
//! for a matrix, the one with `dL = Re tr(x_bar^dagger dx)`.

mod architecture;
mod frozen;
mod generator;
mod gradient;
mod jacobian;
mod layer;
mod model;
mod role;
mod smear;
mod staples;
mod wiring;

use std::sync::Arc;

pub use crate::theory::Patch;
pub use architecture::{Architecture, LayerKind, MAX_SMEARING};
pub use gradient::Tape;
pub use model::{Description, Model};
pub use wiring::Wiring;

use crate::error::{Error, Result};
use crate::lattice::{Field, Lattice, Links, SiteTable};
use crate::simd::Real;
use crate::theory::Rung;
use layer::Layer;

/// Which way a map or a bridge is crossed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards the target.
    Forward,
    /// Back from it.
    Backward,
}

/// A sequence of layers with their parameters, laid out on a lattice: the whole one, or the patch.
pub struct Flow<T> {
    lattice: Arc<Lattice<T>>,
    wiring: Arc<Wiring>,
    /// The site of the unit cell whose parameters each site has.
    cells: SiteTable<usize>,
    /// What a parameter of 1 means, for each parameter.
    units: Vec<f64>,
    layers: Vec<Layer<T>>,
}

/// The smeared fields that a flow needs while it runs. Flows of one architecture can share them.
pub struct Scratch<T>(Vec<Field<T, 18>>);

impl<T: Real> Flow<T> {
    /// The flow between two `rungs` with the given `parameters`.
    pub fn new(
        lattice: &Arc<Lattice<T>>,
        wiring: &Arc<Wiring>,
        rungs: [Rung; 2],
        parameters: &[f64],
    ) -> Self {
        let mut flow = Self {
            lattice: Arc::clone(lattice),
            wiring: Arc::clone(wiring),
            cells: SiteTable::new(lattice, |x| wiring.architecture().cell(x)),
            units: Vec::new(),
            layers: Vec::new(),
        };
        flow.set_parameters(rungs, parameters);
        flow
    }

    /// Makes it the flow between other `rungs`, with other `parameters`.
    pub fn set_parameters(&mut self, rungs: [Rung; 2], parameters: &[f64]) {
        self.units = self.wiring.units(rungs);
        assert_eq!(parameters.len(), self.units.len());
        let weights: Vec<f64> =
            parameters.iter().zip(&self.units).map(|(p, unit)| p * unit).collect();
        let layer = |wires| Layer::new(&self.lattice, &self.cells, wires, &weights);
        self.layers = self.wiring.layers.iter().map(layer).collect();
    }

    /// Allocates its scratch space.
    pub fn scratch(&self) -> Scratch<T> {
        let fields = 2 * self.wiring.architecture().smearing + 1;
        Scratch((0..fields).map(|_| Field::zeros(&self.lattice)).collect())
    }

    /// Maps `links` and returns `ln |det J|` of the map applied, the flow or its inverse.
    /// Collective.
    pub fn apply(
        &self,
        links: &mut Links<T>,
        direction: Direction,
        scratch: &mut Scratch<T>,
    ) -> Result<f64> {
        Ok(self.apply_to_stack(links, direction, scratch)?[0])
    }

    /// The same for each field of a stack.
    pub fn apply_to_stack(
        &self,
        links: &mut Links<T>,
        direction: Direction,
        scratch: &mut Scratch<T>,
    ) -> Result<Vec<f64>> {
        let mut log_jacobians = vec![0.0; self.lattice.depth()];
        let mut previous = None;
        for position in 0..self.layers.len() {
            let (layer, sign) = match direction {
                Direction::Forward => (position, 1.0),
                Direction::Backward => (self.layers.len() - 1 - position, -1.0),
            };
            let results = self.layers[layer].apply((links, previous), direction, scratch);
            previous = Some(&self.layers[layer]);
            for (sum, [log_det, unconverged]) in log_jacobians.iter_mut().zip(results) {
                if unconverged > 0.0 {
                    return Err(Error::Inverse { layer, links: unconverged as usize });
                }
                *sum += sign * log_det;
            }
        }
        links.renew_ghosts(0..4);
        if log_jacobians.iter().all(|sum| sum.is_finite()) {
            Ok(log_jacobians)
        } else {
            Err(Error::NotFinite("the Jacobian of the flow".into()))
        }
    }
}
