//! The Gamma method (Wolff, hep-lat/0306017).
//!
//! A function of averages is held as its value and its linearised fluctuation in each sample. The
//! autocorrelation `Gamma(t)` of those, pooled over the streams, is summed up to the window that
//! balances the neglected tail against the noise: `tau_int = 1/2 + sum_t Gamma(t) / Gamma(0)`.

use std::collections::BTreeMap;

use num_complex::Complex64;
use rustfft::FftPlanner;

/// The assumed ratio of the slowest decay time to `tau_int`: Wolff's `S`.
const TAIL_RATIO: f64 = 2.0;

/// A history must be this many `tau_int` long for its error to be trusted.
const LEAST_LENGTH: f64 = 50.0;

/// The search for a slow tail stops at this many bins, or when whole bins hold less than this share
/// of the samples. It demands this many standard errors.
const LEAST_BINS: usize = 50;
const LEAST_BINNED: f64 = 0.75;
const TAIL_SIGNIFICANCE: f64 = 2.0;

/// An average over one or more streams, or a function of such averages.
#[derive(Clone, Debug)]
pub struct Observable {
    /// Its value.
    pub value: f64,
    /// By stream and sample. They are taken from the mean of all streams, so that streams which
    /// disagree show as a long autocorrelation.
    pub(super) fluctuations: Vec<Vec<f64>>,
    /// The chain that gave each sample. It is empty if each stream is one chain.
    pub(super) chains: Vec<Vec<f64>>,
}

/// The outcome of the Gamma method. Times are in samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Autocorrelation {
    /// The standard error of the value.
    pub error: f64,
    /// The integrated autocorrelation time; 1/2 for independent samples.
    pub tau_int: f64,
    /// Its standard error.
    pub tau_int_error: f64,
    /// Whether the samples vary, a window was found, and the history is long enough.
    pub reliable: bool,
}

impl Observable {
    fn new(value: f64, fluctuations: Vec<Vec<f64>>) -> Self {
        Self { value, fluctuations, chains: Vec::new() }
    }

    /// The mean of the samples of all `streams`.
    pub fn mean(mut streams: Vec<Vec<f64>>) -> Self {
        let count = streams.iter().map(Vec::len).sum::<usize>() as f64;
        let value = streams.iter().flatten().sum::<f64>() / count;
        streams.iter_mut().flatten().for_each(|sample| *sample -= value);
        Self::new(value, streams)
    }

    /// A function of observables of the same samples: its `value`, and its derivative with respect
    /// to each.
    pub fn derived(value: f64, derivatives: &[(f64, &Self)]) -> Self {
        let mut fluctuations: Vec<Vec<f64>> =
            derivatives[0].1.fluctuations.iter().map(|stream| vec![0.0; stream.len()]).collect();
        for (derivative, argument) in derivatives {
            let pairs =
                fluctuations.iter_mut().flatten().zip(argument.fluctuations.iter().flatten());
            pairs.for_each(|(sum, fluctuation)| *sum += derivative * fluctuation);
        }
        Self::new(value, fluctuations)
    }

    /// `self - other`.
    pub fn minus(&self, other: &Self) -> Self {
        Self::derived(self.value - other.value, &[(1.0, self), (-1.0, other)])
    }

    /// The variance of the samples of a mean.
    pub fn variance(&self) -> Self {
        Self::mean(
            self.fluctuations.iter().map(|stream| stream.iter().map(|x| x * x).collect()).collect(),
        )
    }

    /// The mean over each run of streams that leaves `count` of them. Streams that are correlated
    /// sample by sample must be pooled like this before they are analysed.
    pub fn pooled(&self, count: usize) -> Self {
        let pool = |members: &[Vec<f64>]| {
            let mean = |k: usize| {
                members.iter().map(|member| member[k]).sum::<f64>() / members.len() as f64
            };
            (0..members[0].len()).map(mean).collect()
        };
        let pools = self.fluctuations.chunks(self.fluctuations.len() / count);
        Self::new(self.value, pools.map(pool).collect())
    }

    /// Says which of the `chains` that take turns in a stream gave each sample, for the analysis.
    /// Functions of the result forget that.
    pub fn given_by(self, chains: Vec<Vec<f64>>) -> Self {
        Self { chains, ..self }
    }

    /// `tau_int` as a function of the window, from 0.
    pub fn tau_by_window(&self) -> Vec<f64> {
        let gamma = self.autocovariance();
        let partial = |sum: &mut f64, term: &f64| {
            *sum += term / gamma[0];
            Some(*sum)
        };
        gamma.iter().scan(-0.5, partial).collect()
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.fluctuations.iter().map(Vec::len).sum()
    }

