use lqflow::stats::{Observable, Weights, first_crossing};
use rand::RngExt;

use crate::support::{assert_agrees, assert_close, random};

/// Streams of unit variance with the autocorrelation `decay^t`.
fn autoregressive(seed: u64, decay: f64, streams: usize, length: usize) -> Vec<Vec<f64>> {
    let mut random = random(seed);
    let mut gaussian = move || (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
    let stream = |_| {
        let mut x = gaussian();
        let next = |_| {
            x = decay * x + (1.0 - decay * decay).sqrt() * gaussian();
            x
        };
        (0..length).map(next).collect()
    };
    (0..streams).map(stream).collect()
}

#[test]
fn tau_int_of_an_autoregressive_series_is_the_exact_one() {
    for (decay, streams) in [(0.0, 1), (0.8, 1), (0.95, 4)] {
        let analysis =
            Observable::mean(autoregressive(1, decay, streams, 100_000)).analyse().unwrap();
        let exact = (1.0 + decay) / (2.0 * (1.0 - decay));
        assert_close(analysis.tau_int, exact, 3.0 * analysis.tau_int_error);
        assert_close(analysis.error / (2.0 * exact / (streams * 100_000) as f64).sqrt(), 1.0, 0.05);
        assert!(analysis.reliable && analysis.tau_int_error < 0.05 * exact);
    }
}

/// Two slow chains that trade places nearly every step, so that `Gamma(1)` is negative.
#[test]
fn a_slow_tail_behind_an_alternation_is_found() {
    let (chains, mut random) = (autoregressive(1, 0.98, 2, 200_000), random(2));
    let mut current = 0;
    let sample = |step: usize| {
        current ^= usize::from(random.random_bool(0.9));
        chains[current][step] + if current == 0 { 1.5 } else { -1.5 }
    };
    let analysis = Observable::mean(vec![(0..200_000).map(sample).collect()]).analyse().unwrap();
    // The mean of the two chains, of variance 1/2 and tau_int 49.5, is nearly all of the error.
    assert_close(analysis.error / (49.5f64 / 200_000.0).sqrt(), 1.0, 0.15);
}

/// In each stream, `chains` autoregressive series take turns at random, as on the target of parallel tempering.
fn in_turns(seed: u64, decay: f64, [streams, chains, length]: [usize; 3]) -> Observable {
    let mut random = random(1000 + seed);
    let stream = |values: &[Vec<f64>]| {
        let turns = (0..length).map(|k| (k, random.random_range(0..chains)));
        turns.map(|(k, chain)| (values[chain][k], chain as f64)).unzip()
    };
    let (samples, turns) =
        autoregressive(seed, decay, streams * chains, length).chunks(chains).map(stream).unzip();
    Observable::mean(samples).given_by(turns)
}

#[test]
fn errors_of_chains_that_take_turns_cover_the_truth() {
    let covers = |seed: &u64| {
        let mean = in_turns(*seed, 0.98, [1, 9, 1000]);
        mean.value.abs() < mean.analyse().unwrap().error
    };
    assert_close((0..1000).filter(covers).count() as f64 / 1000.0, 0.683, 0.06);
}

#[test]
fn chains_that_take_turns_raise_no_false_alarm() {
    for seed in 0..50 {
        let slow = in_turns(seed, 0.99, [4, 16, 600]);
        assert!(!slow.streams_disagree() && slow.drift().is_none(), "{seed}");
    }
}

#[test]
fn many_short_chains_of_independent_samples_have_no_tail() {
    let errors = (0..40).map(|seed| in_turns(seed, 0.0, [32, 16, 200]).analyse().unwrap().error);
    assert_close(errors.sum::<f64>() / 40.0 * 6400f64.sqrt(), 1.0, 0.05);
}

#[test]
fn errors_cover_the_truth_two_times_in_three() {
    // For a Gaussian work of variance 1/4 and mean 1e6, the free energy is 1e6 - 1/8.
    let covers = |seed: &u64| {
        let mut works = autoregressive(*seed, 0.7, 2, 2000);
        works.iter_mut().flatten().for_each(|work| *work = 1e6 + 0.5 * *work);
        let free_energy = Weights::new(&works).free_energy();
        (free_energy.value - (1e6 - 0.125)).abs() < free_energy.analyse().unwrap().error
    };
    assert_close((0..400).filter(covers).count() as f64 / 400.0, 0.683, 0.07);
}

#[test]
fn weights_shift_a_gaussian_by_its_variance() {
    let works = autoregressive(1, 0.5, 2, 100_000);
    let weights = Weights::new(&works);
    assert_agrees(&weights.average(works), -1.0, 0.015);
    assert_agrees(&weights.effective_fraction(), (-1f64).exp(), 0.01);
    assert_close(weights.gaussian_fraction(), (-1f64).exp(), 0.01);
}

#[test]
fn short_constant_or_disagreeing_histories_are_unreliable() {
    let mut apart = autoregressive(1, 0.0, 2, 1000);
    apart[1].iter_mut().for_each(|sample| *sample += 5.0);
    for streams in [autoregressive(1, 0.99, 1, 300), vec![vec![0.1; 1000]], apart] {
        assert!(!Observable::mean(streams).analyse().unwrap().reliable);
    }
    assert!(Observable::mean(vec![vec![1.0]]).analyse().is_none());
}

#[test]
fn the_crossing_of_a_cubic_is_exact() {
    let grid = [0.0, 0.25, 0.5, 0.75, 1.0, 1.1];
    let (x, slope) = first_crossing(&grid, &grid.map(|x| x * x * x), 0.512).unwrap();
    assert_close(x, 0.8, 1e-12);
    assert_close(slope, 3.0 * 0.64, 1e-7);
    assert!(first_crossing(&grid, &grid, 2.0).is_none());
}

#[test]
fn drifts_and_disagreeing_streams_are_found_and_chance_is_not() {
    for seed in 0..100 {
        let mut streams = autoregressive(seed, 0.7, 3, 1000);
        let fair = Observable::mean(streams.clone());
        assert!(!fair.streams_disagree() && fair.drift().is_none(), "{seed}");
        let mut apart = streams.clone();
        apart[1].iter_mut().for_each(|sample| *sample += 1.0);
        assert!(Observable::mean(apart).streams_disagree(), "{seed}");
        streams.iter_mut().for_each(|stream| {
            (0..1000).for_each(|k| stream[k] += 5.0 * (-(k as f64) / 30.0).exp())
        });
        assert!(Observable::mean(streams).drift().is_some_and(|samples| samples >= 31), "{seed}");
    }
}

#[test]
fn copies_of_one_stream_count_once_when_pooled() {
    let stream = autoregressive(1, 0.5, 1, 1000).remove(0);
    let [alone, copied] = [1, 4]
        .map(|copies| Observable::mean(vec![stream.clone(); copies]).pooled(1).analyse().unwrap());
    assert_close(copied.error, alone.error, 1e-12);
}
