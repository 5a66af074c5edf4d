//! The loop of a run: thermalise, sample, save, report.

use std::time::{Duration, Instant};

use log::info;

use super::checkpoint::Checkpoint;
use super::clock::{Clock, Next};
use super::folder::Folder;
use super::input::Input;
use super::{Machine, Outcome, analysis, data, ensemble};
use crate::error::Result;
use crate::io::{H5Type, History};
use crate::lattice::{SITE_REALS, volume};
use crate::sampler::{Sampler, SamplerKind, tables};
use crate::simd::Real;

/// An evolution comes up this often to report its progress.
const SURFACE_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Run<'a, T> {
    input: &'a Input,
    machine: &'a Machine,
    folder: Folder,
    clock: Clock<'a>,
    sampler: Sampler<T>,
    checkpoint: Checkpoint,
    /// The rows that are saved, on rank 0, and those added since.
    history: History,
    rows: History,
    /// How many values `data.h5` was last written with.
    exported: usize,
}

impl<'a, T: Real + H5Type> Run<'a, T> {
    pub(super) fn new(
        (input, machine): (&'a Input, &'a Machine),
        folder: Folder,
        sampler: Sampler<T>,
        (checkpoint, history): (Checkpoint, History),
    ) -> Self {
        let clock = Clock::new(machine, &input.run);
        Self {
            input,
            machine,
            folder,
            clock,
            sampler,
            checkpoint,
            history,
            rows: History::default(),
            exported: 0,
        }
    }

    /// The steps done, with the part of one whose copies are still travelling.
    fn position(&self) -> f64 {
        self.checkpoint.state.step as f64 + self.sampler.travelled().map_or(0.0, |part| part - 1.0)
    }

    pub(super) fn finish(mut self, resumed: bool) -> Result<Outcome> {
        let (first, last) = (self.position(), (self.input.lead_in() + self.input.run.steps) as f64);
        // Saved fields always have a checkpoint beside them, which tells whose they are.
        let mut next = if !resumed && self.input.run.save_every.is_some() {
            Next::Save
        } else {
            Next::Continue
        };
        while self.position() < last && next != Next::Stop {
            if next == Next::Save {
                self.save(false)?;
            }
            next = self.step()?;
            self.clock.report(
                [first, self.position(), last].map(|position| self.effort(position)),
                &|| self.describe(),
            );
        }
        if !resumed || first < last {
            self.save(true)?;
        } else if self.machine.world.is_root() {
            self.export()?;
        }
        let finished = self.position() >= last;
        if !finished {
            info!("stopped after {} of {last} steps; run again to go on", self.position().floor());
        }
        let summary = self
            .machine
            .world
            .is_root()
            .then(|| analysis::report_run(&self.folder, self.checkpoint, self.history));
        Ok(Outcome { finished, summary: summary.transpose()? })
    }

    /// A measure of the time up to `position`, in which each step of an evolution counts as one.
    fn effort(&self, position: f64) -> f64 {
        let method = self.sampler.method();
        let evolves = method
            .anneal
            .as_ref()
            .filter(|anneal| method.kind == SamplerKind::Jarzynski && anneal.patch.is_none());
        let per_round =
            evolves.map_or(0, |anneal| anneal.steps * (method.rungs.len() - 1) * method.population);
        let (since, every) = (
            (position - self.input.run.thermalize as f64).max(0.0),
            self.input.bridge_every() as f64,
        );
        position + per_round as f64 * ((since / every).floor() + since.fract())
    }

