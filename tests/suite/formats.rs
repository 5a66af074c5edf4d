//! Files of every format version open in this release. `tests/formats/N` holds a run of version
//! `N` that stopped halfway through an evolution. Those files never change.

use std::fs;

use lqflow::flow::Model;

use crate::support::{Sandbox, assert_close, estimate, repository};

#[test]
fn the_files_of_every_format_version_open_and_resume() {
    let versions: Vec<_> = fs::read_dir(repository("tests/formats"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    assert!(!versions.is_empty());
    for version in versions {
        let sandbox = Sandbox::new("");
        fs::create_dir(sandbox.path("out")).unwrap();
        for file in fs::read_dir(&version).unwrap().flatten() {
            fs::copy(file.path(), sandbox.path("out").join(file.file_name())).unwrap();
        }
        let (stored, histories) = (sandbox.summary("out"), sandbox.histories("out"));
        assert_eq!(Model::load(&sandbox.path("out/model.h5")).unwrap().hash(), stored["model"]);
        sandbox.expect(0, 0, "measure out/field.hdf5");

        sandbox.expect(0, 0, "analyze out");
        let again = sandbox.summary("out");
        assert_eq!(
            (&again["fingerprint"], &again["steps"]),
            (&stored["fingerprint"], &stored["steps"])
        );
        assert_close(
            estimate(&again["bridges"][0]["delta_f"])[0],
            estimate(&stored["bridges"][0]["delta_f"])[0],
            1e-9,
        );

        sandbox.expect(
            0,
            0,
            "out/input.toml --set run.output=out --set run.walltime= --set run.steps=6",
        );
        let extended: std::collections::HashMap<_, _> =
            sandbox.histories("out").into_iter().collect();
        assert!(histories.iter().all(|(name, values)| extended[name].starts_with(values)));
        assert_eq!(extended["/bridge/step"], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }
}
