//! What makes an input impossible. Each message names the key and the fix.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{BridgeKind, Count, FlowTime, Input, MOST_RUNGS, MOST_STEPS, ProtocolKind};
use crate::bridge::Protocol;
use crate::error::{Error, Result};
use crate::flow::{Architecture, Model};
use crate::lattice::check_size;
use crate::observe::{Measurement, Stepping};
use crate::sampler::SamplerKind;
use crate::theory::{Boundary, DefectShape};
use crate::train::Training;

fn refuse(key: &str, fault: impl Display) -> Result<()> {
    Err(Error::Input(format!("{key}: {fault}")))
}

fn require(holds: bool, key: &str, fault: impl Display) -> Result<()> {
    if holds { Ok(()) } else { refuse(key, fault) }
}

fn within<T: PartialOrd + Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    require(
        range.contains(&value),
        key,
        format!("it must be from {} to {}, but is {value}", range.start(), range.end()),
    )
}

impl Input {
    pub(super) fn check(&self) -> Result<()> {
        check_size(self.lattice.size.size()).or_else(|fault| refuse("lattice.size", fault))?;
        self.check_ladder()?;
        self.check_sampler()?;
        self.check_measurement()?;
        self.check_evolution()?;
        self.check_tuning()?;
        within("run.streams", self.run.streams, 1..=65536)?;
        within("run.thermalize", self.run.thermalize, 0..=1 << 40)?;
        within("run.steps", self.run.steps, 0..=1 << 40)?;
        if self.bridge.kind.has_layers() {
            within("train.steps", self.train.steps.unwrap_or(1), 1..=10_000)?;
            within("train.knots", self.train.knots.unwrap_or(1), 1..=64)?;
            within("train.batch", self.train.batch, 1..=4096)?;
            within("train.epochs", self.train.epochs, 1..=100_000_000)?;
            within("train.learning_rate", self.train.learning_rate, 0.0..=1000.0)?;
            self.check_architecture(&self.architecture(None))?;
        }
        Ok(())
    }

    fn check_ladder(&self) -> Result<()> {
        let beta = self.lattice.beta;
        beta.map_or(Ok(()), |beta| within("lattice.beta", beta, 0.0..=1000.0))?;
        require(
            beta.is_some() || self.ladder.beta.is_some(),
            "lattice.beta",
            "give the coupling, as in beta = 6.0",
        )?;
        let (key, couplings) = match (&self.ladder.beta, &self.ladder.defect_beta) {
            (Some(_), Some(_)) => {
                return refuse("ladder", "give either beta or defect_beta, not both");
            }
            (Some(couplings), None) => ("ladder.beta", couplings),
            (None, Some(couplings)) => ("ladder.defect_beta", couplings),
            (None, None) => {
                let fault = "this sampler needs a ladder: give ladder.beta or ladder.defect_beta";
                return require(self.sampler.kind == SamplerKind::Chain, "sampler.kind", fault);
            }
        };
        require(
            (2..=MOST_RUNGS).contains(&couplings.len()),
            key,
            format!("give from 2 to {MOST_RUNGS} rungs"),
        )?;
        couplings.iter().try_for_each(|&coupling| within(key, coupling, 0.0..=1000.0))?;
        let last = couplings[couplings.len() - 1];
        if let Some(beta) = beta.filter(|&beta| beta != last) {
            let or = if self.ladder.beta.is_some() { ", or leave lattice.beta out" } else { "" };
            return refuse(
                key,
                format!(
                    "the last rung is the target, but it is {last} and lattice.beta is {beta}; end it on {beta}{or}"
                ),
            );
        }
        if self.ladder.defect_beta.is_some() {
            let directions = if self.lattice.defect_shape == DefectShape::Ball { 4 } else { 3 };
            let widest = self.lattice.size.size()[..directions].iter().copied().min().unwrap_or(0);
            let size = self.defect_size();
            require(
                (1..=widest).contains(&size),
                "lattice.defect_size",
                format!(
                    "a defect of {size} does not fit in the lattice; make it from 1 to {widest}"
                ),
            )?;
            require(
                self.lattice.boundary == Boundary::Periodic,
                "lattice.boundary",
                "a defect ladder needs \"periodic\"",
            )?;
        }
        Ok(())
    }

    fn check_sampler(&self) -> Result<()> {
        let (kind, update) = (self.sampler.kind, self.update);
        within("sampler.every", self.bridge_every(), 1..=1 << 40)?;
        within("sampler.rounds", self.rounds(), 1..=1000)?;
        let local = self.sampler.local.unwrap_or(0);
        within("sampler.local", local, 0..=1_000_000)?;
        let fault =
            "it needs a site on each side of the defect, in a patch of at most 16^4; make it 0";
        require(local == 0 || self.local().is_some(), "sampler.local", fault)?;
        within("update.heatbath", update.heatbath, 0..=10_000)?;
        within("update.overrelax", update.overrelax, 0..=10_000)?;
        // Overrelaxation alone is not ergodic, and only the heatbath projects links back on SU(3).
        let independent = kind == SamplerKind::Metropolis;
        let fault = "it must be at least 1; only metropolis can do without, and then with update.overrelax = 0";
        require(
            update.heatbath > 0 || independent && update.overrelax == 0,
            "update.heatbath",
            fault,
        )?;
        let from_haar = self.ladder.beta.as_ref().is_some_and(|ladder| ladder[0] == 0.0);
        let fault = "metropolis draws proposals from the Haar measure, so start this ladder at 0, or use sampler.kind = \"exchange\"";
        require(from_haar || !independent, "ladder.beta", fault)
    }

