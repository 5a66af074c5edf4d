//! Measuring fields, and collecting the results of all subgroups into rows.

use std::sync::Arc;

use super::{Method, tables};
use crate::comm::Comm;
use crate::error::Result;
use crate::io::History;
use crate::lattice::Links;
use crate::observe::{Stepping, WilsonFlow};
use crate::simd::Real;
use crate::theory::Plaquettes;

/// What is measured beside the plaquette.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The flow times at which energy and charge are kept. If there are none, nothing is flowed.
    pub times: Vec<f64>,
    /// The steps of the Wilson flow.
    pub stepping: Stepping,
    /// Whether rungs with a defect are flowed too.
    pub all_rungs: bool,
    /// Whether the charge is reported at the ensemble's `t0` rather than at the last time.
    pub charge_at_t0: bool,
}

/// One row of each table. A subgroup fills in its own entries and leaves the others zero.
pub(super) struct Readings {
    /// Streams, measured rungs, flowed rungs and flow times.
    shape: [usize; 4],
    has_defect: bool,
    plaquettes: [Vec<f64>; 2],
    energy: Vec<f64>,
    charge: Vec<f64>,
}

impl Readings {
    pub(super) fn new(method: &Method) -> Self {
        let (streams, rungs) = (method.streams, method.measured_rungs().len());
        let (flowed, times) = (method.flowed_rungs().len(), method.measurement.times.len());
        let along_flow = vec![0.0; streams * flowed * times];
        Self {
            shape: [streams, rungs, flowed, times],
            has_defect: method.theory.defect_size > 0,
            plaquettes: std::array::from_fn(|_| vec![0.0; streams * rungs]),
            energy: along_flow.clone(),
            charge: along_flow,
        }
    }

    /// Collective over `world`.
    pub(super) fn record(self, world: &Comm, rows: &mut History) {
        let [streams, rungs, flowed, times] = self.shape;
        let mut push = |name: &str, shape: &[usize], mut values: Vec<f64>| {
            world.merge(&mut values);
            rows.push(name, shape, &values);
        };
        let [all, on_defect] = self.plaquettes;
        push(tables::PLAQUETTE, &[streams, rungs], all);
        if self.has_defect {
            push(tables::DEFECT_PLAQUETTE, &[streams, rungs], on_defect);
        }
        if flowed > 0 {
            push(tables::ENERGY, &[streams, flowed, times], self.energy);
            push(tables::CHARGE, &[streams, flowed, times], self.charge);
        }
    }
}

pub(super) struct Meter<T> {
    plaquettes: Arc<Plaquettes<T>>,
    flow: WilsonFlow<T>,
    times: Vec<f64>,
    first_rung: usize,
    flowed_rungs: Vec<usize>,
}

impl<T: Real> Meter<T> {
    pub(super) fn new(method: &Method, plaquettes: &Arc<Plaquettes<T>>) -> Self {
        Self {
            plaquettes: Arc::clone(plaquettes),
            // Its fields take no memory until they are first written.
            flow: WilsonFlow::new(plaquettes, method.theory.boundary, method.measurement.stepping),
            times: method.measurement.times.clone(),
            first_rung: method.measured_rungs().start,
            flowed_rungs: method.flowed_rungs(),
        }
    }

    /// Collective over the subgroup.
    pub(super) fn read(
        &mut self,
        links: &Links<T>,
        (stream, rung): (usize, usize),
        readings: &mut Readings,
    ) -> Result<()> {
        let [_, rungs, flowed, times] = readings.shape;
        let (traces, counts) = (self.plaquettes.traces(links), self.plaquettes.counts());
        let entry = stream * rungs + rung - self.first_rung;
        readings.plaquettes[0][entry] = traces.mean(counts);
        readings.plaquettes[1][entry] = traces.defect / counts.defect.max(1.0);
        let Some(position) = self.flowed_rungs.iter().position(|&flowed| flowed == rung) else {
            return Ok(());
        };
        let mut entry = (stream * flowed + position) * times;
        self.flow.run(links, &self.times, |_, topology| {
            (readings.energy[entry], readings.charge[entry]) = (topology.energy, topology.q);
            entry += 1;
        })
    }
}
