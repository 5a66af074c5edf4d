//! What a kernel sees of a field.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::layout::{Layout, Position, Site, Stencil};
use crate::simd::{Lanes, MAX_LANES, Permutation, Real, prefetch};

/// The direction across which staple `side` (0 to 5) of a link along `mu` runs. Even sides go
/// forward in it, odd sides backward.
#[inline(always)]
pub fn transverse(mu: usize, side: usize) -> usize {
    (mu + 1 + side / 2) % 4
}

/// One step along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The direction.
    pub axis: usize,
    /// Whether the coordinate falls.
    pub backward: bool,
}

impl Stencil {
    #[inline(always)]
    fn step(&self, step: Step) -> Position {
        self.steps[step.axis][usize::from(step.backward)]
    }

    /// Link `leg` (0 to 2) of a staple from x to x + mu, as position and direction.
    #[inline(always)]
    fn staple_link(&self, mu: usize, side: usize, leg: usize) -> (Position, usize) {
        let (nu, backward) = (transverse(mu, side), side % 2 == 1);
        let across = if backward || leg == 1 { self.step(Step { axis: nu, backward }) } else { 0 };
        let along = if leg == 2 { self.steps[mu][0] } else { 0 };
        (self.position + across + along, if leg == 1 { mu } else { nu })
    }
}

/// Room for the links of a staple whose lanes must be reordered.
pub struct Spare<V, const N: usize>([MaybeUninit<[V; N]>; 3]);

impl<V, const N: usize> Default for Spare<V, N> {
    #[inline(always)]
    fn default() -> Self {
        Self([const { MaybeUninit::uninit() }; 3])
    }
}

#[inline(always)]
fn permuted<V: Lanes, const N: usize>(mut values: [V; N], order: &Permutation) -> [V; N] {
    for k in 0..N {
        values[k] = values[k].permute(order);
    }
    values
}

/// Read access to a field around the visited site.
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize> {
    layout: &'a Layout,
    /// A pointer, since a sweep reads some links while it writes others.
    data: *const T,
    length: usize,
    borrowed: PhantomData<&'a [T]>,
}

// SAFETY: a view only reads, and nothing it reads is written while it lives: it borrows the data,
// or else `Writer::alias` demands that.
unsafe impl<T: Sync, const N: usize> Sync for View<'_, T, N> {}

impl<'a, T: Real, const N: usize> View<'a, T, N> {
    pub(super) fn new(layout: &'a Layout, data: &'a [T]) -> Self {
        Self { layout, data: data.as_ptr(), length: data.len(), borrowed: PhantomData }
    }

    #[inline(always)]
    fn offset<V: Lanes>((position, mu): (Position, usize)) -> usize {
        (position as usize / MAX_LANES * 4 + mu) * N * V::COUNT
    }

    #[inline(always)]
    fn checked_offset<V: Lanes>(&self, link: (Position, usize)) -> usize {
        let offset = Self::offset::<V>(link);
        assert!(offset < self.length && N * V::COUNT <= self.length - offset);
        offset
    }

    /// The link as stored, whatever permutation its position asks for.
    #[inline(always)]
    fn stored<V: Lanes<Real = T>>(&self, link: (Position, usize)) -> &[V; N] {
        let offset = self.checked_offset::<V>(link);
        // SAFETY: the range is inside the data, and nothing writes it now (see `Sync` above). The
        // data starts on a page, and the offset is a whole number of vectors.
        unsafe { &*self.data.add(offset).cast() }
    }

    /// The link with its lanes in order: in the field itself or, across the seam, in `scratch`.
    /// Branching on an address rather than on values leaves the arithmetic that follows in one
    /// piece, which spares most register spills.
    #[inline(always)]
    fn aligned<'s, V: Lanes<Real = T>>(
        &'s self,
        link: (Position, usize),
        scratch: &'s mut MaybeUninit<[V; N]>,
    ) -> &'s [V; N] {
        let stored = self.stored::<V>(link);
        match link.0 as usize % MAX_LANES {
            0 => stored,
            number => {
                let order = &self.layout.permutations[number][0];
                scratch.write(permuted(*stored, order))
            }
        }
    }

    #[inline(always)]
    fn load<V: Lanes<Real = T>>(&self, link: (Position, usize)) -> [V; N] {
        *self.aligned::<V>(link, &mut MaybeUninit::uninit())
    }

    #[inline(always)]
    fn prefetch<V: Lanes<Real = T>>(&self, link: (Position, usize)) {
        let start = self.data.wrapping_add(Self::offset::<V>(link)).cast::<[u8; 64]>();
        for line in 0..(N * size_of::<V>()).div_ceil(64) {
            prefetch(start.wrapping_add(line));
        }
    }

    /// The link from the site along `mu`.
    #[inline(always)]
    pub fn get<V: Lanes<Real = T>>(&self, site: &Site, mu: usize) -> [V; N] {
        self.prefetch::<V>((site.next.position, mu));
        *self.stored::<V>((site.here.position, mu))
    }

    /// The link that `step` runs along, as stored, starting from the site or from one step
    /// `before` it along another axis.
    #[inline(always)]
    pub fn along<V: Lanes<Real = T>>(
        &self,
        site: &Site,
        before: Option<Step>,
        step: Step,
    ) -> [V; N] {
        let mut position = site.here.position;
        if let Some(before) = before {
            position += site.here.step(before);
        }
        if step.backward {
            position += site.here.step(step);
        }
        self.load((position, step.axis))
    }

    /// The link from the site along `mu`, with its staples.
    #[inline(always)]
    pub fn star(&'a self, site: &'a Site, mu: usize) -> Star<'a, T, N> {
        Star { view: self, site, mu }
    }
}

