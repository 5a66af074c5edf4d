//! The bridges `anneal` and `snf`. The evolutions are short, so that the weights have much to mend.

use std::sync::Arc;

use lqflow::bridge::{Anneal, Direction, Protocol, Route, SEGMENTS};
use lqflow::flow::Patch;
use lqflow::lattice::{Links, coordinates};
use lqflow::sampler::{Method, SamplerKind, tables};
use lqflow::simd::Level;
use lqflow::stats::{Observable, Weights};
use lqflow::theory::{DefectShape, Plaquettes, Rung, Theory};
use lqflow::update::Update;
use rand::RngExt;

use crate::naive::{self, Naive, strong_coupling_ln_z, strong_coupling_plaquette};
use crate::sampler::{
    assert_estimates, check_against_plain_chains, check_swaps, method, sample, summarize,
};
use crate::support::{
    Sandbox, address, architecture, assert_agrees, assert_close, bridges, carry, estimate, hot,
    random, random_model, warm,
};

const PATCH: Patch = Patch { extent: 4, defect_size: 1 };
const DEFECT: [Rung; 2] =
    [Rung { beta: 4.0, defect_beta: 0.0 }, Rung { beta: 4.0, defect_beta: 4.0 }];

fn anneal(steps: usize, patch: Option<Patch>) -> Anneal {
    Anneal {
        steps,
        protocol: Protocol::default(),
        gain: 1.0,
        update: Update { heatbath: 1, overrelax: 0 },
        patch,
        antithetic: false,
    }
}

#[test]
fn the_action_changes_by_work_heat_and_jacobian() {
    let betas = [5.0, 5.5].map(Rung::uniform);
    for (rungs, patch, learned) in [
        (betas, None, false),
        (betas, None, true),
        (DEFECT, Some(PATCH), false),
        (DEFECT, Some(PATCH), true),
    ] {
        let theory =
            Theory { defect_size: usize::from(patch.is_some()), ..Theory::periodic([4, 6, 4, 6]) };
        let model = learned.then(|| random_model(architecture(Some(1), patch), &rungs, 0.0..0.5));
        let (mut links, plaquettes) = warm::<f64>(&theory, rungs[0]);
        let mut bridges =
            bridges((&theory, &rungs), &plaquettes, model.as_ref(), Some(&anneal(5, patch)));
        for (direction, [from, to]) in
            [(Direction::Forward, rungs), (Direction::Backward, [rungs[1], rungs[0]])]
        {
            let before = Naive::of(&links).action(&theory, from);
            let ledger = carry(&mut bridges, &mut links, direction, 0);
            assert_close(
                Naive::of(&links).action(&theory, to) - before,
                ledger.work + ledger.heat + ledger.log_jacobian,
                1e-7,
            );
            assert_close(ledger.profile.iter().sum(), ledger.work, 1e-9);
            assert!(ledger.heat.abs() > 1e-3 && (ledger.log_jacobian != 0.0) == learned);
        }
    }
}

/// Without the heatbath an evolution is deterministic, and only its true reverse comes back.
#[test]
fn the_way_back_retraces_the_way_there() {
    let (theory, rungs) = (Theory { defect_size: 2, ..Theory::periodic([4, 6, 4, 6]) }, DEFECT);
    let (mut links, plaquettes) = warm::<f64>(&theory, rungs[0]);
    let protocol = Protocol::from_table(vec![0.0, 0.7, 1.0]).unwrap();
    let evolution = Anneal {
        update: Update { heatbath: 0, overrelax: 1 },
        protocol,
        gain: 1.3,
        ..anneal(2, None)
    };
    let model = random_model(architecture(None, None), &rungs, 0.0..0.2);
    let (mut bridges, before) = (
        bridges((&theory, &rungs), &plaquettes, Some(&model), Some(&evolution)),
        Naive::of(&links),
    );
    let works = [Direction::Forward, Direction::Backward]
        .map(|direction| carry(&mut bridges, &mut links, direction, 0).work);
    assert!(Naive::of(&links).distance(&before) < 1e-6 && works[0].abs() > 1.0);
    assert_close(works[0], -works[1], 1e-6);
}

/// A heatbath cannot be retraced. But at a huge coupling it leaves less force on the links that it
/// visits last. Those are on the first time slice on the way there, and on the last on the way back.
#[test]
fn the_way_back_sweeps_a_patch_in_the_opposite_order() {
    let ball =
        Theory { defect_size: 4, defect_shape: DefectShape::Ball, ..Theory::periodic([6; 4]) };
    let (rungs, start) = ([Rung::uniform(1000.0); 2], hot::<f64>(ball.size, Level::detect(), 1));
    let plaquettes = Arc::new(Plaquettes::new(start.lattice(), &ball));
    let evolution = anneal(1, Some(Patch { extent: 6, defect_size: 4 }));
    let (mut bridges, before) =
        (bridges((&ball, &rungs), &plaquettes, None, Some(&evolution)), Naive::of(&start));
    for (direction, [first, last]) in [(Direction::Forward, [5, 0]), (Direction::Backward, [0, 5])]
    {
        let mut links = start.clone();
        carry(&mut bridges, &mut links, direction, 0);
        let after = Naive::of(&links);
        let force = |t: usize| -> f64 {
            let slice = coordinates(ball.size).filter(|x| x[3] == t);
            slice
                .flat_map(|x| (0..3).map(move |mu| (x, mu)))
                .filter(|&(x, mu)| after.link(x, mu) != before.link(x, mu))
                .flat_map(|(x, mu)| naive::project(&after.loops(&ball, rungs[0], x, mu)))
                .map(|force| force * force)
                .sum()
        };
        assert!(force(first) > 1.2 * force(last), "{} {}", force(first), force(last));
    }
}

