//! The command on one rank: its files, and what it refuses.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use lqflow::run::EXAMPLES;
use serde_json::Value;

use crate::support::{Sandbox, checked, physics, repository};

const PTBC: &str = r#"
lattice = { size = 4, beta = 5.5, defect_size = 1 }
ladder = { defect_beta = [4.5, 5.5] }
measure = { every = 2, flow_time = 0.5 }
run = { thermalize = 10, steps = 40, output = "out" }
"#;

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(entries) => entries.values().any(has_null),
        other => other.is_null(),
    }
}

#[test]
fn the_output_folder_holds_versioned_files_that_describe_the_run() {
    let sandbox = Sandbox::new(PTBC);
    let summary = sandbox.run(0, "out", "");
    assert!(!has_null(&summary) && summary["format_version"] == 1 && summary["steps"] == 40);
    assert!(
        summary["rungs"][0].get("q").is_none() && summary["rungs"][1]["q2"]["reliable"] == false
    );
    for name in ["data.h5", "checkpoint.h5"] {
        let file = hdf5::File::open(sandbox.path("out").join(name)).unwrap();
        assert_eq!(file.attr("format_version").unwrap().read_scalar::<u32>().unwrap(), 1);
    }
    {
        let data = hdf5::File::open(sandbox.path("out/data.h5")).unwrap();
        assert_eq!(data.dataset("measure/energy").unwrap().shape(), [20, 1, 1, 3]);
        let plaquettes: Vec<f64> = data.dataset("measure/plaquette").unwrap().read_raw().unwrap();
        assert_eq!(
            plaquettes.iter().skip(1).step_by(2).sum::<f64>() / 20.0,
            summary["rungs"][1]["plaquette"]["mean"]
        );
    }

    fs::remove_file(sandbox.path("out/summary.json")).unwrap();
    sandbox.expect(0, 0, "analyze out");
    assert_eq!(physics(sandbox.summary("out")), physics(summary.clone()));
    sandbox.expect(0, 0, "out/input.toml --set run.output=again");
    assert_eq!(physics(sandbox.summary("again")), physics(summary));
}

#[test]
fn nothing_is_mixed_or_overwritten() {
    let sandbox = Sandbox::new(PTBC);
    sandbox.expect(2, 0, "job.toml --set lattice.size=5");
    assert!(!sandbox.path("out").exists());

    let summary = sandbox.run(0, "out", "");
    let (_, log) = sandbox.expect(2, 0, "job.toml --set update.overrelax=2 --set run.seed=3");
    assert!(
        log.contains("update.overrelax was 4 and is now 2") && log.contains("run.seed"),
        "{log}"
    );
    fs::write(sandbox.path("input.toml"), PTBC).unwrap();
    assert!(sandbox.expect(2, 0, "input.toml --set run.output=.").1.contains("overwrite"));

    for name in ["configs", "vacuum", "history.bin"] {
        fs::create_dir_all(sandbox.path(name)).unwrap();
        fs::write(sandbox.path(name).join(name), "the user's").unwrap();
        assert!(
            sandbox
                .expect(2, 0, &format!("job.toml --set run.output={name}"))
                .1
                .contains("overwrite")
        );
    }
    let (_, log) = sandbox.expect(2, 0, "job.toml --set lattice.size=256 --set run.output=huge");
    assert!(
        log.contains("lattice.size") && log.contains("GB") && !sandbox.path("huge").exists(),
        "{log}"
    );
    assert_eq!(sandbox.summary("out"), summary);
}

#[test]
fn a_live_run_keeps_others_out_and_survives_signals() {
    let sandbox = Sandbox::new(PTBC);
    let endless = "job.toml --set run.steps=100000000 --set run.checkpoint_every=20ms";
    for signal in ["-USR1", "-KILL"] {
        let _ = fs::remove_file(sandbox.path("out/input.toml"));
        let child = sandbox
            .command(0, endless)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let started = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            sandbox.path("out/input.toml").exists()
        });
        let second = sandbox.command(0, "job.toml").output().unwrap();

        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        assert_eq!(
            child.wait_with_output().unwrap().status.code(),
            (signal == "-USR1").then_some(75)
        );
        assert!(started && checked(2, second).1.contains("another run"));
    }
    sandbox.expect(0, 0, "analyze out");
    let more =
        format!("--set run.steps={}", sandbox.summary("out")["steps"].as_u64().unwrap() + 20);
    assert_eq!(physics(sandbox.run(0, "out", &more)), physics(sandbox.run(0, "unbroken", &more)));
}

#[test]
fn every_example_is_built_in_and_runs() {
    let files =
        fs::read_dir(repository("input")).unwrap().flatten().filter(|entry| entry.path().is_file());
    assert_eq!(files.count(), EXAMPLES.len());
    for (name, _) in EXAMPLES {
        let (text, _) = Sandbox::new("").expect(0, 0, &format!("example {name}"));
        assert_eq!(text, fs::read_to_string(repository(&format!("input/{name}.toml"))).unwrap());
        let mut options = "--set run.thermalize=0 --set run.steps=1 --set measure.every=1 --set measure.flow_time=0.02".to_owned();
        options += if text.contains("[sampler]") { " --set sampler.every=1" } else { "" };
        let tuned = text.contains("defect_size") && !text.contains("[ladder]");
        options += if tuned { " --set bridge.steps=2 --set bridge.protocol=linear" } else { "" };
        options += if name == "fine" { " --set lattice.size=12 --set run.streams=2" } else { "" };
        options += if text.contains("[train]") { " --set train.epochs=1" } else { "" };
        options += if text.contains("\"anneal\"") || text.contains("\"snf\"") {
            " --set bridge.steps=2"
        } else {
            ""
        };
        assert_eq!(Sandbox::new(&text).run(0, "out", &options)["steps"], 1, "{name}");
    }
}

#[test]
fn bench_times_every_kernel_in_both_precisions() {
    let timings: Vec<Value> =
        serde_json::from_str(&Sandbox::new("").expect(0, 2, "bench --size 4 --json").0).unwrap();
    for precision in ["double", "single"] {
        assert!(
            timings
                .iter()
                .any(|timing| timing["kernel"] == "heatbath" && timing["precision"] == precision)
        );
    }
    assert!(
        timings
            .iter()
            .all(|timing| timing["cores"] == 2 && timing["ns_per_link"].as_f64().unwrap() > 0.0)
    );
}

#[test]
fn check_describes_a_job_and_writes_nothing() {
    let sandbox = Sandbox::new(PTBC);
    let (text, _) = sandbox.expect(0, 0, "check job.toml --ranks 4 --set lattice.size=8");
    assert!(
        ["2 subgroup(s) of 2 rank(s)", "MB per rank", "time: "]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    sandbox.expect(2, 0, "check job.toml --set run.start=absent");
    assert!(!sandbox.path("out").exists());
    assert!(sandbox.expect(0, 0, "completions bash").0.contains("--flow-time"));
}
