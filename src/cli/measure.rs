//! The command `measure`.

use std::fmt::Write;

use super::arguments::MeasureArguments;
use crate::error::Result;
use crate::io::to_json;
use crate::observe::{FlowPoint, Measurement, Sample, Stepping, Topology};
use crate::run::{self, Machine, Measured};

/// Returns what rank 0 is to print.
pub(super) fn execute(arguments: &MeasureArguments, machine: &Machine) -> Result<String> {
    let MeasureArguments {
        ref files,
        flow_time,
        flow_step,
        slices,
        wilson_loops,
        size,
        ref output,
        json,
    } = *arguments;
    let stepping = flow_step.map_or(Stepping::Adaptive, Stepping::Fixed);
    let times =
        if output.is_some() { stepping.grid(flow_time) } else { stepping.every_step(flow_time) };
    let measurement =
        Measurement { times, stepping, slices, wilson_loops, ..Measurement::default() };
    let measured =
        files.iter().filter_map(|file| run::measure(file, size, &measurement, machine).transpose());
    let measured: Vec<Measured> = measured.collect::<Result<_>>()?;
    let summary = output
        .as_ref()
        .filter(|_| machine.world.is_root())
        .map(|output| run::summarize_files(&measured, &measurement, output));
    Ok(match machine.agree(summary.transpose())? {
        _ if json => to_json(&measured),
        Some(summary) => summary.to_string(),
        None => measured.iter().map(as_text).collect(),
    })
}

fn row(values: impl IntoIterator<Item = f64>) -> String {
    values.into_iter().map(|value| format!(" {value:16.10}")).collect()
}

fn as_text(measured: &Measured) -> String {
    let Measured { file, format, size: [x, y, z, t], link_trace, sample, .. } = measured;
    let Sample { spatial_plaquette, temporal_plaquette, polyakov, wilson_loops, flow, .. } = sample;
    let mut text =
        format!("{file}: {}, {x}x{y}x{z}x{t}, link trace {link_trace:.10}\n", format.name());
    text +=
        &format!("spatial plaquette {spatial_plaquette:.10}, temporal {temporal_plaquette:.10}");
    text.extend(polyakov.map(|[re, im]| format!(", Polyakov loop {re:.10}{im:+.10}i")));
    let _ = writeln!(
        text,
        "\n{:>8}{}",
        "t",
        ["plaquette", "energy", "q", "t^2 energy"].map(|heading| format!("{heading:>17}")).concat()
    );
    for FlowPoint { t, topology: Topology { plaquette, energy, q, .. } } in flow {
        let _ = writeln!(text, "{t:8.4}{}", row([*plaquette, *energy, *q, t * t * energy]));
    }
    if let Some(slices) = flow.last().and_then(|point| point.topology.slices.as_ref()) {
        text +=
            "by time slice, at the last flow time: energy, the same from the plaquette, and q\n";
        for t in 0..slices.q.len() {
            let _ = writeln!(
                text,
                "{t:8}{}",
                row([slices.energy[t], slices.plaquette_energy[t], slices.q[t]])
            );
        }
    }
    for (height, loops) in (1..).zip(wilson_loops.iter().flatten()) {
        let _ = writeln!(text, "W(R, {height}) {}", row(loops.iter().copied()));
    }
    text
}
