//! Choosing the rungs of a ladder and the steps of an evolution, from pilots on a small lattice.
//!
//! The work is taken to be Gaussian. Its mean is then half its variance `v`, a swap is accepted with
//! probability `erfc(sqrt(v / 8))`, and the effective fraction of weights is `exp(-v)`. Near a
//! defect `v` does not depend on the volume; on a beta ladder it is proportional to it.

use log::warn;

use super::{Method, Sampler, SamplerKind, tables};
use crate::bridge::{Anneal, Metric, Protocol, SEGMENTS};
use crate::error::{Error, Result};
use crate::io::History;
use crate::lattice::volume;
use crate::observe::Measurement;
use crate::stats::Observable;
use crate::theory::{Rung, Theory};
use crate::update::Update;

/// No input has this seed. One seed for all makes jobs that differ in theirs agree, and so merge.
const SEED: u64 = 1 << 63;

const THERMALIZE: u64 = 80;

/// The rounds of swaps that measure the thermodynamic length, to 2%.
const SWAP_ROUNDS: u64 = 150;

/// The evolutions of a pilot, which give their variance to 15%, and the steps between them.
const EVOLUTIONS: u64 = 96;
const EVOLVE_EVERY: u64 = 2;

/// The steps of the first pilot, on the whole lattice and on a patch.
const FIRST_STEPS: [usize; 2] = [48, 486];

/// On a patch, longer evolutions feel slower modes, and the variance falls only as this power of
/// the steps.
const PATCH_POWER: f64 = 0.8;

/// The variance of one entry of a table that a pilot has written.
fn variance(rows: &History, name: &str, index: &[usize]) -> f64 {
    let works = rows.get(name).expect("the pilot has crossed its bridges").column(index);
    Observable::mean(vec![works]).variance().value
}

/// Tunes a method.
pub struct Tuner<'a> {
    /// The method.
    pub method: &'a Method,
    /// The acceptance that is wanted or, under `jarzynski`, the effective fraction.
    pub wanted: f64,
    /// Starts the sampler of a pilot. Collective.
    pub start: &'a dyn Fn(&Method) -> Result<Sampler<f32>>,
    /// Whether to give up. Collective.
    pub stopped: &'a dyn Fn() -> bool,
}

