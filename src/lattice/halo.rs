//! The exchange of ghost blocks between neighbouring ranks.
//!
//! A rank keeps the links that touch a plaquette through one of its sites: `U_mu` one step away
//! across any face but the forward one in `mu`, and diagonally across the edges of the backward
//! one. Each peer gets one message per exchange.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use super::geometry::{Colouring, coordinates, natural_index};
use super::layout::Layout;
use crate::comm::{Comm, Parcel};
use crate::simd::Real;

/// Links, as `4 * storage index + direction`, in an order that both peers agree on.
#[derive(Clone, Default)]
struct Lists {
    send: Vec<u32>,
    receive: Vec<u32>,
}

/// For each peer, its [`Lists`] by phase: `direction * colours + colour`.
pub(super) struct Halo(BTreeMap<usize, Vec<Lists>>);

impl Halo {
    pub(super) fn new(layout: &Layout, colouring: &Colouring) -> Self {
        let grid = layout.decomposition.grid;
        let reduced = layout.decomposition.reduced();
        let colours = colouring.count();
        let mut peers = BTreeMap::<usize, Vec<Lists>>::new();
        for side in coordinates([3; 4]).map(|side| side.map(|s| s as isize - 1)) {
            let crossed = (0..4).filter(|&d| side[d] != 0);
            if side == [0; 4] || crossed.clone().any(|d| grid[d] == 1) {
                continue;
            }
            let needed =
                |&mu: &usize| side[mu] <= 0 && crossed.clone().filter(|&d| d != mu).count() <= 1;
            // Ghosts on `side` come from the rank there; the rank opposite gets our far face.
            for (towards, receiving) in [(1, true), (-1, false)] {
                let peer = from_fn(|d| {
                    (layout.position[d] + grid[d]).wrapping_add_signed(towards * side[d]) % grid[d]
                });
                let face = from_fn(|d| if side[d] == 0 { layout.cell[d] } else { 1 });
                for x in coordinates(face) {
                    let x: [isize; 4] = from_fn(|d| match (side[d], receiving) {
                        (0, _) => x[d] as isize,
                        (1, true) => layout.cell[d] as isize,
                        (_, true) => -1,
                        (1, false) => 0,
                        (_, false) => layout.cell[d] as isize - 1,
                    });
                    let colour = colouring.colour(from_fn(|d| {
                        (layout.origin[d] + reduced[d]).wrapping_add_signed(x[d]) % reduced[d]
                    }));
                    for mu in (0..4).filter(needed) {
                        let phases = peers
                            .entry(natural_index(grid, peer))
                            .or_insert_with(|| vec![Lists::default(); 4 * colours]);
                        let lists = &mut phases[mu * colours + colour];
                        let list = if receiving { &mut lists.receive } else { &mut lists.send };
                        list.push((4 * layout.index(x) + mu) as u32);
                    }
                }
            }
        }
        Self(peers)
    }

    /// Renews the ghosts of `phases` in `data`, whose links have `width` reals, and runs
    /// `meanwhile` on it while the messages travel. Collective.
    pub(super) fn exchange<T: Real>(
        &self,
        comm: &Comm,
        phases: Range<usize>,
        (data, width): (&mut [T], usize),
        meanwhile: impl FnOnce(&mut [T]),
    ) {
        let span = |link: &u32| *link as usize * width..(*link as usize + 1) * width;
        let mut buffers = Vec::with_capacity(self.0.len());
        for lists in self.0.values().map(|lists| &lists[phases.clone()]) {
            let mut outgoing = Vec::with_capacity(lists.iter().map(|l| l.send.len() * width).sum());
            for link in lists.iter().flat_map(|l| &l.send) {
                outgoing.extend_from_slice(&data[span(link)]);
            }
            let incoming = vec![T::default(); lists.iter().map(|l| l.receive.len() * width).sum()];
            buffers.push((outgoing, incoming));
        }
        let parcels = self.0.keys().zip(&mut buffers).map(|(&peer, (outgoing, incoming))| Parcel {
            peer,
            outgoing: bytemuck::cast_slice(outgoing),
            incoming: bytemuck::cast_slice_mut(incoming),
        });
        comm.exchange(parcels.collect(), || meanwhile(data));
        for (lists, (_, incoming)) in self.0.values().zip(&buffers) {
            let links = lists[phases.clone()].iter().flat_map(|l| &l.receive);
            for (link, values) in links.zip(incoming.chunks_exact(width)) {
                data[span(link)].copy_from_slice(values);
            }
        }
    }
}
