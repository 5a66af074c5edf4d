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
    /// steps, by segment and evolution. Also returns the variance of the work that it will have.
    ///
    /// Near equilibrium a segment of width `d` that takes `n` steps adds `zeta d^2 / n` to the
    /// variance of the work. The sum is least when `n` follows the thermodynamic length
    /// `sqrt(zeta) d` (Sivak and Crooks, arXiv:1201.4166).
    pub fn even_dissipation(works: &[Vec<f64>], steps: usize) -> (Self, f64) {
        let edge = |segment: usize| (segment * steps).div_ceil(SEGMENTS) as f64 / steps as f64;
        // With fewer steps than segments, some are empty.
        let used = (0..SEGMENTS).filter(|&k| edge(k) < edge(k + 1));
        let (edges, frictions): (Vec<f64>, Vec<f64>) = used
            .map(|k| {
                (
                    edge(k + 1),
                    Observable::mean(vec![works[k].clone()]).variance().value
                        / (edge(k + 1) - edge(k)),
                )
            })
            .unzip();
        let metric = Metric::new(&edges, &frictions);
        (Self(metric.divide(2 * SEGMENTS)), metric.length().powi(2))
    }
}

/// The thermodynamic length along a way from 0 to 1, at the ends of its parts.
pub struct Metric(Vec<[f64; 2]>);

impl Metric {
    /// From the `ends` of the parts, and the square of the length per unit of the way in each.
    pub fn new(ends: &[f64], squares: &[f64]) -> Self {
        let mut points = vec![[0.0; 2]];
        for (part, &end) in ends.iter().enumerate() {
            // A pilot is short, so its variances are averaged with their neighbours'.
            let near = &squares[part.saturating_sub(1)..squares.len().min(part + 2)];
            let square = (near.iter().sum::<f64>() + squares[part]) / (near.len() + 1) as f64;
            let [start, length] = points[part];
            points.push([end, length + (square.sqrt() + 1e-12) * (end - start)]);
        }
        Self(points)
    }

    /// The length of the whole way.
    pub fn length(&self) -> f64 {
        self.0[self.0.len() - 1][1]
    }

    /// The fractions of the way, from 0 to 1, that cut it into `parts` of equal length.
    pub fn divide(&self, parts: usize) -> Vec<f64> {
        let fraction = |knot: usize| {
            let length = self.length() * knot as f64 / parts as f64;
            let after = self.0.partition_point(|point| point[1] <= length);
            let ([start, below], [end, above]) = (self.0[after - 1], self.0[after]);
            start + (end - start) * (length - below) / (above - below)
        };
        (0..parts).map(fraction).chain([1.0]).collect()
    }
}
