//! Files that are cut short or have a bit flipped, and a disk that is full.

use std::fs;

use lqflow::flow::Model;
use lqflow::io::History;
use lqflow::io::gauge::{GaugeFile, GaugeFormat, Saving};
use lqflow::lattice::Links;
use lqflow::simd::Level;
use lqflow::theory::{Boundary, Rung};
use rand::RngExt;

use crate::gauge_files::FORMATS;
use crate::naive::Naive;
use crate::support::{Sandbox, architecture, hot, physics, random, random_model};

/// Damaged copies of `bytes`. Most of the damage is near the ends, where headers are.
fn damaged(bytes: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = random(bytes.len() as u64);
    (0..count).map(move |case| {
        let near = random.random_range(0..bytes.len().min(if case % 2 == 0 { 200 } else { 5000 }));
        let position = [near, near, bytes.len() - 1 - near, random.random_range(0..bytes.len())]
            [random.random_range(0..4usize)];
        let mut copy = bytes.to_vec();
        match case % 5 {
            0 => copy.truncate(position),
            1 => copy[position] = !copy[position],
            _ => copy[position] ^= 1 << random.random_range(0..8),
        }
        copy
    })
}

#[test]
fn a_damaged_gauge_file_is_refused_or_still_right() {
    let (sandbox, links) = (Sandbox::new(""), hot::<f64>([4, 4, 6, 4], Level::detect(), 1));
    let path = sandbox.path("field");
    let read = || {
        let file = GaugeFile::open(&path, None).ok().filter(|file| file.size() == [4, 4, 6, 4])?;
        let mut read = Links::zeros(links.lattice());
        file.read(&mut read).ok().map(|_| Naive::of(&read))
    };
    for format in FORMATS {
        Saving { format, double: true, boundary: Boundary::Periodic, step: 0 }
            .write(&path, &links)
            .unwrap();
        let (whole, mut refused) = (read().unwrap(), 0);
        // openQCD has no checksum, so only unitarity and the plaquette can show damage.
        let tolerance = if format == GaugeFormat::Openqcd { 1e-4 } else { 0.0 };
        for bytes in damaged(&fs::read(&path).unwrap(), 400) {
            fs::write(&path, bytes).unwrap();
            match read() {
                Some(field) => assert!(field.distance(&whole) <= tolerance, "{format:?}"),
                None => refused += 1,
            }
        }
        assert!(refused > 150, "{format:?} {refused}");
    }
}

#[test]
fn a_damaged_model_is_refused_or_still_right() {
    let (sandbox, model) = (
        Sandbox::new(""),
        random_model(architecture(Some(1), None), &[5.0, 6.0].map(Rung::uniform), 0.0..1.0),
    );
    let path = sandbox.path("model.h5");
    model.save(&path, &History::default()).unwrap();
    let (whole, mut refused) = (Model::load(&path).unwrap(), 0);
    for bytes in damaged(&fs::read(&path).unwrap(), 1500) {
        fs::write(&path, bytes).unwrap();
        match Model::load(&path) {
            Ok(model) => {
                assert!(model.hash() == whole.hash() && model.description == whole.description)
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 750, "{refused}");
}

const JOB: &str = r#"
lattice = { size = 4, beta = 5.5, defect_size = 1 }
ladder = { defect_beta = [4.5, 5.5] }
sampler = { every = 1 }
measure = { every = 1, flow_time = 0 }
run = { thermalize = 0, steps = 8 }
"#;

#[test]
fn a_damaged_checkpoint_falls_back_to_the_previous() {
    let sandbox = Sandbox::new(JOB);
    let expected = physics(sandbox.run(0, "unbroken", ""));
    sandbox.run(0, "out", "--set run.steps=3");
    sandbox.run(0, "out", "--set run.steps=5");
    let names = ["out/checkpoint.h5", "out/history.bin", "out/checkpoint.previous.h5"];
    let files = names.map(|name| fs::read(sandbox.path(name)).unwrap());
    let restore = || {
        names
            .iter()
            .zip(&files)
            .for_each(|(name, bytes)| fs::write(sandbox.path(name), bytes).unwrap())
    };
    let last_entry = files[1][..files[1].len() - 1].to_vec();
    let mut fallbacks = 0;
    for (case, (file, bytes)) in
        damaged(&files[0], 24).map(|bytes| (0, bytes)).chain([(1, last_entry)]).enumerate()
    {
        restore();
        fs::write(sandbox.path(names[file]), bytes).unwrap();
        let (_, log) =
            sandbox.expect(0, if case % 6 == 0 { 3 } else { 0 }, "job.toml --set run.output=out");
        fallbacks += usize::from(log.contains("going back to"));
        assert_eq!(
            (physics(sandbox.summary("out")), sandbox.histories("out")),
            (expected.clone(), sandbox.histories("unbroken")),
            "{case}"
        );
    }
    assert!(fallbacks >= 15, "{fallbacks}");

    // With both damaged, the run stops and changes nothing.
    for name in [names[0], names[2]] {
        fs::write(sandbox.path(name), "nonsense").unwrap();
    }
    assert!(
        sandbox.expect(1, 0, "job.toml --set run.output=out").1.contains("no version can be used")
    );
    assert_eq!(sandbox.histories("out"), sandbox.histories("unbroken"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_ends_the_run_with_that_cause_and_loses_nothing() {
    let sandbox = Sandbox::new(JOB);
    sandbox.run(0, "out", "--set run.steps=3");
    std::os::unix::fs::symlink("/dev/full", sandbox.path("out/checkpoint.h5.part")).unwrap();
    let (_, log) = sandbox.expect(1, 2, "job.toml --set run.output=out");
    assert!(log.contains("No space left on device"), "{log}");
    fs::remove_file(sandbox.path("out/checkpoint.h5.part")).unwrap();
    assert_eq!(physics(sandbox.run(0, "out", "")), physics(sandbox.run(0, "unbroken", "")));
}
