//! Fields: a fixed number of reals on every link.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::memory::Memory;
use super::{Block, Coord, Lattice, Place, View, Writer, natural_index};
use crate::simd::Real;
use crate::su3::Su3;

/// `N` reals on each link of this rank's share of a lattice, stored as
/// `[block][direction][real][lane]`.
///
/// Whoever changes a field that will be read from neighbouring sites renews its ghosts afterwards.
pub struct Field<T, const N: usize> {
    lattice: Arc<Lattice<T>>,
    memory: Memory,
}

/// A gauge field: the first two rows of each link.
pub type Links<T> = Field<T, 12>;

impl<T: Real, const N: usize> Field<T, N> {
    /// A field of zeros.
    pub fn zeros(lattice: &Arc<Lattice<T>>) -> Self {
        let bytes = lattice.layout.storage * 4 * N * lattice.layout.lanes() * size_of::<T>();
        Self { lattice: Arc::clone(lattice), memory: Memory::zeros(bytes) }
    }

    /// The lattice it lives on.
    pub fn lattice(&self) -> &Arc<Lattice<T>> {
        &self.lattice
    }

    fn data(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }

    pub(super) fn parts(&mut self) -> (&Lattice<T>, &mut [T]) {
        (&self.lattice, bytemuck::cast_slice_mut(&mut self.memory))
    }

    /// Read access for a kernel.
    pub fn view(&self) -> View<'_, T, N> {
        View::new(&self.lattice.layout, self.data())
    }

    /// Write access for a kernel.
    pub(crate) fn writer(&mut self) -> Writer<'_, T, N> {
        let (lattice, data) = self.parts();
        Writer::new(&lattice.layout, data)
    }

    /// Becomes a copy of `other`, which lives on the same lattice.
    pub fn copy_from(&mut self, other: &Self) {
        self.memory.copy_from_slice(&other.memory);
    }

    /// Sets every value to zero.
    pub fn clear(&mut self) {
        self.memory.fill(0);
    }

    /// Renews the ghosts of the links in `directions`. Collective.
    pub fn renew_ghosts(&mut self, directions: Range<usize>) {
        let (lattice, data) = self.parts();
        let colours = lattice.colours.len();
        let phases = directions.start * colours..directions.end * colours;
        lattice.halo.exchange(&lattice.comm, phases, (data, N * lattice.layout.lanes()), |_| ());
    }

    /// Lets `write` change every block, and renews all ghosts. Those that other ranks see come
    /// first, and travel while the rest are written. Collective.
    pub(crate) fn rewrite(&mut self, mut write: impl FnMut(Writer<'_, T, N>, &[Block])) {
        let (lattice, data) = self.parts();
        let ([border, interior], width) = (&lattice.zones, N * lattice.layout.lanes());
        write(Writer::new(&lattice.layout, data), border);
        lattice.halo.exchange(&lattice.comm, 0..4 * lattice.colours.len(), (data, width), |data| {
            write(Writer::new(&lattice.layout, data), interior)
        });
    }

    fn offset(&self, place: Place, mu: usize) -> usize {
        (4 * place.index + mu) * N * self.lattice.layout.lanes() + place.lane
    }

    /// The reals of one link.
    pub fn link(&self, place: Place, mu: usize) -> [T; N] {
        let (reals, lanes) = (&self.data()[self.offset(place, mu)..], self.lattice.layout.lanes());
        from_fn(|k| reals[k * lanes])
    }

    /// Sets one link.
    pub fn set_link(&mut self, place: Place, mu: usize, link: &[T; N]) {
        let (offset, lanes) = (self.offset(place, mu), self.lattice.layout.lanes());
        let reals = &mut self.parts().1[offset..];
        (0..N).for_each(|k| reals[k * lanes] = link[k]);
    }

    /// The reals of the four links of one site.
    pub fn get(&self, place: Place) -> [[T; N]; 4] {
        from_fn(|mu| self.link(place, mu))
    }

    /// Sets the four links of one site.
    pub fn set(&mut self, place: Place, links: &[[T; N]; 4]) {
        (0..4).for_each(|mu| self.set_link(place, mu, &links[mu]));
    }

    /// Sets every site to `links(x)`. Collective.
    pub fn fill(&mut self, mut links: impl FnMut(Coord) -> [[T; N]; 4]) {
        let lattice = Arc::clone(&self.lattice);
        lattice.sites().for_each(|(x, place)| self.set(place, &links(x)));
        self.renew_ghosts(0..4);
    }

    /// This rank's sites in natural order.
    pub fn to_natural(&self) -> Vec<T> {
        let mut values =
            Vec::with_capacity(self.lattice.blocks.len() * self.lattice.layout.lanes() * 4 * N);
        self.lattice.sites().for_each(|(_, place)| values.extend(self.get(place).as_flattened()));
        values
    }

    /// The inverse of [`Self::to_natural`]. Collective.
    pub fn fill_natural(&mut self, values: &[T]) {
        let mut sites = values.chunks_exact(4 * N);
        self.fill(|_| {
            let site = sites.next().expect("values for every site");
            from_fn(|mu| from_fn(|k| site[mu * N + k]))
        });
    }

    /// This rank's term of a hash of the whole field: the wrapping sum of all terms does not
    /// depend on the layout. `label` tells fields apart.
    pub fn hash_term(&self, label: u32) -> u64 {
        self.lattice.sites().fold(0, |sum, (x, place)| {
            let site = natural_index(self.lattice.size(), x) as u64;
            let links = self.get(place);
            sum.wrapping_add(site_hash(label, site, bytemuck::cast_slice(links.as_flattened())))
        })
    }
}

/// What the `bytes` of the site with natural index `site` add to [`Field::hash_term`].
pub fn site_hash(label: u32, site: u64, bytes: &[u8]) -> u64 {
    xxh3_64_with_seed(bytes, u64::from(label) << 32 | site)
}

impl<T: Real, const N: usize> Clone for Field<T, N> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(&self.lattice);
        copy.copy_from(self);
        copy
    }
}

impl<T: Real> Links<T> {
    /// Every link the unit matrix.
    pub fn cold(lattice: &Arc<Lattice<T>>) -> Self {
        let mut links = Self::zeros(lattice);
        let identity = Su3::<f64>::identity().to_reals().map(T::from_f64);
        let reals = links.parts().1.chunks_mut(lattice.layout.lanes());
        reals.zip(identity.iter().cycle()).for_each(|(lanes, &real)| lanes.fill(real));
        links
    }
}