/// A link and the 18 others that share a plaquette with it.
pub struct Star<'a, T, const N: usize> {
    view: &'a View<'a, T, N>,
    site: &'a Site,
    mu: usize,
}

impl<T: Real, const N: usize> Star<'_, T, N> {
    /// The site that the link starts from.
    #[inline(always)]
    pub fn site(&self) -> &Site {
        self.site
    }

    /// The direction of the link.
    #[inline(always)]
    pub fn direction(&self) -> usize {
        self.mu
    }

    /// The link itself.
    #[inline(always)]
    pub fn link<V: Lanes<Real = T>>(&self) -> [V; N] {
        self.view.get(self.site, self.mu)
    }

    /// The three links on the way from x to x + mu around `side`, as stored: the way runs against
    /// the last leg of an even side, and against the first leg of an odd side.
    #[inline(always)]
    pub fn legs<'s, V: Lanes<Real = T>>(
        &'s self,
        side: usize,
        Spare([a, b, c]): &'s mut Spare<V, N>,
    ) -> [&'s [V; N]; 3] {
        let Self { view, site, mu } = *self;
        if view.layout.prefetches {
            for leg in 0..3 {
                view.prefetch::<V>(site.next.staple_link(mu, side, leg));
            }
        }

        let a = view.aligned::<V>(site.here.staple_link(mu, side, 0), a);
        let b = view.aligned::<V>(site.here.staple_link(mu, side, 1), b);
        let c = view.aligned::<V>(site.here.staple_link(mu, side, 2), c);
        [a, b, c]
    }
}

/// Access to the links of the visited site of a field that is being written.
///
/// Site loops that share a writer at one time must have no block in common. A loop hands each
/// [`Site`] to one thread, and a shared writer reaches that site's own links only, so threads never
/// meet. The type cannot enforce the first of these, which is why it stays inside the crate.
pub(crate) struct Writer<'a, T, const N: usize> {
    view: View<'a, T, N>,
}

impl<'a, T: Real, const N: usize> Writer<'a, T, N> {
    pub(super) fn new(layout: &'a Layout, data: &'a mut [T]) -> Self {
        let (length, data) = (data.len(), data.as_mut_ptr().cast_const());
        Self { view: View { layout, data, length, borrowed: PhantomData } }
    }

    /// A view of the field that is being written.
    ///
    /// # Safety
    /// No link may be read through it that another thread may be writing.
    pub(super) unsafe fn alias(&self) -> View<'a, T, N> {
        self.view
    }

    #[inline(always)]
    fn store<V: Lanes<Real = T>>(&self, link: (Position, usize), values: &[V; N]) {
        let offset = self.view.checked_offset::<V>(link);
        // SAFETY: the range is inside data that was borrowed mutably. Callers either write the
        // visited site, which no other thread touches, or hold `&mut self`.
        let target = unsafe {
            std::slice::from_raw_parts_mut(self.view.data.cast_mut().add(offset), N * V::COUNT)
        };
        for k in 0..N {
            values[k].store(&mut target[k * V::COUNT..]);
        }
    }

    /// The link from the site along `mu`.
    #[inline(always)]
    pub fn get<V: Lanes<Real = T>>(&self, site: &Site, mu: usize) -> [V; N] {
        self.view.get(site, mu)
    }

    /// Sets the link from the site along `mu`.
    #[inline(always)]
    pub fn set<V: Lanes<Real = T>>(&self, site: &Site, mu: usize, values: &[V; N]) {
        self.store((site.here.position, mu), values);
    }

    /// Adds to the link that [`Star::legs`] reads: the adjoint of that read. It is lost if the link
    /// is a ghost, so this is for lattices held by one rank.
    #[inline(always)]
    pub fn add_to_leg<V: Lanes<Real = T>>(
        &mut self,
        (site, mu): (&Site, usize),
        (side, leg): (usize, usize),
        values: [V; N],
    ) {
        let link = site.here.staple_link(mu, side, leg);
        match link.0 as usize % MAX_LANES {
            0 => self.accumulate(link, values),
            number => {
                self.accumulate(link, permuted(values, &self.view.layout.permutations[number][1]))
            }
        }
    }

    /// Adds to the link from the site along `mu`.
    #[inline(always)]
    pub fn add<V: Lanes<Real = T>>(&self, site: &Site, mu: usize, values: &[V; N]) {
        self.accumulate((site.here.position, mu), *values);
    }

    #[inline(always)]
    fn accumulate<V: Lanes<Real = T>>(&self, link: (Position, usize), mut sum: [V; N]) {
        let stored = self.view.stored::<V>(link);
        for k in 0..N {
            sum[k] = sum[k] + stored[k];
        }
        self.store(link, &sum);
    }
}
