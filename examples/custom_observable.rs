//! An observable of one's own: the mean of `|tr U_p|^2 / 9`, the adjoint plaquette up to a constant.
//!
//! ```text
//! cargo run --release --example custom_observable -- input/chain.toml --set run.output=runs/own
//! ```
//!
//! The program is all of `lqflow`, and its runs also have this in their histories and results.

use std::process::ExitCode;
use std::sync::Arc;

use lqflow::lattice::{Links, Site, SiteKernel, View};
use lqflow::run::{Additions, Custom};
use lqflow::simd::{Lanes, Real};
use lqflow::su3::Su3;
use lqflow::theory::staple;

/// A kernel is written once, for any precision and vector width, and sees one site.
struct SquaredTraces<'a, T>(View<'a, T, 12>);

impl<T: Real> SiteKernel<T, 1> for SquaredTraces<'_, T> {
    #[inline(always)]
    fn visit<V: Lanes<Real = T>>(&self, site: &Site) -> [V; 1] {
        let mut sum = V::zero();
        for mu in 0..4 {
            let star = self.0.star(site, mu);
            // The three forward sides of the four links meet each plaquette twice.
            for side in [0, 2, 4] {
                let plaquette =
                    staple::<V>(&star, side).mul_adjoint(&Su3::from_reals(&star.link()));
                sum = sum + plaquette.matrix().trace().norm_squared();
            }
        }
        [sum]
    }
}

/// The site loop sums over threads and ranks.
fn squared_plaquette<T: Real>(links: &Links<T>) -> f64 {
    let lattice = links.lattice();
    let [sum] = lattice.total(lattice.blocks(), &SquaredTraces(links.view()));
    sum / (12 * 9 * lattice.volume()) as f64
}

fn custom<T: Real>() -> Custom<T> {
    Custom { observers: vec![("squared_plaquette".into(), Arc::new(squared_plaquette))], map: None }
}

fn main() -> ExitCode {
    lqflow::cli::main_with(&Additions { double: custom(), single: custom() })
}
