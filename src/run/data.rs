//! `data.h5`: the histories of a run, as users read them.

use super::folder::Folder;
use crate::error::Result;
use crate::io::{self, Format, History, Writer};
use crate::sampler::Method;

const DATA: Format = Format { name: "lqflow data", version: 1 };

/// Replaces `data.h5` by the `history` of the resolved `input`. Not collective.
pub(super) fn write(
    input: &str,
    folder: &Folder,
    method: &Method,
    history: &History,
) -> Result<()> {
    let writer = Writer::create(&folder.data(), DATA)?;
    writer.text("input", input)?;
    let (times, flowed) = (&method.measurement.times, method.flowed_rungs());
    writer.array("measure/flow_time", &[times.len()], times)?;
    writer.array("measure/flowed_rung", &[flowed.len()], &flowed)?;
    let measured: Vec<usize> = method.measured_rungs().collect();
    writer.array("measure/rung", &[measured.len()], &measured)?;
    history.tables().try_for_each(|(name, table)| writer.table(name, table))?;
    writer.close()?;
    io::commit(&folder.data())
}
