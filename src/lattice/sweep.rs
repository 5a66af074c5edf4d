//! Updating a gauge field in place, link by link.

use super::{Block, Coord, Lattice, Links, Site, SiteKernel, Star, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// A rule that replaces a link, given the links that share a plaquette with it.
pub trait LinkUpdate<T: Real>: Sync {
    /// The new link. Implementations must be `#[inline(always)]`.
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V>;
}

/// Some of the links of every field of a stack, by phase of a sweep.
pub struct LinkSet(Vec<Vec<Block>>);

impl LinkSet {
    /// The links from `x` along `mu` that are `chosen(x, mu)`.
    pub fn new<T: Real>(stack: &Lattice<T>, chosen: impl Fn(Coord, usize) -> bool) -> Self {
        assert_eq!(stack.depth(), stack.layout.lanes(), "only in a stack is a block one site");
        let phases =
            (0..4).flat_map(|mu| stack.colours.iter().map(move |[_, blocks]| (mu, blocks)));
        let select = |(mu, blocks): (usize, &Vec<Block>)| {
            blocks
                .iter()
                .copied()
                .filter(|&block| chosen(stack.layout.coordinate(block, 0), mu))
                .collect()
        };
        Self(phases.map(select).collect())
    }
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
    links: Writer<'a, T, 12>,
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
        let (lattice, data) = self.parts();
        let (width, colours) = (12 * lattice.layout.lanes(), lattice.colours.len());
        for position in 0..4 * colours {
            let phase = if sweep.reversed { 4 * colours - 1 - position } else { position };
            let update = |data: &mut [T], blocks| {
                let links = Writer::new(&lattice.layout, data);
                // SAFETY: the rule sees only a star. Its other links in its own direction start on
                // neighbouring sites, whose colour is not the one being written.
                let neighbours = unsafe { links.alias() };
                lattice.visit(blocks, &Phase { links, neighbours, mu: phase / colours, rule });
            };
            let [border, interior] = &lattice.colours[phase % colours];
            let interior = sweep.only.map_or(interior, |set| &set.0[phase]);
            update(data, border);
            lattice.halo.exchange(&lattice.comm, phase..phase + 1, (data, width), |data| {
                update(data, interior)
            });
        }
    }
}
