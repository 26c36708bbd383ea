//! The choice of vector instructions, which is made when the program runs.

use pulp::Arch;

#[cfg(any(test, feature = "testing"))]
thread_local!(static ARCH_OVERRIDE: std::cell::Cell<Option<Arch>> = const { std::cell::Cell::new(None) });

/// Returns the widest instruction set that the processor has.
pub fn get_arch() -> Arch {
    #[cfg(any(test, feature = "testing"))]
    if let Some(arch) = ARCH_OVERRIDE.get() {
        return arch;
    }
    Arch::new()
}

/// The bound makes a closure `FnOnce`. Any other kind is called through a shim, which lacks the instruction set.
#[inline(always)]
pub fn dispatch<T>(body: impl FnOnce() -> T) -> T {
    get_arch().dispatch(body)
}

/// Compiles a block once for each instruction set, for the compiler to vectorise, and runs that of [`get_arch`].
#[macro_export]
macro_rules! vectorize {
    ($($statement:tt)*) => {
        $crate::simd::dispatch(#[inline(always)] move || { $($statement)* })
    };
}
pub use crate::vectorize;

#[cfg(any(test, feature = "testing"))]
pub mod testing {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use pulp::Arch;
    use rand::RngExt;
    use rand_chacha::ChaCha8Rng;

    use crate::random::{Purpose, stream};

    /// Runs `check` with `seed_count` seeds at each vector width that the processor has, on rayon's threads too.
    pub fn check_each_width(seed_count: u64, check: impl Fn(&mut ChaCha8Rng) + Sync) {
        let mut archs = vec![Arch::Scalar];
        #[cfg(target_arch = "x86_64")]
        archs.extend(pulp::x86::V3::try_new().map(Arch::V3));
        archs.push(Arch::new());
        archs.dedup_by_key(|arch| std::mem::discriminant(arch));
        for arch in archs {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(2)
                .start_handler(move |_| super::ARCH_OVERRIDE.set(Some(arch)));
            pool.build().unwrap().install(|| {
                for seed in 0..seed_count {
                    let case = AssertUnwindSafe(|| check(&mut stream(seed, Purpose::Weights, 0)));
                    assert!(catch_unwind(case).is_ok(), "seed {seed} failed on {arch:?}");
                }
            });
        }
    }

    /// Returns small integers, for which every order of addition is exact.
    pub fn random_integers(rng: &mut ChaCha8Rng, len: usize) -> Vec<f32> {
        Vec::from_fn(len, |_| f32::from(rng.random_range(-9..9i8)))
    }

    /// Returns a length below `limit`. One in four is 0 or 1.
    pub fn random_len(rng: &mut ChaCha8Rng, limit: usize) -> usize {
        let limit = if rng.random_bool(0.25) { 2 } else { limit };
        rng.random_range(0..limit)
    }
}