    /// `Gamma(t)` up to half the longest stream.
    fn autocovariance(&self) -> Vec<f64> {
        let longest = self.fluctuations.iter().map(Vec::len).max().unwrap_or(0);
        let padded = (2 * longest).next_power_of_two();
        let transform = FftPlanner::new().plan_fft_forward(padded);
        let mut power = vec![Complex64::ZERO; padded];
        for stream in &self.fluctuations {
            let mut spectrum: Vec<Complex64> = stream.iter().map(Complex64::from).collect();
            spectrum.resize(padded, Complex64::ZERO);
            transform.process(&mut spectrum);
            power
                .iter_mut()
                .zip(spectrum)
                .for_each(|(power, amplitude)| *power += amplitude.norm_sqr());
        }
        transform.process(&mut power);
        let pairs = |lag: usize| {
            self.fluctuations.iter().map(|stream| stream.len().saturating_sub(lag)).sum::<usize>()
        };
        (0..=longest / 2).map(|lag| power[lag].re / (padded * pairs(lag)) as f64).collect()
    }

    /// The error and the autocorrelation time, given at least two samples.
    ///
    /// Among `n` chains that take turns, a sample resembles only one in `n` of those that follow it.
    /// That leaves a low, long tail, which a short history hides in its noise. So each chain's own
    /// samples are also analysed as a stream. That omits correlations between chains, so the larger
    /// error is taken.
    pub fn analyse(&self) -> Option<Autocorrelation> {
        let in_time = self.binned()?;
        let larger = self.by_chain().binned().filter(|found| found.error > in_time.error);
        let found = larger.unwrap_or(in_time);
        Some(Autocorrelation { reliable: found.reliable && in_time.reliable, ..found })
    }

    fn by_chain(&self) -> Self {
        let mut regrouped = BTreeMap::<_, Vec<f64>>::new();
        for (stream, (samples, chains)) in self.fluctuations.iter().zip(&self.chains).enumerate() {
            for (&sample, &chain) in samples.iter().zip(chains) {
                regrouped.entry((stream, chain as usize)).or_default().push(sample);
            }
        }
        Self::new(self.value, regrouped.into_values().collect())
    }

    /// A fast mode, such as replicas trading places, can close the window before a weak slow one is
    /// summed. Binning averages the fast mode away, so the samples are binned by 2, 4, 8, ... too,
    /// and a binned analysis takes over where it finds significantly more.
    fn binned(&self) -> Option<Autocorrelation> {
        let mut found = (self.samples() >= 2).then(|| self.windowed())?;
        let (plain, mut binned, count) = (found, self.in_pairs(), self.samples() as f64);
        for level in 1.. {
            let bins = binned.samples() as f64;
            let share = bins * 2f64.powi(level) / count;
            if binned.samples() < LEAST_BINS || share < LEAST_BINNED || plain.error == 0.0 {
                break;
            }
            let coarse = binned.windowed();
            let error = coarse.error * share.sqrt();
            let tau_int = plain.tau_int * (error / plain.error).powi(2);
            // With one bin in each stream there is no window, but their variance is still uncertain.
            let tau_int_error =
                tau_int * (coarse.tau_int_error / coarse.tau_int).max((2.0 / bins).sqrt());
            if tau_int - TAIL_SIGNIFICANCE * tau_int_error > found.tau_int {
                let reliable = coarse.reliable && count >= LEAST_LENGTH * tau_int;
                found = Autocorrelation { error, tau_int, tau_int_error, reliable };
            }
            binned = binned.in_pairs();
        }
        Some(found)
    }

    fn in_pairs(&self) -> Self {
        let halve = |stream: &Vec<f64>| {
            stream.chunks_exact(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect()
        };
        Self::new(self.value, self.fluctuations.iter().map(halve).collect())
    }

    fn windowed(&self) -> Autocorrelation {
        let (gamma, count) = (self.autocovariance(), self.samples() as f64);
        // Samples that differ only by rounding do not vary.
        if gamma[0] <= (1e-14 * self.value).powi(2) {
            return Autocorrelation {
                error: 0.0,
                tau_int: 0.5,
                tau_int_error: 0.0,
                reliable: false,
            };
        }
        let (mut sum, mut window, mut found) = (0.5, 0.0, gamma.len() == 1);
        for term in &gamma[1..] {
            window += 1.0;
            sum += term / gamma[0];
            let decay = TAIL_RATIO / ((2.0 * sum + 1.0) / (2.0 * sum - 1.0)).ln();
            found = sum <= 0.5 || (-window / decay).exp() < decay / (window * count).sqrt();
            if found {
                break;
            }
        }
        let sum = sum.max(0.5);
        // Both factors undo the bias from subtracting the sample's own mean.
        let tau_int = sum * (1.0 + (2.0 * window + 1.0) / count) / (1.0 + 1.0 / count);
        Autocorrelation {
            error: (2.0 * tau_int * gamma[0] * (1.0 + 1.0 / count) / count).sqrt(),
            tau_int,
            tau_int_error: 2.0 * sum * ((window + 0.5 - sum).abs() / count).sqrt(),
            reliable: found && count >= LEAST_LENGTH * tau_int,
        }
    }
}
