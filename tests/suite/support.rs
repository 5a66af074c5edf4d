//! Fields, models and commands that several tests need.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use lqflow::bridge::{Anneal, Bridges, Direction, Learned, Ledger, Map, Route};
use lqflow::flow::{Architecture, Description, LayerKind, Model, Patch, Wiring};
use lqflow::lattice::{Address, Lattice, Links, Purpose, Size};
use lqflow::simd::{Level, Real};
use lqflow::stats::Observable;
use lqflow::theory::{Boundary, DefectShape, Plaquettes, Rung, Theory};
use lqflow::update::{Update, randomize};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

pub fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn address(step: u64) -> Address {
    Address::new(1, Purpose::Update, 0, step)
}

/// Every CPU level that this machine has, some perhaps twice.
pub fn levels() -> [Level; 3] {
    [512, 256, 128].map(|bits| Level::detect().at_most(bits))
}

/// A periodic theory, an open one, and one with a defect of each shape.
pub fn theories(size: Size) -> [Theory; 4] {
    let periodic = Theory::periodic(size);
    [
        periodic,
        Theory { boundary: Boundary::Open, ..periodic },
        Theory { defect_size: 2, ..periodic },
        Theory { defect_size: 3, defect_shape: DefectShape::Ball, ..periodic },
    ]
}

pub fn hot<T: Real>(size: Size, level: Level, seed: u64) -> Links<T> {
    let mut links = Links::zeros(&Lattice::local(size, level));
    randomize(&mut links, Address::new(seed, Purpose::Start, 0, 0));
    links
}

/// A field some steps away from a cold start.
pub fn warm<T: Real>(theory: &Theory, rung: Rung) -> (Links<T>, Arc<Plaquettes<T>>) {
    let lattice = Lattice::local(theory.size, Level::detect());
    let (mut links, plaquettes) = (Links::cold(&lattice), Plaquettes::new(&lattice, theory));
    (0..30).for_each(|step| {
        Update::default().apply(&mut links, &plaquettes.couplings(rung), address(1 << 32 | step))
    });
    (links, Arc::new(plaquettes))
}

/// Stout layers for `smearing` `None`, and residual ones otherwise.
pub fn architecture(smearing: Option<usize>, patch: Option<Patch>) -> Architecture {
    let layer = smearing.map_or(LayerKind::Stout, |_| LayerKind::Residual);
    Architecture { layer, passes: 1, smearing: smearing.unwrap_or(0), mask: 2, patch }
}

/// Flows whose parameters are those of the identity plus random numbers in `offsets`.
pub fn random_model(
    architecture: Architecture,
    rungs: &[Rung],
    offsets: std::ops::Range<f64>,
) -> Model {
    let (wiring, mut random) = (Arc::new(Wiring::new(architecture)), random(7));
    let flow = |_| {
        wiring.identity().iter().map(|start| start + random.random_range(offsets.clone())).collect()
    };
    let parameters = (1..rungs.len()).map(flow).collect();
    Model {
        description: Description { architecture, rungs: rungs.to_vec(), training: Value::Null },
        wiring,
        parameters,
    }
}

/// The bridges of a ladder.
pub fn bridges<T: Real>(
    ladder: (&Theory, &[Rung]),
    plaquettes: &Arc<Plaquettes<T>>,
    model: Option<&Model>,
    anneal: Option<&Anneal>,
) -> Bridges<T> {
    let map = model.map(|model| Box::new(Learned::new(model, anneal)) as Box<dyn Map<T>>);
    Bridges::new(ladder, (plaquettes, 1), map, anneal)
}

/// Takes `links` across the first bridge, with the random numbers of `round`.
pub fn carry<T: Real>(
    bridges: &mut Bridges<T>,
    links: &mut Links<T>,
    direction: Direction,
    round: u64,
) -> Ledger {
    bridges.carry(links, 0, Route { bridge: 0, direction, seed: 1, round }).unwrap()
}

/// The mean and the error of an estimate in a summary.
#[track_caller]
pub fn estimate(value: &Value) -> [f64; 2] {
    ["mean", "error"].map(|part| value[part].as_f64().unwrap())
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// Demands agreement within four standard errors, and an error small enough for that to mean
/// something.
#[track_caller]
pub fn assert_agrees(found: &Observable, expected: f64, largest_error: f64) {
    let error = found.analyse().unwrap().error;
    assert!(error <= largest_error, "the error {error} is above {largest_error}");
    assert_close(found.value, expected, 4.0 * error);
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `program` on one thread per rank, and with no launcher for 0 ranks.
pub fn launch(program: &Path, ranks: usize) -> Command {
    let mut command = Command::new(if ranks == 0 { program } else { Path::new("mpirun") });
    if ranks > 0 {
        command
            .args(["--oversubscribe", "--timeout", "300", "-n", &ranks.to_string()])
            .arg(program);
    }
    let settings = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_mpi_yield_when_idle",
        "RAYON_NUM_THREADS",
    ];
    command.envs(settings.map(|name| (name, "1")));
    command
}

/// A scratch folder in which to run `lqflow`.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// It holds `input` as `job.toml`.
    pub fn new(input: &str) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        std::fs::write(sandbox.path("job.toml"), input).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, ranks: usize, arguments: &str) -> Command {
        let mut command = launch(Path::new(env!("CARGO_BIN_EXE_lqflow")), ranks);
        // Open MPI jobs that start together race to create a shared session folder.
        command
            .current_dir(&self.0)
            .env("OMPI_MCA_orte_tmpdir_base", self.0.path())
            .args(arguments.split_whitespace());
        command
    }

    /// Runs it, demands the exit `code`, and returns standard output and standard error.
    #[track_caller]
    pub fn expect(&self, code: i32, ranks: usize, arguments: &str) -> (String, String) {
        checked(code, self.command(ranks, arguments).output().unwrap())
    }

    /// Runs `job.toml` into the folder `output`, and returns its summary.
    #[track_caller]
    pub fn run(&self, ranks: usize, output: &str, options: &str) -> Value {
        self.expect(0, ranks, &format!("job.toml --set run.output={output} {options}"));
        self.summary(output)
    }

    /// Every history of the run in `output`, by name.
    pub fn histories(&self, output: &str) -> Vec<(String, Vec<f64>)> {
        let data = hdf5::File::open(self.path(output).join("data.h5")).unwrap();
        let datasets =
            data.groups().unwrap().into_iter().flat_map(|group| group.datasets().unwrap());
        datasets.map(|dataset| (dataset.name(), dataset.read_raw().unwrap())).collect()
    }

    pub fn summary(&self, output: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(output).join("summary.json")).unwrap())
            .unwrap()
    }
}

#[track_caller]
pub fn checked(code: i32, output: Output) -> (String, String) {
    let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{out}\n{log}");
    (out, log)
}

/// A summary without what depends on timing.
pub fn physics(mut summary: Value) -> Value {
    summary
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "core_seconds" && key != "cost_per_sample");
    summary
}