#[test]
fn antithetic_sweeps_give_the_same_free_energy_with_less_variance() {
    let [plain, reflecting] = [false, true].map(|antithetic| {
        let method = Method {
            anneal: Some(Anneal { antithetic, ..anneal(16, None) }),
            ..method(SamplerKind::Jarzynski, &[7.0, 7.2].map(Rung::uniform))
        };
        summarize(&method, &sample(&method, None, true, 500)).bridges.remove(0)
    });
    let [found, expected] = [&reflecting, &plain].map(|bridge| bridge.delta_f.unwrap());
    assert_close(found.mean, expected.mean, 4.0 * found.error.hypot(expected.error));
    let [less, more] = [reflecting, plain].map(|bridge| bridge.work_variance.unwrap().mean);
    assert!(less < 0.8 * more, "{less} {more}");
}

/// A heatbath would not leave a cold field as it is.
#[test]
fn a_patch_takes_antithetic_sweeps_with_random_numbers_for_each_traveller() {
    let theory = Theory { defect_size: 1, ..Theory::periodic([4; 4]) };
    let (links, plaquettes) = warm::<f64>(&theory, DEFECT[0]);
    let evolution = Anneal { antithetic: true, ..anneal(9, Some(PATCH)) };
    let mut bridges = bridges((&theory, &DEFECT), &plaquettes, None, Some(&evolution));
    let route = Route { bridge: 0, direction: Direction::Forward, seed: 1, round: 0 };
    let [first, second, again] = [0, 1, 0]
        .map(|traveller| bridges.carry(&mut links.clone(), traveller, route).unwrap().work);
    assert!(first != second && first == again);
    assert_close(
        bridges.carry(&mut Links::cold(links.lattice()), 0, route).unwrap().heat,
        0.0,
        1e-9,
    );
}

#[test]
fn evolutions_from_zero_coupling_give_the_exact_free_energy() {
    for (steps, learned, population) in [(64, false, 1), (4, true, 1), (12, false, 8)] {
        let plain = method(SamplerKind::Jarzynski, &[0.0, 0.5, 1.0].map(Rung::uniform));
        let method = Method {
            anneal: Some(anneal(steps, None)),
            population,
            resample: population > 1,
            ..plain
        };
        let model =
            learned.then(|| random_model(architecture(None, None), &method.rungs, 0.8..1.0));
        let summary = summarize(&method, &sample(&method, model.as_ref(), true, 300));
        for (beta, (bridge, rung)) in
            [0.5, 1.0].into_iter().zip(summary.bridges.iter().zip(&summary.rungs[1..]))
        {
            assert_estimates(bridge.delta_f, -256.0 * strong_coupling_ln_z(beta), 0.07);
            assert_estimates(rung.plaquette, strong_coupling_plaquette(beta), 6e-4);
        }
    }
}

/// `P_forward(W) = exp(W - Delta F) P_backward(-W)` implies, for any `f`, that
/// `<f(W)>_forward = exp(-Delta F) <f(-W) exp(-W)>_backward`. Bennett's `f` is tried at three shifts.
#[test]
fn forward_and_backward_work_obey_crooks() {
    let (theory, rungs) = (Theory::periodic([4; 4]), [0.6, 1.0].map(Rung::uniform));
    let delta_f = 256.0 * (strong_coupling_ln_z(0.6) - strong_coupling_ln_z(1.0));
    let model = random_model(architecture(None, None), &rungs, 0.3..0.4);
    for model in [None, Some(&model)] {
        let [forward, backward] = [(Direction::Forward, rungs[0]), (Direction::Backward, rungs[1])]
            .map(|(direction, rung)| {
                let (mut links, plaquettes) = warm::<f32>(&theory, rung);
                let mut bridges =
                    bridges((&theory, &rungs), &plaquettes, model, Some(&anneal(3, None)));
                let work = |round| {
                    Update::default().apply(
                        &mut links,
                        &plaquettes.couplings(rung),
                        address(round + 10_000 * direction as u64),
                    );
                    carry(&mut bridges, &mut links.clone(), direction, round).work
                };
                (0..1000).map(work).collect::<Vec<_>>()
            });
        for shift in [-1.0, 0.0, 1.0] {
            let f = |work: f64| 1.0 / (1.0 + (work - delta_f - shift).exp());
            let pairs = forward
                .iter()
                .zip(&backward)
                .map(|(&there, &back)| f(there) - f(-back) * (-back - delta_f).exp());
            assert_agrees(&Observable::mean(vec![pairs.collect()]), 0.0, 0.03);
        }
    }
}

