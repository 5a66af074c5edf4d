//! Random numbers, addressed by what they are for, so that no generator has a state to save.
//!
//! An [`Address`] is the key of a ChaCha8 generator. The link along `mu` from the site with natural
//! index `n` reads its stream `n + 2^32 mu`. Draw `d` is block `d` of that stream in single
//! precision; in double precision, block `2d` holds the low words and block `2d + 1` the high.
//! In a stack, the field with number `f` has `mu + 4 f` in place of `mu`.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{Lattice, Site, natural_index};
use crate::simd::{Lanes, MAX_LANES, Real, Words, ln, unit_circle};

/// What random numbers are used for. The values are part of every run's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A hot start.
    Start = 0,
    /// Updates of a chain.
    Update = 1,
    /// Accepting or rejecting a proposal.
    Accept = 2,
    /// Updates of a training chain.
    Train = 3,
    /// Proposals from the Haar measure.
    Propose = 4,
    /// Updates on a bridge, towards the target.
    Forward = 5,
    /// Updates on a bridge, on the way back.
    Backward = 6,
    /// Resampling a population.
    Resample = 7,
    /// Updates around a defect between swaps.
    Local = 8,
    /// Translating the periodic replica.
    Translate = 9,
}

/// The name of a set of random streams. Two uses must never share one.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The seed of the run.
    pub seed: u64,
    /// What the numbers are for.
    pub purpose: Purpose,
    /// The chain, or slot in a batch.
    pub chain: u32,
    /// The step of the chain.
    pub step: u64,
    /// The stage within the step.
    pub stage: u32,
    /// The sweep within the stage.
    pub sweep: u32,
}

impl Address {
    /// Stage 0 and sweep 0 of a step.
    pub fn new(seed: u64, purpose: Purpose, chain: usize, step: u64) -> Self {
        Self { seed, purpose, chain: chain as u32, step, stage: 0, sweep: 0 }
    }

    fn key(&self) -> [u32; 8] {
        let halves = |x: u64| [x as u32, (x >> 32) as u32];
        let ([seed_low, seed_high], [step_low, step_high]) = (halves(self.seed), halves(self.step));
        [
            seed_low,
            seed_high,
            self.purpose as u32,
            self.chain,
            step_low,
            step_high,
            self.stage,
            self.sweep,
        ]
    }

    /// Stream 0, as a scalar generator.
    pub fn generator(&self) -> ChaCha8Rng {
        ChaCha8Rng::from_seed(bytemuck::cast(self.key().map(u32::to_le_bytes)))
    }
}

/// The streams of one [`Address`], one per link, read in all lanes at once.
pub struct LinkRandom {
    key: [u32; 8],
    /// For each 32-bit word of a vector: the natural index of its site relative to lane 0,
    /// four times the number of its field, and which word of its lane it is.
    site_offsets: [u32; MAX_LANES],
    fields: [u32; MAX_LANES],
    parts: [u32; MAX_LANES],
}

impl LinkRandom {
    /// The streams of `address` on `lattice`.
    pub fn new<T: Real>(lattice: &Lattice<T>, address: Address) -> Self {
        Self::of_fields(lattice, address, &[])
    }

    /// The same on a stack whose fields have these `numbers`.
    pub fn of_fields<T: Real>(lattice: &Lattice<T>, address: Address, numbers: &[u32]) -> Self {
        let words = size_of::<T>() / 4;
        let (mut site_offsets, mut parts) = ([0; MAX_LANES], [0; MAX_LANES]);
        for (lane, &offset) in lattice.layout.lane_offsets.iter().enumerate() {
            for part in 0..words {
                site_offsets[lane * words + part] = natural_index(lattice.size(), offset) as u32;
                parts[lane * words + part] = part as u32;
            }
        }
        let fields =
            std::array::from_fn(|word| numbers.get(word / words).map_or(0, |number| 4 * number));
        Self { key: address.key(), site_offsets, fields, parts }
    }

    /// Draw number `draw` of a link: 16 numbers, uniform in (0, 1).
    #[inline(always)]
    pub fn uniforms<V: Lanes>(&self, site: &Site, mu: usize, draw: u32) -> [V; 16] {
        const CONSTANTS: [u32; 4] = [0x6170_7865, 0x3320_646e, 0x7962_2d32, 0x6b20_6574];
        V::shared(
            #[inline(always)]
            || {
                let splat = V::Words::splat;
                let mut input = [splat(0); 16];
                for k in 0..12 {
                    input[k] = splat(if k < 4 { CONSTANTS[k] } else { self.key[k - 4] });
                }
                input[12] =
                    splat(draw * size_of::<V::Real>() as u32 / 4) + Words::load(&self.parts);
                input[14] = splat(site.natural) + Words::load(&self.site_offsets);
                input[15] = splat(mu as u32) + Words::load(&self.fields);
                let mut state = input;
                for _ in 0..4 {
                    for k in 0..4 {
                        quarter_round(&mut state, [k, 4 + k, 8 + k, 12 + k]);
                    }
                    quarter_round(&mut state, [0, 5, 10, 15]);
                    quarter_round(&mut state, [1, 6, 11, 12]);
                    quarter_round(&mut state, [2, 7, 8, 13]);
                    quarter_round(&mut state, [3, 4, 9, 14]);
                }
                let mut uniforms = [V::zero(); 16];
                for k in 0..16 {
                    uniforms[k] = V::uniform(state[k] + input[k]);
                }
                uniforms
            },
        )
    }

    /// Two independent Gaussians of variance 1/2 from two uniform numbers (Box and Muller).
    #[inline(always)]
    pub fn gaussians<V: Lanes>(first: V, second: V) -> (V, V) {
        let radius = (-ln(first)).sqrt();
        let (cos, sin) = unit_circle(second);
        (radius * cos, radius * sin)
    }
}

#[inline(always)]
fn quarter_round<W: Words>(x: &mut [W; 16], [a, b, c, d]: [usize; 4]) {
    x[a] = x[a] + x[b];
    x[d] = (x[d] ^ x[a]).rotate_left(16);
    x[c] = x[c] + x[d];
    x[b] = (x[b] ^ x[c]).rotate_left(12);
    x[a] = x[a] + x[b];
    x[d] = (x[d] ^ x[a]).rotate_left(8);
    x[c] = x[c] + x[d];
    x[b] = (x[b] ^ x[c]).rotate_left(7);
}
