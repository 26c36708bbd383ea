#!/usr/bin/env bash
# On a machine with an NVIDIA GPU and the CUDA toolkit: checks that every kind of model has the CPU's losses,
# then prints the GPU's throughput beside PyTorch's. PYTORCH_PYTHON names a Python whose PyTorch has CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${PYTORCH_PYTHON:?Set it to a Python that has PyTorch with CUDA}"

cargo test --locked --release --package sharpbit --features cuda --test suite -- --nocapture devices::the_gpu
cargo bench --locked --package sharpbit --features cuda --bench training
