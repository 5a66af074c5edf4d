//! Runs that are killed again and again end like unbroken ones. `LQFLOW_KILLS` sets the kills of
//! each sampler. Every step is followed by a checkpoint, so many kills fall inside a write.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rand::RngExt;

use crate::support::{Sandbox, physics, random};

const JOB: &str = r#"
lattice = { size = 4 }
ladder = { beta = [0, 0.1, 0.2] }
update = { overrelax = 1 }
sampler = { every = 1 }
bridge = { kind = "flow", layer = "stout" }
measure = { every = 2, flow_time = 0.1 }
run = { thermalize = 3, save_every = 20 }
"#;

/// Kills the ranks of a launcher, or else the process itself.
fn kill(child: &mut Child, ranks: usize) {
    if ranks > 0 {
        let children =
            std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap();
        Command::new("sh")
            .args(["-c", &format!("kill -KILL {children}")])
            .stderr(Stdio::null())
            .status()
            .unwrap();
    } else {
        child.kill().unwrap();
    }
    child.wait().unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn killed_runs_end_like_unbroken_ones() {
    let kills = std::env::var("LQFLOW_KILLS").map_or(3, |kills| kills.parse().unwrap());
    let (mut random, mut inside_writes) = (random(1), 0);
    for sampler in [
        "--set sampler.kind=chain".to_owned(),
        format!("--set train.epochs={}", 4 * kills),
        "--set sampler.kind=metropolis --set bridge.kind=anneal --set bridge.steps=3".to_owned(),
        "--set sampler.kind=jarzynski --set bridge.kind=anneal --set bridge.steps=2 --set sampler.population=12 --set bridge.protocol=optimal".to_owned(),
    ] {
        let sandbox = Sandbox::new(JOB);
        let changed = || ["checkpoint.h5", "training.h5"].map(|name| sandbox.path("out").join(name).metadata().and_then(|file| file.modified()).ok());
        for _ in 0..kills {
            let (ranks, before) = (random.random_range(0..4), changed());
            let endless = format!("job.toml {sampler} --set run.output=out --set run.steps=100000000 --set run.checkpoint_every=0s");
            let mut child = sandbox.command(ranks, &endless).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let saved = (0..6000).any(|_| {
                std::thread::sleep(Duration::from_millis(5));
                changed() != before
            });
            std::thread::sleep(Duration::from_micros(random.random_range(0..100_000)));
            kill(&mut child, ranks);
            assert!(saved, "{sampler}");
            inside_writes += ["out/checkpoint.h5.part", "out/training.h5.part"].iter().filter(|name| sandbox.path(name).exists()).count();
        }
        // This finishes any training, and shows how far the run has got.
        let done = sandbox.run(0, "out", &format!("{sampler} --set run.steps=1"))["steps"].as_u64().unwrap();
        let rest = format!("{sampler} --set run.steps={}", done + 21);
        assert_eq!(physics(sandbox.run(2, "out", &rest)), physics(sandbox.run(0, "unbroken", &rest)), "{sampler}");
        assert_eq!(sandbox.histories("out"), sandbox.histories("unbroken"), "{sampler}");
        let index = |output: &str| std::fs::read_to_string(sandbox.path(output).join("configs/index.csv")).unwrap();
        assert_eq!(index("out"), index("unbroken"));
    }
    println!("{} kills, {inside_writes} of them inside the writing of a checkpoint", 4 * kills);
}
