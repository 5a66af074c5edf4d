//! Training and the use of models, through the command.

use serde_json::Value;

use crate::naive::strong_coupling_ln_z;
use crate::support::{Sandbox, assert_close, estimate};

const REWEIGHT: &str = r#"
lattice = { size = 6 }
ladder = { beta = [0.8, 1.0] }
update = { overrelax = 0 }
sampler = { kind = "jarzynski", every = 1 }
bridge = { kind = "flow", smearing = 0, passes = 1 }
train = { size = 4, epochs = 200, batch = 1 }
measure = { flow_time = 0 }
run = { thermalize = 10, steps = 600, precision = "single" }
"#;

fn bridge(summary: &Value, key: &str) -> [f64; 2] {
    estimate(&summary["bridges"][0][key])
}

#[test]
fn a_trained_flow_transfers_and_gives_the_exact_free_energy() {
    let sandbox = Sandbox::new(REWEIGHT);
    sandbox.expect(0, 0, "train job.toml --set run.output=flow");
    let (learned, plain) =
        (sandbox.run(0, "flow", ""), sandbox.run(0, "plain", "--set bridge.kind=none"));
    assert!(learned["core_seconds"]["train"].as_f64().unwrap() > 0.0);
    assert!(bridge(&learned, "work_variance")[0] < 0.02 * bridge(&plain, "work_variance")[0]);
    let [delta_f, error] = bridge(&learned, "delta_f");
    assert!(error < 0.04);
    assert_close(
        delta_f,
        1296.0 * (strong_coupling_ln_z(0.8) - strong_coupling_ln_z(1.0)),
        4.0 * error,
    );

    // At other couplings it says so, and is a better start than the identity.
    let other = "job.toml --set ladder.beta=[0.7,0.9] --set run.steps=50";
    let (_, log) = sandbox.expect(
        0,
        0,
        &format!("{other} --set run.output=used --set bridge.model=flow/model.h5"),
    );
    assert!(log.contains("trained for other couplings (beta 0.8, beta 1)"), "{log}");
    sandbox.expect(
        0,
        0,
        &format!(
            "{other} --set run.output=warm --set train.epochs=3 --set train.from=flow/model.h5"
        ),
    );
    assert!(
        bridge(&sandbox.summary("warm"), "work_variance")[0]
            < 0.05 * bridge(&plain, "work_variance")[0]
    );
}

#[test]
fn a_model_that_cannot_apply_is_refused_by_name() {
    let sandbox = Sandbox::new(REWEIGHT);
    sandbox.expect(0, 0, "train job.toml --set train.epochs=1 --set run.output=flow");
    let defect =
        "--set ladder.beta= --set lattice.beta=1 --set ladder.defect_beta=[0,1] --set train.size=6";
    for (options, cause) in [
        (format!("--set bridge.model=flow/model.h5 {defect}"), "the model is for a beta ladder"),
        ("--set bridge.model=flow/model.h5 --set bridge.mask=4".into(), "mask = 4"),
        ("--set bridge.model=flow/training.h5".into(), "not an lqflow model file"),
        ("--set bridge.model=builtin:nothing".into(), "the built-in models are"),
        ("--set run.output=flow".into(), "trained with other settings"),
    ] {
        let (_, log) = sandbox.expect(2, 0, &format!("job.toml {options}"));
        assert!(log.contains(cause), "{log}");
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn a_flow_is_trained_for_the_shape_of_its_defect() {
    let sandbox = Sandbox::new(
        r#"
lattice = { size = 4, beta = 5.0, defect_size = 2, defect_shape = "ball" }
ladder = { defect_beta = [4.5, 5] }
sampler = { kind = "jarzynski", every = 1 }
bridge = { kind = "flow", layer = "stout" }
train = { epochs = 150 }
measure = { flow_time = 0 }
run = { thermalize = 50, steps = 400 }
"#,
    );
    let [plain, learned] = [("plain", "--set bridge.kind=none"), ("flow", "")]
        .map(|(output, options)| bridge(&sandbox.run(0, output, options), "work_variance")[0]);
    assert!(learned < 0.75 * plain, "{learned} {plain}");
    let slab = "job.toml --set bridge.model=flow/model.h5 --set lattice.defect_shape=slab";
    assert!(sandbox.expect(2, 0, slab).1.contains("another lattice.defect_shape"));
}

#[test]
fn a_diverging_training_stops_and_keeps_its_best_model() {
    let sandbox = Sandbox::new(REWEIGHT);
    let (_, log) =
        sandbox.expect(1, 2, "job.toml --set train.learning_rate=500 --set run.output=out");
    assert!(log.contains("diverged") && log.contains("train.learning_rate"), "{log}");
    assert!(!sandbox.path("out/model.h5").exists());
    let kept = sandbox.run(0, "kept", "--set bridge.model=out/best-model.h5");
    assert!(bridge(&kept, "work_variance")[0] < 30.0);
}
