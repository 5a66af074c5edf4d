//! The fields that a run saves in `configs/`, and the list of them.

use std::collections::BTreeMap;

use super::folder::Folder;
use super::input::{Input, Precision};
use crate::error::{InFile, Result};
use crate::io::gauge::Saving;
use crate::io::{self, History};
use crate::sampler::{Keeper, Method, tables};
use crate::simd::Real;

fn stem(stream: usize, rung: usize, step: u64) -> String {
    format!("stream{stream}-rung{rung}-step{step:08}")
}

/// Saves the fields that are measured at `step` on rungs without a defect.
pub(super) fn keeper<T: Real>(input: &Input, folder: &Folder, step: u64) -> Keeper<T> {
    let (method, configs, format) = (input.method(), folder.configs(), input.run.save_format);
    let saving = Saving {
        format,
        double: input.run.precision == Precision::Double,
        boundary: method.theory.boundary,
        step,
    };
    Box::new(move |links, stream, rung| {
        if !method.rungs[rung].is_physical() {
            return Ok(());
        }
        std::fs::create_dir_all(&configs).in_file(&configs)?;
        saving.write(&configs.join(stem(stream, rung, step)).with_extension(format.name()), links)
    })
}

/// Lists the saved fields that `history` has a measurement of, with their weights. Not collective.
pub(super) fn write_index(folder: &Folder, method: &Method, history: &History) -> Result<()> {
    let (configs, path) = (folder.configs(), folder.configs().join("index.csv"));
    let Some(steps) = history.get(tables::MEASURE_STEP).filter(|_| configs.exists()) else {
        return Ok(());
    };
    let names = std::fs::read_dir(&configs)
        .in_file(&configs)?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let files: BTreeMap<String, String> =
        names.filter_map(|name| Some((name.rsplit_once('.')?.0.to_owned(), name))).collect();
    let mut listed = false;
    let (mut writer, rungs) = (csv::Writer::from_writer(Vec::new()), method.measured_rungs());
    writer.write_record(["file", "step", "stream", "rung", "beta", "log_weight"]).in_file(&path)?;
    for (row, &step) in steps.values().iter().enumerate() {
        for (entry, (stream, rung)) in (0..method.copies())
            .flat_map(|stream| rungs.clone().map(move |rung| (stream, rung)))
            .enumerate()
        {
            if let Some(file) = files.get(&stem(stream, rung, step as u64)) {
                listed = true;
                let log_weight = history
                    .get(tables::MEASURE_WORK)
                    .map_or(0.0, |works| 0.0 - works.row(row)[entry]);
                writer
                    .serialize((
                        file,
                        step as u64,
                        stream,
                        rung,
                        method.rungs[rung].beta,
                        log_weight,
                    ))
                    .in_file(&path)?;
            }
        }
    }
    if listed { io::replace(&path, writer.into_inner().in_file(&path)?) } else { Ok(()) }
}
