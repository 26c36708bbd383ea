//! Reaching the GPU, in a build that has CUDA.

use sharpbit_model::{Result, error};

#[cfg(feature = "cuda")]
pub fn with_gpu<T>(work: impl FnOnce(dfdx::tensor::Cuda) -> Result<T>) -> Result<T> {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use dfdx::tensor::Cuda;

    // A context is current on the thread that made it.
    thread_local!(static GPU: Result<Cuda, String> = Cuda::try_build(0, 0).map_err(|error| error.to_string()));
    let gpu = GPU.with(Clone::clone).map_err(|problem| {
        error!(Device, [Device = "cpu"], "CUDA did not start ({problem}). Check that `nvidia-smi` lists a GPU, or train on the CPU")
    })?;
    // dfdx reports a failed operation by panicking, and that prints the driver's own words.
    catch_unwind(AssertUnwindSafe(|| work(gpu))).unwrap_or_else(|_| {
        Err(error!(
            Device,
            "the GPU failed as above. If it is out of memory, lower `batch` under [training]"
        ))
    })
}

#[cfg(not(feature = "cuda"))]
pub fn with_gpu<T>(_: impl FnOnce(dfdx::tensor::Cpu) -> Result<T>) -> Result<T> {
    Err(error!(
        Device,
        [Device = "cpu"],
        "this build has no CUDA. With NVIDIA's CUDA toolkit installed, run `cargo install --path tools --features cuda` in sharpbit's sources, or train on the CPU"
    ))
}
