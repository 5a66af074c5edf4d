//! Histories as CSV, one line for each step, stream and rung, flow time or bridge.

use crate::io::History;
use crate::sampler::{Method, tables};

/// An index of a table after the stream: its heading, and what its values stand for.
type Axis = (&'static str, Vec<f64>);

/// The names and contents of the files. Wilson loops and time slices are left to `data.h5`.
pub fn csv_files(method: &Method, history: &History) -> Vec<(&'static str, Vec<u8>)> {
    let numbers = |values: Vec<usize>| values.into_iter().map(|value| value as f64).collect();
    let along_flow =
        [tables::ENERGY, tables::PLAQUETTE_ENERGY, tables::CHARGE, tables::BULK_CHARGE];
    let of_bridges = |name: &str| name.starts_with("bridge/") && name != tables::RUNG_OF_CHAIN;
    let on_rungs = |name: &str| name.starts_with("measure/") && !along_flow.contains(&name);
    let flow_axes =
        [("rung", numbers(method.flowed_rungs())), ("t", method.measurement.times.clone())];
    let files = [
        (
            "measure.csv",
            file(
                history,
                tables::MEASURE_STEP,
                &[("rung", numbers(method.measured_rungs().collect()))],
                &on_rungs,
            ),
        ),
        (
            "flow.csv",
            file(history, tables::MEASURE_STEP, &flow_axes, &|name| along_flow.contains(&name)),
        ),
        (
            "bridge.csv",
            file(
                history,
                tables::BRIDGE_STEP,
                &[("bridge", numbers((0..method.rungs.len() - 1).collect()))],
                &of_bridges,
            ),
        ),
    ];
    files.into_iter().filter_map(|(name, contents)| Some((name, contents?))).collect()
}

/// A column for each `chosen` table that has these `axes`. `metropolis` accepts once for all
/// bridges, which is repeated for each.
fn file(
    history: &History,
    steps: &str,
    axes: &[Axis],
    chosen: &dyn Fn(&str) -> bool,
) -> Option<Vec<u8>> {
    let shape: Vec<usize> = axes.iter().map(|(_, values)| values.len()).collect();
    let columns: Vec<_> = history
        .tables()
        .filter(|(name, table)| {
            chosen(name)
                && (table.row_shape().get(1..) == Some(&shape) || *name == tables::ACCEPTED)
        })
        .collect();
    let streams = columns.first()?.1.row_shape()[0];
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names =
        columns.iter().map(|(name, _)| name.split_once('/').map_or(*name, |(_, name)| name));
    writer
        .write_record(
            ["step", "stream"].into_iter().chain(axes.iter().map(|axis| axis.0)).chain(names),
        )
        .ok()?;
    let width: usize = shape.iter().product();
    for (row, step) in history.get(steps)?.values().iter().enumerate() {
        for entry in 0..streams * width {
            let label = |(k, (_, values)): (usize, &Axis)| {
                values[entry / shape[k + 1..].iter().product::<usize>() % shape[k]]
            };
            let labels = [*step, (entry / width) as f64]
                .into_iter()
                .chain(axes.iter().enumerate().map(label));
            let values = columns
                .iter()
                .map(|(_, table)| table.row(row)[entry * table.row(row).len() / (streams * width)]);
            writer.write_record(labels.chain(values).map(|value| value.to_string())).ok()?;
        }
    }
    writer.into_inner().ok()
}
