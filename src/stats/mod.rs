//! Errors of Monte Carlo averages and of functions of them. Imports nothing of ours.

mod consistency;
mod gamma;
mod interpolate;
mod weights;

pub use gamma::{Autocorrelation, Observable};
pub use interpolate::{cubic_weights, first_crossing, slope_weights};
pub use weights::Weights;
