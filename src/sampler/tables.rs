//! The names of the tables that samplers write. `docs/files.md` gives their shapes.

use crate::io::History;
use crate::observe::{FlowPoint, Sample, Slices, Topology};

/// The step of each measurement, counted from the end of thermalisation.
pub const MEASURE_STEP: &str = "measure/step";
/// Under `exchange`, the chain of its stream that was on each rung.
pub const MEASURED_CHAIN: &str = "measure/chain";
/// The mean plaquette.
pub const PLAQUETTE: &str = "measure/plaquette";
/// The same in the planes of space.
pub const SPATIAL_PLAQUETTE: &str = "measure/spatial_plaquette";
/// The same in the planes with time.
pub const TEMPORAL_PLAQUETTE: &str = "measure/temporal_plaquette";
/// The real and imaginary part of the Polyakov loop.
pub const POLYAKOV: [&str; 2] = ["measure/polyakov_re", "measure/polyakov_im"];
/// Wilson loops, by their extent in time and in space.
pub const WILSON_LOOPS: &str = "measure/wilson_loops";
/// What comes before the name of an observable of the user's own.
pub const CUSTOM: &str = "measure/custom_";
/// The mean plaquette on the defect.
pub const DEFECT_PLAQUETTE: &str = "measure/defect_plaquette";
/// The energy density along the Wilson flow.
pub const ENERGY: &str = "measure/energy";
/// The topological charge along the Wilson flow.
pub const CHARGE: &str = "measure/q";
/// The energy density from the plaquette along the Wilson flow.
pub const PLAQUETTE_ENERGY: &str = "measure/plaquette_energy";
/// With open boundaries, the charge in the bulk along the Wilson flow.
pub const BULK_CHARGE: &str = "measure/bulk_q";
/// The energy density along the Wilson flow, by time slice.
pub const SLICE_ENERGY: &str = "measure/slice_energy";
/// The charge along the Wilson flow, by time slice.
pub const SLICE_CHARGE: &str = "measure/slice_q";
/// The work done on a measured field since the first rung: its weight is `exp(-work)`.
pub const MEASURE_WORK: &str = "measure/work";
/// The step of each round of bridges.
pub const BRIDGE_STEP: &str = "bridge/step";
/// The work of crossing a bridge towards the target.
pub const FORWARD_WORK: &str = "bridge/work_forward";
/// The work of crossing it the other way.
pub const BACKWARD_WORK: &str = "bridge/work_backward";
/// 1 where a proposal was accepted.
pub const ACCEPTED: &str = "bridge/accepted";
/// The rung of each chain after a round of swaps.
pub const RUNG_OF_CHAIN: &str = "bridge/rung_of_chain";

/// The change of the action in the updates of a crossing, by direction.
pub const HEAT: [&str; 2] = ["bridge/heat_forward", "bridge/heat_backward"];
/// `ln |det J|` of the layers of a crossing, by direction.
pub const LOG_JACOBIAN: [&str; 2] = ["bridge/log_jacobian_forward", "bridge/log_jacobian_backward"];
/// In a pilot, the forward work in each part of the protocol.
pub const PROFILE: &str = "bridge/work_profile";

/// One row of each table that `sample` has values for, without the indices of stream and rung.
pub fn of_sample(sample: &Sample) -> History {
    let mut rows = of_flow(&sample.flow);
    let numbers = [
        (PLAQUETTE, Some(sample.plaquette)),
        (SPATIAL_PLAQUETTE, Some(sample.spatial_plaquette)),
        (TEMPORAL_PLAQUETTE, Some(sample.temporal_plaquette)),
        (DEFECT_PLAQUETTE, sample.defect_plaquette),
        (POLYAKOV[0], sample.polyakov.map(|[re, _]| re)),
        (POLYAKOV[1], sample.polyakov.map(|[_, im]| im)),
    ];
    for (name, value) in numbers {
        value.inspect(|&value| rows.push(name, &[], &[value]));
    }
    if let Some(loops) = &sample.wilson_loops {
        rows.push(WILSON_LOOPS, &[loops.len(); 2], &loops.concat());
    }
    rows
}

/// The same for the tables of the Wilson flow.
pub(super) fn of_flow(flow: &[FlowPoint]) -> History {
    let mut rows = History::default();
    for point in flow {
        let Topology { energy, plaquette_energy, q, bulk_q, ref slices, .. } = point.topology;
        let along_flow = [
            (ENERGY, Some(energy)),
            (PLAQUETTE_ENERGY, Some(plaquette_energy)),
            (CHARGE, Some(q)),
            (BULK_CHARGE, bulk_q),
        ];
        for (name, value) in along_flow {
            value.inspect(|&value| rows.push(name, &[flow.len()], &[value]));
        }
        if let Some(Slices { energy, q, .. }) = slices {
            rows.push(SLICE_ENERGY, &[flow.len(), energy.len()], energy);
            rows.push(SLICE_CHARGE, &[flow.len(), q.len()], q);
        }
    }
    rows
}
