//! Watching a training: its figures over windows of epochs, its best parameters, and divergence.

use serde::{Deserialize, Serialize};

use super::Training;
use crate::error::{Error, Result};
use crate::io::History;
use crate::stats::{Observable, Weights};

/// A training has this many windows, unless they would be shorter than `LEAST_EPOCHS`.
const WINDOWS: usize = 20;
const LEAST_EPOCHS: usize = 20;

/// A window is *bad* if the flows add more than this many standard deviations of the work without
/// them, plus one, to the loss. This many bad windows in a row, or a bad last one, is divergence.
const BAD_EXCESS: f64 = 3.0;
const MOST_BAD: usize = 4;

/// The figures of one bridge over a window, from samples that the flow had not yet been fitted to.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The mean work: the divergence, up to the constant `Delta F`.
    pub loss: f64,
    /// The variance of the work.
    pub variance: f64,
    /// The variance of the work without the flow.
    pub variance_without: f64,
    /// The effective fraction of the samples.
    pub ess: f64,
}

/// The part of a [`Monitor`] that a checkpoint keeps as text.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) curves: History,
    /// By bridge: the works of the open window, the lowest loss relative to no flow, and the number
    /// of bad windows in a row.
    works: Vec<Vec<[f64; 2]>>,
    lowest: Vec<f64>,
    bad: Vec<usize>,
}

pub(super) struct Monitor {
    epochs: usize,
    pub(super) state: State,
    pub(super) best: Vec<Vec<f64>>,
}

impl Monitor {
    pub(super) fn new(training: &Training, bridges: usize, parameters: &[Vec<f64>]) -> Self {
        let state = State {
            curves: History::default(),
            works: vec![Vec::new(); bridges],
            lowest: vec![0.0; bridges],
            bad: vec![0; bridges],
        };
        Self { epochs: training.epochs, state, best: parameters.to_vec() }
    }

    /// Takes in the `works` and `gradients` of all bridges at `epoch`, counted from 1.
    pub(super) fn observe(
        &mut self,
        epoch: usize,
        works: &[[f64; 2]],
        gradients: &[f64],
        parameters: &[Vec<f64>],
    ) -> Result<Option<Vec<Window>>> {
        let bridges = self.state.bad.len();
        let diverged = |bridge: usize, cause: String| Err(Error::Diverged { bridge, epoch, cause });
        let by_bridge =
            works.chunks(works.len() / bridges).zip(gradients.chunks(gradients.len() / bridges));
        for (bridge, (works, gradient)) in by_bridge.enumerate() {
            if !works.as_flattened().iter().chain(gradient).all(|value| value.is_finite()) {
                return diverged(bridge, "the work or its gradient has overflowed".into());
            }
            self.state.works[bridge].extend(works);
        }
        let count = (self.epochs / LEAST_EPOCHS).clamp(1, WINDOWS);
        if epoch * count / self.epochs == (epoch - 1) * count / self.epochs {
            return Ok(None);
        }

        let mut windows = Vec::new();
        for bridge in 0..bridges {
            let works = std::mem::take(&mut self.state.works[bridge]);
            let [with, without] = [0, 1].map(|k| vec![works.iter().map(|work| work[k]).collect()]);
            let ess = Weights::new(&with).effective_fraction().value;
            let (with, without) = (Observable::mean(with), Observable::mean(without));
            let window = Window {
                loss: with.value,
                variance: with.variance().value,
                variance_without: without.variance().value,
                ess,
            };
            let excess = with.value - without.value;
            if excess < self.state.lowest[bridge] {
                self.state.lowest[bridge] = excess;
                let knots = parameters.len() / bridges;
                self.best[bridge * knots..][..knots]
                    .clone_from_slice(&parameters[bridge * knots..][..knots]);
            }
            let is_bad = excess > BAD_EXCESS * window.variance_without.sqrt() + 1.0;
            let bad = &mut self.state.bad[bridge];
            *bad = if is_bad { *bad + 1 } else { 0 };
            if *bad == MOST_BAD || is_bad && epoch == self.epochs {
                return diverged(
                    bridge,
                    format!("the loss is {excess:.1} above that of no flow at all"),
                );
            }
            windows.push(window);
        }
        let curves = &mut self.state.curves;
        curves.push("training/epoch", &[], &[epoch as f64]);
        for window in &windows {
            curves.push("training/loss", &[bridges], &[window.loss]);
            curves.push("training/work_variance", &[bridges], &[window.variance]);
            curves.push("training/ess", &[bridges], &[window.ess]);
        }
        Ok(Some(windows))
    }
}
