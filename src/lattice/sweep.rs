//! Updating a gauge field in place, link by link.

use std::collections::BTreeMap;

use super::site_loop::side_by_side;
use super::{Block, Coord, Lattice, Links, Site, SiteKernel, Star, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// A rule that replaces a link, given the links that share a plaquette with it.
pub trait LinkUpdate<T: Real>: Sync {
    /// The new link. Implementations must be `#[inline(always)]`.
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V>;
}

/// The rows of a [`LinkSet`] that are updated together.
const ROWS: usize = 2;

/// Links of one direction and colour, which can be updated in any order.
struct Run {
    mu: usize,
    blocks: Vec<Block>,
}

/// Some of the links of every field of a stack: the runs of its even time slices, and of its odd ones.
///
/// A stack is too large for the cache of a core. So all the links of a few rows along x are
/// updated before the next rows, which read many of them again.
pub struct LinkSet([Vec<Vec<Run>>; 2]);

impl LinkSet {
    /// The links from `x` along `mu` that are `chosen(x, mu)`.
    pub fn new<T: Real>(stack: &Lattice<T>, chosen: impl Fn(Coord, usize) -> bool) -> Self {
        assert_eq!(stack.depth(), stack.layout.lanes(), "only in a stack is a block one site");
        let mut runs = BTreeMap::<usize, BTreeMap<_, Vec<Block>>>::new();
        for (colour, [_, blocks]) in stack.colours.iter().enumerate() {
            for (&block, mu) in blocks.iter().flat_map(|block| (0..4).map(move |mu| (block, mu))) {
                let x = stack.layout.coordinate(block, 0);
                if chosen(x, mu) {
                    let run = (x[2], x[1] / ROWS, mu, colour);
                    runs.entry(x[3]).or_default().entry(run).or_default().push(block);
                }
            }
        }
        let mut halves = [Vec::new(), Vec::new()];
        for (t, slice) in runs {
            halves[t % 2]
                .push(slice.into_iter().map(|((.., mu, _), blocks)| Run { mu, blocks }).collect());
        }
        Self(halves)
    }
}

/// The numbers below `count`, downwards if `reversed`.
pub fn in_order(count: usize, reversed: bool) -> impl Iterator<Item = usize> {
    (0..count).map(move |position| if reversed { count - 1 - position } else { position })
}

/// Which links a sweep visits, and in which order. The default is all of them, forward.
#[derive(Clone, Copy, Default)]
pub struct Sweep<'a> {
    /// Only these.
    pub only: Option<&'a LinkSet>,
    /// Whether everything happens in the opposite order, as in the reverse of a process.
    pub reversed: bool,
    /// On a stack, the numbers of its fields, which give each its own random streams.
    pub fields: &'a [u32],
}

struct Phase<'a, T, U> {
    links: &'a Writer<'a, T, 12>,
    neighbours: View<'a, T, 12>,
    mu: usize,
    rule: &'a U,
}

impl<T: Real, U: LinkUpdate<T>> SiteKernel<T> for Phase<'_, T, U> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 0] {
        let link = self.rule.update::<V>(&self.neighbours.star(site, self.mu));
        self.links.set(site, self.mu, &link.to_reals());
        []
    }
}

impl<T: Real> Links<T> {
    /// Applies `rule` to each link once: direction by direction, and within each colour by
    /// colour. Links that other ranks see go first, and travel while the rest are updated.
    /// Collective.
    pub fn sweep<U: LinkUpdate<T>>(&mut self, rule: &U, sweep: Sweep<'_>) {
        if let Some(set) = sweep.only {
            return self.sweep_set(rule, set, sweep.reversed);
        }
        let (lattice, data) = self.parts();
        let (width, colours) = (12 * lattice.layout.lanes(), lattice.colours.len());
        for phase in in_order(4 * colours, sweep.reversed) {
            let update = |data: &mut [T], blocks| {
                let links = &Writer::new(&lattice.layout, data);
                // SAFETY: the rule sees only a star. Its other links in its own direction start on
                // neighbouring sites, whose colour is not the one being written.
                let neighbours = unsafe { links.alias() };
                lattice.visit(blocks, &Phase { links, neighbours, mu: phase / colours, rule });
            };
            let [border, interior] = &lattice.colours[phase % colours];
            update(data, border);
            lattice.halo.exchange(&lattice.comm, phase..phase + 1, (data, width), |data| {
                update(data, interior)
            });
        }
    }

    fn sweep_set<U: LinkUpdate<T>>(&mut self, rule: &U, LinkSet(halves): &LinkSet, reversed: bool) {
        let (lattice, data) = self.parts();
        let links = &Writer::new(&lattice.layout, data);
        let update = |slice: &[Run]| {
            // SAFETY: as above within a run. A star lies in its link's time slice and the two beside
            // it, so slices that are updated at the same time never read each other.
            let neighbours = unsafe { links.alias() };
            for Run { mu, blocks } in in_order(slice.len(), reversed).map(|run| &slice[run]) {
                lattice.visit(blocks, &Phase { links, neighbours, mu: *mu, rule });
            }
        };
        for slices in in_order(2, reversed).map(|half| &halves[half]) {
            side_by_side(slices.len(), &|slice| update(&slices[slice]));
        }
    }
}
