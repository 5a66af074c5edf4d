//! Replacing the keys that are left to a pilot by numbers.

use super::keys::{Count, ProtocolKind};
use super::{BridgeKind, Input, MOST_RUNGS, MOST_STEPS};
use crate::error::{Error, Result};
use crate::sampler::{Method, Sampler, Tuner};

/// So that a number is short to read, and rounding on another CPU seldom changes it.
fn rounded(value: f64, unit: f64) -> f64 {
    let scale = 10f64.powf((2.0 - unit.log10().floor()).clamp(0.0, 12.0));
    (value * scale).round() / scale
}

impl Input {
    /// Whether any key is left to a pilot.
    pub(in crate::run) fn needs_tuning(&self) -> bool {
        self.ladder.rungs.is_some() || self.bridge.steps == Some(Count::Auto)
    }

    /// Plain swaps pay for more acceptance with more replicas; an evolution is cheap beside one.
    pub(super) fn acceptance(&self) -> f64 {
        self.sampler.acceptance.unwrap_or(if self.bridge.kind == BridgeKind::None {
            0.3
        } else {
            0.6
        })
    }

    /// The same input with what its pilots have found. The arguments are those of a [`Tuner`].
    pub(in crate::run) fn tuned(
        &self,
        start: &dyn Fn(&Method) -> Result<Sampler<f32>>,
        stopped: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let (mut tuned, wanted) = (self.clone(), self.acceptance());
        let too_many = |key: &str, most: usize| {
            Error::Input(format!(
                "{key}: it would take more than {most}; bring the ends of the ladder closer, or lower sampler.acceptance"
            ))
        };
        if let Some(count) = tuned.ladder.rungs.take() {
            let rungs = Tuner { method: &self.method(), wanted, start, stopped }
                .rungs(count.given(), MOST_RUNGS)?;
            let rungs = rungs.ok_or_else(|| too_many("ladder.rungs", MOST_RUNGS))?;
            let couplings =
                tuned.ladder.beta.as_mut().or(tuned.ladder.defect_beta.as_mut()).expect("a ladder");
            let spacing = (couplings[1] - couplings[0]).abs() / rungs.len() as f64;
            couplings.splice(
                1..1,
                rungs[1..rungs.len() - 1].iter().map(|rung| rounded(rung.defect_beta, spacing)),
            );
        }
        if self.bridge.steps == Some(Count::Auto) {
            let optimal = self.bridge.protocol == ProtocolKind::Optimal;
            let steps = Tuner { method: &tuned.method(), wanted, start, stopped }
                .steps(optimal, MOST_STEPS)?;
            if steps > MOST_STEPS {
                return Err(too_many("bridge.steps", MOST_STEPS));
            }
            tuned.bridge.steps = Some(Count::Given(steps));
        }
        Ok(tuned)
    }

    /// The same input with what was found for it earlier, as `tuned` has it.
    pub(in crate::run) fn tuned_like(&self, tuned: &Self) -> Self {
        let mut input = Self { ladder: tuned.ladder.clone(), ..self.clone() };
        input.bridge.steps = tuned.bridge.steps;
        input
    }
}
