//! The ranks of a job, and what they have.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use log::warn;

use super::{Plan, Planner};
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::lattice::{Decomposition, Lattice, Spot, volume};
use crate::sampler::{Method, Sampler, SamplerKind, Team};
use crate::simd::{Level, Real};

/// How far a run or a training has got.
pub struct Progress<'a> {
    /// The fraction that is done.
    pub fraction: f64,
    /// The time that the rest will take.
    pub left: Option<Duration>,
    /// Says in a few words where it is.
    pub describe: &'a dyn Fn() -> String,
}

/// The ranks of a job, and what they agree on.
pub struct Machine {
    /// All ranks.
    pub world: Arc<Comm>,
    /// The CPU level that all of them have.
    pub level: Level,
    /// The threads of all ranks.
    pub cores: usize,
    /// When the job began.
    pub start: Instant,
    /// Set, on any rank, to have a run save its state and stop.
    pub stop: Arc<AtomicBool>,
    /// Called after every step.
    pub progress: Box<dyn Fn(&Progress<'_>)>,
}

impl Machine {
    /// The ranks of `world`, each with its rayon threads, and with vectors of at most `bits` bits.
    pub fn new(world: Arc<Comm>, bits: usize) -> Self {
        let level = Level::detect();
        let level = level.at_most(world.min(level.bits().min(bits)));
        let mut cores = [rayon::current_num_threads() as i64];
        world.sum(&mut cores);
        Self {
            world,
            level,
            cores: cores[0] as usize,
            start: Instant::now(),
            stop: Arc::default(),
            progress: Box::new(|_| ()),
        }
    }

    /// Makes bad input that any rank has found the result of all ranks, so that they end together.
    /// Other errors are returned at once.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let message = match &result {
            Ok(_) => None,
            Err(Error::Input(message)) => Some(message.as_str()),
            Err(_) => return result,
        };
        self.world.first(message).map_or(result, |message| Err(Error::Input(message)))
    }

    /// Plans the ranks, and says if any stay idle.
    pub(super) fn plan(&self, planner: &Planner) -> Result<Plan> {
        let plan = planner.plan(self.world.size())?;
        if plan.idle() > 0 {
            warn!("{}", plan.idleness(&planner.better_counts(plan.ranks)));
        }
        Ok(plan)
    }

    /// The lattice of this rank's subgroup, and the chains on it. Collective.
    pub(super) fn share<T: Real>(&self, plan: &Plan) -> Option<(Arc<Lattice<T>>, Range<usize>)> {
        let own =
            plan.subgroups.iter().position(|subgroup| subgroup.ranks.contains(&self.world.rank()));
        let comm = Arc::new(self.world.split(own.unwrap_or(plan.subgroups.len())));
        let own = &plan.subgroups[own?];
        Some((Lattice::new(&own.decomposition, comm, self.level), own.chains.clone()))
    }

    /// Starts cold chains of `method` as `plan` lays them out. Collective.
    pub(super) fn sampler<T: Real>(&self, method: &Method, plan: &Plan) -> Sampler<T> {
        let mut sampler = Sampler::new(method, &self.world, self.share(plan));
        sampler.rounds_at_once = plan.rounds_at_once::<T>(method);
        if method.kind == SamplerKind::Exchange
            && (1..method.rungs.len()).contains(&method.flowed_rungs().len())
        {
            self.team(plan, method.rungs.len()).into_iter().for_each(|team| sampler.join(team));
        }
        sampler
    }

    /// The subgroups that share streams of so many `rungs` with this rank's, if there are others.
    /// Collective.
    fn team<T: Real>(&self, plan: &Plan, rungs: usize) -> Option<Team<T>> {
        let rank = self.world.rank();
        let mut teams =
            plan.subgroups.chunk_by(|subgroup, _| !subgroup.chains.end.is_multiple_of(rungs));
        let members = teams
            .find(|team| team.iter().any(|subgroup| subgroup.ranks.contains(&rank)))
            .filter(|team| team.len() > 1);
        let spread = members.map(|team| {
            let (size, first) = (team[0].decomposition.size, team[0].ranks.start);
            let ranks = team[team.len() - 1].ranks.end - first;
            Spot::origin(Decomposition::for_at_most(size, self.level.lanes::<T>(), ranks), first)
        });
        let own =
            spread.filter(|spread| rank < spread.first_rank + volume(spread.decomposition.grid));
        let comm = Arc::new(self.world.split(own.map_or(plan.ranks, |own| own.first_rank)));
        let (members, spread) = members.zip(spread)?;
        let homes = members.iter().flat_map(|own| {
            own.chains.clone().map(|_| Spot::origin(own.decomposition, own.ranks.start))
        });
        Some(Team {
            chains: members[0].chains.start..members[members.len() - 1].chains.end,
            homes: homes.collect(),
            spread,
            lattice: own.map(|own| Lattice::new(&own.decomposition, comm, self.level)),
        })
    }
}