    fn check_evolution(&self) -> Result<()> {
        within("sampler.population", self.population(), 1..=4096)?;
        if self.sampler.resample == Some(true) {
            require(self.population() > 1, "sampler.population", "resampling needs at least 2")?;
            let fault =
                "it happens between rungs, or between steps on the whole lattice; add a rung";
            require(self.can_resample(), "sampler.resample", fault)?;
        }
        if let Some(size) = self.vacuum_size() {
            check_size(size).or_else(|fault| refuse("lattice.vacuum_size", fault))?;
            require(
                self.lattice.boundary == Boundary::Periodic,
                "lattice.boundary",
                "the pressure needs \"periodic\"",
            )?;
        }
        let Some(anneal) = self.anneal() else { return Ok(()) };
        within("bridge.steps", anneal.steps, 1..=MOST_STEPS)?;
        within("bridge.gain", anneal.gain, 0.0..=10.0)?;
        require(self.update.heatbath > 0, "update.heatbath", "an evolution needs at least 1")?;
        if let ProtocolKind::Table(fractions) = &self.bridge.protocol {
            require(
                Protocol::from_table(fractions.clone()).is_some(),
                "bridge.protocol",
                "the fractions must go from 0 to 1 and never fall",
            )?;
        }
        let Some(patch) = anneal.patch.filter(|_| !self.bridge.kind.has_layers()) else {
            return Ok(());
        };
        patch.check().map_err(|fault| {
            Error::Input(format!("bridge.{fault}; 0 anneals the whole lattice"))
        })?;
        within("bridge.patch", patch.extent, 0..=self.shortest_extent())
    }

    fn check_tuning(&self) -> Result<()> {
        within("sampler.acceptance", self.acceptance(), 0.01..=0.99)?;
        let layers = self.bridge.kind.has_layers() && self.bridge.steps == Some(Count::Auto);
        require(!layers, "bridge.steps", "\"auto\" is for \"anneal\"; give a number")?;
        let Some(count) = self.ladder.rungs else { return Ok(()) };
        require(
            self.rungs().len() == 2,
            "ladder.rungs",
            "it places the rungs between two ends, so give only those",
        )?;
        let plain = self.bridge.kind == BridgeKind::None;
        require(
            plain || count != Count::Auto,
            "ladder.rungs",
            "\"auto\" is for plain swaps; give a number, or leave it out",
        )?;
        within("ladder.rungs", count.given().unwrap_or(2), 2..=MOST_RUNGS)
    }

    fn check_measurement(&self) -> Result<()> {
        within("measure.every", self.measure_every(), 1..=1 << 40)?;
        let in_step = self.sampler.kind != SamplerKind::Jarzynski
            || self.measure_every().is_multiple_of(self.bridge_every());
        let fault = format!(
            "jarzynski measures the copies it sends, so make it a multiple of sampler.every = {}",
            self.bridge_every()
        );
        require(in_step, "measure.every", fault)?;
        if let Some(every) = self.run.save_every {
            let fault = format!(
                "measured fields are saved, so make it a multiple of measure.every = {}",
                self.measure_every()
            );
            require(
                every > 0 && every.is_multiple_of(self.measure_every()),
                "run.save_every",
                fault,
            )?;
        }
        within(
            "measure.wilson_loops",
            self.measure.wilson_loops,
            0..=Measurement::largest_loop(&self.theory()),
        )?;
        let key = if self.measure.flow_time == FlowTime::T0 {
            "measure.flow_end"
        } else {
            "measure.flow_time"
        };
        within(key, self.flow_end(), Stepping::TIMES)?;
        self.measure
            .flow_step
            .map_or(Ok(()), |step| within("measure.flow_step", step, Stepping::STEPS))
    }

    /// Checks that flows of `architecture` can be trained and applied.
    pub(in crate::run) fn check_architecture(&self, architecture: &Architecture) -> Result<()> {
        let training = self.training(architecture, None).size;
        if let Some(patch) = architecture.patch {
            let shortest = self.shortest_extent();
            let fault = format!(
                "a flow needs a site on each side of the defect; make it at most {}",
                shortest - 2
            );
            require(patch.defect_size + 2 <= shortest, "lattice.defect_size", fault)?;
            let fault = format!(
                "a patch of {0}^4 does not fit in it; make every extent at least {0}, or use a smaller bridge.patch",
                patch.extent
            );
            require(patch.extent <= shortest, "lattice.size", &fault)?;
            require(training.iter().all(|&extent| patch.extent <= extent), "train.size", &fault)?;
        }
        check_size(training).or_else(|fault| refuse("train.size", fault))?;
        architecture.check().map_err(|fault| Error::Input(format!("bridge.{fault}")))
    }

    /// Checks that `model`, which `key` names, has the architecture that this input asks for.
    pub(in crate::run) fn check_model(&self, key: &str, model: &Model) -> Result<()> {
        let (has, wanted) = (
            model.description.architecture,
            self.architecture(Some(&model.description.architecture)),
        );
        let ladder = |architecture: &Architecture| match architecture.patch {
            Some(patch) => {
                format!("a defect ladder with lattice.defect_size = {}", patch.defect_size)
            }
            None => "a beta ladder".to_owned(),
        };
        let advice = format!("use another model, or leave {key} out to train one");
        let alike = Training::defect_shape_of(&model.description) == self.lattice.defect_shape;
        require(alike, key, format!("the model is for another lattice.defect_shape; {advice}"))?;
        require(
            ladder(&has) == ladder(&wanted),
            key,
            format!("the model is for {}, not for {}; {advice}", ladder(&has), ladder(&wanted)),
        )?;
        require(
            has == wanted,
            key,
            format!("the model has {has}, but the input asks for {wanted}; {advice}"),
        )?;
        self.check_architecture(&has)
    }
}
