//! Averages with the weights `exp(-W)`. Errors include the normalisation.

use super::Observable;

/// The weights of a set of samples.
pub struct Weights {
    /// `exp(least - W)`, by stream and sample, which cannot overflow.
    scaled: Vec<Vec<f64>>,
    least: f64,
    mean: Observable,
}

impl Weights {
    /// From the works, by stream and sample.
    pub fn new(works: &[Vec<f64>]) -> Self {
        let least = works.iter().flatten().copied().fold(f64::INFINITY, f64::min);
        let scaled: Vec<Vec<f64>> = works
            .iter()
            .map(|stream| stream.iter().map(|work| (least - work).exp()).collect())
            .collect();
        Self { mean: Observable::mean(scaled.clone()), scaled, least }
    }

    /// The weights in units of the largest, by stream and sample.
    pub fn scaled(&self) -> &[Vec<f64>] {
        &self.scaled
    }

    /// `<w O> / <w>`.
    pub fn average(&self, mut samples: Vec<Vec<f64>>) -> Observable {
        samples
            .iter_mut()
            .flatten()
            .zip(self.scaled.iter().flatten())
            .for_each(|(sample, weight)| *sample *= weight);
        let (weighted, norm) = (Observable::mean(samples), self.mean.value);
        let ratio = weighted.value / norm;
        Observable::derived(ratio, &[(1.0 / norm, &weighted), (-ratio / norm, &self.mean)])
    }

    /// `-ln <exp(-W)>`.
    pub fn free_energy(&self) -> Observable {
        Observable::derived(
            self.least - self.mean.value.ln(),
            &[(-1.0 / self.mean.value, &self.mean)],
        )
    }

    /// The weights of the `count` populations that the streams fall into: their members' means.
    pub fn pooled(&self, count: usize) -> Self {
        let mean = self.mean.pooled(count);
        let scaled = mean
            .fluctuations
            .iter()
            .map(|stream| stream.iter().map(|x| (x + mean.value).max(0.0)).collect())
            .collect();
        Self { scaled, least: self.least, mean }
    }

    /// The effective fraction that Gaussian works would have, if they spread like those below the
    /// mean. A sample that has missed the rare large weights overrates its own, but not this.
    pub fn gaussian_fraction(&self) -> f64 {
        let logarithms =
            self.scaled.iter().flatten().map(|weight| weight.max(f64::MIN_POSITIVE).ln());
        let deviations = Observable::mean(vec![logarithms.collect()]).fluctuations.concat();
        let squares: f64 = deviations.iter().map(|deviation| deviation.max(0.0).powi(2)).sum();
        (-2.0 * squares / deviations.len() as f64).exp()
    }

    /// The effective fraction of the samples, `<w>^2 / <w^2>`.
    pub fn effective_fraction(&self) -> Observable {
        let (mean, self_average) = (&self.mean, self.average(self.scaled.clone()));
        let fraction = mean.value / self_average.value;
        Observable::derived(
            fraction,
            &[(fraction / mean.value, mean), (-fraction / self_average.value, &self_average)],
        )
    }
}
