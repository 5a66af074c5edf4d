//! The parts of parallel tempering on boundary conditions, and the tuning of samplers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use lqflow::bridge::{Anneal, Local, Protocol};
use lqflow::comm::Comm;
use lqflow::flow::Patch;
use lqflow::io::History;
use lqflow::lattice::{Address, Lattice, Purpose, coordinates};
use lqflow::sampler::{Method, Sampler, SamplerKind, tables};
use lqflow::simd::Level;
use lqflow::theory::{DefectShape, Plaquettes, Rung};
use serde_json::Value;

use crate::naive::Naive;
use crate::sampler::{check_against_plain_chains, check_swaps, method, sample};
use crate::support::{Sandbox, assert_close, estimate, hot, physics};

const PATCH: Patch = Patch { extent: 4, defect_size: 1 };

#[test]
fn a_translation_moves_every_link() {
    let (size, shift) = ([4, 6, 10, 8], [3, 0, 7, 5]);
    let mut links = hot::<f32>(size, Level::detect(), 1);
    let before = Naive::of(&links);
    links.translate(shift);
    let after = Naive::of(&links);
    for (x, mu) in coordinates(size).flat_map(|x| (0..4).map(move |mu| (x, mu))) {
        let moved = std::array::from_fn(|d| (x[d] + shift[d]) % size[d]);
        assert_eq!(after.link(moved, mu), before.link(x, mu));
    }
}

fn on_a_defect(couplings: &[f64]) -> Method {
    let beta = couplings[couplings.len() - 1];
    let rungs: Vec<_> = couplings.iter().map(|&defect_beta| Rung { beta, defect_beta }).collect();
    let mut method = method(SamplerKind::Exchange, &rungs);
    (method.theory.defect_size, method.streams) = (1, 4);
    method
}

/// The target is never updated, so all that it holds has come across a bridge.
fn sample_by_swaps_alone(method: &Method, steps: u64) -> History {
    let lattice = Lattice::<f32>::local(method.theory.size, Level::detect());
    let plaquettes = Plaquettes::new(&lattice, &method.theory);
    let mut sampler =
        Sampler::new(method, &Arc::new(Comm::solo()), Some((lattice, 0..method.chains())));
    let mut history = History::default();
    for step in 1..=steps + 100 {
        let rungs = sampler.rung_of_chain.clone();
        for (chain, rung) in sampler.chains().iter_mut().zip(rungs) {
            if step < 50 || rung + 1 < method.rungs.len() {
                let address = Address::new(1, Purpose::Update, chain.number, step);
                method.update.apply(
                    &mut chain.links,
                    &plaquettes.couplings(method.rungs[rung]),
                    address,
                );
            }
        }
        let rows = if step > 100 { &mut history } else { &mut History::default() };
        rows.push(tables::BRIDGE_STEP, &[], &[step as f64]);
        sampler.cross((step, true), rows, &mut || false).unwrap();
        rows.push(tables::MEASURE_STEP, &[], &[step as f64]);
        sampler.measure(rows).unwrap();
    }
    history
}

#[test]
fn local_updates_and_translations_leave_every_rung_exact() {
    let local = Some(Local { steps: 3, patch: PATCH });
    let method = Method { local, translate: true, ..on_a_defect(&[0.0, 1.8, 3.6]) };
    let history = sample_by_swaps_alone(&method, 2000);
    check_against_plain_chains(&method, &history, 0.004);
    check_swaps(&method, &history);
}

#[test]
fn annealed_swaps_alone_give_the_target_its_distribution() {
    let method = on_a_defect(&[0.0, 4.0]);
    let anneal = Anneal {
        steps: 9,
        protocol: Protocol::default(),
        gain: 1.0,
        update: method.update,
        patch: Some(PATCH),
        antithetic: false,
    };
    let method = Method { anneal: Some(anneal), ..method };
    let history = sample_by_swaps_alone(&method, 2000);
    check_against_plain_chains(&method, &history, 0.004);
    check_swaps(&method, &history);
}

#[test]
fn a_ball_is_closed_exactly_by_swaps_and_by_weights() {
    let mut swapping = on_a_defect(&[2.0, 4.0]);
    (swapping.theory.defect_size, swapping.theory.defect_shape) = (2, DefectShape::Ball);
    swapping.anneal = Some(Anneal {
        steps: 12,
        protocol: Protocol::default(),
        gain: 1.0,
        update: swapping.update,
        patch: Some(Patch { extent: 4, defect_size: 2 }),
        antithetic: true,
    });
    let history = sample_by_swaps_alone(&swapping, 1000);
    check_against_plain_chains(&swapping, &history, 0.003);
    check_swaps(&swapping, &history);
    let weighting = Method { kind: SamplerKind::Jarzynski, ..swapping };
    check_against_plain_chains(&weighting, &sample(&weighting, None, true, 1000), 0.003);
}

