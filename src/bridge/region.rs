//! The part of the lattice that a bridge acts on: all of it, or a patch around the defect.

use std::sync::Arc;

use crate::flow::Patch;
use crate::lattice::{Lattice, Links, Size};
use crate::simd::{Level, Real};
use crate::theory::{Plaquettes, Theory};

/// A region as a lattice of its own. A patch is held whole by one rank, so working on it costs the
/// same on any volume.
pub struct Region<T> {
    patch: Option<Patch>,
    plaquettes: Arc<Plaquettes<T>>,
}

impl<T: Real> Region<T> {
    /// The `patch` of a theory on the lattice that `lay_out` makes or, without a patch, the `whole`
    /// lattice.
    pub fn new(
        theory: &Theory,
        whole: &Arc<Plaquettes<T>>,
        patch: Option<Patch>,
        lay_out: fn(Size, Level) -> Arc<Lattice<T>>,
    ) -> Self {
        let of_patch = |patch: Patch| {
            let lattice = lay_out(patch.size(), whole.lattice().level());
            Arc::new(Plaquettes::with_kinds(&lattice, |x, mu, nu| patch.kind(theory, x, mu, nu)))
        };
        Self { patch, plaquettes: patch.map_or_else(|| Arc::clone(whole), of_patch) }
    }

    /// The patch, if it is one.
    pub fn patch(&self) -> Option<Patch> {
        self.patch
    }

    /// Its lattice.
    pub fn lattice(&self) -> &Arc<Lattice<T>> {
        self.plaquettes.lattice()
    }

    /// The plaquettes in it: all those that a bridge can change.
    pub fn plaquettes(&self) -> &Plaquettes<T> {
        &self.plaquettes
    }

    /// A copy of its part of each of `fields`, as many as its lattice is deep. Only the rank
    /// `owner` gets patches. Collective.
    pub fn extract(&self, fields: &[&Links<T>], owner: usize) -> Option<Links<T>> {
        let Some(patch) = self.patch else { return Some(fields[0].clone()) };
        let whole = fields[0].lattice();
        // Lanes to spare get a cold field, on which no kernel is slow or fails.
        let mut part = (whole.comm().rank() == owner).then(|| Links::cold(self.lattice()));
        for (slot, links) in fields.iter().enumerate() {
            let values = links.gather(patch.corner(whole.size()), patch.size());
            part.iter_mut().for_each(|part| part.fill_field(slot, &values));
        }
        part
    }

    /// Puts back the field in `slot` of a `part` that came from [`Self::extract`]. Collective.
    pub fn insert(&self, (part, slot): (Option<&Links<T>>, usize), links: &mut Links<T>) {
        let Some(patch) = self.patch else {
            return links.copy_from(part.expect("every rank has its share of a whole field"));
        };
        let mut values = part.map(|part| part.field_to_natural(slot)).unwrap_or_default();
        values.resize(self.lattice().volume() * 4 * 12, T::default());
        links.lattice().comm().merge(&mut values);
        links.scatter(patch.corner(links.lattice().size()), patch.size(), &values);
    }
}