#[test]
fn evolutions_on_a_patch_leave_every_rung_as_its_plain_chain() {
    for (kind, learned) in [
        (SamplerKind::Exchange, false),
        (SamplerKind::Exchange, true),
        (SamplerKind::Jarzynski, false),
    ] {
        let mut method = Method {
            anneal: Some(anneal(if learned { 4 } else { 9 }, Some(PATCH))),
            ..method(kind, &DEFECT)
        };
        (method.theory.defect_size, method.streams) = (1, 4);
        let model =
            learned.then(|| random_model(architecture(None, Some(PATCH)), &DEFECT, 0.2..0.4));
        let history = sample(&method, model.as_ref(), true, 1000);
        check_against_plain_chains(&method, &history, 0.004);
        if kind == SamplerKind::Exchange {
            check_swaps(&method, &history);
        }
    }
}

#[test]
fn direct_sampling_through_an_evolution_is_exact() {
    let mut method = Method {
        anneal: Some(anneal(4, None)),
        ..method(SamplerKind::Metropolis, &[0.0, 0.2].map(Rung::uniform))
    };
    method.update.heatbath = 0;
    let history = sample(&method, None, true, 2000);
    assert_estimates(
        summarize(&method, &history).rungs[1].plaquette,
        strong_coupling_plaquette(0.2),
        2e-4,
    );
    let works = history.get(tables::BACKWARD_WORK).unwrap().column(&[0, 0]);
    assert_agrees(&Weights::new(&[works]).free_energy(), 256.0 * strong_coupling_ln_z(0.2), 0.04);
}

/// With a friction of `(1 + 3 x)^2` the thermodynamic length up to `x` is `x + 3 x^2 / 2`.
#[test]
fn a_tuned_protocol_follows_the_thermodynamic_length() {
    let mut random = random(1);
    let mut works = |segment: usize| {
        let spread = 1.0 + 3.0 * (segment as f64 + 0.5) / SEGMENTS as f64;
        (0..4000).map(|_| spread * random.random_range(-1.0..1.0)).collect()
    };
    let (protocol, _) =
        Protocol::even_dissipation(&(0..SEGMENTS).map(&mut works).collect::<Vec<_>>(), 160);
    for step in 0..=10 {
        let x = protocol.at(step, 10);
        assert_close((x + 1.5 * x * x) / 2.5, step as f64 / 10.0, 0.01);
    }
}

const STRONG: &str = r#"
lattice = { size = 4 }
ladder = { beta = [0, 0.5, 1] }
update = { overrelax = 0 }
sampler = { kind = "jarzynski", every = 1 }
bridge = { kind = "anneal", steps = 30 }
measure = { flow_time = 0 }
run = { thermalize = 1, steps = 300, precision = "single" }
"#;

#[test]
fn a_trained_snf_serves_other_steps_and_volumes() {
    let sandbox = Sandbox::new(STRONG);
    sandbox.expect(0, 0, "train job.toml --set run.output=small --set bridge.kind=snf --set bridge.layer=stout --set train.epochs=250 --set train.steps=2 --set train.knots=2");
    let larger = "--set lattice.size=[4,6,4,8] --set bridge.steps=7";
    let plain = sandbox.run(0, "plain", larger);
    let learned = sandbox.run(0, "learned", &format!("{larger} --set bridge.kind=snf --set bridge.model=small/model.h5 --set bridge.protocol=optimal"));
    let [with, without] =
        [&learned, &plain].map(|summary| estimate(&summary["bridges"][1]["work_variance"])[0]);
    assert!(with < 0.05 * without, "{with} {without}");
    let [delta_f, error] = estimate(&learned["bridges"][1]["delta_f"]);
    assert!(error < 0.03 && learned["protocols"].as_array().unwrap().len() == 2);
    assert_close(delta_f, -768.0 * strong_coupling_ln_z(1.0), 4.0 * error);

    // The variance without layers is 768 / 3 / (2 * 7), so 128 steps would bring it to 1.
    let warning = plain["warnings"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let advised = warning.split_once("about ").unwrap().1.split_once(" bridge.steps").unwrap().0;
    assert_close(advised.parse().unwrap(), 128.0, 40.0);
    assert_eq!(plain["bridges"][1]["delta_f"]["reliable"], false);
}

/// At strong coupling the free energy density does not feel the temperature, so the pressure is 0.
/// Without the vacuum it would be 11.
#[test]
fn the_pressure_has_the_vacuum_subtracted() {
    let summary = Sandbox::new(STRONG).run(
        0,
        "out",
        "--set lattice.vacuum_size=[4,4,4,8] --set ladder.beta=[0,0.25,0.5]",
    );
    let [pressure, error] = estimate(&summary["pressure"][1]["pressure"]);
    assert!(error < 0.12 && summary["pressure"][1].get("t_over_tc").is_none());
    assert_close(pressure, 0.0, 4.0 * error);
}
