//! The exchange of ghost blocks between neighbouring ranks.
//!
//! A rank keeps the links that touch a plaquette through one of its sites: `U_mu` one step away
//! across any face but the forward one in `mu`, and diagonally across the edges of the backward
//! one. Each peer gets one message per exchange.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use super::Decomposition;
use super::geometry::{Colouring, coordinates, natural_index, volume};
use super::layout::Layout;
use crate::comm::{Comm, Parcel};
use crate::simd::Real;

/// Links, as `4 * storage index + direction`, in an order that both peers agree on.
#[derive(Clone, Default)]
struct Lists {
    send: Vec<u32>,
    receive: Vec<u32>,
}

pub(super) struct Halo {
    /// For each peer, its [`Lists`] by phase: `direction * colours + colour`.
    peers: BTreeMap<usize, Vec<Lists>>,
    /// What goes to each and comes from it. They are kept, since fresh pages cost more than the copy.
    buffers: Mutex<Vec<[Vec<u8>; 2]>>,
}

/// What a rank sends in one sweep.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// The number of messages.
    pub messages: usize,
    /// Their bytes.
    pub bytes: usize,
}

impl Traffic {
    /// That of the rank with the largest share, if a real has `real_bytes` bytes.
    pub fn of_sweep(decomposition: &Decomposition, real_bytes: usize) -> Self {
        let layout = Layout::new(decomposition, volume(decomposition.grid) - 1, 1, real_bytes);
        let Halo { peers, .. } = Halo::new(&layout, &Colouring::of(decomposition.size));
        let lengths = peers.values().flatten().map(|lists| lists.send.len());
        Self {
            messages: lengths.clone().filter(|&links| links > 0).count(),
            bytes: lengths.sum::<usize>() * 12 * layout.lanes() * real_bytes,
        }
    }
}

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
        Self { buffers: Mutex::new(vec![Default::default(); peers.len()]), peers }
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
        let bytes = width * size_of::<T>();
        if self.peers.is_empty() {
            return meanwhile(data);
        }
        let buffers = &mut *self.buffers.lock().expect("a panic ends the job");
        let mut parcels = Vec::with_capacity(buffers.len());
        for ((&peer, lists), [outgoing, incoming]) in self.peers.iter().zip(buffers.iter_mut()) {
            let lists = &lists[phases.clone()];
            outgoing.clear();
            for link in lists.iter().flat_map(|l| &l.send) {
                outgoing.extend_from_slice(bytemuck::cast_slice(&data[span(link)]));
            }
            let length = lists.iter().map(|l| l.receive.len() * bytes).sum();
            incoming.resize(incoming.len().max(length), 0);
            parcels.push(Parcel { peer, outgoing, incoming: &mut incoming[..length] });
        }
        comm.exchange(parcels, || meanwhile(data));
        for (lists, [_, incoming]) in self.peers.values().zip(buffers.iter()) {
            let links = lists[phases.clone()].iter().flat_map(|l| &l.receive);
            for (link, values) in links.zip(incoming.chunks_exact(bytes)) {
                bytemuck::cast_slice_mut(&mut data[span(link)]).copy_from_slice(values);
            }
        }
    }
}
