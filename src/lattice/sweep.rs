//! Updating a gauge field in place, link by link.

use super::{Links, Site, SiteKernel, Star, View, Writer};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// A rule that replaces a link, given the links that share a plaquette with it.
pub trait LinkUpdate<T: Real>: Sync {
    /// The new link. Implementations must be `#[inline(always)]`.
    fn update<V: Lanes<Real = T>>(&self, star: &Star<'_, T, 12>) -> Su3<V>;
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
    /// Applies `rule` to every link once: direction by direction, and within each colour by
    /// colour. Links that other ranks see go first, and travel while the rest are updated.
    /// Collective.
    pub fn sweep<U: LinkUpdate<T>>(&mut self, rule: &U) {
        let (lattice, data) = self.parts();
        let width = 12 * lattice.layout.lanes();
        for mu in 0..4 {
            for (colour, [border, interior]) in lattice.colours.iter().enumerate() {
                let update = |data: &mut [T], blocks| {
                    let links = Writer::new(&lattice.layout, data);
                    // SAFETY: the rule sees only a star. Its other links along `mu` start on
                    // neighbouring sites, whose colour is not the one being written.
                    let neighbours = unsafe { links.alias() };
                    lattice.visit(blocks, &Phase { links, neighbours, mu, rule });
                };
                update(data, border);
                let phase = mu * lattice.colours.len() + colour;
                lattice.halo.exchange(&lattice.comm, phase..phase + 1, (data, width), |data| {
                    update(data, interior)
                });
            }
        }
    }
}
