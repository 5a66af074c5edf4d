use std::path::Path;

use lqflow::run::{EXAMPLES, Input};
use lqflow::sampler::SamplerKind;
use lqflow::theory::Rung;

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
        ("steps", ["--set", "table.key=value"]),
    ] {
        let message = parse(DEFECT, options).unwrap_err();
        assert!(expected.iter().all(|part| message.contains(part)), "{options}: {message}");
    }
    assert!(parse("[lattice]\nsize = 8", "").unwrap_err().contains("lattice.beta"));
    assert!(parse("[lattice]\nsize = 8\nbeta = 6,3", "").unwrap_err().contains("line 3"));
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
fn inputs_may_be_written_as_people_do() {
    let text = format!("\u{feff}{DEFECT}[sampler]\nkind = \"Jarzynski\"\n").replace('\n', "\r\n");
    let method = parse(&text, "").unwrap().method();
    assert_eq!(
        (method.kind, method.theory.size, method.rungs[2]),
        (SamplerKind::Jarzynski, [8; 4], Rung::uniform(6.0))
    );
}
