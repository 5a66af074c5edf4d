//! The observables of gauge files.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::folder::Folder;
use super::{Machine, Planner, memory};
use crate::error::{Error, Result};
use crate::io::History;
use crate::io::gauge::{GaugeFile, GaugeFormat, link_trace};
use crate::lattice::{Links, SITE_REALS, Size};
use crate::observe::{Measurement, Meter, Sample};
use crate::report::{Facts, Page, Summary};
use crate::sampler::{Method, tables};
use crate::theory::{Boundary, Plaquettes, Rung, Theory};

/// The observables of one file.
#[derive(Debug, Serialize)]
pub struct Measured {
    /// Its name, as given.
    pub file: String,
    /// Its format.
    pub format: GaugeFormat,
    /// The extents of its lattice.
    pub size: Size,
    /// Its boundary condition in time.
    pub boundary: Boundary,
    /// `<Re tr U> / 3`.
    pub link_trace: f64,
    /// All the others.
    #[serde(flatten)]
    pub sample: Sample,
}

/// A file's field in double precision, with its theory. Idle ranks, which never include rank 0,
/// have none.
type Loaded = Option<(Links<f64>, Theory)>;

/// `size` serves a file that states none. `reals` per site will be needed.
pub(super) fn load(
    path: &Path,
    size: Option<Size>,
    reals: usize,
    machine: &Machine,
) -> Result<(GaugeFile, Loaded)> {
    let file = machine.agree(GaugeFile::open(path, size))?;
    let plan = machine.plan(&Planner::new(file.size(), machine.level.lanes::<f64>(), 1))?;
    machine.check_memory(
        &path.display().to_string(),
        (8 * reals) as f64 * plan.subgroups[0].decomposition.stored_sites() as f64,
    )?;
    let read = |(lattice, _)| {
        let mut links = Links::zeros(&lattice);
        file.read(&mut links)
            .map(|boundary| (links, Theory { boundary, ..Theory::periodic(file.size()) }))
    };
    let loaded = machine.agree(machine.share(&plan).map(read).transpose())?;
    Ok((file, loaded))
}

/// Measures the file at `path`, with time slices whenever its boundaries are open. `size` serves
/// a file that states none. Only rank 0 is sure to get the result.
pub fn measure(
    path: &Path,
    size: Option<Size>,
    measurement: &Measurement,
    machine: &Machine,
) -> Result<Option<Measured>> {
    let (file, loaded) = load(path, size, SITE_REALS + memory::measuring(measurement), machine)?;
    let largest =
        loaded.as_ref().map_or(usize::MAX, |(_, theory)| Measurement::largest_loop(theory));
    let fault = || {
        Error::Input(format!("--wilson-loops: in {} they can be at most {largest}", path.display()))
    };
    machine.agree((measurement.wilson_loops <= largest).then_some(()).ok_or_else(fault))?;
    let Some((links, theory @ Theory { size, boundary, .. })) = loaded else { return Ok(None) };
    let plaquettes = Arc::new(Plaquettes::new(links.lattice(), &theory));
    let measurement = Measurement {
        slices: measurement.slices || boundary == Boundary::Open,
        ..measurement.clone()
    };
    Ok(Some(Measured {
        file: path.display().to_string(),
        format: file.format(),
        size,
        boundary,
        link_trace: link_trace(&links, boundary),
        sample: Meter::new(&measurement, &plaquettes, boundary).read(&links, true)?,
    }))
}

/// Treats `files` as the successive fields of one chain, and writes their summary and report into
/// the folder `output`. Not collective.
pub fn summarize_files(
    files: &[Measured],
    measurement: &Measurement,
    output: &Path,
) -> Result<Summary> {
    let Measured { size, boundary, .. } = files[0];
    let mut history = History::default();
    for (step, file) in (1..).zip(files) {
        if (file.size, file.boundary) != (size, boundary) {
            return Err(Error::Input(format!(
                "--output: {} and {} are not of one ensemble",
                files[0].file, file.file
            )));
        }
        history.push(tables::MEASURE_STEP, &[], &[f64::from(step)]);
        for (name, table) in tables::of_sample(&file.sample).tables() {
            history.push(name, &[&[1, 1], table.row_shape()].concat(), table.values());
        }
    }
    // Gauge files do not state their coupling. Whatever it is, the rung is flowed.
    let chain =
        Method::chain(Theory { boundary, ..Theory::periodic(size) }, Rung::uniform(f64::INFINITY));
    let (method, histories) = (&Method { measurement: measurement.clone(), ..chain }, &[history]);
    let summary =
        Summary::new(method, histories, Facts { steps: files.len() as u64, ..Facts::default() });
    let (folder, names) = (
        Folder::for_analysis(output)?,
        files.iter().map(|file| file.file.as_str()).collect::<Vec<_>>(),
    );
    let page = Page {
        title: "Gauge files",
        summary: &summary,
        method,
        histories,
        curves: &History::default(),
        input: &names.join("\n"),
    };
    folder.write_results(&page)?;
    Ok(summary)
}
