//! NERSC files: those of other codes, and ones made here.

use std::path::PathBuf;

use lqflow::theory::{Rung, Theory};
use serde_json::Value;

use crate::naive::Naive;
use crate::support::{Sandbox, assert_close, checked, warm};

#[test]
#[ignore = "needs the folder named by LQFLOW_GAUGE_SAMPLES"]
fn other_codes_files_give_their_values() {
    let folder = PathBuf::from(
        std::env::var_os("LQFLOW_GAUGE_SAMPLES").expect("LQFLOW_GAUGE_SAMPLES is set"),
    );
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let (sandbox, mut checks) = (Sandbox::new(""), 0);
    for case in &cases {
        let files = case["files"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str)
            .filter(|name| name.ends_with(".nersc"));
        for (file, ranks) in files.flat_map(|file| [(file, 0), (file, 4)]) {
            let output = sandbox
                .command(ranks, "measure --json --flow-time 2 --flow-step 0.02")
                .arg(folder.join(file))
                .output();
            let measured: Value = serde_json::from_str(&checked(0, output.unwrap()).0).unwrap();
            assert_eq!(measured[0]["size"], case["size"]);
            for expected in case["flow"].as_array().unwrap() {
                let found = measured[0]["flow"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|point| point["t"] == expected["t"])
                    .unwrap();
                for key in ["plaquette", "energy", "q"] {
                    assert_close(
                        found[key].as_f64().unwrap(),
                        expected[key].as_f64().unwrap(),
                        case["tolerance"].as_f64().unwrap(),
                    );
                    checks += 1;
                }
            }
        }
    }
    assert!(checks >= 96);
}

/// A little-endian file of two rows that does not say which byte order it has.
fn nersc(field: &Naive) -> Vec<u8> {
    let entries = field.links.iter().flatten().flat_map(|link| link[..2].as_flattened());
    let words: Vec<u32> = entries
        .flat_map(|entry| [entry.re, entry.im])
        .map(|real| (real as f32).to_bits())
        .collect();
    let checksum = words.iter().fold(0u32, |sum, &word| sum.wrapping_add(word));
    let extents: String =
        (0..4).map(|d| format!("DIMENSION_{} = {}\n", d + 1, field.size[d])).collect();
    let header = format!(
        "BEGIN_HEADER\nDATATYPE = 4D_SU3_GAUGE\n{extents}CHECKSUM = {checksum:x}\nFLOATING_POINT = IEEE32\nEND_HEADER\n"
    );
    header.bytes().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
}

#[test]
fn a_file_is_read_and_starts_a_run_or_is_refused_with_the_cause() {
    let (links, plaquettes) = warm::<f64>(&Theory::periodic([4, 6, 4, 8]), Rung::uniform(5.7));
    let bytes = nersc(&Naive::of(&links));
    let sandbox = Sandbox::new(
        "lattice = { size = [4, 6, 4, 8], beta = 5.7 }\nrun = { thermalize = 0, steps = 0, start = \"good\" }",
    );
    let mut flipped = bytes.clone();
    flipped[5000] ^= 1;
    for (name, bytes) in
        [("good", &bytes[..]), ("flipped", &flipped), ("short", &bytes[..9000]), ("other", b"LIME")]
    {
        std::fs::write(sandbox.path(name), bytes).unwrap();
    }
    let measured: Value =
        serde_json::from_str(&sandbox.expect(0, 0, "measure good --json").0).unwrap();
    assert_close(measured[0]["plaquette"].as_f64().unwrap(), plaquettes.mean(&links), 1e-7);
    for (name, cause) in [
        ("flipped", "checksum"),
        ("short", "truncated"),
        ("other", "not a NERSC file"),
        ("absent", "No such file"),
    ] {
        assert!(sandbox.expect(2, 0, &format!("measure {name}")).1.contains(cause), "{name}");
    }
    assert_ne!(
        sandbox.run(0, "file", "")["fingerprint"],
        sandbox.run(0, "cold", "--set run.start=cold")["fingerprint"]
    );
    assert!(sandbox.expect(2, 0, "job.toml --set run.start=flipped").1.contains("checksum"));
    assert!(!sandbox.path("runs").exists());
}
