//! Summaries of made-up histories, whose results are known.

use std::path::Path;

use lqflow::io::History;
use lqflow::report::{CoreSeconds, Facts, Summary};
use lqflow::run::Input;
use lqflow::sampler::tables;
use rand::RngExt;

use crate::support::{assert_close, random};

const INPUT: &str = "lattice.size = 8\nladder.beta = [6, 6.1]\nmeasure.flow_end = 2";

/// Two chains that swap at random, with `t^2 E = 0.2 t` on average and the charges `q(step, chain)`.
fn summary(mut q: impl FnMut(usize, usize) -> f64) -> Summary {
    let method = Input::parse(INPUT, Path::new("."), &[]).unwrap().method();
    let (times, mut random, mut history) =
        (&method.measurement.times, random(1), History::default());
    for step in 1..=2000 {
        history.push(tables::MEASURE_STEP, &[], &[10.0 * step as f64]);
        for chain in if random.random() { [0, 1] } else { [1, 0] } {
            let (scale, charge) = (random.random_range(0.7..1.3), q(step, chain));
            let energies: Vec<f64> = times.iter().map(|t| 0.2 * scale / t.max(1e-9)).collect();
            history.push(tables::MEASURED_CHAIN, &[1, 2], &[chain as f64]);
            history.push(tables::ENERGY, &[1, 2, times.len()], &energies);
            history.push(tables::CHARGE, &[1, 2, times.len()], &vec![charge; times.len()]);
        }
    }
    let core_seconds =
        CoreSeconds { update: 1500.0, bridge: 500.0, measure: 9e9, ..Default::default() };
    Summary::new(
        &method,
        &history,
        Facts { steps: 20_000, fingerprint: String::new(), model: None, core_seconds },
    )
}

#[test]
fn independent_samples_give_t0_and_the_cost_of_one_of_them() {
    let mut random = random(2);
    let summary = summary(|_, _| random.random_range(-2..=2).into());
    let (t0, q2) = (summary.rungs[1].t0.unwrap(), summary.rungs[1].q2.unwrap());
    assert_close(t0.mean, 1.5, 4.0 * t0.error);
    assert_close(t0.error / (1.5 * (0.03f64 / 2000.0).sqrt()), 1.0, 0.1);
    assert_close(q2.mean, 2.0, 4.0 * q2.error);
    assert_close(q2.chain.unwrap().tau_int, 5.0, 1.0);
    assert_close(summary.cost_per_sample.unwrap().mean, 1.0, 0.2);
    assert!(q2.chain.unwrap().reliable && summary.warnings.is_empty());
}

#[test]
fn swaps_between_frozen_chains_do_not_pass_for_tunnelling() {
    let summary = summary(|step, chain| 2.0 * chain as f64 + 0.1 * (step as f64).sin());
    assert_eq!(summary.rungs[1].q_changes, Some(0));
    assert!(
        !summary.rungs[1].q2.unwrap().chain.unwrap().reliable && summary.cost_per_sample.is_none()
    );
    assert!(summary.warnings[1].contains("frozen"));
}
