//! The part of the lattice that a bridge acts on: all of it, or a patch around the defect.

use std::sync::Arc;

use crate::flow::Patch;
use crate::lattice::{Lattice, Links, volume};
use crate::simd::Real;
use crate::theory::{Plaquettes, Theory};

/// A region as a lattice of its own. A patch is held whole by one rank, so working on it costs the
/// same on any volume.
pub struct Region<T> {
    patch: Option<Patch>,
    plaquettes: Arc<Plaquettes<T>>,
}

impl<T: Real> Region<T> {
    /// The `patch` of a theory or, without one, the `whole` lattice.
    pub fn new(theory: &Theory, whole: &Arc<Plaquettes<T>>, patch: Option<Patch>) -> Self {
        let of_patch = |patch: Patch| {
            let lattice = Lattice::local(patch.size(), whole.lattice().level());
            Arc::new(Plaquettes::with_kinds(&lattice, |x, mu, nu| patch.kind(theory, x, mu, nu)))
        };
        Self { patch, plaquettes: patch.map_or_else(|| Arc::clone(whole), of_patch) }
    }

    /// Its lattice.
    pub fn lattice(&self) -> &Arc<Lattice<T>> {
        self.plaquettes.lattice()
    }

    /// The plaquettes in it: all those that a bridge can change.
    pub fn plaquettes(&self) -> &Plaquettes<T> {
        &self.plaquettes
    }

    /// A copy of its part of `links`. Only the rank `owner` gets a patch. Collective.
    pub fn extract(&self, links: &Links<T>, owner: usize) -> Option<Links<T>> {
        let Some(patch) = self.patch else { return Some(links.clone()) };
        let values = links.gather(patch.corner(links.lattice().size()), patch.size());
        (links.lattice().comm().rank() == owner).then(|| {
            let mut part = Links::zeros(self.lattice());
            part.fill_natural(&values);
            part
        })
    }

    /// Puts back a `part` that came from [`Self::extract`]. Collective.
    pub fn insert(&self, part: Option<Links<T>>, links: &mut Links<T>) {
        let Some(patch) = self.patch else {
            *links = part.expect("every rank has its share of a whole field");
            return;
        };
        let mut values = part.map(|part| part.to_natural()).unwrap_or_default();
        values.resize(volume(patch.size()) * 4 * 12, T::default());
        links.lattice().comm().merge(&mut values);
        links.scatter(patch.corner(links.lattice().size()), patch.size(), &values);
    }
}
