//! Signs that samples do not come from one stationary distribution. Each test takes its error from
//! a part of the data that the fault would not spoil, and asks for more than chance ever gives.

use super::Observable;

/// In standard errors. It is high, since a report makes dozens of these tests.
const SIGNIFICANCE: f64 = 5.0;

/// The fewest samples of a stream that are compared with the rest.
const LEAST_WINDOW: usize = 4;

fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

fn second_half(samples: &[f64]) -> &[f64] {
    &samples[samples.len() / 2..]
}

impl Observable {
    /// The variance of a mean of `n` samples, times `n`, from the fluctuations of a `part` of each
    /// stream about its own mean. `None` if they are too short to tell.
    fn variance_per_sample(&self, part: fn(&[f64]) -> &[f64]) -> Option<f64> {
        let centred = |stream: &Vec<f64>| {
            let centre = mean(part(stream));
            part(stream).iter().map(|sample| sample - centre).collect()
        };
        let within = Self::mean(self.fluctuations.iter().map(centred).collect())
            .given_by(self.chains.iter().map(|chains| part(chains).to_vec()).collect());
        within
            .analyse()
            .filter(|analysis| analysis.reliable)
            .map(|analysis| analysis.error.powi(2) * within.samples() as f64)
    }

    /// Whether the means of the streams lie further apart than their errors allow.
    pub fn streams_disagree(&self) -> bool {
        let streams: Vec<&[f64]> = self
            .fluctuations
            .iter()
            .map(Vec::as_slice)
            .filter(|stream| !stream.is_empty())
            .collect();
        let freedom = streams.len() as f64 - 1.0;
        freedom > 0.0
            && self.variance_per_sample(|stream| stream).is_some_and(|variance| {
                let squares: f64 =
                    streams.iter().map(|stream| stream.len() as f64 * mean(stream).powi(2)).sum();
                // The cube root of chi^2 is nearly Gaussian (Wilson and Hilferty).
                let spread = 2.0 / (9.0 * freedom);
                (squares / (variance * freedom)).cbrt()
                    > 1.0 - spread + SIGNIFICANCE * spread.sqrt()
            })
    }

    /// The longest start of the streams, in samples, whose mean differs from that of their second
    /// halves. The first half, quarter, eighth and so on are tried.
    pub fn drift(&self) -> Option<usize> {
        let longest = self.fluctuations.iter().map(Vec::len).max()?;
        let variance = self.variance_per_sample(second_half)?;
        let late: Vec<f64> =
            self.fluctuations.iter().flat_map(|stream| second_half(stream)).copied().collect();
        let differs = |&window: &usize| {
            let early: Vec<f64> = self
                .fluctuations
                .iter()
                .flat_map(|stream| &stream[..window.min(stream.len() / 2)])
                .copied()
                .collect();
            let error = (variance / early.len() as f64 + variance / late.len() as f64).sqrt();
            (mean(&early) - mean(&late)).abs() > SIGNIFICANCE * error
        };
        (1..usize::BITS)
            .map(|halvings| longest >> halvings)
            .take_while(|&window| window >= LEAST_WINDOW)
            .find(differs)
    }
}
