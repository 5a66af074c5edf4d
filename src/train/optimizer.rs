//! Adam in the eigenbasis of the gradients' second moments (SOAP, Vyas et al., arXiv:2409.11321).
//!
//! Staples of successive smearing passes are nearly parallel, and a good generator is a small
//! difference of them. Adam alone crawls along such valleys, so each group of parameters is
//! rotated first. The basis follows the running second moments by one QR iteration now and then.

use std::ops::Range;

use rayon::prelude::*;

const MOMENTUM_DECAY: f64 = 0.9;
const VARIANCE_DECAY: f64 = 0.99;

/// Steps between updates of a basis. Before the first of these, every step has one.
pub(super) const ROTATE_EVERY: usize = 20;

/// The state of one group of `n` parameters. Matrices are `n` rows of `n`.
struct Group {
    second_moments: Vec<f64>,
    /// Orthonormal rows.
    basis: Vec<f64>,
    momentum: Vec<f64>,
    /// Along each row of the basis.
    variance: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four running sums, so that the additions can overlap.
    let mut sums = [0.0; 4];
    let (a_fours, b_fours) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    for (a, b) in a_fours.0.iter().zip(b_fours.0) {
        (0..4).for_each(|k| sums[k] += a[k] * b[k]);
    }
    sums.iter().sum::<f64>() + a_fours.1.iter().zip(b_fours.1).map(|(a, b)| a * b).sum::<f64>()
}

fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

impl Group {
    fn new(n: usize) -> Self {
        let basis = (0..n * n).map(|k| f64::from(k / n == k % n)).collect();
        Self {
            second_moments: vec![0.0; n * n],
            basis,
            momentum: vec![0.0; n],
            variance: vec![0.0; n],
        }
    }

    fn step(&mut self, parameters: &mut [f64], gradient: &[f64], rate: f64) {
        let n = parameters.len();
        for ((row, momentum), &term) in
            self.second_moments.chunks_mut(n).zip(&mut self.momentum).zip(gradient)
        {
            *momentum += (1.0 - MOMENTUM_DECAY) * (term - *momentum);
            row.iter_mut().zip(gradient).for_each(|(moment, other)| {
                *moment += (1.0 - VARIANCE_DECAY) * (term * other - *moment)
            });
        }
        for (axis, variance) in self.basis.chunks(n).zip(&mut self.variance) {
            *variance += (1.0 - VARIANCE_DECAY) * (dot(axis, gradient).powi(2) - *variance);
            let step = dot(axis, &self.momentum) / (variance.sqrt() + 1e-12);
            add_scaled(parameters, -rate * step.clamp(-3.0, 3.0), axis);
        }
    }

    /// One step of orthogonal iteration, largest eigenvalue first.
    fn rotate(&mut self) {
        let n = self.momentum.len();
        let trace: f64 = self.second_moments.iter().step_by(n + 1).sum();
        if trace == 0.0 {
            return;
        }
        let mut images: Vec<(f64, f64, Vec<f64>)> = (self.basis.chunks(n).zip(&self.variance))
            .map(|(axis, &variance)| {
                let mut image: Vec<f64> =
                    self.second_moments.chunks(n).map(|row| dot(row, axis) / trace).collect();
                // The shift keeps the images independent when the moments are not of full rank.
                add_scaled(&mut image, 1e-9, axis);
                (dot(&image, axis), variance, image)
            })
            .collect();
        images.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.basis.clear();
        for (index, (_, variance, mut axis)) in images.into_iter().enumerate() {
            for earlier in self.basis.chunks(n).chain(self.basis.chunks(n)) {
                let overlap = dot(earlier, &axis);
                add_scaled(&mut axis, -overlap, earlier);
            }
            let length = dot(&axis, &axis).sqrt();
            self.basis.extend(axis.iter().map(|entry| entry / length));
            self.variance[index] = variance;
        }
    }
}

/// The optimiser's whole state.
pub(super) struct Optimizer {
    groups: Vec<Group>,
    pub(super) steps: usize,
}

impl Optimizer {
    /// For parameters that fall into consecutive `groups`.
    pub(super) fn new(groups: &[Range<usize>]) -> Self {
        Self { groups: groups.iter().map(|group| Group::new(group.len())).collect(), steps: 0 }
    }

    /// All real numbers of its state.
    pub(super) fn state(&mut self) -> impl Iterator<Item = &mut f64> {
        let parts = self.groups.iter_mut().flat_map(|group| {
            [&mut group.second_moments, &mut group.basis, &mut group.momentum, &mut group.variance]
        });
        parts.flatten()
    }

    /// Moves `parameters` downhill, by about `rate` along each axis.
    pub(super) fn step(&mut self, mut parameters: &mut [f64], mut gradient: &[f64], rate: f64) {
        self.steps += 1;
        let filled = |decay: f64| 1.0 - decay.powi(self.steps as i32);
        let rate = rate * filled(VARIANCE_DECAY).sqrt() / filled(MOMENTUM_DECAY);
        let rotate = self.steps.is_multiple_of(ROTATE_EVERY) || self.steps < ROTATE_EVERY;
        let mut tasks = Vec::new();
        for group in &mut self.groups {
            let own = ..group.momentum.len();
            tasks.push((group, parameters.split_off_mut(own), gradient.split_off(own)));
        }
        tasks.into_par_iter().for_each(|(group, parameters, gradient)| {
            let (parameters, gradient) =
                parameters.zip(gradient).expect("as many parameters as in the groups");
            group.step(parameters, gradient, rate);
            if rotate {
                group.rotate();
            }
        });
    }
}
