//! All observables of one field.

use std::sync::Arc;

use serde::Serialize;

use super::{Stepping, Topology, WilsonFlow, bulk, loops, polyakov};
use crate::error::Result;
use crate::lattice::Links;
use crate::simd::Real;
use crate::theory::{Boundary, Plaquettes, Theory};

/// What is measured beside the plaquettes and the Polyakov loop.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// The flow times at which energy and charge are kept. If there are none, nothing is flowed.
    pub times: Vec<f64>,
    /// The steps of the Wilson flow.
    pub stepping: Stepping,
    /// Whether they are also kept by time slice.
    pub slices: bool,
    /// The largest side of a Wilson loop.
    pub wilson_loops: usize,
    /// Whether rungs with a defect are flowed too.
    pub all_rungs: bool,
    /// Whether the charge is reported at the ensemble's `t0` rather than at the last time.
    pub charge_at_t0: bool,
}

impl Measurement {
    /// The largest side of a Wilson loop that fits in a theory, and in its bulk.
    pub fn largest_loop(theory: &Theory) -> usize {
        let [x, y, z, t] = theory.size;
        x.min(y).min(z).min(bulk(t, theory.boundary).len()) - 1
    }
}

/// The observables of one field.
#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    /// `<Re tr U_p> / 3`.
    pub plaquette: f64,
    /// The same in the planes of space.
    pub spatial_plaquette: f64,
    /// The same in the planes with time.
    pub temporal_plaquette: f64,
    /// The same on the defect, if there is one.
    pub defect_plaquette: Option<f64>,
    /// The real and imaginary part of the Polyakov loop, if time is periodic.
    pub polyakov: Option<[f64; 2]>,
    /// `W(R, T)` at `[T - 1][R - 1]`, if any are wanted.
    pub wilson_loops: Option<Vec<Vec<f64>>>,
    /// The Wilson flow.
    pub flow: Vec<FlowPoint>,
}

/// A flow time and its observables.
#[derive(Clone, Debug, Serialize)]
pub struct FlowPoint {
    /// The flow time.
    pub t: f64,
    /// The observables.
    #[serde(flatten)]
    pub topology: Topology,
}

/// Takes a [`Measurement`] on one lattice.
pub struct Meter<T> {
    measurement: Measurement,
    boundary: Boundary,
    plaquettes: Arc<Plaquettes<T>>,
    flow: WilsonFlow<T>,
}

impl<T: Real> Meter<T> {
    /// It holds scratch fields only while it measures.
    pub fn new(
        measurement: &Measurement,
        plaquettes: &Arc<Plaquettes<T>>,
        boundary: Boundary,
    ) -> Self {
        Self {
            measurement: measurement.clone(),
            boundary,
            plaquettes: Arc::clone(plaquettes),
            flow: WilsonFlow::new(plaquettes, boundary, measurement.stepping),
        }
    }

    /// The observables along the Wilson flow of `links`.
    pub fn flow(&self, links: &Links<T>) -> Result<Vec<FlowPoint>> {
        let (Measurement { times, slices, .. }, mut points) = (&self.measurement, Vec::new());
        self.flow.run(links, times, |_, mut topology| {
            topology.slices.take_if(|_| !slices);
            points.push(FlowPoint { t: times[points.len()], topology });
        })?;
        Ok(points)
    }

    /// Measures `links`, and along the Wilson flow too if `flowed`.
    pub fn read(&self, links: &Links<T>, flowed: bool) -> Result<Sample> {
        let (flow, largest) =
            (if flowed { self.flow(links)? } else { Vec::new() }, self.measurement.wilson_loops);
        let (traces, counts) = (self.plaquettes.traces(links), self.plaquettes.counts());
        let temporal = [&traces, counts].map(|sums| sums.bulk + sums.defect - sums.spatial);
        Ok(Sample {
            plaquette: traces.mean(counts),
            spatial_plaquette: traces.spatial / counts.spatial,
            temporal_plaquette: temporal[0] / temporal[1],
            defect_plaquette: (counts.defect > 0.0).then(|| traces.defect / counts.defect),
            polyakov: (self.boundary == Boundary::Periodic).then(|| polyakov::mean(links)),
            wilson_loops: (largest > 0).then(|| loops::wilson(links, largest, self.boundary)),
            flow,
        })
    }
}
