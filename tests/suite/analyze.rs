//! `lqflow analyze`, and the report.

use std::collections::HashMap;
use std::fs;

use crate::support::{Sandbox, assert_close, estimate};

const CHAIN: &str = r#"
lattice = { size = 4, beta = 5.5 }
measure = { every = 1, flow_time = 0.25 }
run = { thermalize = 50, steps = 400 }
"#;

fn plaquettes(sandbox: &Sandbox, output: &str) -> Vec<f64> {
    sandbox.histories(output).into_iter().find(|(name, _)| name == "/measure/plaquette").unwrap().1
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_drift_is_flagged_everywhere_and_can_be_discarded() {
    let sandbox = Sandbox::new(CHAIN);
    let (text, _) = sandbox.expect(0, 0, "job.toml --set run.output=out --set run.thermalize=0 --set lattice.beta=5 --set update.overrelax=0 --set run.steps=2000");
    let files = ["summary.json", "report.html"]
        .map(|name| fs::read_to_string(sandbox.path("out").join(name)).unwrap());
    assert!(files.iter().chain([&text]).all(|text| text.contains("drifts")), "{text}");
    assert_eq!(sandbox.summary("out")["rungs"][0]["plaquette"]["reliable"], false);
    assert!(text.contains("set measure.flow_time to about"), "{text}");

    assert!(!sandbox.expect(0, 0, "analyze out --discard 100 --csv").0.contains("drifts"));
    let kept = &plaquettes(&sandbox, "out")[100..];
    assert_close(estimate(&sandbox.summary("out")["rungs"][0]["plaquette"])[0], mean(kept), 1e-13);
    let mut table = csv::Reader::from_path(sandbox.path("out/measure.csv")).unwrap();
    let column = table.headers().unwrap().iter().position(|name| name == "plaquette").unwrap();
    assert!(
        table
            .records()
            .map(|row| row.unwrap()[column].parse::<f64>().unwrap())
            .eq(kept.iter().copied())
    );
    let flow = fs::read_to_string(sandbox.path("out/flow.csv")).unwrap();
    assert!(
        flow.lines().nth(2).unwrap().starts_with("101,0,0,0.25,")
            && flow.lines().count() == 1 + 2 * 1900
    );
    sandbox.expect(2, 0, "analyze out --discard 2000");

    // What is reweighted from a drifting chain is in doubt too.
    let reweighted = "--set run.thermalize=0 --set lattice.beta=5 --set ladder.beta=[4.999,5] --set sampler.kind=jarzynski --set sampler.every=1 --set update.overrelax=0 --set measure.flow_time=0 --set run.steps=2000";
    let summary = sandbox.run(0, "reweighted", reweighted);
    assert!(
        summary["rungs"][1]["plaquette"]["reliable"] == false
            && summary["bridges"][0]["delta_f"]["reliable"] == false
    );
}

#[test]
fn independent_jobs_merge_and_others_are_refused() {
    let sandbox = Sandbox::new(CHAIN);
    let first = sandbox.run(0, "a", "");
    sandbox.run(0, "b", "--set run.seed=2 --set run.steps=600 --set run.streams=2");
    sandbox.run(0, "c", "--set run.seed=3 --set lattice.beta=5.4");
    sandbox.expect(0, 0, "analyze a b --merge --output both");
    let [found, error] = estimate(&sandbox.summary("both")["rungs"][0]["plaquette"]);
    assert_close(
        found,
        mean(&[plaquettes(&sandbox, "a"), plaquettes(&sandbox, "b")].concat()),
        1e-13,
    );
    assert!(error < estimate(&first["rungs"][0]["plaquette"])[1]);
    for (arguments, cause) in [
        ("a a --merge --output x", "same run.seed"),
        ("a c --merge --output x", "lattice.beta"),
        ("a b --output c", "holds a run"),
    ] {
        assert!(
            sandbox.expect(2, 0, &format!("analyze {arguments}")).1.contains(cause),
            "{arguments}"
        );
    }
    assert!(!sandbox.path("x").exists());
    assert_eq!(sandbox.expect(0, 0, "analyze a b c --output x").0.lines().count(), 4);
    assert!(sandbox.path("x/report.html").exists());
}

#[test]
fn the_report_stands_alone_and_keeps_text_as_text() {
    let (sandbox, name) = (Sandbox::new(CHAIN), "<script>é&");
    sandbox.run(0, name, "--set run.steps=20");
    let page = fs::read_to_string(sandbox.path(name).join("report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;é&amp;") && page.matches("<svg").count() >= 5);
    assert!(["<script", " src=", " href="].iter().all(|part| !page.contains(part)));
}

#[test]
fn a_frozen_chain_is_not_taken_for_a_small_susceptibility() {
    let summary = Sandbox::new(CHAIN).run(0, "out", "--set lattice.size=8 --set lattice.beta=6.6 --set measure.every=4 --set measure.flow_time=1.5 --set run.precision=single");
    let rung = &summary["rungs"][0];
    assert!(
        rung["frozen"] == true
            && rung["q2"]["reliable"] == false
            && summary.get("cost_per_sample").is_none()
    );
    assert!(summary["warnings"].to_string().contains("frozen"));
}

#[test]
fn the_one_acceptance_of_a_proposal_is_exported_for_each_of_its_bridges() {
    let sandbox = Sandbox::new(CHAIN);
    let ladder =
        "--set lattice.beta= --set ladder.beta=[0,0.02,0.04] --set sampler.kind=metropolis";
    sandbox.run(0, "out", &format!("{ladder} --set run.steps=30"));
    sandbox.expect(0, 0, "analyze out --csv");
    let mut table = csv::Reader::from_path(sandbox.path("out/bridge.csv")).unwrap();
    let row = |row: csv::Result<HashMap<String, f64>>| row.unwrap()["accepted"];
    let exported: Vec<f64> = table.deserialize().map(row).collect();
    let histories: HashMap<_, _> = sandbox.histories("out").into_iter().collect();
    let twice = histories["/bridge/accepted"].iter().flat_map(|&accepted| [accepted; 2]);
    assert_eq!(exported, twice.collect::<Vec<_>>());
}
