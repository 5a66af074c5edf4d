//! Observables. All functions that take a field are collective.

mod clover;
mod loops;
mod meter;
mod polyakov;
mod scale;
mod wilson_flow;

use std::ops::Range;

use serde::Serialize;

pub use meter::{FlowPoint, Measurement, Meter, Sample};
pub use scale::{ROOT_T0_IN_FM, temperature_ratio, time_past_t0};
pub use wilson_flow::{Stepping, WilsonFlow};

use crate::theory::Boundary;

/// The observables at one flow time.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Topology {
    /// The mean plaquette.
    pub plaquette: f64,
    /// `-sum_{mu < nu} <tr F_munu F_munu>`, from the clover.
    pub energy: f64,
    /// The same from the plaquette: `2 sum_{mu < nu} <Re tr(1 - U_p)>`.
    pub plaquette_energy: f64,
    /// The topological charge, with the orientation (x, y, z, t).
    pub q: f64,
    /// With open boundaries, the charge in the [`bulk`].
    pub bulk_q: Option<f64>,
    /// The same by time slice.
    pub slices: Option<Slices>,
}

/// Observables by time slice. The energies are means over a slice, and the charge is a sum.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Slices {
    /// From the clover.
    pub energy: Vec<f64>,
    /// From the plaquette.
    pub plaquette_energy: Vec<f64>,
    /// The charge.
    pub q: Vec<f64>,
}

/// Those of `count` time slices that are far from an open boundary: the central half.
pub fn bulk(count: usize, boundary: Boundary) -> Range<usize> {
    let margin = if boundary == Boundary::Open { count / 4 } else { 0 };
    margin..count - margin
}
