//! A theory on a lattice: its couplings, and the sums of plaquettes that make its action.

use std::sync::Arc;

use super::{Couplings, Kind, Rung, Theory};
use crate::lattice::{
    Block, Coord, LaneTable, Lattice, Links, Site, SiteKernel, SiteTable, Spare, Star, Sum, View,
    transverse,
};
use crate::simd::{Lanes, Real};
use crate::su3::Su3;

/// Sums of `Re tr U_p / 3` by kind. Couplings multiply them only afterwards, in `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traces {
    /// Over the plaquettes whose coupling is `beta`, those on an open boundary counting half.
    pub bulk: f64,
    /// Over the defect.
    pub defect: f64,
    /// The part of both that lies in the planes of space.
    pub spatial: f64,
}

impl Traces {
    /// The action.
    pub fn action(&self, rung: Rung) -> f64 {
        -(rung.beta * self.bulk + rung.defect_beta * self.defect)
    }

    /// The mean plaquette, given [`Plaquettes::counts`].
    pub fn mean(&self, counts: &Self) -> f64 {
        (self.bulk + self.defect) / (counts.bulk + counts.defect)
    }
}

/// The kind of every plaquette of a lattice.
pub struct Plaquettes<T> {
    lattice: Arc<Lattice<T>>,
    /// In column `6 * direction + side`.
    kinds: SiteTable<[Kind; 24]>,
    /// The weights of a plaquette in [`Traces::bulk`] and [`Traces::defect`].
    weights: [LaneTable<T>; 2],
    defect_blocks: Vec<Block>,
    counts: Traces,
}

impl<T: Real> Plaquettes<T> {
    /// Lays out `theory`. Collective.
    pub fn new(lattice: &Arc<Lattice<T>>, theory: &Theory) -> Self {
        assert_eq!(lattice.size(), theory.size);
        Self::with_kinds(lattice, |x, mu, nu| theory.kind(x, mu, nu))
    }

    /// Lays out a theory given by a function like [`Theory::kind`]. Collective.
    pub fn with_kinds(
        lattice: &Arc<Lattice<T>>,
        kind: impl Fn(Coord, usize, usize) -> Kind,
    ) -> Self {
        let size = lattice.size();
        let kinds = SiteTable::new(lattice, |x| {
            let mut row = [Kind::Absent; 24];
            for mu in 0..4 {
                for side in [0, 2, 4] {
                    let nu = transverse(mu, side);
                    let mut behind = x;
                    behind[nu] = x[nu].checked_sub(1).unwrap_or(size[nu] - 1);
                    row[6 * mu + side] = kind(x, mu, nu);
                    row[6 * mu + side + 1] = kind(behind, mu, nu);
                }
            }
            row
        });
        let parts = [Rung { beta: 1.0, defect_beta: 0.0 }, Rung { beta: 0.0, defect_beta: 1.0 }];
        let mut counts = [Sum::default(); 3];
        for (x, _) in lattice.sites() {
            let kinds = PLANES.map(|(mu, side)| kind(x, mu, transverse(mu, side)));
            for (count, part) in counts.iter_mut().zip(parts) {
                count.add_term(kinds.iter().map(|kind| kind.coupling(part)).sum());
            }
            counts[2]
                .add_term(kinds[..3].iter().map(|kind| kind.coupling(Rung::uniform(1.0))).sum());
        }
        Sum::across(lattice.comm(), &mut counts);
        Self {
            lattice: Arc::clone(lattice),
            weights: parts
                .map(|part| kinds.values(24, |kinds, column| kinds[column].coupling(part))),
            defect_blocks: kinds.blocks_with(lattice, |kinds| {
                PLANES.iter().any(|(mu, side)| kinds[6 * mu + side] == Kind::Defect)
            }),
            counts: Traces {
                bulk: counts[0].value(),
                defect: counts[1].value(),
                spatial: counts[2].value(),
            },
            kinds,
        }
    }

