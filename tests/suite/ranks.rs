//! Results do not depend on ranks, threads or restarts, and a failure ends all ranks.

use lqflow::comm::Job;

use crate::support::{Sandbox, assert_close, checked, launch, physics};

/// With a flow trained on the way, and with extents that fold into odd ones.
const DEFECT: &str = r#"
lattice = { size = [4, 6, 4, 6], beta = 5.0, defect_size = 1 }
ladder = { defect_beta = [3, 4, 5] }
update = { heatbath = 1, overrelax = 1 }
sampler = { every = 2 }
bridge = { kind = "flow", smearing = 1, passes = 1 }
train = { epochs = 22, batch = 2 }
measure = { every = 2, flow_time = 0.25, wilson_loops = 2, slices = true }
run = { thermalize = 2, steps = 8 }
"#;

/// A flow on the whole lattice, which is split like any other kernel.
const BETA: &str = r#"
lattice = { size = [8, 4, 6, 8], boundary = "open" }
ladder = { beta = [1.0, 1.03] }
update = { heatbath = 1, overrelax = 1 }
sampler = { every = 1 }
bridge = { kind = "flow", smearing = 1, passes = 1 }
train = { size = 4, epochs = 5 }
measure = { every = 2, flow_time = 0.1 }
run = { thermalize = 1, steps = 4, precision = "single", start = "hot", streams = 2 }
"#;

#[test]
fn a_trained_run_is_the_same_on_any_ranks_and_threads() {
    let sandbox = Sandbox::new(DEFECT);
    let expected = physics(sandbox.run(0, "alone", ""));
    assert!(expected["bridges"][0]["acceptance"]["mean"].as_f64().unwrap() > 0.2);
    assert_ne!(sandbox.run(0, "seed", "--set run.seed=2")["fingerprint"], expected["fingerprint"]);
    let model = |output: &str| std::fs::read(sandbox.path(output).join("model.h5")).unwrap();
    for (ranks, threads) in [(0, "2"), (1, "1"), (2, "1"), (2, "2"), (3, "1"), (4, "1"), (8, "1")] {
        let output = format!("{ranks}x{threads}");
        let mut command = sandbox.command(ranks, &format!("job.toml --set run.output={output}"));
        checked(0, command.env("RAYON_NUM_THREADS", threads).output().unwrap());
        assert_eq!(physics(sandbox.summary(&output)), expected, "{output}");
        assert!(model(&output) == model("alone"), "{output}");
    }
}

#[test]
fn a_ball_is_closed_alike_on_any_ranks_and_threads() {
    let sandbox = Sandbox::new(
        r#"
lattice = { size = 6, beta = 6.0, defect_size = 3, defect_shape = "ball" }
sampler = { every = 1 }
bridge = { steps = 10, protocol = "linear" }
measure = { flow_time = 0 }
run = { thermalize = 2, steps = 20 }
"#,
    );
    let expected = physics(sandbox.run(0, "alone", ""));
    assert_close(expected["rungs"][0]["defect_beta"].as_f64().unwrap(), 5.4, 1e-12);
    for (ranks, threads) in [(0, "3"), (3, "1")] {
        let mut command = sandbox.command(ranks, &format!("job.toml --set run.output={ranks}x"));
        checked(0, command.env("RAYON_NUM_THREADS", threads).output().unwrap());
        assert_eq!(physics(sandbox.summary(&format!("{ranks}x"))), expected);
    }
}

#[test]
fn every_split_gives_the_same_run() {
    for input in [DEFECT, BETA] {
        let sandbox = Sandbox::new(input);
        let expected = physics(sandbox.run(0, "whole", ""));
        for (ranks, grid) in [
            (2, "2,1,1,1"),
            (2, "1,2,1,1"),
            (2, "1,1,2,1"),
            (4, "1,1,1,3"),
            (6, "1,3,1,2"),
            (16, "2,2,2,2"),
        ] {
            let options = format!(
                "--set parallel.groups=1 --set parallel.grid=[{grid}] --set bridge.model=whole/model.h5"
            );
            assert_eq!(
                physics(sandbox.run(ranks, &format!("split{grid}"), &options)),
                expected,
                "{grid}"
            );
        }
    }
}

