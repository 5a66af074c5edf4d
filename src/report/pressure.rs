//! The equation of state. With `f = -ln Z / V` on a lattice of `N_t` slices and on a symmetric one,
//! `p / T^4 = N_t^4 (f_vacuum - f)`, up to its value on the first rung.

use serde::Serialize;

use super::estimate::Correlation;
use super::{BridgeSummary, Estimate, Summary};
use crate::lattice::{Size, volume};
use crate::observe::temperature_ratio;

/// The pressure on one rung after the first.
#[derive(Debug, Serialize)]
pub struct Pressure {
    /// The coupling.
    pub beta: Option<f64>,
    /// `T / T_c`, where it is known.
    pub t_over_tc: Option<f64>,
    /// `p / T^4`, less its value on the first rung.
    pub pressure: Estimate,
}

impl Summary {
    /// Adds the pressure, given the summary of the same evolutions in the `vacuum`, and the extents
    /// of both lattices.
    pub fn subtract_vacuum(&mut self, vacuum: &Self, sizes: [Size; 2]) {
        let [hot, cold] = sizes.map(|size| sizes[0][3].pow(4) as f64 / volume(size) as f64);
        let point = |((own, other), beta): ((&BridgeSummary, &BridgeSummary), Option<f64>)| {
            let (own, other) = (own.delta_f?, other.delta_f?);
            let chain = own.chain.map(|chain| Correlation {
                reliable: own.is_reliable() && other.is_reliable(),
                ..chain
            });
            Some(Pressure {
                beta,
                t_over_tc: temperature_ratio(beta?, sizes[0][3]),
                pressure: Estimate {
                    mean: cold * other.mean - hot * own.mean,
                    error: (cold * other.error).hypot(hot * own.error),
                    chain,
                },
            })
        };
        self.pressure = self
            .bridges
            .iter()
            .zip(&vacuum.bridges)
            .zip(self.rungs[1..].iter().map(|rung| rung.beta))
            .map(point)
            .collect();
        self.warnings.extend(vacuum.warnings.iter().map(|warning| format!("vacuum, {warning}")));
        self.facts.core_seconds += vacuum.facts.core_seconds;
    }
}
