//! All tests, in one program so that the kernels are compiled once. Modules mirror those of the
//! library; `command` and `ranks` use the `lqflow` command as users do.

mod analyze;
mod bridge;
mod command;
mod damage;
mod evolution;
mod flow;
mod formats;
mod gauge_files;
mod input;
mod kills;
mod lattice;
mod naive;
mod observe;
mod plan;
mod ranks;
mod report;
mod sampler;
mod stats;
mod su3;
mod support;
mod tempering;
mod theory;
mod train;
mod update;
