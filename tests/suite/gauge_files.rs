//! Gauge files: those of other codes, and ones made here.

use std::fs;
use std::path::{Path, PathBuf};

use lqflow::io::gauge::{GaugeFile, GaugeFormat, Saving};
use lqflow::lattice::Links;
use lqflow::simd::{Level, Real};
use lqflow::theory::{Boundary, Rung, Theory};
use rand::RngExt;
use serde_json::Value;

use crate::naive::Naive;
use crate::support::{Sandbox, assert_close, checked, estimate, hot, random, warm};

pub const FORMATS: [GaugeFormat; 5] = [
    GaugeFormat::Nersc,
    GaugeFormat::Ildg,
    GaugeFormat::Openqcd,
    GaugeFormat::Milc,
    GaugeFormat::Hdf5,
];

fn sample(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("LQFLOW_GAUGE_SAMPLES").expect("LQFLOW_GAUGE_SAMPLES is set"))
        .join(name)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn measure(sandbox: &Sandbox, ranks: usize, options: &str, files: &[PathBuf]) -> Vec<Value> {
    let output = sandbox.command(ranks, &format!("measure --json {options}")).args(files).output();
    serde_json::from_str(&checked(0, output.unwrap()).0).unwrap()
}

#[test]
#[ignore = "needs the folder named by LQFLOW_GAUGE_SAMPLES"]
fn other_codes_files_give_their_values() {
    let cases: Vec<Value> =
        serde_json::from_slice(&fs::read(sample("expected.json")).unwrap()).unwrap();
    let (sandbox, mut checks) = (Sandbox::new(""), 0);
    for (case, ranks) in cases.iter().flat_map(|case| [(case, 0), (case, 4)]) {
        let files: Vec<_> = case["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| sample(name.as_str().unwrap()))
            .collect();
        for measured in measure(&sandbox, ranks, "--flow-time 2 --flow-step 0.02 --size 8", &files)
        {
            assert_eq!(measured["size"], case["size"]);
            for expected in case["flow"].as_array().unwrap() {
                let found = measured["flow"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|point| point["t"] == expected["t"])
                    .unwrap();
                for key in ["plaquette", "energy", "q"] {
                    assert_close(
                        number(&found[key]),
                        number(&expected[key]),
                        number(&case["tolerance"]),
                    );
                    checks += 1;
                }
            }
        }
    }
    assert!(checks >= 276, "{checks}");
}

#[test]
#[ignore = "needs the folder named by LQFLOW_GAUGE_SAMPLES"]
fn other_codes_bad_files_are_refused_with_the_cause() {
    for (name, cause) in [
        ("milc/lat.sample.5p7", "checksum"),
        ("milc/lat.sample.inst", "retired"),
        ("gaugefields_jl/conf_00000100_4444nc2.ildg", "not an SU(3)"),
        ("gaugefields_jl/conf_08080808.ildg", "4096 sites"),
        ("qdpxx/t_qio.intel-scalar.lime", "not in SU(3)"),
    ] {
        for ranks in [0, 4] {
            let (_, log) = checked(
                2,
                Sandbox::new("").command(ranks, "measure").arg(sample(name)).output().unwrap(),
            );
            assert_eq!(log.matches(cause).count(), 1, "{log}");
        }
    }
}

#[test]
#[ignore = "needs the folder named by LQFLOW_GAUGE_SAMPLES"]
fn open_boundaries_give_the_time_slices_of_openqcd() {
    let stem = "hirep/openQCD_qcd1_ob_L8T8_b12.0_c1.1329_k0.07";
    let log = fs::read_to_string(sample(&format!("{stem}.ms3.log"))).unwrap();
    let logged = |start: &str| {
        log.lines()
            .find(|line| line.starts_with(start))
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    for ranks in [0, 4] {
        let measured =
            measure(&Sandbox::new(""), ranks, "", &[sample(&format!("{stem}n1"))]).remove(0);
        assert_eq!(measured["boundary"], "open");
        assert_close(number(&measured["flow"][0]["q"]), -logged("n =   0"), 1e-10);
        for (t, (ours, theirs)) in
            (0..8).flat_map(|t| [(t, ("plaquette_energy", "Wsl")), (t, ("energy", "Ysl"))])
        {
            assert_close(
                512.0 * number(&measured["flow"][0]["slices"][ours][t]),
                logged(&format!("{theirs} nn=0 T={t} ")),
                1e-8,
            );
        }
    }
}

/// Our file has the bytes of theirs, but for the rounding of our projection on SU(3).
#[test]
#[ignore = "needs the folder named by LQFLOW_GAUGE_SAMPLES"]
fn converted_files_are_those_that_other_codes_wrote() {
    let sandbox = Sandbox::new("");
    let output = sandbox
        .command(4, "convert --format openqcd")
        .arg(sample("generated/A_4x6x8x4.3x3.f64.nersc"))
        .arg("ours")
        .output();
    checked(0, output.unwrap());
    let [ours, theirs] = [sandbox.path("ours"), sample("generated/A_4x6x8x4.openqcd")]
        .map(|path| fs::read(path).unwrap());
    assert!(ours.len() == theirs.len() && ours[..16] == theirs[..16]);
    for (&ours, &theirs) in ours[16..].as_chunks().0.iter().zip(theirs[16..].as_chunks().0) {
        assert_close(f64::from_le_bytes(ours), f64::from_le_bytes(theirs), 1e-12);
    }
}

fn check_round_trip<T: Real>(path: &Path, links: &Links<T>, saving: Saving) {
    saving.write(path, links).unwrap();
    let (file, mut read) = (GaugeFile::open(path, None).unwrap(), Links::zeros(links.lattice()));
    assert_eq!((file.format(), file.read(&mut read).unwrap()), (saving.format, saving.boundary));
    let mut expected = Naive::of(links);
    if saving.boundary == Boundary::Open {
        let last_slice = expected.links.len() - expected.links.len() / expected.size[3];
        expected.links[last_slice..]
            .iter_mut()
            .for_each(|site| site[3] = crate::naive::exp(&crate::naive::ZERO));
    }
    let tolerance = if file.is_double() && size_of::<T>() == 8 { 1e-14 } else { 1e-6 };
    assert!(Naive::of(&read).distance(&expected) < tolerance, "{saving:?}");
}

#[test]
fn every_format_round_trips() {
    let (sandbox, mut random) = (Sandbox::new(""), random(1));
    for (seed, format) in (0..40).zip(FORMATS.into_iter().cycle()) {
        let size = std::array::from_fn(|_| 2 * random.random_range(2..5usize));
        let boundary = if random.random() { Boundary::Open } else { Boundary::Periodic };
        let saving = Saving { format, double: random.random(), boundary, step: seed };
        check_round_trip(&sandbox.path("field"), &hot::<f64>(size, Level::detect(), seed), saving);
        check_round_trip(&sandbox.path("field"), &hot::<f32>(size, Level::detect(), seed), saving);
    }
}

/// openQCD refuses a file whose header is off by more than the rounding of double precision.
#[test]
fn a_single_precision_field_gets_an_exact_openqcd_header() {
    let sandbox = Sandbox::new(
        "lattice = { size = 6, beta = 6 }\nmeasure.flow_time = 0\nrun = { thermalize = 0, steps = 10, precision = \"single\", save_every = 10, save_format = \"openqcd\" }",
    );
    sandbox.run(3, "out", "");
    let path = sandbox.path("out/configs/stream0-rung0-step00000010.openqcd");
    let stated = f64::from_le_bytes(fs::read(&path).unwrap().as_chunks().0[2]);
    assert_close(stated, 3.0 * number(&measure(&sandbox, 0, "", &[path])[0]["plaquette"]), 5e-15);
}

#[test]
fn ranks_write_the_same_files_and_nothing_is_replaced_unasked() {
    let sandbox = Sandbox::new("");
    let saving =
        Saving { format: GaugeFormat::Nersc, double: true, boundary: Boundary::Open, step: 0 };
    saving.write(&sandbox.path("field"), &hot::<f64>([4, 6, 8, 12], Level::detect(), 1)).unwrap();
    for format in FORMATS.map(GaugeFormat::name) {
        sandbox.expect(0, 0, &format!("convert field {format} --format {format}"));
        let alone = fs::read(sandbox.path(format)).unwrap();
        assert!(
            sandbox
                .expect(2, 0, &format!("convert field {format} --format milc"))
                .1
                .contains("--force")
        );
        sandbox.expect(0, 6, &format!("convert field {format} --format {format} --force"));
        assert!(fs::read(sandbox.path(format)).unwrap() == alone, "{format}");
    }
}

#[test]
fn saved_fields_are_the_measured_ones_with_their_weights() {
    let sandbox = Sandbox::new(
        "lattice.size = 4\nladder.beta = [5, 5.1]\nsampler = { kind = \"jarzynski\", every = 1 }\nbridge = { kind = \"anneal\", steps = 2 }\n\
         measure.flow_time = 0\nrun = { thermalize = 5, steps = 6, save_every = 2, save_format = \"ILDG\", streams = 2 }",
    );
    sandbox.run(4, "out", "");
    let histories: std::collections::HashMap<_, _> = sandbox.histories("out").into_iter().collect();
    let mut index = csv::Reader::from_path(sandbox.path("out/configs/index.csv")).unwrap();
    let rows: Vec<(String, usize, usize, usize, f64, f64)> =
        index.deserialize().map(Result::unwrap).collect();
    let files: Vec<_> = rows.iter().map(|row| sandbox.path("out/configs").join(&row.0)).collect();
    assert_eq!(rows.len(), 3 * 2 * 2);
    let measured = measure(&sandbox, 0, "--output ensemble", &files);
    for ((_, step, stream, rung, _, log_weight), measured) in rows.iter().zip(&measured) {
        let entry = 4 * (step - 1) + 2 * stream + rung;
        assert_close(number(&measured["plaquette"]), histories["/measure/plaquette"][entry], 1e-13);
        assert_eq!(*log_weight, -histories["/measure/work"][entry]);
    }
    let mean = measured.iter().map(|file| number(&file["plaquette"])).sum::<f64>() / 12.0;
    assert_close(estimate(&sandbox.summary("ensemble")["rungs"][0]["plaquette"])[0], mean, 1e-13);
    // A checkpoint stands for its chain, which was last measured on the first rung.
    let last = measure(&sandbox, 0, "", &[sandbox.path("out/checkpoint.h5")]);
    assert_close(number(&last[0]["plaquette"]), histories["/measure/plaquette"][20], 1e-13);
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
    let (text, log) = sandbox.expect(0, 0, "measure good --flow-time 0.25 --output measured");
    assert!((text + &log).contains("set --flow-time to about"));
    for (name, cause) in [
        ("flipped", "checksum"),
        ("short", "truncated"),
        ("other", "not a gauge file"),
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

#[test]
fn a_stated_plaquette_must_hold_to_its_last_digit_in_any_notation() {
    let (links, plaquettes) = warm::<f64>(&Theory::periodic([4; 4]), Rung::uniform(5.7));
    let (bytes, plaquette) = (nersc(&Naive::of(&links)), plaquettes.mean(&links));
    let sandbox = Sandbox::new("");
    for (code, stated) in [
        (0, format!("{plaquette:.3}")),
        (0, format!("{plaquette:.2e}")),
        (2, format!("{:.2e}", plaquette + 0.003)),
    ] {
        let (magic, rest) = bytes.split_at("BEGIN_HEADER\n".len());
        let line = format!("PLAQUETTE = {stated}\n");
        fs::write(sandbox.path("field"), [magic, line.as_bytes(), rest].concat()).unwrap();
        sandbox.expect(code, 0, "measure field");
    }
}
