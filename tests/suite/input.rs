use std::path::Path;

use lqflow::run::{EXAMPLES, Input};
use lqflow::sampler::SamplerKind;
use lqflow::theory::Rung;

use crate::support::{Sandbox, repository};

const DEFECT: &str = "[lattice]\nsize = 8\nbeta = 6\n[ladder]\ndefect_beta = [0, 3, 6]\n[bridge]\nkind = \"flow\"\npasses = 1\n";

fn parse(text: &str, options: &str) -> Result<Input, String> {
    let options: Vec<String> = options.split_whitespace().map(String::from).collect();
    Input::parse(text, Path::new("."), &options).map_err(|error| error.to_string())
}

#[test]
fn bad_inputs_name_the_key_and_the_fix() {
    for (options, expected) in [
        ("run.stepz=3", ["run.stepz", "did you mean `steps`"]),
        ("latice.size=3", ["latice", "did you mean `lattice`"]),
        ("lattice.size=[8,8,7,8]", ["lattice.size", "even"]),
        ("lattice.size=[8,8,8]", ["lattice.size", "four whole numbers"]),
        ("lattice.size=4000", ["lattice.size", "at most"]),
        ("lattice.defect_size=9", ["lattice.defect_size", "from 1 to 8"]),
        ("lattice.defect_size=7", ["lattice.defect_size", "at most 6"]),
        (
            "lattice.defect_shape=Ball lattice.size=[8,8,8,4] lattice.defect_size=5",
            ["lattice.defect_size", "from 1 to 4"],
        ),
        ("lattice.defect_shape=bal", ["lattice.defect_shape", "did you mean `ball`"]),
        ("ladder.defect_beta=[0,3]", ["ladder.defect_beta", "end it on 6"]),
        ("ladder.defect_beta=[6]", ["ladder.defect_beta", "from 2"]),
        ("ladder.defect_beta=[nan,6]", ["ladder.defect_beta", "from 0"]),
        ("ladder.beta=[5,6]", ["ladder", "not both"]),
        ("lattice.boundary=open", ["lattice.boundary", "periodic"]),
        ("sampler.kind=exchnge", ["sampler.kind", "did you mean `exchange`"]),
        ("sampler.kind=metropolis", ["ladder.beta", "start this ladder at 0"]),
        ("sampler.kind=jarzynski measure.every=15", ["measure.every", "multiple"]),
        ("sampler.every=0", ["sampler.every", "from 1"]),
        ("update.heatbath=0", ["update.heatbath", "at least 1"]),
        ("bridge.kind=none train.epochs=5", ["train", "no effect"]),
        ("bridge.patch=10", ["bridge.patch", "does not fit"]),
        ("bridge.mask=3", ["bridge.mask", "2 or 4"]),
        ("train.size=4", ["train.size", "at least 6"]),
        ("measure.flow_step=0.3", ["measure.flow_step", "0.15"]),
        ("measure.flow_time=soon", ["measure.flow_time", "\"t0\""]),
        ("run.steps=-1", ["run.steps", "whole number"]),
        ("run.checkpoint_every=often", ["run.checkpoint_every", "10m"]),
        ("bridge.steps=5", ["bridge.steps", "no effect"]),
        ("sampler.population=4", ["sampler.population", "no effect"]),
        ("bridge.kind=anneal bridge.protocol=[0,0.6,0.5,1]", ["bridge.protocol", "never fall"]),
        ("bridge.kind=anneal bridge.patch=5", ["bridge.patch", "even"]),
        ("measure.wilson_loops=8", ["measure.wilson_loops", "to 7"]),
        ("ladder.rungs=5", ["ladder.rungs", "no effect"]),
        ("bridge.kind=none ladder.rungs=auto", ["ladder.rungs", "two ends"]),
        ("bridge.kind=snf bridge.steps=auto", ["bridge.steps", "give a number"]),
        ("bridge.kind=anneal bridge.steps=many", ["bridge.steps", "\"auto\""]),
        ("sampler.acceptance=0.5", ["sampler.acceptance", "no effect"]),
        (
            "bridge.kind=anneal bridge.steps=auto sampler.acceptance=50",
            ["sampler.acceptance", "to 0.99"],
        ),
        ("bridge.kind=none lattice.defect_size=8 sampler.local=3", ["sampler.local", "make it 0"]),
        ("run.save_every=15", ["run.save_every", "multiple"]),
        ("steps", ["--set", "table.key=value"]),
    ] {
        let message = parse(DEFECT, options).unwrap_err();
        assert!(expected.iter().all(|part| message.contains(part)), "{options}: {message}");
    }
    assert!(parse("[lattice]\nsize = 8", "").unwrap_err().contains("lattice.beta"));
    assert!(parse("[lattice]\nsize = 8\nbeta = 6,3", "").unwrap_err().contains("line 3"));
    assert!(
        parse("[lattice]\nsize = 8\n\nbetta = 6", "")
            .unwrap_err()
            .starts_with("line 4: lattice.betta")
    );
}

