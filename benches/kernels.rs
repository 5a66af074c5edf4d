//! `cargo bench`: every kernel on one rank, in and out of the cache, on sizes that fold evenly
//! and oddly. `RAYON_NUM_THREADS` sets the threads.

use std::sync::Arc;

use lqflow::comm::Comm;
use lqflow::error::Result;
use lqflow::run::{Machine, bench};

fn main() -> Result<()> {
    let machine = Machine::new(Arc::new(Comm::solo()), usize::MAX);
    println!("{} core(s), {}; nanoseconds per link", machine.cores, machine.level.name());
    for size in [[8; 4], [10; 4], [16; 4], [24, 24, 24, 6]] {
        bench(size, &machine)?.iter().for_each(|timing| println!("{timing}"));
    }
    Ok(())
}