    /// The lattice.
    pub fn lattice(&self) -> &Arc<Lattice<T>> {
        &self.lattice
    }

    /// The traces of a field of unit matrices.
    pub fn counts(&self) -> &Traces {
        &self.counts
    }

    /// The staple weights `beta_p / 3`.
    pub fn couplings(&self, rung: Rung) -> Couplings<T> {
        // An evolution needs new ones at every step.
        let weights = Kind::ALL.map(|kind| kind.coupling(rung) / 3.0);
        Couplings(self.kinds.values(24, |kinds, column| weights[kinds[column] as usize]))
    }

    /// The same on a stack whose first fields are on these `rungs`.
    pub fn stack_couplings(&self, rungs: &[Rung]) -> Couplings<T> {
        Couplings(self.kinds.values_by_lane(24, |kinds, column, lane| {
            kinds[column].coupling(rungs[lane % rungs.len()]) / 3.0
        }))
    }

    /// The sums over all plaquettes. Collective.
    pub fn traces(&self, links: &Links<T>) -> Traces {
        self.stack_traces(links)[0]
    }

    /// The same for each field of a stack.
    pub fn stack_traces(&self, links: &Links<T>) -> Vec<Traces> {
        self.traces_on(self.lattice.blocks(), links)
    }

    /// The mean plaquette. Collective.
    pub fn mean(&self, links: &Links<T>) -> f64 {
        self.traces(links).mean(&self.counts)
    }

    /// `S_to - S_from` of each field of a stack, or of the only one. Between rungs of one `beta` it
    /// visits only the defect. Collective.
    pub fn action_changes(&self, links: &Links<T>, from: Rung, to: Rung) -> Vec<f64> {
        let blocks = if from.beta == to.beta { &self.defect_blocks } else { self.lattice.blocks() };
        let change =
            Rung { beta: to.beta - from.beta, defect_beta: to.defect_beta - from.defect_beta };
        self.traces_on(blocks, links).iter().map(|traces| traces.action(change)).collect()
    }

    fn traces_on(&self, blocks: &[Block], links: &Links<T>) -> Vec<Traces> {
        let kernel = TraceKernel { links: links.view(), weights: &self.weights };
        let totals = self.lattice.totals(blocks, &kernel).into_iter();
        totals
            .map(|[bulk, defect, spatial]| Traces {
                bulk: bulk / 3.0,
                defect: defect / 3.0,
                spatial: spatial / 3.0,
            })
            .collect()
    }
}

/// Each of the six planes once, as a direction and a forward side. Those of space come first.
const PLANES: [(usize, usize); 6] = [(0, 0), (0, 2), (1, 0), (0, 4), (1, 2), (2, 0)];

struct TraceKernel<'a, T> {
    links: View<'a, T, 12>,
    weights: &'a [LaneTable<T>; 2],
}

impl<T: Real> SiteKernel<T, 3> for TraceKernel<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 3] {
        let mut sums = [V::zero(); 3];
        for plane in 0..6 {
            let (mu, side) = PLANES[plane];
            if plane == 3 {
                sums[2] = sums[0] + sums[1];
            }
            let trace = plaquette_trace::<V>(&self.links.star(site, mu), side);
            for part in 0..2 {
                sums[part] =
                    trace.mul_add(self.weights[part].row(site).get(6 * mu + side), sums[part]);
            }
        }
        sums
    }
}

/// `Re tr U_p` on a forward side, as the overlap of the two ways to its far corner.
#[inline(always)]
fn plaquette_trace<V: Lanes>(star: &Star<'_, V::Real, 12>, side: usize) -> V {
    let spare = &mut Spare::default();
    let [a, b, c] = star.legs::<V>(side, spare);
    let along_first = Su3::from_reals(&star.link()).mul(&Su3::from_reals(c));
    let across_first = Su3::from_reals(a).mul(&Su3::from_reals(b));
    along_first.matrix().dot(&across_first.matrix())
}
