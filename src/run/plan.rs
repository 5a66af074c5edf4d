//! Which ranks hold which chains.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::lattice::{Decomposition, SITE_REALS, Size, volume};
use crate::sampler::{Method, SamplerKind};

/// The memory of a rank that copies may take while they wait for an evolution.
const WAITING_BYTES: usize = 512 << 20;

/// A set of consecutive ranks that share the lattices of some chains.
#[derive(Clone, Debug, PartialEq)]
pub struct Subgroup {
    /// Its ranks.
    pub ranks: Range<usize>,
    /// Its chains.
    pub chains: Range<usize>,
    /// How it splits a lattice.
    pub decomposition: Decomposition,
}

/// The subgroups of a job. Ranks beyond the last one are idle.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The subgroups.
    pub subgroups: Vec<Subgroup>,
    /// The ranks of the job.
    pub ranks: usize,
}

/// What is to be planned.
pub struct Planner {
    size: Size,
    lanes: usize,
    chains: usize,
    /// What the user has fixed.
    groups: Option<usize>,
    grid: Option<Size>,
    /// By number of ranks.
    splits: RefCell<HashMap<usize, Option<Decomposition>>>,
}

impl Planner {
    /// For `chains` lattices of extents `size`, in vectors of `lanes` lanes.
    pub fn new(size: Size, lanes: usize, chains: usize) -> Self {
        Self { size, lanes, chains, groups: None, grid: None, splits: RefCell::default() }
    }

    /// Fixes the number of subgroups, their grid of ranks, or both.
    pub fn with(self, groups: Option<usize>, grid: Option<Size>) -> Self {
        Self { groups, grid, ..self }
    }

    /// The plan that uses as many of `ranks` ranks as can be used. Each chain gets a subgroup of
    /// its own if there are enough ranks.
    pub fn plan(&self, ranks: usize) -> Result<Plan> {
        let refuse = |fault: String| Err(Error::Input(format!("parallel.{fault}")));
        if let Some(grid) = self.grid {
            if grid.contains(&0) || Decomposition::for_grid(self.size, self.lanes, grid).is_none() {
                return refuse(format!(
                    "grid: the lattice cannot be split {grid:?} and still fill its vectors; use fewer ranks in a direction, or leave the key out"
                ));
            }
            let needed = volume(grid).saturating_mul(self.groups.unwrap_or(1));
            if needed > ranks {
                return refuse(format!(
                    "grid: it needs {needed} ranks, but there are {ranks}; start more, or leave the key out"
                ));
            }
        }
        let most = self.chains.min(ranks);
        if self.groups.is_some_and(|groups| !(1..=most).contains(&groups)) {
            return refuse(format!(
                "groups: with {} chains on {ranks} ranks it must be from 1 to {most}",
                self.chains
            ));
        }
        let subgroups = (1..=ranks)
            .rev()
            .find_map(|used| self.using(used))
            .expect("one rank per subgroup always works");
        Ok(Plan { subgroups, ranks })
    }

    /// The nearest rank counts below and above `ranks` that leave no rank idle.
    pub fn better_counts(&self, ranks: usize) -> Vec<usize> {
        let fits = |&count: &usize| self.using(count).is_some();
        (1..ranks).rev().find(fits).into_iter().chain((ranks + 1..=2 * ranks).find(fits)).collect()
    }

    fn split(&self, ranks: usize) -> Option<Decomposition> {
        *self.splits.borrow_mut().entry(ranks).or_insert_with(|| match self.grid {
            Some(grid) => Decomposition::for_grid(self.size, self.lanes, grid)
                .filter(|_| volume(grid) == ranks),
            None => Decomposition::for_ranks(self.size, self.lanes, ranks),
        })
    }

