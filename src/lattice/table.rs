//! Coefficients that depend on the site, such as couplings, stored once per distinct block.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::{Block, Coord, Lattice, Site};
use crate::simd::{Lanes, Real};

/// A key on every site, from which tables of coefficients are made.
pub struct SiteTable<K> {
    /// By storage index: the pattern of that block.
    patterns: Arc<[u32]>,
    /// `[pattern][lane]`.
    keys: Vec<K>,
    lanes: usize,
}

impl<K: Clone + Eq + Hash> SiteTable<K> {
    /// Gives each site `x` of this rank the key `key(x)`.
    pub fn new<T: Real>(lattice: &Lattice<T>, key: impl Fn(Coord) -> K) -> Self {
        let (layout, lanes) = (&lattice.layout, lattice.layout.lanes());
        let mut known = HashMap::<Vec<K>, u32>::new();
        let mut patterns = vec![0; layout.storage];
        let mut keys = Vec::new();
        let mut latest = 0;
        for &block in &lattice.blocks {
            let pattern: Vec<K> =
                (0..lanes).map(|lane| key(layout.coordinate(block, lane))).collect();
            // Most blocks are like the one before, which is quicker to see than to hash.
            if keys.chunks(lanes).nth(latest as usize) != Some(&pattern[..]) {
                let next = known.len() as u32;
                latest = *known.entry(pattern).or_insert_with_key(|pattern| {
                    keys.extend_from_slice(pattern);
                    next
                });
            }
            patterns[layout.block_index(block)] = latest;
        }
        Self { patterns: patterns.into(), keys, lanes }
    }

    /// The blocks in which some key is `wanted`.
    pub fn blocks_with<T: Real>(
        &self,
        lattice: &Lattice<T>,
        wanted: impl Fn(&K) -> bool,
    ) -> Vec<Block> {
        let chosen: Vec<bool> =
            self.keys.chunks(self.lanes).map(|keys| keys.iter().any(&wanted)).collect();
        let pattern = |block: Block| self.patterns[lattice.layout.block_index(block)] as usize;
        lattice.blocks.iter().copied().filter(|&block| chosen[pattern(block)]).collect()
    }

    /// The table whose rows have `width` columns, filled with `value(key, column)`.
    pub fn values<T: Real>(&self, width: usize, value: impl Fn(&K, usize) -> f64) -> LaneTable<T> {
        self.values_by_lane(width, |key, column, _| value(key, column))
    }

    /// The same with `value(key, column, lane)`, for the fields of a stack.
    pub fn values_by_lane<T: Real>(
        &self,
        width: usize,
        value: impl Fn(&K, usize, usize) -> f64,
    ) -> LaneTable<T> {
        let mut values = Vec::with_capacity(self.keys.len() * width);
        for keys in self.keys.chunks(self.lanes) {
            for column in 0..width {
                values.extend(
                    keys.iter().zip(0..).map(|(key, lane)| T::from_f64(value(key, column, lane))),
                );
            }
        }
        LaneTable { patterns: Arc::clone(&self.patterns), values, row_length: width * self.lanes }
    }

    /// Calls `entry(key, column, value)` for every entry of a table made by [`Self::values`].
    pub fn for_each<T: Real>(&self, table: &LaneTable<T>, mut entry: impl FnMut(&K, usize, f64)) {
        for (keys, row) in self.keys.chunks(self.lanes).zip(table.values.chunks(table.row_length)) {
            for (column, values) in row.chunks(self.lanes).enumerate() {
                keys.iter().zip(values).for_each(|(key, value)| entry(key, column, value.to_f64()));
            }
        }
    }
}

/// A row of numbers on every site, as a kernel reads it.
pub struct LaneTable<T> {
    patterns: Arc<[u32]>,
    /// `[pattern][column][lane]`.
    values: Vec<T>,
    row_length: usize,
}

impl<T: Real> LaneTable<T> {
    #[inline(always)]
    fn start(&self, site: &Site) -> usize {
        self.patterns[site.index()] as usize * self.row_length
    }

    /// The row of the visited site.
    #[inline(always)]
    pub fn row(&self, site: &Site) -> Row<'_, T> {
        Row(&self.values[self.start(site)..][..self.row_length])
    }

    /// The same for adding to. All blocks with the same keys share it.
    #[inline(always)]
    pub fn row_sums(&mut self, site: &Site) -> RowSums<'_, T> {
        let start = self.start(site);
        RowSums(Some(&mut self.values[start..][..self.row_length]))
    }

    /// A table of zeros of the same shape.
    pub fn zeros(&self) -> Self {
        let values = vec![T::default(); self.values.len()];
        Self { patterns: Arc::clone(&self.patterns), values, row_length: self.row_length }
    }
}

/// The coefficients of one block.
#[derive(Clone, Copy)]
pub struct Row<'a, T>(&'a [T]);

impl<T: Real> Row<'_, T> {
    /// The coefficient in `column`.
    #[inline(always)]
    pub fn get<V: Lanes<Real = T>>(&self, column: usize) -> V {
        V::load(&self.0[column * V::COUNT..])
    }
}

/// Derivatives with respect to the coefficients of one block. The default discards them.
#[derive(Default)]
pub struct RowSums<'a, T>(Option<&'a mut [T]>);

impl<T: Real> RowSums<'_, T> {
    /// Adds `term` to `column`: the adjoint of [`Row::get`].
    #[inline(always)]
    pub fn add<V: Lanes<Real = T>>(&mut self, column: usize, term: V) {
        if let Some(row) = &mut self.0 {
            let entry = &mut row[column * V::COUNT..];
            (V::load(entry) + term).store(entry);
        }
    }
}