#[test]
fn setting_a_kind_drops_the_keys_that_no_longer_apply() {
    for (_, text) in EXAMPLES {
        let target = *parse(text, "").unwrap().method().rungs.last().unwrap();
        let chain = parse(text, "sampler.kind=\"chain\" update.heatbath=1").unwrap().method();
        assert_eq!(
            (chain.kind, chain.rungs, chain.theory.defect_size),
            (SamplerKind::Chain, vec![target], 0)
        );
        parse(text, "bridge.kind=none").unwrap();
    }
}

#[test]
fn evolutions_are_antithetic_by_default_only_on_a_ball() {
    for (options, expected) in [
        ("", false),
        ("bridge.antithetic=true", true),
        ("lattice.defect_shape=ball", true),
        ("lattice.defect_shape=ball bridge.antithetic=false", false),
    ] {
        let method = parse(DEFECT, &format!("bridge.kind=anneal {options}")).unwrap().method();
        assert_eq!(method.anneal.unwrap().antithetic, expected, "{options}");
    }
}

#[test]
fn the_default_patch_of_layers_stays_within_its_limit() {
    let large = "lattice.size=20 lattice.defect_size=13 bridge.kind=snf";
    assert_eq!(parse(DEFECT, large).unwrap().method().anneal.unwrap().patch.unwrap().extent, 16);
}

#[test]
fn inputs_may_be_written_as_people_do() {
    let text = format!("\u{feff}{DEFECT}[sampler]\nkind = \"Jarzynski\"\n").replace('\n', "\r\n");
    let method = parse(&text, "").unwrap().method();
    assert_eq!(
        (method.kind, method.theory.size, method.rungs[2]),
        (SamplerKind::Jarzynski, [8; 4], Rung::uniform(6.0))
    );
}

/// The keys in the table of `docs/input.md`, each with what it gives as the default.
fn reference() -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository("docs/input.md")).unwrap();
    let row = |line: &str| {
        let (key, rest) = line.strip_prefix("| `")?.split_once("` |")?;
        Some((key.to_owned(), rest.split('|').next()?.trim().to_owned()))
    };
    text.split_once("## Keys").unwrap().1.lines().filter_map(row).collect()
}

#[test]
fn the_reference_has_the_keys_of_the_parser() {
    // The message for an unknown key lists the known ones.
    let known = |text: &str| {
        let message = parse(text, "").unwrap_err();
        message
            .split_once("expected")
            .unwrap()
            .1
            .split('`')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let keys_of = |table: String| {
        known(&format!("{table}.zzz = 1")).into_iter().map(move |key| format!("{table}.{key}"))
    };
    let mut accepted: Vec<String> = known("zzz = 1").into_iter().flat_map(keys_of).collect();
    let mut documented: Vec<String> = reference().into_iter().map(|(key, _)| key).collect();
    accepted.sort();
    documented.sort();
    assert_eq!(documented, accepted);
}

#[test]
fn the_reference_has_the_defaults_of_the_parser() {
    // Everything applies to this input. Its run stops at once, and leaves all keys in input.toml.
    let sandbox = Sandbox::new(
        "lattice.size = 4\nladder.beta = [1, 2]\nsampler.kind = \"jarzynski\"\nbridge.kind = \"snf\"\nrun.save_every = 10",
    );
    sandbox.expect(0, 0, "train job.toml --set train.epochs=1 --set run.output=trained");
    sandbox.expect(
        75,
        0,
        "job.toml --set run.output=out --set run.walltime=0s --set bridge.model=trained/model.h5",
    );
    let resolved: toml::Table =
        std::fs::read_to_string(sandbox.path("out/input.toml")).unwrap().parse().unwrap();
    let mut checked = 0;
    for (key, default) in reference().into_iter().filter(|(key, _)| {
        !["bridge.kind", "lattice.defect_size", "lattice.defect_shape"].contains(&key.as_str())
    }) {
        if let Ok(default) = default.trim_matches('`').parse::<toml::Value>() {
            let (table, name) = key.split_once('.').unwrap();
            assert_eq!(resolved[table][name], default, "{key}");
            checked += 1;
        }
    }
    assert!(checked >= 20, "{checked}");
}
