//! The `lqflow` command: arguments, logging, output and exit codes.
//!
//! Results go to standard output and logs to standard error, both from rank 0 alone.

mod arguments;
mod measure;
mod progress;

use std::io::Write as _;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{CommandFactory, Parser};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

use crate::comm::Job;
use crate::error::{Error, Result};
use crate::io::to_json;
use crate::run::{
    self, Additions, Analysis, Conversion, EXAMPLES, Input, Machine, Outcome, Timing,
};
use arguments::{Arguments, Command, InputArguments};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
/// `EX_TEMPFAIL`: the job should be queued again.
const STOPPED: u8 = 75;

/// Runs the command that the program's arguments name.
pub fn main() -> ExitCode {
    main_with(&Additions::default())
}

/// The same for a program that adds observables or a map of its own to its runs.
pub fn main_with(additions: &Additions) -> ExitCode {
    let arguments = Arguments::try_parse();
    if let Some(help) = arguments.as_ref().err().filter(|error| !error.use_stderr()) {
        help.exit();
    }
    // Before MPI starts, which can take long enough for a signal to come.
    let stop = Arc::<AtomicBool>::default();
    if let Ok(Arguments { command: None | Some(Command::Train(_)), .. }) = arguments {
        for signal in [SIGUSR1, SIGTERM, SIGINT] {
            signal_hook::flag::register(signal, Arc::clone(&stop))
                .expect("these signals can be caught");
        }
    }
    let job = Job::start();
    let is_root = job.world().is_root();
    let result = match arguments {
        Ok(arguments) => {
            set_up(&job, stop).and_then(|machine| execute(arguments, &machine, additions))
        }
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

fn set_up(job: &Job, stop: Arc<AtomicBool>) -> Result<Machine> {
    let fair = job.fair_threads();
    let threads = setting("RAYON_NUM_THREADS")?.filter(|&threads| threads > 0).unwrap_or(fair);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global();
    pool.map_err(|cause| {
        Error::Input(format!("RAYON_NUM_THREADS: cannot start {threads} threads ({cause})"))
    })?;
    let mut machine = Machine {
        stop,
        ..Machine::new(
            Arc::clone(job.world()),
            setting("LQFLOW_VECTOR_BITS")?.unwrap_or(usize::MAX),
        )
    };
    if job.world().is_root() {
        machine.progress = progress::start();
    }
    Ok(machine)
}

/// Returns what rank 0 is to print, and the exit code.
fn execute(arguments: Arguments, machine: &Machine, additions: &Additions) -> Result<(String, u8)> {
    let read =
        |arguments: &InputArguments| machine.agree(Input::read(&arguments.input, &arguments.set));
    let on_root = |work: &dyn Fn() -> Result<String>| {
        machine.agree(if machine.world.is_root() { work() } else { Ok(String::new()) })
    };
    let output = match arguments.command {
        None => {
            return run::run(
                &read(&arguments.run.expect("clap requires an input"))?,
                machine,
                additions,
            )
            .map(ending);
        }
        Some(Command::Train(arguments)) => {
            return run::train(&read(&arguments)?, machine).map(ending);
        }
        Some(Command::Check { arguments, ranks, threads }) => {
            let (input, level) = (read(&arguments)?, machine.level);
            let ranks = ranks.map_or(machine.world.size(), |ranks| ranks as usize);
            let threads =
                threads.map_or((machine.cores / ranks).max(1), |threads| threads as usize);
            on_root(&|| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
                let pool = pool.map_err(|cause| Error::Input(format!("--threads: {cause}")))?;
                Ok(pool.install(|| run::check(&input, ranks, level))?.to_string())
            })?
        }
        Some(Command::Analyze { folders, discard, csv, merge, output }) => {
            let analysis = Analysis { discard, csv, merge, output };
            on_root(&|| analysis.run(&folders))?
        }
        Some(Command::Measure(arguments)) => measure::execute(&arguments, machine)?,
        Some(Command::Convert { from, to, format, size, force }) => {
            Conversion { from, size, to, format, force }.run(machine).map(|()| String::new())?
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lqflow", &mut script);
            String::from_utf8_lossy(&script).into_owned()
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
                to_json(&timings)
            } else {
                timings.iter().fold(heading, |text, timing| format!("{text}{timing}\n"))
            }
        }
    };
    Ok((output, 0))
}

fn ending(Outcome { finished, summary }: Outcome) -> (String, u8) {
    (
        summary.map(|summary| summary.to_string()).unwrap_or_default(),
        if finished { 0 } else { STOPPED },
    )
}

fn example(name: Option<&str>) -> Result<String> {
    let Some(name) = name else {
        let title =
            |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
        return Ok(EXAMPLES.map(|(name, text)| format!("{name:12}{}\n", title(text))).concat());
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
