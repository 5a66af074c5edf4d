//! Nested updates around a defect.
//!
//! Shell 0 is the links of the defect's plaquettes, and shell `k + 1` adds every link that shares a
//! plaquette with shell `k`. A change of the defect's coupling disturbs the outer shells less and
//! more slowly, so they are updated ever more rarely.

use crate::lattice::{Coord, Lattice, LinkSet, coordinates, natural_index, volume};
use crate::simd::Real;
use crate::theory::{Kind, Patch, Theory};

/// Each shell is updated this many times less often than the one inside it.
const RARER: usize = 3;

pub(super) struct Shells(Vec<LinkSet>);

impl Shells {
    /// As many as fit in `patch`, on a `stack` of such patches.
    pub(super) fn new<T: Real>(stack: &Lattice<T>, theory: &Theory, patch: Patch) -> Self {
        let link = |x: Coord, mu: usize| 4 * natural_index(patch.size(), x) + mu;
        let ahead = |x: Coord, mu: usize| std::array::from_fn(|d| x[d] + usize::from(d == mu));
        let mut plaquettes = Vec::new();
        for x in coordinates(patch.size()) {
            for (mu, nu) in (0..4).flat_map(|nu| (0..nu).map(move |mu| (mu, nu))) {
                let kind = patch.kind(theory, x, mu, nu);
                if kind != Kind::Absent {
                    let links =
                        [link(x, mu), link(x, nu), link(ahead(x, mu), nu), link(ahead(x, nu), mu)];
                    plaquettes.push((kind, links));
                }
            }
        }
        let mut inside = vec![false; 4 * volume(patch.size())];
        let grow = |_| {
            let before = inside.clone();
            for (kind, links) in &plaquettes {
                if *kind == Kind::Defect || links.iter().any(|&link| before[link]) {
                    links.iter().for_each(|&link| inside[link] = true);
                }
            }
            LinkSet::new(stack, |x, mu| inside[link(x, mu)] && patch.surrounds(x, mu))
        };
        Self((0..=(patch.extent - patch.defect_size) / 2).map(grow).collect())
    }

    /// The shell that is due at `step`, counted from 0.
    pub(super) fn due(&self, step: usize) -> &LinkSet {
        let due = |&shell: &usize| (step + 1).is_multiple_of(RARER.pow(shell as u32));
        &self.0[(0..self.0.len()).rfind(due).unwrap_or(0)]
    }
}
