//! Summaries of made-up histories, whose results are known.

use std::path::Path;

use lqflow::io::History;
use lqflow::report::{Charge, CoreSeconds, Facts, Scales, Summary};
use lqflow::run::Input;
use lqflow::sampler::tables;
use rand::RngExt;

use crate::support::{assert_close, random};

/// Chains that trade rungs at random, with `t^2 E = 0.2 t` on average and the charges `q(step, chain)`.
fn summary(rungs: usize, mut q: impl FnMut(usize, usize) -> f64) -> Summary {
    let betas: Vec<f64> = (0..rungs).map(|rung| 6.0 + 0.1 * rung as f64).collect();
    let input = format!("lattice.size = 8\nladder.beta = {betas:?}\nmeasure.flow_end = 2");
    let method = Input::parse(&input, Path::new("."), &[]).unwrap().method();
    let (times, mut random, mut history) =
        (&method.measurement.times, random(1), History::default());
    for step in 1..=2000 {
        history.push(tables::MEASURE_STEP, &[], &[10.0 * step as f64]);
        for chain in (0..rungs).cycle().skip(random.random_range(0..rungs)).take(rungs) {
            let (scale, charge) = (random.random_range(0.7..1.3), q(step, chain));
            let energies: Vec<f64> = times.iter().map(|t| 0.2 * scale / t.max(1e-9)).collect();
            history.push(tables::PLAQUETTE, &[1, rungs], &[scale]);
            history.push(tables::MEASURED_CHAIN, &[1, rungs], &[chain as f64]);
            history.push(tables::ENERGY, &[1, rungs, times.len()], &energies);
            history.push(tables::CHARGE, &[1, rungs, times.len()], &vec![charge; times.len()]);
        }
    }
    let core_seconds =
        CoreSeconds { update: 1500.0, bridge: 500.0, measure: 9e9, ..Default::default() };
    Summary::new(&method, &[history], Facts { steps: 20_000, core_seconds, ..Facts::default() })
}

fn charge(summary: &Summary) -> &Charge {
    summary.rungs[1].charge.as_ref().unwrap()
}

#[test]
fn independent_samples_give_t0_and_the_cost_of_one_of_them() {
    let mut random = random(2);
    let summary = summary(2, |_, _| random.random_range(-2..=2).into());
    let (t0, q2) = (summary.rungs[1].scales.t0.unwrap(), charge(&summary).q2.unwrap());
    assert_close(t0.mean, 1.5, 4.0 * t0.error);
    assert_close(t0.error / (1.5 * (0.03f64 / 2000.0).sqrt()), 1.0, 0.1);
    // A straight line through zero has w0^2 = t0.
    let Scales { w0: Some(w0), a_fm: Some(spacing), .. } = summary.rungs[1].scales else {
        panic!("{summary}")
    };
    assert_close(w0.mean, t0.mean.sqrt(), 1e-6);
    assert_close(w0.error / w0.mean, t0.error / t0.mean / 2.0, 1e-6);
    assert_close(spacing.mean, 0.167 / t0.mean.sqrt(), 1e-12);
    // <Q^4> = 34/5, and the error of b2 follows from its linearisation over the five values.
    let b2 = charge(&summary).b2.unwrap();
    assert_close(b2.mean, -(6.8 - 12.0) / 24.0, 4.0 * b2.error);
    let linearised = [0.0f64, 1.0, 1.0, 4.0, 4.0]
        .map(|q2| (0.25 + 6.8 / 48.0) * (q2 - 2.0) - (q2 * q2 - 6.8) / 24.0);
    assert_close(
        b2.error / (linearised.iter().map(|x| x * x).sum::<f64>() / 10_000.0).sqrt(),
        1.0,
        0.1,
    );
    assert_close(charge(&summary).susceptibility.unwrap().mean, q2.mean / 4096.0, 1e-15);
    assert_close(q2.mean, 2.0, 4.0 * q2.error);
    assert_close(q2.chain.unwrap().tau_int, 5.0, 1.0);
    assert_close(summary.cost_per_sample.unwrap().mean, 1.0, 0.2);
    assert!(q2.chain.unwrap().reliable && summary.warnings.is_empty());
}

#[test]
fn swaps_between_frozen_chains_do_not_pass_for_tunnelling() {
    let summary = summary(2, |step, chain| 2.0 * chain as f64 + 0.1 * (step as f64).sin());
    assert_eq!(charge(&summary).q_changes, 0);
    assert!(
        !charge(&summary).q2.unwrap().chain.unwrap().reliable && summary.cost_per_sample.is_none()
    );
    assert!(summary.warnings[1].contains("frozen"));
}

#[test]
fn the_cost_of_too_short_a_history_is_doubted() {
    let summary = summary(2, |step, _| (step as f64 / 100.0).floor());
    assert!(!summary.cost_per_sample.unwrap().is_reliable());
}

#[test]
fn the_slow_charges_of_many_replicas_set_the_error_on_a_rung() {
    let (mut charges, mut random) = ([0.0; 16], random(2));
    let summary = summary(16, |step, chain| {
        if step == 1 || random.random_bool(0.01) {
            charges[chain] = random.random_range(-2..=2).into();
        }
        charges[chain]
    });
    // At a lag t, one sample in 16 is from the same chain, which has kept its charge with 0.99^t.
    let exact = 10.0 * (0.5 + 99.0 / 16.0);
    for estimate in [charge(&summary).q, charge(&summary).q2] {
        let tau_int = estimate.unwrap().tau_int().unwrap();
        assert_close(tau_int.mean, exact, 3.0 * tau_int.error);
    }
}
