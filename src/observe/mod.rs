//! Observables along the Wilson flow. All functions that take a field are collective.

mod clover;
mod scale;
mod wilson_flow;

pub use scale::time_past_t0;
pub use wilson_flow::{Stepping, WilsonFlow};

use serde::Serialize;

/// The clover observables at one flow time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Topology {
    /// `-sum_{mu < nu} <tr F_munu F_munu>`.
    pub energy: f64,
    /// The topological charge, with the orientation (x, y, z, t).
    pub q: f64,
}
