//! The observables of a gauge file.

use std::path::Path;

use serde::Serialize;

use super::{Machine, Planner};
use crate::error::Result;
use crate::io::Nersc;
use crate::lattice::{Links, Size, Sum};
use crate::observe::{Stepping, Topology, WilsonFlow};
use crate::su3::Su3;
use crate::theory::{Plaquettes, Theory};

/// The observables of one file.
#[derive(Debug, Serialize)]
pub struct Measured {
    /// Its name, as given.
    pub file: String,
    /// Its format.
    pub format: &'static str,
    /// The extents of its lattice.
    pub size: Size,
    /// `<Re tr U_p> / 3`.
    pub plaquette: f64,
    /// `<Re tr U> / 3`.
    pub link_trace: f64,
    /// The Wilson flow, from time 0.
    pub flow: Vec<FlowPoint>,
}

/// The observables at one flow time.
#[derive(Debug, Serialize)]
pub struct FlowPoint {
    /// The flow time.
    pub t: f64,
    /// The plaquette.
    pub plaquette: f64,
    /// The energy and the charge.
    #[serde(flatten)]
    pub topology: Topology,
}

/// Measures the file at `path` up to the flow time `end`, in double precision. Idle ranks, which
/// never include rank 0, return `None`.
pub fn measure(
    path: &Path,
    end: f64,
    stepping: Stepping,
    machine: &Machine,
) -> Result<Option<Measured>> {
    let file = machine.agree(Nersc::open(path))?;
    let (_, share) =
        machine.lay_out::<f64>(&Planner::new(file.size, machine.level.lanes::<f64>(), 1))?;
    let mut links = share.map(|(lattice, _)| Links::zeros(&lattice));
    machine.agree(links.as_mut().map_or(Ok(()), |links| file.read(links)))?;
    let Some(links) = links else { return Ok(None) };

    let (lattice, theory) = (links.lattice(), Theory::periodic(file.size));
    let mut traces = [Sum::default()];
    for link in lattice.sites().flat_map(|(_, place)| links.get(place)) {
        traces[0].add_term(Su3::from_reals(&link).matrix().trace().re);
    }
    Sum::across(lattice.comm(), &mut traces);

    let plaquettes = Plaquettes::new(lattice, &theory);
    let (times, mut flow) = (stepping.every_step(end), Vec::<FlowPoint>::new());
    WilsonFlow::new(&plaquettes, theory.boundary, stepping).run(
        &links,
        &times,
        |flowed, topology| {
            flow.push(FlowPoint {
                t: times[flow.len()],
                plaquette: plaquettes.mean(flowed),
                topology,
            });
        },
    )?;
    Ok(Some(Measured {
        file: path.display().to_string(),
        format: "nersc",
        size: file.size,
        plaquette: flow[0].plaquette,
        link_trace: traces[0].value() / (12 * lattice.volume()) as f64,
        flow,
    }))
}
