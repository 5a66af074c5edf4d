//! Exactness. Fields are measured right after the bridges, before an update can hide a bias, and
//! the flows are crude ones, so that much depends on the acceptance or the weights.

use std::sync::Arc;

use lqflow::comm::Comm;
use lqflow::flow::{Model, Patch};
use lqflow::io::History;
use lqflow::lattice::Lattice;
use lqflow::report::{Estimate, Facts, Summary};
use lqflow::sampler::{Method, Sampler, SamplerKind, tables};
use lqflow::simd::Level;
use lqflow::stats::Observable;
use lqflow::theory::{Rung, Theory};
use lqflow::update::Update;

use crate::naive::{strong_coupling_ln_z, strong_coupling_plaquette};
use crate::support::{architecture, assert_agrees, assert_close, random_model};

pub fn method(kind: SamplerKind, rungs: &[Rung]) -> Method {
    let update = Update { heatbath: 1, overrelax: 0 };
    Method {
        kind,
        rungs: rungs.to_vec(),
        update,
        streams: 2,
        ..Method::chain(Theory::periodic([4; 4]), rungs[0])
    }
}

/// With `cross` false, the chains never meet.
pub fn sample(method: &Method, model: Option<&Model>, cross: bool, steps: u64) -> History {
    let lattice = Lattice::<f32>::local(method.theory.size, Level::detect());
    let mut sampler =
        Sampler::new(method, &Arc::new(Comm::solo()), Some((lattice, 0..method.chains())));
    model.inspect(|model| sampler.use_model(model));
    for chain in sampler.chains().iter_mut().filter(|_| method.kind == SamplerKind::Metropolis) {
        chain.links = crate::support::hot(method.theory.size, Level::detect(), chain.number as u64);
    }
    let mut history = History::default();
    for step in 1..=steps + 100 {
        let rows = if step > 100 { &mut history } else { &mut History::default() };
        sampler.update(step);
        if cross {
            rows.push(tables::BRIDGE_STEP, &[], &[step as f64]);
            sampler.cross((step, true), rows, &mut || false).unwrap();
        }
        rows.push(tables::MEASURE_STEP, &[], &[step as f64]);
        sampler.measure(rows).unwrap();
    }
    history
}

pub fn summarize(method: &Method, history: &History) -> Summary {
    Summary::new(method, std::slice::from_ref(history), Facts::default())
}

#[track_caller]
pub fn assert_estimates(found: Option<Estimate>, expected: f64, largest_error: f64) {
    let found = found.unwrap();
    assert!(found.error <= largest_error, "the error {} is above {largest_error}", found.error);
    assert_close(found.mean, expected, 4.0 * found.error);
}

/// Swaps must be common, and `<exp(-W_forward - W_backward)> = 1` over the proposals.
pub fn check_swaps(method: &Method, history: &History) {
    for (bridge, summary) in summarize(method, history).bridges.iter().enumerate() {
        assert!((0.3..0.8).contains(&summary.acceptance.unwrap().mean), "{summary:?}");
        let work = |name: &str, stream: usize| history.get(name).unwrap().column(&[stream, bridge]);
        let weights = |stream| {
            let pairs = work(tables::FORWARD_WORK, stream)
                .into_iter()
                .zip(work(tables::BACKWARD_WORK, stream));
            pairs.map(|(forward, backward)| (-forward - backward).exp()).collect()
        };
        assert_agrees(&Observable::mean((0..method.streams).map(weights).collect()), 1.0, 0.06);
    }
}

#[test]
fn exchange_in_beta_leaves_every_rung_exact() {
    for (betas, learned) in [([0.5, 0.7, 0.9], true), ([0.5, 0.6, 0.7], false)] {
        let method = method(SamplerKind::Exchange, &betas.map(Rung::uniform));
        let model =
            learned.then(|| random_model(architecture(None, None), &method.rungs, 0.7..1.0));
        let history = sample(&method, model.as_ref(), true, 1500);
        for rung in summarize(&method, &history).rungs {
            assert_estimates(rung.plaquette, strong_coupling_plaquette(rung.beta.unwrap()), 1.5e-4);
        }
        check_swaps(&method, &history);
    }
}

