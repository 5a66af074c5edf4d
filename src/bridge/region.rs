//! The part of the lattice that a bridge acts on: all of it, or a patch around the defect.

use std::sync::Arc;

use crate::lattice::{Decomposition, Lattice, Links, Spot, Transfer, volume};
use crate::simd::Real;
use crate::theory::{Patch, Plaquettes, Theory};

/// How patches fill the vector lanes.
#[derive(Clone, Copy, Debug)]
pub enum Packing {
    /// Each lane has a patch of its own, and a stack of them is the work of one rank.
    Stacked,
    /// Each patch is folded, and split among ranks that are shared by so many patches at a time.
    Folded(usize),
}

/// A region as a lattice of its own, so that work on a patch costs the same on any volume. The
/// ranks form *crews*, which work on patches side by side.
pub struct Region<T> {
    patch: Option<Patch>,
    plaquettes: Arc<Plaquettes<T>>,
    /// The cut that every crew uses, and how many there are. Ranks may be left over.
    cut: Decomposition,
    crews: usize,
}

/// The region of some fields, as held by one crew.
pub struct Part<T> {
    crew: usize,
    /// Absent on the ranks of other crews.
    pub links: Option<Links<T>>,
}

impl<T: Real> Region<T> {
    /// The `patch` of a theory or, without one, the `whole` lattice. Collective.
    pub fn new(
        theory: &Theory,
        whole: &Arc<Plaquettes<T>>,
        patch: Option<Patch>,
        packing: Packing,
    ) -> Self {
        let (comm, level) = (whole.lattice().comm(), whole.lattice().level());
        let Some(shape) = patch else {
            return Self {
                patch,
                plaquettes: Arc::clone(whole),
                cut: *whole.lattice().decomposition(),
                crews: 1,
            };
        };
        let (lattice, cut) = match packing {
            Packing::Stacked => {
                let stack = Lattice::stack(shape.size(), level);
                let cut = *stack.decomposition();
                (stack, cut)
            }
            Packing::Folded(patches) => {
                let cut = Decomposition::for_at_most(
                    shape.size(),
                    level.lanes::<T>(),
                    (comm.size() / patches).max(1),
                );
                let crew = Arc::new(comm.split(comm.rank() / volume(cut.grid)));
                let complete = crew.size() == volume(cut.grid);
                (
                    if complete {
                        Lattice::new(&cut, crew, level)
                    } else {
                        Lattice::local(shape.size(), level)
                    },
                    cut,
                )
            }
        };
        let plaquettes =
            Plaquettes::with_kinds(&lattice, |x, mu, nu| shape.kind(theory, x, mu, nu));
        Self { patch, plaquettes: Arc::new(plaquettes), cut, crews: comm.size() / volume(cut.grid) }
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

    /// From the `patch` of a field on the `whole` lattice to a `slot` of a crew.
    fn transfer(&self, patch: Patch, whole: &Lattice<T>, [crew, slot]: [usize; 2]) -> Transfer {
        Transfer {
            size: patch.size(),
            from: Spot {
                corner: patch.corner(whole.size()),
                ..Spot::origin(*whole.decomposition(), 0)
            },
            to: Spot { slot, ..Spot::origin(self.cut, crew * volume(self.cut.grid)) },
        }
    }

    /// A copy of its part of each of `fields`, as many as its lattice is deep. Parts with successive
    /// `number`s go to successive crews. Collective.
    pub fn extract(&self, fields: &[&Links<T>], number: usize) -> Part<T> {
        let (crew, whole) = (number % self.crews, fields[0].lattice());
        let Some(patch) = self.patch else { return Part { crew, links: Some(fields[0].clone()) } };
        // Lanes to spare get a cold field, on which no kernel is slow or fails.
        let own = whole.comm().rank() / volume(self.cut.grid) == crew;
        let mut links = own.then(|| Links::cold(self.lattice()));
        for (slot, field) in fields.iter().enumerate() {
            let transfer = self.transfer(patch, whole, [crew, slot]);
            transfer.deliver(whole.comm(), transfer.pack(Some(field)), links.as_mut());
        }
        Part { crew, links }
    }

    /// Puts back the field in `slot` of a `part` that came from [`Self::extract`]. Collective.
    pub fn insert(&self, (part, slot): (&Part<T>, usize), links: &mut Links<T>) {
        let Some(patch) = self.patch else {
            return links.copy_from(
                part.links.as_ref().expect("every rank has its share of a whole field"),
            );
        };
        let whole = Arc::clone(links.lattice());
        let Transfer { size, from, to } = self.transfer(patch, &whole, [part.crew, slot]);
        let back = Transfer { size, from: to, to: from };
        back.deliver(whole.comm(), back.pack(part.links.as_ref()), Some(links));
    }
}
