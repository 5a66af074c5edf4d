//! A bridge of one's own: an overrelaxation sweep at the couplings halfway between two rungs.
//!
//! ```text
//! cargo run --release --example custom_bridge -- input/quick.toml --set bridge.kind=none --set run.output=runs/own
//! ```
//!
//! The program is all of `lqflow`, and every sampler takes its bridges through this map. With
//! `bridge.kind = "anneal"` the map is applied at every step. It acts on the whole lattice, so on a
//! defect that needs `bridge.patch = 0`.

use std::process::ExitCode;

use lqflow::bridge::{Direction, Map};
use lqflow::error::Result;
use lqflow::lattice::{Links, Sweep};
use lqflow::run::{Additions, Custom};
use lqflow::simd::Real;
use lqflow::theory::{Plaquettes, Rung};
use lqflow::update::overrelax;

struct Reflection;

impl<T: Real> Map<T> for Reflection {
    fn apply(
        &mut self,
        links: &mut Links<T>,
        plaquettes: &Plaquettes<T>,
        [lower, upper]: [Rung; 2],
        direction: Direction,
    ) -> Result<Vec<f64>> {
        // Each reflection is its own inverse, so the sweep in reverse order undoes the sweep.
        let sweep = Sweep { reversed: direction == Direction::Backward, ..Sweep::default() };
        overrelax(links, &plaquettes.couplings(lower.towards(upper, 0.5)), sweep);
        // Reflections keep the Haar measure.
        Ok(vec![0.0; links.lattice().depth()])
    }
}

fn custom<T: Real>() -> Custom<T> {
    Custom { observers: Vec::new(), map: Some(Box::new(|| Box::new(Reflection))) }
}

fn main() -> ExitCode {
    lqflow::cli::main_with(&Additions { double: custom(), single: custom() })
}