    /// The fastest subgroups that have exactly `ranks` ranks between them, of at most two sizes.
    fn using(&self, ranks: usize) -> Option<Vec<Subgroup>> {
        let counts = match (self.groups, self.grid) {
            (Some(groups), _) => groups..=groups,
            (None, Some(_)) => 1..=self.chains.min(ranks),
            (None, None) if ranks >= self.chains => self.chains..=self.chains,
            (None, None) => 1..=ranks,
        };
        let mut best: Option<(f64, usize, usize, [Decomposition; 2])> = None;
        for count in counts.rev() {
            // The first `many` subgroups have `more` ranks, and the others `fewer`.
            for (fewer, many) in (1..=ranks / count)
                .rev()
                .flat_map(|fewer| (1..=count).map(move |many| (fewer, many)))
            {
                let left = ranks - fewer * (count - many);
                if !left.is_multiple_of(many) || many == count && fewer * count != ranks {
                    continue;
                }
                let Some((large, small)) = self.split(left / many).zip(self.split(fewer)) else {
                    continue;
                };
                let time = |group: usize, split: Decomposition| {
                    self.chains_of(group, count).len() as f64 * split.cost()
                };
                let slowest = time(0, large)
                    .max(time(many.min(count - 1), if many < count { small } else { large }));
                if best.is_none_or(|(fastest, ..)| slowest < fastest) {
                    best = Some((slowest, count, many, [large, small]));
                }
            }
        }
        let (_, count, many, splits) = best?;
        let mut next = 0;
        let subgroup = |group: usize| {
            let decomposition = splits[usize::from(group >= many)];
            let ranks = next..next + volume(decomposition.grid);
            next = ranks.end;
            Subgroup { ranks, chains: self.chains_of(group, count), decomposition }
        };
        Some((0..count).map(subgroup).collect())
    }

    /// The chains of one of `count` subgroups. The first ones take the remainder.
    fn chains_of(&self, group: usize, count: usize) -> Range<usize> {
        let start = |group: usize| group * (self.chains / count) + group.min(self.chains % count);
        start(group)..start(group + 1)
    }
}

impl Plan {
    /// Says that ranks stay idle, and names the `better` counts.
    pub(super) fn idleness(&self, better: &[usize]) -> String {
        let better: Vec<String> = better.iter().map(usize::to_string).collect();
        format!(
            "{} of {} ranks stay idle; none would with {} ranks",
            self.idle(),
            self.ranks,
            better.join(" or ")
        )
    }

    /// The rounds of `method` whose copies wait for each other: enough to give every lane of every
    /// rank a patch, as far as memory allows. They cannot pause between bridges, so there must be only one.
    pub(super) fn rounds_at_once<T>(&self, method: &Method) -> usize {
        let rounds = |subgroup: &Subgroup| {
            let (cut, copies) = (subgroup.decomposition, subgroup.chains.len() * method.population);
            let patches = volume(cut.fold) * subgroup.ranks.len();
            patches.min(WAITING_BYTES / (SITE_REALS * size_of::<T>() * cut.stored_sites())) / copies
        };
        let waits =
            method.kind == SamplerKind::Jarzynski && method.has_stacks() && method.rungs.len() == 2;
        self.subgroups.iter().filter(|_| waits).map(rounds).min().unwrap_or(1).max(1)
    }

    /// The number of ranks that hold no chain.
    pub fn idle(&self) -> usize {
        self.ranks - self.subgroups.last().map_or(0, |subgroup| subgroup.ranks.end)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alike = |a: &Subgroup, b: &Subgroup| {
            a.decomposition == b.decomposition && a.chains.len() == b.chains.len()
        };
        let describe = |run: &[Subgroup]| {
            let (ranks, [x, y, z, t]) = (run[0].ranks.len(), run[0].decomposition.grid);
            format!(
                "{} subgroup(s) of {ranks} rank(s) ({x}x{y}x{z}x{t}) with {} chain(s) each",
                run.len(),
                run[0].chains.len()
            )
        };
        formatter.write_str(
            &self.subgroups.chunk_by(alike).map(describe).collect::<Vec<_>>().join(", and "),
        )
    }
}
