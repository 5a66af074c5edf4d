//! Monte Carlo updates that leave `exp(-S)` invariant. All of them are collective.

mod antithetic;
mod haar;
mod heatbath;
mod overrelax;
mod subgroups;

use serde::{Deserialize, Serialize};

pub use antithetic::antithetic;
pub use haar::randomize;
pub use heatbath::heatbath;
pub use overrelax::overrelax;

use crate::lattice::{Address, Links, Sweep, in_order};
use crate::simd::Real;
use crate::theory::Couplings;

/// The sweeps of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Update {
    /// Heatbath sweeps, which come first.
    pub heatbath: u32,
    /// Overrelaxation sweeps.
    pub overrelax: u32,
}

impl Default for Update {
    fn default() -> Self {
        Self { heatbath: 1, overrelax: 4 }
    }
}

impl Update {
    /// One step, with the random numbers of every sweep of `address`.
    pub fn apply<T: Real>(&self, links: &mut Links<T>, couplings: &Couplings<T>, address: Address) {
        self.apply_as(links, couplings, address, Sweep::default());
    }

    /// The same on some links only, or its reverse.
    pub fn apply_as<T: Real>(
        &self,
        links: &mut Links<T>,
        couplings: &Couplings<T>,
        address: Address,
        how: Sweep<'_>,
    ) {
        let sweeps = in_order((self.heatbath + self.overrelax) as usize, how.reversed);
        for sweep in sweeps.map(|sweep| sweep as u32) {
            if sweep < self.heatbath {
                heatbath(links, couplings, Address { sweep, ..address }, how);
            } else {
                overrelax(links, couplings, how);
            }
        }
    }
}
