//! The `lqflow` command: arguments, logging, output and exit codes.
//!
//! Results go to standard output and logs to standard error, both from rank 0 alone.

mod arguments;

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use log::{Level, LevelFilter};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

use crate::comm::Job;
use crate::error::{Error, Result};
use crate::observe::Stepping;
use crate::run::{self, EXAMPLES, Input, Machine, Measured, Outcome, Timing};
use arguments::{Arguments, Command, InputArguments};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
/// `EX_TEMPFAIL`: the job should be queued again.
const STOPPED: u8 = 75;

/// Runs the command that the program's arguments name.
pub fn main() -> ExitCode {
    let arguments = Arguments::try_parse();
    if let Some(help) = arguments.as_ref().err().filter(|error| !error.use_stderr()) {
        help.exit();
    }
    let job = Job::start();
    let is_root = job.world().is_root();
    let result = match arguments {
        Ok(arguments) => set_up(&job).and_then(|machine| execute(arguments, &machine)),
        Err(error) => {
            Err(Error::Input(error.to_string().trim_start_matches("error: ").trim_end().to_owned()))
        }
    };
    let code = match result {
        Ok((output, code)) => {
            // A reader that has seen enough, such as `head`, is no failure.
            match if is_root { std::io::stdout().write_all(output.as_bytes()) } else { Ok(()) } {
                Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                    Job::abort(&format!("standard output: {cause}"), FAILED)
                }
                _ => code,
            }
        }
        Err(Error::Input(message)) => {
            if is_root {
                eprintln!("error: {message}");
            }
            BAD_INPUT
        }
        Err(error) => Job::abort(&error.to_string(), FAILED),
    };
    // A launcher kills the other ranks as soon as one exits with an error, so all wait for rank 0.
    job.world().barrier();
    ExitCode::from(code)
}

/// A whole number from the environment.
fn setting(name: &str) -> Result<Option<usize>> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let value = text.to_str().and_then(|text| text.parse().ok());
    value.map(Some).ok_or_else(|| {
        Error::Input(format!("{name} must be a whole number, but is {}", text.display()))
    })
}

fn set_up(job: &Job) -> Result<Machine> {
    let mut logger = env_logger::Builder::new();
    if job.world().is_root() {
        logger.filter_level(LevelFilter::Info).parse_default_env();
    } else {
        logger.filter_level(LevelFilter::Off);
    }
    logger.format(|out, record| {
        writeln!(
            out,
            "{}{}",
            if record.level() <= Level::Warn { "warning: " } else { "" },
            record.args()
        )
    });
    logger.init();

    let fair = job.fair_threads();
    let threads = setting("RAYON_NUM_THREADS")?.filter(|&threads| threads > 0).unwrap_or(fair);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global();
    pool.map_err(|cause| {
        Error::Input(format!("RAYON_NUM_THREADS: cannot start {threads} threads ({cause})"))
    })?;
    Ok(Machine::new(Arc::clone(job.world()), setting("LQFLOW_VECTOR_BITS")?.unwrap_or(usize::MAX)))
}

/// Returns what rank 0 is to print, and the exit code.
fn execute(arguments: Arguments, machine: &Machine) -> Result<(String, u8)> {
    let output = match arguments.command {
        None => {
            return resumable(run::run, &arguments.run.expect("clap requires an input"), machine);
        }
        Some(Command::Train(arguments)) => return resumable(run::train, &arguments, machine),
        Some(Command::Analyze { folder }) => {
            let summary = machine.world.is_root().then(|| run::analyze(&folder)).transpose();
            machine.agree(summary)?.map(|summary| format!("{summary}\n")).unwrap_or_default()
        }
        Some(Command::Measure { files, flow_time, flow_step, json }) => {
            let stepping = flow_step.map_or(Stepping::Adaptive, Stepping::Fixed);
            let measured = files
                .iter()
                .filter_map(|file| run::measure(file, flow_time, stepping, machine).transpose());
            let measured: Vec<Measured> = measured.collect::<Result<_>>()?;
            if json { as_json(&measured) } else { measured.iter().map(flow_table).collect() }
        }
        Some(Command::Example { name }) => example(name.as_deref())?,
        Some(Command::Bench { size, json }) => {
            let timings =
                size.iter().map(|&size| run::bench(size, machine)).collect::<Result<Vec<_>>>()?;
            let timings: Vec<Timing> = timings.into_iter().flatten().collect();
            let heading = format!(
                "{} core(s), {}; nanoseconds per link\n",
                machine.cores,
                machine.level.name()
            );
            if json {
                as_json(&timings)
            } else {
                timings.iter().fold(heading, |text, timing| format!("{text}{timing}\n"))
            }
        }
    };
    Ok((output, 0))
}

/// Runs a command that a signal makes save its state and stop.
fn resumable(
    command: fn(&Input, &Machine) -> Result<Outcome>,
    arguments: &InputArguments,
    machine: &Machine,
) -> Result<(String, u8)> {
    for signal in [SIGUSR1, SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&machine.stop))
            .expect("these signals can be caught");
    }
    let input = machine.agree(Input::read(&arguments.input, &arguments.set))?;
    let Outcome { finished, summary } = command(&input, machine)?;
    Ok((
        summary.map(|summary| format!("{summary}\n")).unwrap_or_default(),
        if finished { 0 } else { STOPPED },
    ))
}

fn as_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data") + "\n"
}

fn flow_table(measured: &Measured) -> String {
    let Measured { file, format, size: [x, y, z, t], link_trace, flow, .. } = measured;
    let mut text = format!("{file}: {format}, {x}x{y}x{z}x{t}, link trace {link_trace:.10}\n");
    let _ = writeln!(text, "{:>8} {:>14} {:>14} {:>14}", "t", "plaquette", "energy", "q");
    for point in flow {
        let _ = writeln!(
            text,
            "{:8.4} {:14.10} {:14.10} {:14.10}",
            point.t, point.plaquette, point.topology.energy, point.topology.q
        );
    }
    text
}

fn example(name: Option<&str>) -> Result<String> {
    let Some(name) = name else {
        let title =
            |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
        return Ok(EXAMPLES.map(|(name, text)| format!("{name:8}{}\n", title(text))).concat());
    };
    let found = EXAMPLES.into_iter().find(|(known, _)| *known == name.trim_end_matches(".toml"));
    let unknown = || {
        Error::Input(format!(
            "there is no example {name}; choose from {}",
            EXAMPLES.map(|(name, _)| name).join(", ")
        ))
    };
    found.map(|(_, text)| text.to_owned()).ok_or_else(unknown)
}
