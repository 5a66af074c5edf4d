//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::io::gauge::GaugeFormat;
use crate::lattice::{Size, check_size};
use crate::observe::Stepping;

const EXAMPLES: &str = "\
Examples:
  lqflow example quick > quick.toml && lqflow quick.toml
  mpirun -n 64 lqflow input/drrex.toml --set run.steps=29000
  lqflow check input/drrex.toml --ranks 64
  lqflow analyze runs/drrex --discard 200 --csv
  lqflow analyze runs/seed1 runs/seed2 --merge --output runs/both
  lqflow measure field.nersc --flow-time 2 --json
  lqflow convert field.nersc field.ildg --format ildg

Exit codes: 0 finished, 1 failed, 2 bad input, 75 stopped early with a checkpoint.";

/// Samples SU(3) lattice gauge theory with replica exchange and learned flows.
///
/// Given an input file, it trains what is not trained, thermalises, samples, measures and reports.
/// Run again, it resumes.
#[derive(Parser)]
#[command(name = "lqflow", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) run: Option<InputArguments>,
}

#[derive(Args)]
pub(super) struct InputArguments {
    /// The input file, in TOML
    pub(super) input: PathBuf,
    /// Overrides a key of the input; repeatable
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    pub(super) set: Vec<String>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Only trains, and writes model.h5 in the output folder
    Train(InputArguments),
    /// Validates an input, and prints its layout, memory and expected time
    Check {
        #[command(flatten)]
        arguments: InputArguments,
        /// The ranks of the job; by default, those of this one
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
        ranks: Option<u32>,
        /// The threads of each rank; by default, its share of the cores here, or 1
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
        threads: Option<u32>,
    },
    /// Rewrites summary.json and report.html, also while a run goes on; compares or merges runs
    Analyze {
        /// The output folders of runs
        #[arg(required = true)]
        folders: Vec<PathBuf>,
        /// Leaves out this many steps after thermalisation
        #[arg(long, value_name = "STEPS", default_value_t = 0)]
        discard: u64,
        /// Also writes the histories as CSV into each folder
        #[arg(long)]
        csv: bool,
        /// Treats the runs as streams of one, instead of comparing their costs
        #[arg(long, requires = "output")]
        merge: bool,
        /// A folder for the merged results, or for the report of a comparison
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Prints the observables of gauge files in any format
    Measure(MeasureArguments),
    /// Converts a gauge file
    Convert {
        /// The file to read, in any format
        from: PathBuf,
        /// The file to write
        to: PathBuf,
        /// Its format
        #[arg(long, ignore_case = true)]
        format: GaugeFormat,
        /// The extents of a file that states none
        #[arg(long, value_name = "X,Y,Z,T", value_parser = size)]
        size: Option<Size>,
        /// Replaces the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Prints completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Lists the built-in inputs, or prints one
    Example {
        /// The input to print
        name: Option<String>,
    },
    /// Times every kernel on this machine, under mpirun too
    Bench {
        /// A lattice to time, as X,Y,Z,T or one extent; repeatable
        #[arg(long, default_values = ["8", "16"], value_parser = size)]
        size: Vec<Size>,
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub(super) struct MeasureArguments {
    /// The gauge files
    #[arg(required = true)]
    pub(super) files: Vec<PathBuf>,
    /// How far to take the Wilson flow
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = |text: &str| number(text, Stepping::TIMES))]
    pub(super) flow_time: f64,
    /// A fixed step for the flow; without it the step adapts
    #[arg(long, value_name = "EPS", value_parser = |text: &str| number(text, Stepping::STEPS))]
    pub(super) flow_step: Option<f64>,
    /// Also gives energy and charge by time slice, as open boundaries always do
    #[arg(long)]
    pub(super) slices: bool,
    /// Also gives the Wilson loops with sides up to this
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) wilson_loops: usize,
    /// The extents of files that state none
    #[arg(long, value_name = "X,Y,Z,T", value_parser = size)]
    pub(super) size: Option<Size>,
    /// Treats the files as one chain, and writes its summary.json and report.html here
    #[arg(long, value_name = "DIR")]
    pub(super) output: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    pub(super) json: bool,
}

fn number(text: &str, range: std::ops::RangeInclusive<f64>) -> Result<f64, String> {
    let value = text.parse().ok().filter(|value| range.contains(value));
    value.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
}

fn size(text: &str) -> Result<Size, String> {
    let extents: Result<Vec<usize>, _> =
        text.split(',').map(|extent| extent.trim().parse()).collect();
    let size = match extents.as_deref() {
        Ok(&[extent]) => [extent; 4],
        Ok(&[x, y, z, t]) => [x, y, z, t],
        _ => return Err("give four whole numbers X,Y,Z,T, or one".into()),
    };
    check_size(size).map(|()| size)
}
