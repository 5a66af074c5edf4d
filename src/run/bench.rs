//! Timing the kernels on this machine.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::{Machine, Planner};
use crate::error::Result;
use crate::flow::{Architecture, Direction, Flow, LayerKind, Wiring};
use crate::lattice::{Address, Lattice, Links, Purpose, Size, Sweep};
use crate::observe::{Stepping, WilsonFlow};
use crate::simd::Real;
use crate::theory::{Boundary, Plaquettes, Rung, Theory};
use crate::update::{Update, antithetic, heatbath, overrelax};

/// Each kernel is repeated for about this many seconds.
const SECONDS: f64 = 0.4;

/// The time that one kernel takes.
#[derive(Debug, Serialize)]
pub struct Timing {
    /// What was timed.
    pub kernel: String,
    /// The extents of the lattice.
    pub size: Size,
    /// `"double"` or `"single"`.
    pub precision: &'static str,
    /// The cores of the job.
    pub cores: usize,
    /// The median wall time per link of the lattice, in nanoseconds.
    pub ns_per_link: f64,
}

impl std::fmt::Display for Timing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kernel, size: [x, y, z, t], precision, ns_per_link, .. } = self;
        write!(
            formatter,
            "{:12} {precision} {kernel:40} {ns_per_link:9.1}",
            format!("{x}x{y}x{z}x{t}")
        )
    }
}

/// Times every kernel at beta = 6 in both precisions, on one lattice that all ranks share. Idle
/// ranks, which never include rank 0, return nothing.
pub fn bench(size: Size, machine: &Machine) -> Result<Vec<Timing>> {
    let mut timings = bench_in::<f64>(size, "double", machine)?;
    timings.extend(bench_in::<f32>(size, "single", machine)?);
    Ok(timings)
}

/// The median time of `kernel` per link. Collective over the ranks of `lattice`.
fn time<T: Real>(lattice: &Lattice<T>, kernel: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while lattice.comm().any(times.is_empty() || start.elapsed().as_secs_f64() < SECONDS) {
        let lap = Instant::now();
        kernel()?;
        lattice.comm().barrier();
        times.push(lap.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(1e9 * times[times.len() / 2] / (4 * lattice.volume()) as f64)
}

fn bench_in<T: Real>(
    size: Size,
    precision: &'static str,
    machine: &Machine,
) -> Result<Vec<Timing>> {
    let plan = machine.plan(&Planner::new(size, machine.level.lanes::<T>(), 1))?;
    // The layers need most: two gauge fields, and three of general matrices.
    machine.check_memory(
        "--size",
        (312 * size_of::<T>() * plan.subgroups[0].decomposition.stored_sites()) as f64,
    )?;
    let Some((lattice, _)) = machine.share::<T>(&plan) else { return Ok(Vec::new()) };
    let mut timings = Vec::new();
    let mut record = |kernel: &str, repeats: f64, run: &mut dyn FnMut() -> Result<()>| {
        let ns_per_link = time(&lattice, run)? / repeats;
        timings.push(Timing {
            kernel: kernel.into(),
            size,
            precision,
            cores: machine.cores,
            ns_per_link,
        });
        Result::Ok(())
    };

    let plaquettes = Plaquettes::new(&lattice, &Theory::periodic(size));
    let rungs = [6.0, 6.05].map(Rung::uniform);
    let couplings = rungs.map(|rung| plaquettes.couplings(rung));
    let mut links = Links::cold(&lattice);
    let mut addresses = (0..).map(|step| Address::new(1, Purpose::Update, 0, step));
    let mut address = || addresses.next().expect("endless");
    (0..3).for_each(|_| Update::default().apply(&mut links, &couplings[0], address()));
    record("heatbath", 1.0, &mut || {
        heatbath(&mut links, &couplings[0], address(), Sweep::default());
        Ok(())
    })?;
    record("overrelax", 1.0, &mut || {
        overrelax(&mut links, &couplings[0], Sweep::default());
        Ok(())
    })?;
    record("antithetic", 1.0, &mut || {
        antithetic(&mut links, &couplings[0], address(), Sweep::default());
        Ok(())
    })?;
    record("1 heatbath + 4 overrelax, per sweep", 5.0, &mut || {
        Update::default().apply(&mut links, &couplings[0], address());
        Ok(())
    })?;
    record("plaquette", 1.0, &mut || {
        plaquettes.traces(&links);
        Ok(())
    })?;

    let wilson = WilsonFlow::new(&plaquettes, Boundary::Periodic, Stepping::Fixed(0.02));
    record("clover energy and charge", 1.0, &mut || wilson.run(&links, &[0.0], |_, _| ()))?;
    record("Wilson flow, per RK3 step", 10.0, &mut || wilson.run(&links, &[0.2], |_, _| ()))?;

    for (name, layer, smearing) in
        [("stout", LayerKind::Stout, 0), ("residual, smearing 1", LayerKind::Residual, 1)]
    {
        let wiring = Arc::new(Wiring::new(Architecture {
            layer,
            passes: 1,
            smearing,
            mask: 2,
            patch: None,
        }));
        let parameters: Vec<f64> = wiring.identity().iter().map(|start| start + 0.3).collect();
        let flow = Flow::new(&lattice, &wiring, rungs, &parameters);
        let (mut scratch, mut copy) = (flow.scratch(), links.clone());
        for (way, direction) in [("forward", Direction::Forward), ("backward", Direction::Backward)]
        {
            record(&format!("8 layers {way}, {name}"), 1.0, &mut || {
                copy.copy_from(&links);
                flow.apply(&mut copy, direction, &mut scratch).map(drop)
            })?;
        }
        // A gradient is the work of one rank, and its tape is a dozen fields.
        if lattice.comm().size() == 1 && lattice.volume() <= 1 << 14 {
            let mut tape = flow.tape();
            record(&format!("8 layers gradient, {name}"), 1.0, &mut || {
                copy.copy_from(&links);
                flow.path_gradient(&mut copy, [&couplings[0], &couplings[1]], &mut tape);
                Ok(())
            })?;
        }
    }
    Ok(timings)
}