#[test]
fn exchange_on_a_defect_leaves_every_rung_as_its_plain_chain() {
    let rungs = [0.0, 1.3, 2.6].map(|defect_beta| Rung { beta: 2.6, defect_beta });
    let mut method = method(SamplerKind::Exchange, &rungs);
    method.theory.defect_size = 1;
    let patch = Patch { extent: 4, defect_size: 1 };
    let model = random_model(architecture(Some(1), Some(patch)), &rungs, -0.05..0.2);
    let history = sample(&method, Some(&model), true, 1000);
    check_against_plain_chains(&method, &history, 0.004);
    check_swaps(&method, &history);
}

/// The plaquettes on all rungs must be those of chains that never meet.
pub fn check_against_plain_chains(method: &Method, history: &History, largest_error: f64) {
    let apart = Method {
        seed: 2,
        kind: SamplerKind::Exchange,
        anneal: None,
        population: 1,
        streams: 2,
        ..method.clone()
    };
    let plain = summarize(&apart, &sample(&apart, None, false, 4000));
    for (rung, plain) in summarize(method, history).rungs.iter().zip(&plain.rungs) {
        for (found, expected) in
            [(rung.plaquette, plain.plaquette), (rung.defect_plaquette, plain.defect_plaquette)]
        {
            let (found, expected) = (found.unwrap(), expected.unwrap());
            assert_estimates(
                Some(Estimate { error: found.error.hypot(expected.error), ..found }),
                expected.mean,
                largest_error,
            );
        }
    }
}

#[test]
fn jarzynski_weights_give_the_exact_free_energy_and_plaquette() {
    for (betas, learned) in [([1.0, 0.8, 0.6], true), ([0.8, 0.83, 0.86], false)] {
        let method = method(SamplerKind::Jarzynski, &betas.map(Rung::uniform));
        let model =
            learned.then(|| random_model(architecture(None, None), &method.rungs, 0.9..1.2));
        let summary = summarize(&method, &sample(&method, model.as_ref(), true, 1500));
        for (pair, bridge) in summary.rungs.windows(2).zip(&summary.bridges) {
            let [lower, upper] = [0, 1].map(|k| strong_coupling_plaquette(pair[k].beta.unwrap()));
            assert_estimates(
                bridge.delta_f,
                256.0
                    * (strong_coupling_ln_z(betas[0])
                        - strong_coupling_ln_z(pair[1].beta.unwrap())),
                0.04,
            );
            assert_estimates(pair[1].plaquette, upper, 4e-4);
            assert_estimates(bridge.plaquette_difference, upper - lower, 3e-4);
        }
        // Correlated ensembles: the difference is known better than either term.
        assert!(
            summary.bridges[0].plaquette_difference.unwrap().error
                < 0.7 * summary.rungs[0].plaquette.unwrap().error
        );
    }
}

#[test]
fn direct_sampling_is_exact_with_and_without_updates() {
    for heatbath in [0, 1] {
        let mut method = method(SamplerKind::Metropolis, &[0.0, 0.15, 0.3].map(Rung::uniform));
        method.update.heatbath = heatbath;
        let model = random_model(architecture(None, None), &method.rungs, 0.65..0.8);
        let summary = summarize(&method, &sample(&method, Some(&model), true, 2500));
        assert!(summary.rungs[0].plaquette.is_none());
        assert_estimates(summary.rungs[2].plaquette, strong_coupling_plaquette(0.3), 3e-4);
        assert_estimates(summary.bridges[1].delta_f, -256.0 * strong_coupling_ln_z(0.3), 0.03);
        assert!((0.3..0.8).contains(&summary.bridges[1].acceptance.unwrap().mean), "{summary}");
    }
}
