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

/// The variance of a mean of `n` samples, times `n`, from the fluctuations of each of `parts` about
/// its own mean. `None` if they are too short to tell.
fn variance_per_sample<'a>(parts: impl Iterator<Item = &'a [f64]>) -> Option<f64> {
    let centred = |part: &[f64]| {
        let centre = mean(part);
        part.iter().map(|sample| sample - centre).collect()
    };
    let within = Observable::mean(parts.map(centred).collect());
    within
        .analyse()
        .filter(|analysis| analysis.reliable)
        .map(|analysis| analysis.error.powi(2) * within.samples() as f64)
}

impl Observable {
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
            && variance_per_sample(streams.iter().copied()).is_some_and(|variance| {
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
        let halves = self.fluctuations.iter().map(|stream| &stream[stream.len() / 2..]);
        let (variance, late) =
            (variance_per_sample(halves.clone())?, halves.collect::<Vec<_>>().concat());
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
