//! SU(3) lattice gauge theory with replica exchange and learned flows.
//!
//! Three concepts give every method. A [`theory`] is the Wilson action with a coupling per
//! plaquette, and a ladder is a sequence of them. A [`bridge`] carries a field from one rung to its
//! neighbour and returns the work. A [`sampler`] turns work into exact statistics.
//!
//! Imports point down the list of modules in `docs/architecture.md`, never up.

pub mod bridge;
pub mod cli;
pub mod comm;
pub mod error;
pub mod flow;
pub mod io;
pub mod lattice;
pub mod observe;
pub mod report;
pub mod run;
pub mod sampler;
pub mod simd;
pub mod stats;
pub mod su3;
pub mod theory;
pub mod train;
pub mod update;