#[test]
fn every_sampler_resumes_on_another_rank_count() {
    let direct = "--set sampler.kind=metropolis --set ladder.beta=[0,0.02]";
    for (input, options) in [
        (DEFECT, ""),
        (DEFECT, "--set sampler.kind=jarzynski"),
        (
            DEFECT,
            "--set sampler.kind=jarzynski --set bridge.kind=anneal --set bridge.steps=9 --set ladder.defect_beta=[3,5] --set sampler.every=1 --set sampler.population=2",
        ),
        (BETA, "--set sampler.kind=chain"),
        (BETA, direct),
        (
            DEFECT,
            "--set bridge.kind=none --set sampler.rounds=2 --set sampler.local=3 --set sampler.translate=true --set run.streams=2",
        ),
        (DEFECT, "--set bridge.kind=anneal --set bridge.steps=9 --set run.streams=2"),
        (
            BETA,
            "--set sampler.kind=jarzynski --set bridge.kind=snf --set bridge.steps=3 --set sampler.population=3 --set ladder.beta=[1,1.5,2]",
        ),
    ] {
        let sandbox = Sandbox::new(input);
        let mut command =
            sandbox.command(0, &format!("job.toml --set run.output=unbroken {options}"));
        checked(0, command.env("RAYON_NUM_THREADS", "2").output().unwrap());
        // With no time allowed, a job stops after one epoch or step.
        sandbox.expect(
            75,
            3,
            &format!("job.toml --set run.output=broken --set run.walltime=0s {options}"),
        );
        sandbox.run(
            2,
            "broken",
            &format!("--set run.steps=3 --set run.checkpoint_every=0s {options}"),
        );
        assert_eq!(
            physics(sandbox.run(5, "broken", options)),
            physics(sandbox.summary("unbroken")),
            "{options}"
        );
        assert_eq!(sandbox.histories("broken"), sandbox.histories("unbroken"));
    }
}

fn messages(log: &str) -> Vec<&str> {
    log.lines().filter(|line| line.starts_with("error")).collect()
}

#[test]
fn idle_ranks_are_named_and_failures_get_one_message() {
    let sandbox = Sandbox::new(
        "lattice = { size = 4, beta = 5 }\nrun = { thermalize = 0, steps = 1, output = \"out\" }",
    );
    assert!(
        sandbox.expect(0, 5, "job.toml").1.contains("1 of 5 ranks stay idle; none would with 4 or")
    );
    assert_eq!(messages(&sandbox.expect(2, 3, "job.toml --set run.stepz=1").1).len(), 1);

    // Rank 0 alone cannot write the next checkpoint.
    std::fs::create_dir(sandbox.path("out/checkpoint.h5.part")).unwrap();
    let (_, log) = sandbox.expect(1, 4, "job.toml --set run.steps=2");
    assert!(
        matches!(messages(&log)[..], [message] if message.contains("checkpoint.h5.part")),
        "{log}"
    );

    // No rank can read the last one.
    std::fs::write(sandbox.path("out/checkpoint.h5"), "nonsense").unwrap();
    assert_eq!(messages(&sandbox.expect(1, 4, "job.toml").1).len(), 1);
}

/// The test starts itself on four ranks, of which the odd ones panic while the others wait.
#[test]
fn a_panic_on_some_ranks_ends_the_job_with_one_message() {
    if std::env::var_os("LQFLOW_TEST_PANIC").is_some() {
        let job = Job::start();
        assert!(job.world().rank().is_multiple_of(2), "planted");
        return job.world().barrier();
    }
    let name = "ranks::a_panic_on_some_ranks_ends_the_job_with_one_message";
    let mut command = launch(&std::env::current_exe().unwrap(), 4);
    let (_, log) = checked(
        1,
        command
            .args([name, "--exact", "--nocapture"])
            .env("LQFLOW_TEST_PANIC", "1")
            .output()
            .unwrap(),
    );
    assert!(
        matches!(messages(&log)[..], [message] if message.contains("rank 1"))
            && log.contains("planted"),
        "{log}"
    );
}
