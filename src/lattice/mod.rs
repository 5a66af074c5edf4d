//! Geometry, fields, halos, sums, random streams and the site loop.
//!
//! The lattice is first *folded*: it is cut into as many equal boxes as a vector has lanes, and a
//! *block* holds the corresponding site of every box. The blocks form a smaller periodic lattice,
//! on which a step across the seam also permutes the lanes. That lattice is then split among the
//! ranks, so halos are whole blocks, and ranks may hold unequal shares.
//!
//! A *stack* is not folded: each lane holds a small field of its own. That keeps the lanes full
//! when only a few links of each field are updated.
//!
//! Directions are numbered x, y, z, t = 0, 1, 2, 3.

mod decomposition;
mod field;
mod geometry;
mod halo;
mod layout;
mod memory;
mod random;
mod site_loop;
mod sum;
mod sweep;
mod table;
mod transfer;
mod unitarity;
mod view;

use std::sync::Arc;

pub use decomposition::Decomposition;
pub use field::{Field, Links, site_hash};
pub use geometry::{Coord, Size, check_size, coordinates, natural_index, volume};
pub use halo::Traffic;
pub use layout::{Block, Owned, Place, Site};
pub use random::{Address, LinkRandom, Purpose};
pub use site_loop::SiteKernel;
pub(crate) use sum::LaneSum;
pub use sum::Sum;
pub(crate) use sweep::in_order;
pub use sweep::{LinkSet, LinkUpdate, Sweep};
pub use table::{LaneTable, Row, RowSums, SiteTable};
pub use transfer::{Cargo, Spot, Transfer};
pub(crate) use view::Writer;
pub use view::{Spare, Star, Step, View, transverse};

use crate::comm::Comm;
use crate::simd::{Level, Real};

/// The reals on a site of a gauge field: two rows of each of four links.
pub const SITE_REALS: usize = 48;
use geometry::Colouring;
use halo::Halo;
use layout::Layout;

/// A periodic lattice as one rank of a group sees it, laid out for vectors of `T`.
pub struct Lattice<T> {
    layout: Layout,
    comm: Arc<Comm>,
    level: Level,
    /// Every block of this rank, in the order that suits the cache.
    blocks: Vec<Block>,
    /// The same in two parts: those that other ranks see, and the rest.
    zones: [Vec<Block>; 2],
    /// Those parts by colour.
    colours: Vec<[Vec<Block>; 2]>,
    /// The same by time coordinate.
    slices: Vec<Vec<Block>>,
    halo: Halo,
    precision: std::marker::PhantomData<T>,
}

impl<T: Real> Lattice<T> {
    /// Lays out this rank's share. `comm` and `level` must have the ranks and the lanes that
    /// `decomposition` was made for.
    pub fn new(decomposition: &Decomposition, comm: Arc<Comm>, level: Level) -> Arc<Self> {
        assert_eq!(volume(decomposition.fold), level.lanes::<T>(), "one box per lane");
        Self::with_copies(decomposition, comm, level, 1)
    }

    /// A stack of as many fields as there are lanes, held by this rank.
    pub fn stack(size: Size, level: Level) -> Arc<Self> {
        let whole = Decomposition { size, fold: [1; 4], grid: [1; 4] };
        Self::with_copies(&whole, Arc::new(Comm::solo()), level, level.lanes::<T>())
    }

    fn with_copies(
        decomposition: &Decomposition,
        comm: Arc<Comm>,
        level: Level,
        copies: usize,
    ) -> Arc<Self> {
        assert_eq!(volume(decomposition.grid), comm.size(), "one cell per rank");
        let layout = Layout::new(decomposition, comm.rank(), copies, size_of::<T>());
        let colouring = Colouring::of(decomposition.size);
        let blocks = layout.blocks();
        let mut colours = vec![[Vec::new(), Vec::new()]; colouring.count()];
        let (mut slices, mut zones) = (vec![Vec::new(); layout.cell[3]], [Vec::new(), Vec::new()]);
        for &block in &blocks {
            slices[layout.coordinate(block, 0)[3] - layout.origin[3]].push(block);
            let colour = colouring.colour(layout.coordinate(block, 0));
            let zone = usize::from(layout.is_interior(block));
            colours[colour][zone].push(block);
            zones[zone].push(block);
        }
        let halo = Halo::new(&layout, &colouring);
        Arc::new(Self {
            layout,
            comm,
            level,
            blocks,
            zones,
            colours,
            slices,
            halo,
            precision: Default::default(),
        })
    }

    /// A lattice held whole by this rank. The extents must be even and at least 4.
    pub fn local(size: Size, level: Level) -> Arc<Self> {
        let decomposition = Decomposition::for_grid(size, level.lanes::<T>(), [1; 4]);
        Self::new(&decomposition.expect("even extents fold"), Arc::new(Comm::solo()), level)
    }

    /// The same lattice on the same ranks, laid out for double precision.
    pub fn in_double(&self) -> Arc<Lattice<f64>> {
        let decomposition = Decomposition::for_grid(
            self.size(),
            self.level.lanes::<f64>(),
            self.layout.decomposition.grid,
        );
        Lattice::new(
            &decomposition.expect("fewer lanes leave larger boxes"),
            Arc::clone(&self.comm),
            self.level,
        )
    }

    /// How it is cut among lanes and ranks.
    pub fn decomposition(&self) -> &Decomposition {
        &self.layout.decomposition
    }

    /// The extents of the whole lattice.
    pub fn size(&self) -> Size {
        self.layout.decomposition.size
    }

    /// The number of sites of the whole lattice.
    pub fn volume(&self) -> usize {
        volume(self.size())
    }

    /// The number of independent fields in its lanes: 1, unless it is a stack.
    pub fn depth(&self) -> usize {
        self.layout.lanes() / volume(self.layout.decomposition.fold)
    }

    /// The ranks that share the lattice.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The CPU level that its kernels run at.
    pub fn level(&self) -> Level {
        self.level
    }

    /// Every block of this rank.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Those that hold sites of the time slice `t`, in some of their lanes.
    pub fn slice(&self, t: usize) -> &[Block] {
        let own = (t % self.layout.decomposition.reduced()[3]).wrapping_sub(self.layout.origin[3]);
        self.slices.get(own).map_or(&[], Vec::as_slice)
    }

    /// Whether the time slice `t` lies on other ranks than the one before it.
    pub fn changes_rank_at(&self, t: usize) -> bool {
        let cut = &self.layout.decomposition;
        cut.grid[3] > 1 && (0..cut.grid[3]).any(|k| cut.share(3, k).start == t % cut.reduced()[3])
    }

    /// The coordinates that this rank holds, in each direction.
    pub fn owned(&self) -> [Owned; 4] {
        self.layout.owned()
    }

    /// This rank's sites in natural order.
    pub fn sites(&self) -> impl Iterator<Item = (Coord, Place)> + '_ {
        self.layout.sites()
    }

    /// Where this rank keeps the site `x`, if it does.
    pub fn locate(&self, x: Coord) -> Option<Place> {
        self.layout.locate(x)
    }
}
