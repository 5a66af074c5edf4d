//! How fast the couplings change along an evolution.

use serde::{Deserialize, Serialize};

use crate::stats::Observable;

/// A pilot records the work in this many equal parts of an evolution.
pub const SEGMENTS: usize = 16;

/// The fraction of the way from one rung to the next, at evenly spaced times from the start of an
/// evolution to its end. It is linear between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Protocol(Vec<f64>);

impl Default for Protocol {
    fn default() -> Self {
        Self(vec![0.0, 1.0])
    }
}

impl Protocol {
    /// `None` unless the `fractions` go from 0 to 1 and never fall.
    pub fn from_table(fractions: Vec<f64>) -> Option<Self> {
        let spans = fractions.first() == Some(&0.0) && fractions.last() == Some(&1.0);
        (spans && fractions.is_sorted()).then_some(Self(fractions))
    }

    /// The fraction after `step` of `steps`.
    pub fn at(&self, step: usize, steps: usize) -> f64 {
        let position = step * (self.0.len() - 1);
        let (knot, beyond) = (position / steps, (position % steps) as f64 / steps as f64);
        self.0.get(knot + 1).map_or(1.0, |next| self.0[knot] + beyond * (next - self.0[knot]))
    }

    /// The protocol that dissipates evenly, given the `works` of linear evolutions of `steps`
    /// steps, by segment and evolution.
    ///
    /// Near equilibrium a segment of width `d` that takes `n` steps adds `zeta d^2 / n` to the
    /// variance of the work. The sum is least when `n` follows the thermodynamic length
    /// `sqrt(zeta) d` (Sivak and Crooks, arXiv:1201.4166).
    pub fn even_dissipation(works: &[Vec<f64>], steps: usize) -> Self {
        let variance = |works: &Vec<f64>| Observable::mean(vec![works.clone()]).variance().value;
        let edge = |segment: usize| (segment * steps).div_ceil(SEGMENTS);
        // With fewer steps than segments, some are empty.
        let used: Vec<usize> = (0..SEGMENTS).filter(|&k| edge(k) < edge(k + 1)).collect();
        let width = |k: usize| (edge(k + 1) - edge(k)) as f64;
        let frictions: Vec<f64> = used.iter().map(|&k| variance(&works[k]) / width(k)).collect();
        let mut lengths = vec![0.0];
        for (position, &segment) in used.iter().enumerate() {
            // A pilot is short, so its variances are averaged with their neighbours'.
            let near = &frictions[position.saturating_sub(1)..used.len().min(position + 2)];
            let friction =
                (near.iter().sum::<f64>() + frictions[position]) / (near.len() + 1) as f64;
            lengths.push(lengths[position] + (friction.sqrt() + 1e-12) * width(segment));
        }
        let fraction = |knot: usize| {
            let length = lengths[used.len()] * knot as f64 / (2 * SEGMENTS) as f64;
            let position = lengths.partition_point(|&end| end <= length) - 1;
            let inside = (length - lengths[position]) / (lengths[position + 1] - lengths[position]);
            (edge(used[position]) as f64 + inside * width(used[position])) / steps as f64
        };
        Self((0..2 * SEGMENTS).map(fraction).chain([1.0]).collect())
    }
}
