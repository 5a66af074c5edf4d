//! From the checkpoints of runs to their summaries and reports. Nothing here is collective.

use std::path::{Path, PathBuf};

use super::checkpoint::Checkpoint;
use super::folder::Folder;
use super::input::Input;
use crate::error::{Error, Result};
use crate::flow::Model;
use crate::io::{self, History};
use crate::report::{Facts, Page, Summary, comparison, comparison_page, csv_files};
use crate::sampler::tables;

/// Keys in which jobs may differ and still be merged, beside those that may change on a resume.
const OF_ONE_JOB: [&str; 5] =
    ["run.seed", "run.streams", "run.start", "run.thermalize", "run.precision"];

/// What `lqflow analyze` is to do.
#[derive(Debug, Default)]
pub struct Analysis {
    /// Steps to leave out at the start of each run.
    pub discard: u64,
    /// Whether the histories are also written as CSV, into each run's folder.
    pub csv: bool,
    /// Whether several runs are merged as streams, rather than compared.
    pub merge: bool,
    /// The folder for the result of that.
    pub output: Option<PathBuf>,
}

/// The saved state of one run.
struct Job {
    folder: Folder,
    input: Input,
    checkpoint: Checkpoint,
    history: History,
    facts: Facts,
}

impl Job {
    fn new(
        folder: &Path,
        checkpoint: Checkpoint,
        mut history: History,
        discard: u64,
    ) -> Result<Self> {
        let input = Input::parse(&checkpoint.input, Path::new("."), &[])?;
        let mut facts = checkpoint.facts(input.lead_in());
        if discard > 0 && discard >= facts.steps {
            return Err(Error::Input(format!(
                "--discard: {} has only {} steps",
                folder.display(),
                facts.steps
            )));
        }
        facts.discarded = (discard > 0).then_some(discard);
        for (prefix, steps) in
            [("measure/", tables::MEASURE_STEP), ("bridge/", tables::BRIDGE_STEP)]
        {
            let rows = history
                .get(steps)
                .map_or(0, |steps| steps.values().partition_point(|&step| step <= discard as f64));
            history.drop_first(prefix, rows);
        }
        Ok(Self { folder: Folder::at(folder), input, checkpoint, history, facts })
    }

    fn load(path: &Path, discard: u64) -> Result<Self> {
        let folder = Folder::at(path);
        if !folder.has_checkpoint() {
            return Err(Error::Input(format!(
                "{} does not exist: name the output folder of a run",
                folder.checkpoint().display()
            )));
        }
        let ((checkpoint, history), _) =
            io::load_newest(&folder.checkpoint(), |path| Checkpoint::read(path, &folder))?;
        Self::new(path, checkpoint, history, discard)
    }

    fn name(&self) -> String {
        self.folder.path().display().to_string()
    }
}

/// The summary of independent `jobs` of one method, with their histories.
fn summarize(jobs: &mut [Job]) -> Result<(Summary, Vec<History>)> {
    let histories: Vec<History> =
        jobs.iter_mut().map(|job| std::mem::take(&mut job.history)).collect();
    let (first, mut facts) = (&jobs[0], jobs[0].facts.clone());
    for job in &jobs[1..] {
        facts.steps += job.facts.steps;
        facts.discarded = facts.discarded.zip(job.facts.discarded).map(|(sum, more)| sum + more);
        facts.core_seconds += job.facts.core_seconds;
        (facts.fingerprint, facts.protocols) = (None, None);
        facts.model.take_if(|model| Some(&*model) != job.facts.model.as_ref());
    }
    let method = first.input.method();
    let mut summary = Summary::new(&method, &histories, facts);
    if let Some(size) = first.input.vacuum_size() {
        // Its run comes second, so it may not have got far.
        let vacuum =
            |job: &Job| match Job::load(&job.folder.vacuum(), job.facts.discarded.unwrap_or(0)) {
                Err(Error::Input(_)) => None,
                loaded => Some(loaded),
            };
        let mut vacua = jobs.iter().filter_map(vacuum).collect::<Result<Vec<_>>>()?;
        if !vacua.is_empty() {
            summary.subtract_vacuum(&summarize(&mut vacua)?.0, [method.theory.size, size]);
        }
    }
    Ok((summary, histories))
}

/// Writes the summary and the report of `jobs` into `folder`.
fn report(jobs: &mut [Job], folder: &Folder) -> Result<Summary> {
    let (summary, histories) = summarize(jobs)?;
    let (first, title) = (&jobs[0], jobs.iter().map(Job::name).collect::<Vec<_>>().join(", "));
    let curves = if first.folder.model().exists() {
        Model::curves(&first.folder.model())?
    } else {
        History::default()
    };
    let page = Page {
        title: &title,
        summary: &summary,
        method: &first.input.method(),
        histories: &histories,
        curves: &curves,
        input: &first.checkpoint.input,
    };
    folder.write_results(&page)?;
    Ok(summary)
}

/// Writes the summary and the report of a run that has just saved this state.
pub(super) fn report_run(
    folder: &Folder,
    checkpoint: Checkpoint,
    history: History,
) -> Result<Summary> {
    report(&mut [Job::new(folder.path(), checkpoint, history, 0)?], folder)
}

/// The same from its last checkpoint.
pub(super) fn report_again(folder: &Folder) -> Result<Summary> {
    report(&mut [Job::load(folder.path(), 0)?], folder)
}

fn check_independent(jobs: &[Job]) -> Result<()> {
    for (index, job) in jobs.iter().enumerate() {
        let differences =
            Input::differences(&jobs[0].checkpoint.input, &job.checkpoint.input, &OF_ONE_JOB);
        let twin = jobs[..index].iter().find(|other| other.input.run.seed == job.input.run.seed);
        let fault = match twin {
            _ if !differences.is_empty() => {
                format!("{}: {}", jobs[0].name(), differences.join(", "))
            }
            _ if job.checkpoint.state.custom != jobs[0].checkpoint.state.custom => {
                format!("{}: their programs have other additions", jobs[0].name())
            }
            Some(twin) => {
                format!("{}: they have the same run.seed, so they are not independent", twin.name())
            }
            None => continue,
        };
        return Err(Error::Input(format!("--merge: {} cannot be merged with {fault}", job.name())));
    }
    Ok(())
}

impl Analysis {
    /// Rewrites the summaries and reports of the runs in `folders` from their last checkpoints, or
    /// merges them. Returns the results as text.
    pub fn run(&self, folders: &[PathBuf]) -> Result<String> {
        let mut jobs = folders
            .iter()
            .map(|folder| Job::load(folder, self.discard))
            .collect::<Result<Vec<_>>>()?;
        if self.merge {
            check_independent(&jobs)?;
        }
        let output = self.output.as_deref().map(Folder::for_analysis).transpose()?;
        for job in jobs.iter().filter(|_| self.csv) {
            for (name, contents) in csv_files(&job.input.method(), &job.history) {
                io::replace(&job.folder.path().join(name), contents)?;
            }
        }
        if let Some(output) = output.as_ref().filter(|_| self.merge) {
            return Ok(report(&mut jobs, output)?.to_string());
        }
        let mut runs = Vec::new();
        for (job, path) in jobs.chunks_mut(1).zip(folders) {
            runs.push((job[0].name(), report(job, &Folder::at(path))?));
        }
        if let Some(output) = output {
            io::replace(&output.report(), comparison_page(&runs))?;
        }
        Ok(if let [(_, summary)] = &runs[..] {
            summary.to_string()
        } else {
            comparison(&runs).to_string()
        })
    }
}
