//! The hierarchical updates of parallel tempering on boundary conditions: nested sweeps around the
//! defect, which let a replica settle on its rung between swaps for little cost.

use std::sync::Arc;

use super::shells::Shells;
use super::{Packing, Region};
use crate::lattice::{Address, Links, Sweep};
use crate::simd::Real;
use crate::theory::{Patch, Plaquettes, Rung, Theory};
use crate::update::heatbath;

/// So many steps on the shells of a patch.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// The steps.
    pub steps: usize,
    /// The patch.
    pub patch: Patch,
}

/// A field, after its number and its rung.
type Replica<'a, T> = (usize, Rung, &'a mut Links<T>);

/// [`Local`] updates on the lattice of one rank subgroup.
pub struct LocalUpdate<T> {
    steps: usize,
    region: Region<T>,
    shells: Shells,
}

impl<T: Real> LocalUpdate<T> {
    /// Lays out the patch of `local`.
    pub fn new(theory: &Theory, whole: &Arc<Plaquettes<T>>, local: Local) -> Self {
        let region = Region::new(theory, whole, Some(local.patch), Packing::Stacked);
        Self {
            steps: local.steps,
            shells: Shells::new(region.lattice(), theory, local.patch),
            region,
        }
    }

    /// Updates `fields`, each given with its number and its rung. Their patches share the vector
    /// lanes, whatever their rungs. The steps are the stages of `address`. Collective.
    pub fn apply(&self, fields: &mut [Replica<'_, T>], address: Address) {
        let depth = self.region.lattice().depth();
        let extract = |(number, stack): (usize, &[Replica<'_, T>])| {
            self.region.extract(&stack.iter().map(|field| &*field.2).collect::<Vec<_>>(), number)
        };
        let mut parts: Vec<_> = fields.chunks(depth).enumerate().map(extract).collect();
        for (stack, part) in fields.chunks(depth).zip(&mut parts) {
            let Some(links) = &mut part.links else { continue };
            let (numbers, rungs): (Vec<u32>, Vec<Rung>) =
                stack.iter().map(|field| (field.0 as u32, field.1)).unzip();
            let couplings = self.region.plaquettes().stack_couplings(&rungs);
            for step in 0..self.steps {
                let address = Address { stage: step as u32, ..address };
                let only = Some(self.shells.due(step));
                heatbath(
                    links,
                    &couplings,
                    address,
                    Sweep { only, reversed: false, fields: &numbers },
                );
            }
        }
        for (index, (.., links)) in fields.iter_mut().enumerate() {
            self.region.insert((&parts[index / depth], index % depth), links);
        }
    }
}