    /// An update, then the bridges and the measurement if they are due. Both are counted from the
    /// end of the lead-in, during which bridges run unrecorded if they can change a chain or serve
    /// as a pilot. A step whose evolution pauses is taken up by the next call.
    fn step(&mut self) -> Result<Next> {
        let (input, state, world) = (self.input, &mut self.checkpoint.state, &self.machine.world);
        if !self.sampler.is_travelling() {
            state.step += 1;
            self.sampler.update(state.step);
        }
        let mut next = self.clock.next();
        let updating = self.clock.lap();

        let count = state.step as i64 - input.lead_in() as i64;
        let (sampling, kind) = (count > 0, self.sampler.method().kind);
        let due = |every: u64| count % every as i64 == 0;
        let (piloting, measure) = (
            !sampling && state.step > input.run.thermalize,
            sampling && due(input.measure_every()),
        );
        let keep = input.run.save_every.is_some_and(|every| sampling && due(every));
        self.sampler.hooks.keeper =
            keep.then(|| ensemble::keeper(input, &self.folder, count as u64));
        self.sampler.piloting = piloting;

        let mut measuring = 0.0;
        let crosses =
            kind != SamplerKind::Chain && (sampling || piloting || kind != SamplerKind::Jarzynski);
        if crosses && due(input.bridge_every()) {
            let rows = match (sampling, piloting) {
                (true, _) => &mut self.rows,
                (_, true) => &mut state.pilot,
                _ => &mut History::default(),
            };
            let start = Instant::now();
            let mut pause = || {
                next = self.clock.next();
                next != Next::Continue || world.any(start.elapsed() > SURFACE_EVERY)
            };
            let rounds = input.rounds();
            for round in 0..rounds {
                measuring +=
                    self.sampler.cross((state.step * rounds + round, measure), rows, &mut pause)?;
                if !self.sampler.is_travelling() {
                    // Rounds in a row are recorded as if they were evenly spaced.
                    let early =
                        (input.bridge_every() * (rounds - 1 - round)) as f64 / rounds as f64;
                    rows.push(tables::BRIDGE_STEP, &[], &[count as f64 - early]);
                }
            }
            measuring *= self.machine.cores as f64;
        }
        let done = !self.sampler.is_travelling();
        if done && piloting && count == 0 {
            self.sampler.catch_up(&mut state.pilot)?;
            let tuned = self.sampler.tuned_protocols(&std::mem::take(&mut state.pilot));
            state.protocols =
                tuned.map(|tuned| tuned.into_iter().map(|(protocol, _)| protocol).collect());
            state.protocols.iter().for_each(|protocols| self.sampler.follow(protocols));
        }
        let bridging = self.clock.lap() - measuring;

        if done && measure {
            self.rows.push(tables::MEASURE_STEP, &[], &[count as f64]);
            self.sampler.measure(&mut self.rows)?;
            measuring += self.clock.lap();
        }

        self.book([updating, bridging, measuring]);
        Ok(next)
    }

    /// Adds to the core-seconds of the present step.
    fn book(&mut self, [updating, bridging, measuring]: [f64; 3]) {
        let state = &mut self.checkpoint.state;
        let seconds = &mut state.core_seconds;
        seconds.total += updating + bridging + measuring;
        if state.step > self.input.lead_in() {
            seconds.update += updating;
            seconds.bridge += bridging;
            seconds.measure += measuring;
        } else {
            *(if self.sampler.piloting { &mut seconds.train } else { &mut seconds.thermalize }) +=
                updating + bridging;
        }
    }

    /// Rewrites `data.h5` and the list of saved fields. Not collective.
    fn export(&self) -> Result<()> {
        data::write(&self.checkpoint.input, &self.folder, self.sampler.method(), &self.history)?;
        ensemble::write_index(&self.folder, self.sampler.method(), &self.history)
    }

    /// Writes a checkpoint. Rewriting `data.h5` costs its length, so until the `last` time it is
    /// done only while that is less than the fields', or when the history has grown by a quarter.
    fn save(&mut self, last: bool) -> Result<()> {
        let rows =
            if self.sampler.piloting { &mut self.checkpoint.state.pilot } else { &mut self.rows };
        let measuring = self.sampler.catch_up(rows)? * self.machine.cores as f64;
        let bridging = self.clock.lap() - measuring;
        self.book([0.0, bridging, measuring]);

        let (world, rows) = (&self.machine.world, std::mem::take(&mut self.rows));
        self.checkpoint.write(&self.folder, &mut self.sampler, [&self.history, &rows], world)?;
        if world.is_root() {
            self.history.extend(&rows);
            let method = self.sampler.method();
            let values: usize = self.history.tables().map(|(_, table)| table.values().len()).sum();
            if last
                || values < method.chains() * volume(method.theory.size) * SITE_REALS
                || 4 * values >= 5 * self.exported
            {
                self.export()?;
                self.exported = values;
            }
        }
        world.barrier();
        self.clock.saved();
        let (seconds, saving) = (&mut self.checkpoint.state.core_seconds, self.clock.lap());
        seconds.io += saving;
        seconds.total += saving;
        Ok(())
    }

    /// Where the run is, its recent acceptance, and its latest charge on the target.
    fn describe(&self) -> String {
        const RECENT: usize = 10_000;
        let (step, input) = (self.checkpoint.state.step, self.input);
        let mut text = match step.checked_sub(input.lead_in()) {
            Some(count) => format!("step {count}/{}", input.run.steps),
            None if step > input.run.thermalize => {
                format!("pilot, step {}/{}", step - input.run.thermalize, input.pilot_steps())
            }
            None => format!("thermalising, step {step}/{}", input.run.thermalize),
        };
        let latest = |name: &'static str| {
            [&self.rows, &self.history]
                .into_iter()
                .filter_map(move |history| history.get(name))
                .flat_map(|table| table.values().iter().rev())
        };
        let accepted: Vec<f64> = latest(tables::ACCEPTED).take(RECENT).copied().collect();
        text.extend((!accepted.is_empty()).then(|| {
            format!(
                ", {:.0}% accepted",
                100.0 * accepted.iter().sum::<f64>() / accepted.len() as f64
            )
        }));
        text.extend(latest(tables::CHARGE).next().map(|q| format!(", Q = {q:.2}")));
        text
    }
}