const BARE: &str = r#"
lattice = { size = 4, beta = 5.5, defect_size = 1 }
update = { overrelax = 1 }
measure = { flow_time = 0 }
run = { thermalize = 50, steps = 600, precision = "single" }
"#;

fn of_bridges(summary: &Value, key: &str) -> Vec<f64> {
    summary["bridges"].as_array().unwrap().iter().map(|bridge| estimate(&bridge[key])[0]).collect()
}

#[test]
fn tuning_reaches_the_wanted_acceptance() {
    let sandbox = Sandbox::new(BARE);
    let larger = "--set lattice.size=6 --set sampler.every=1 --set run.steps=400";
    assert_close(of_bridges(&sandbox.run(0, "weighted", larger), "ess")[0], 0.6, 0.12);
    let annealed = format!(
        "{larger} --set sampler.kind=exchange --set bridge.kind=anneal --set sampler.acceptance=0.5"
    );
    assert_close(of_bridges(&sandbox.run(0, "annealed", &annealed), "acceptance")[0], 0.5, 0.1);
    let cramped =
        "job.toml --set sampler.acceptance=0.9 --set run.steps=0 --set bridge.protocol=linear";
    assert!(sandbox.expect(0, 0, cramped).1.contains("out of reach"));

    // The number of rungs is rounded up, so these lie above what is wanted.
    let in_beta = "--set sampler.kind=exchange --set ladder.beta=[5,5.5] --set ladder.rungs=auto --set sampler.every=1 --set sampler.acceptance=0.5";
    for (output, options) in [
        ("defect", "--set sampler.kind=exchange --set sampler.acceptance=0.5 --set run.steps=150"),
        ("beta", in_beta),
    ] {
        let rates = of_bridges(&sandbox.run(0, output, options), "acceptance");
        assert!(
            rates.len() > 2 && rates.iter().all(|rate| (0.42..0.7).contains(rate)),
            "{rates:?}"
        );
    }
}

#[test]
fn a_tuning_is_kept_and_does_not_depend_on_the_ranks() {
    let sandbox = Sandbox::new(BARE);
    let short = "--set sampler.every=1 --set run.thermalize=2 --set measure.every=3";
    let expected = physics(sandbox.run(0, "alone", &format!("{short} --set run.steps=40")));
    sandbox.run(3, "resumed", &format!("{short} --set run.steps=7"));
    let again = format!("job.toml --set run.output=resumed {short} --set run.steps=40");
    assert!(!sandbox.expect(0, 2, &again).1.contains("tuning"));
    assert_eq!(physics(sandbox.summary("resumed")), expected);
    assert!(
        sandbox
            .expect(2, 0, &format!("{again} --set sampler.acceptance=0.5"))
            .1
            .contains("sampler.acceptance")
    );
    assert!(!sandbox.expect(2, 0, "job.toml --set run.start=absent").1.contains("tuning"));
    sandbox.expect(0, 0, "resumed/input.toml --set run.output=copy");
    assert_eq!(physics(sandbox.summary("copy")), expected);
}

#[test]
fn a_signal_ends_a_tuning() {
    let sandbox = Sandbox::new(BARE);
    let mut command =
        sandbox.command(0, "job.toml --set lattice.size=12 --set lattice.defect_size=4");
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("tuning")));
    Command::new("sh").args(["-c", &format!("kill -USR1 {}", child.id())]).status().unwrap();
    assert!(lines.any(|line| line.contains("stopped during the tuning")));
    assert_eq!(child.wait().unwrap().code(), Some(75));
}

/// If every swap is accepted, a replica moves two rungs in a round and waits half a round at each end.
#[test]
fn a_round_trip_takes_a_round_per_rung_if_all_swaps_are_accepted() {
    let options = "--set ladder.defect_beta=[5.5,5.5,5.5,5.5,5.5] --set sampler.every=3 --set sampler.rounds=2";
    let trips = &Sandbox::new(BARE).run(0, "out", options)["round_trips"];
    assert_close(trips["count"].as_f64().unwrap(), 400.0, 3.0);
    assert_close(estimate(&trips["steps"])[0], 5.0 * 3.0 / 2.0, 0.06);
}