impl Tuner<'_> {
    /// The variance of the work that gives what is wanted.
    fn wanted_variance(&self) -> f64 {
        if self.method.kind == SamplerKind::Jarzynski {
            return -self.wanted.ln();
        }
        let halve = |[low, high]: [f64; 2], _| match (low + high) / 2.0 {
            middle if libm::erfc((middle / 8.0).sqrt()) > self.wanted => [middle, high],
            middle => [low, middle],
        };
        (0..50).fold([0.0, 100.0], halve)[1]
    }

    /// One stream of the method on a lattice with `margin` sites beside the defect, or on 8^4, and
    /// the factor by which the variance of the work is larger on the real one.
    fn small(&self, margin: usize) -> (Method, f64) {
        let (theory, patch) =
            (self.method.theory, self.method.anneal.as_ref().and_then(|anneal| anneal.patch));
        let extent = if theory.defect_size > 0 {
            theory.defect_size.next_multiple_of(2) + margin
        } else {
            8
        };
        let size =
            theory.size.map(|full| full.min(extent.max(patch.map_or(0, |patch| patch.extent))));
        let method = Method {
            rungs: self.method.rungs.clone(),
            update: Update { heatbath: 1, overrelax: 2 },
            measurement: Measurement::default(),
            seed: SEED,
            ..Method::chain(Theory { size, ..theory }, self.method.rungs[0])
        };
        (
            method,
            if theory.defect_size > 0 {
                1.0
            } else {
                volume(theory.size) as f64 / volume(size) as f64
            },
        )
    }

    /// Thermalises `method`, and then does so many `rounds`, one `every` few steps.
    fn pilot(&self, method: &Method, [rounds, every]: [u64; 2]) -> Result<(Sampler<f32>, History)> {
        let (mut sampler, mut rows) = ((self.start)(method)?, History::default());
        sampler.piloting = true;
        for step in 1..=THERMALIZE + rounds * every {
            if (self.stopped)() {
                return Err(Error::Stopped);
            }
            sampler.update(step);
            if step > THERMALIZE && (step - THERMALIZE).is_multiple_of(every) {
                sampler.cross((step, false), &mut rows, &mut || false)?;
            }
        }
        sampler.catch_up(&mut rows)?;
        Ok((sampler, rows))
    }

    /// Rungs from the first to the last of the method at equal thermodynamic lengths: `count` of
    /// them, or as many as plain swaps need. `None` if that is more than `most`. Collective.
    pub fn rungs(&self, count: Option<usize>, most: usize) -> Result<Option<Vec<Rung>>> {
        let (small, scale) = self.small(4);
        let (first, last) = (small.rungs[0], small.rungs[small.rungs.len() - 1]);
        let edges: Vec<f64> = (0..=SEGMENTS).map(|k| k as f64 / SEGMENTS as f64).collect();
        let rungs = edges.iter().map(|&fraction| first.towards(last, fraction)).collect();
        let (_, rows) =
            self.pilot(&Method { kind: SamplerKind::Exchange, rungs, ..small }, [SWAP_ROUNDS, 1])?;
        let square = |bridge: usize| {
            let variance = |name| variance(&rows, name, &[0, bridge]);
            scale
                * (variance(tables::FORWARD_WORK) + variance(tables::BACKWARD_WORK))
                * SEGMENTS.pow(2) as f64
        };
        let metric = Metric::new(&edges[1..], &(0..SEGMENTS).map(square).collect::<Vec<_>>());
        let count = count.unwrap_or(
            ((metric.length() / self.wanted_variance().sqrt()).ceil() as usize).clamp(1, most) + 1,
        );
        Ok((count <= most).then(|| {
            metric
                .divide(count - 1)
                .into_iter()
                .map(|fraction| first.towards(last, fraction))
                .collect()
        }))
    }

    /// The steps that the evolutions of the method need, if they take the `optimal` protocol or else
    /// their own. More than `most` are not tried. Collective.
    pub fn steps(&self, optimal: bool, most: usize) -> Result<usize> {
        let anneal = self.method.anneal.as_ref().expect("an evolution");
        let (small, scale) = self.small(6);
        let (patched, protocol) = (
            anneal.patch.is_some(),
            if optimal { Protocol::default() } else { anneal.protocol.clone() },
        );
        let excess = |steps: usize| {
            let anneal = Some(Anneal { steps, protocol: protocol.clone(), ..anneal.clone() });
            let method = Method { kind: SamplerKind::Jarzynski, anneal, ..small.clone() };
            let (sampler, rows) = self.pilot(&method, [EVOLUTIONS, EVOLVE_EVERY])?;
            let tuned = sampler.tuned_protocols(&rows).expect("the pilot has evolved");
            let variance = |name, index: &[usize]| variance(&rows, name, index);
            // The parts of an evolution tell what the optimal protocol will save.
            let variances = tuned.iter().enumerate().map(|(bridge, &(_, least))| {
                let parts: f64 =
                    (0..SEGMENTS).map(|part| variance(tables::PROFILE, &[0, bridge, part])).sum();
                variance(tables::FORWARD_WORK, &[0, bridge])
                    * if optimal && least < parts { least / parts } else { 1.0 }
            });
            let variance = match self.method.kind {
                SamplerKind::Exchange => 2.0 * variances.fold(0.0, f64::max),
                SamplerKind::Metropolis => 2.0 * variances.sum::<f64>(),
                _ => variances.sum(),
            };
            Result::Ok(scale * variance / self.wanted_variance())
        };
        let power = if patched { PATCH_POWER } else { 1.0 };
        let needed = |steps: usize, excess: f64| {
            ((steps as f64 * excess.powf(1.0 / power)).ceil() as usize).max(1)
        };
        let first = FIRST_STEPS[usize::from(patched)];
        let before = excess(first)?;
        let guess = needed(first, before);
        if !patched || guess > most || (first / 2..=4 * first).contains(&guess) {
            return Ok(guess);
        }
        // A far extrapolation is made again from nearer by.
        let second = guess.div_ceil(2);
        let after = excess(second)?;
        // No number of steps removes the variance that comes from the frozen rim of the patch.
        if second > first && after > before * (first as f64 / second as f64).powf(power / 2.0) {
            warn!(
                "sampler.acceptance is out of reach, since more steps hardly help in this patch; raise bridge.patch, or make it 0"
            );
            return Ok(second);
        }
        Ok(needed(second, after))
    }
}
