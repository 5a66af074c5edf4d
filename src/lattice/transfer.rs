//! Copying a box of sites between fields with any layouts, on any ranks. Each site travels once,
//! straight to the rank that needs it.

use std::array::from_fn;
use std::collections::BTreeMap;

use super::{Coord, Decomposition, Links, Place, Size, coordinates};
use crate::comm::{Comm, Parcel};
use crate::simd::Real;

/// Where a box lies in a field, and where that field lies among the ranks.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// How the field's lattice is cut.
    pub decomposition: Decomposition,
    /// The first of the consecutive ranks that hold it.
    pub first_rank: usize,
    /// The first site of the box, which may wrap around.
    pub corner: Coord,
    /// In a stack, the number of the field.
    pub slot: usize,
}

impl Spot {
    /// The origin of a field on the ranks from `first_rank` on.
    pub fn origin(decomposition: Decomposition, first_rank: usize) -> Self {
        Self { decomposition, first_rank, corner: [0; 4], slot: 0 }
    }

    fn coordinate(&self, d: usize, offset: usize) -> usize {
        (self.corner[d] + offset) % self.decomposition.size[d]
    }
}

/// A box on its way. All ranks that hold either field call [`Self::pack`] and [`Self::deliver`].
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The extents of the box.
    pub size: Size,
    /// Where it is.
    pub from: Spot,
    /// Where it goes.
    pub to: Spot,
}

/// The sites that a rank sends, by peer.
pub struct Cargo<T>(BTreeMap<usize, Vec<[[T; 12]; 4]>>);

impl Transfer {
    /// The sites of the box that this rank holds in `links`, which lie at `own`, each with the rank
    /// that holds it at the `other` end. They are in the box's natural order.
    fn sites<T: Real>(
        &self,
        links: &Links<T>,
        [own, other]: [Spot; 2],
    ) -> impl Iterator<Item = (usize, Place)> + use<T> {
        let layout = &links.lattice().layout;
        let axes: [Vec<(usize, Place)>; 4] = from_fn(|d| {
            let terms = |offset| {
                let rank = other.decomposition.rank_term(d, other.coordinate(d, offset));
                Some((rank, layout.place_term(d, own.coordinate(d, offset))?))
            };
            (0..self.size[d]).filter_map(terms).collect()
        });
        coordinates(from_fn(|d| axes[d].len())).map(move |i| {
            let start = (other.first_rank, Place { index: 0, lane: own.slot });
            (0..4).map(|d| axes[d][i[d]]).fold(start, |sum, term| (sum.0 + term.0, sum.1 + term.1))
        })
    }

    /// Reads this rank's part of the box, if it has a share of the `source`.
    pub fn pack<T: Real>(&self, source: Option<&Links<T>>) -> Cargo<T> {
        let mut cargo = BTreeMap::<usize, Vec<_>>::new();
        if let Some(links) = source {
            for (peer, place) in self.sites(links, [self.from, self.to]) {
                cargo.entry(peer).or_default().push(links.get(place));
            }
        }
        Cargo(cargo)
    }

    /// Sends `cargo` among the ranks of `comm`, and writes what arrives for this rank's share of the
    /// `target`, if it has one.
    pub fn deliver<T: Real>(
        &self,
        comm: &Comm,
        Cargo(mut cargo): Cargo<T>,
        target: Option<&mut Links<T>>,
    ) {
        let ends = [self.to, self.from];
        let mut arrivals: BTreeMap<usize, Vec<_>> =
            cargo.keys().map(|&peer| (peer, Vec::new())).collect();
        for (peer, _) in target
            .iter()
            .flat_map(|links| self.sites(links, ends))
            .filter(|&(peer, _)| peer != comm.rank())
        {
            arrivals.entry(peer).or_default().push([[T::default(); 12]; 4]);
        }
        let parcels =
            arrivals.iter_mut().filter(|(peer, _)| **peer != comm.rank()).map(|(&peer, sites)| {
                Parcel {
                    peer,
                    outgoing: cargo.get(&peer).map_or(&[], |sites| bytemuck::cast_slice(sites)),
                    incoming: bytemuck::cast_slice_mut(sites),
                }
            });
        comm.exchange(parcels.collect(), || ());
        let Some(links) = target else { return };
        arrivals.extend(cargo.remove_entry(&comm.rank()));
        let mut arrivals: BTreeMap<usize, _> =
            arrivals.iter().map(|(&peer, sites)| (peer, sites.iter())).collect();
        for (peer, place) in self.sites(links, ends) {
            let site = arrivals.get_mut(&peer).and_then(Iterator::next);
            links.set(place, site.expect("both ends list the same sites"));
        }
        links.renew_ghosts(0..4);
    }
}

impl<T: Real> Links<T> {
    /// Moves the whole field so that its origin comes to lie on `site`. Collective.
    pub fn translate(&mut self, site: Coord) {
        let lattice = self.lattice().clone();
        let from = Spot::origin(*lattice.decomposition(), 0);
        let transfer = Transfer { size: lattice.size(), from, to: Spot { corner: site, ..from } };
        transfer.deliver(lattice.comm(), transfer.pack(Some(self)), Some(self));
    }
}
