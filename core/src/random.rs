//! Random streams. All randomness in a run comes from here, so that a run is a pure function of
//! its configuration.

use rand::SeedableRng;
pub use rand::{Rng, RngExt};

/// A portable, serialisable generator.
pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The stream for one `purpose` and `index` under `seed`.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Stream {
    Stream::seed_from_u64(derive_seed(seed, purpose, index))
}

/// Mixes the three into a new seed. Adding them instead would give run 0's second env the stream
/// of run 1's first.
pub fn derive_seed(seed: u64, purpose: &str, index: u64) -> u64 {
    let with_purpose = purpose.bytes().fold(mix(seed), |state, byte| mix(state ^ u64::from(byte)));
    mix(mix(with_purpose) ^ index)
}

/// The SplitMix64 step: a bijection in which every input bit reaches every output bit.
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
