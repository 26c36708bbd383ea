//! Seeded random numbers.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// What random numbers are drawn for. No two purposes share any, whatever the seed.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Scene,
    Weights,
    Shuffle,
    HoldOut,
    Audit,
    Noise,
}

/// The `index`th independent stream of `seed`, the same on every machine.
pub fn stream(seed: u64, purpose: Purpose, index: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8] = purpose as u8;
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream(index);
    rng
}
