//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::lattice::{Size, check_size};
use crate::observe::Stepping;

const EXAMPLES: &str = "\
Examples:
  lqflow example quick > quick.toml && lqflow quick.toml
  mpirun -n 64 lqflow input/drrex.toml --set run.steps=29000
  lqflow measure field.nersc --flow-time 2 --json

Exit codes: 0 finished, 1 failed, 2 bad input, 75 stopped early with a checkpoint.";

/// Samples SU(3) lattice gauge theory with replica exchange and learned flows.
///
/// Given an input file, it trains what is not trained, thermalises, samples, measures and reports.
/// Run again, it resumes.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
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
    /// Rewrites summary.json from the last checkpoint, also while the run goes on
    Analyze {
        /// The output folder of a run
        folder: PathBuf,
    },
    /// Prints the observables of NERSC gauge files
    Measure {
        /// The gauge files
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// How far to take the Wilson flow
        #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = |text: &str| number(text, Stepping::TIMES))]
        flow_time: f64,
        /// A fixed step for the flow; without it the step adapts
        #[arg(long, value_name = "EPS", value_parser = |text: &str| number(text, Stepping::STEPS))]
        flow_step: Option<f64>,
        /// Prints JSON
        #[arg(long)]
        json: bool,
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
