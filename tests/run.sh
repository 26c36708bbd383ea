#!/usr/bin/env bash
# Installs QEMU, the Arm C toolchain and the bare-metal targets where they are missing, then runs every check and test.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_INCREMENTAL=0 CARGO_TARGET_DIR="$PWD/target"

install_packages() {
    command -v apt-get >/dev/null || {
        echo "Install $*, as Debian names them, then run this again." >&2
        exit 1
    }
    local -a as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "$@"
}

has_specs() {
    [[ "$(arm-none-eabi-gcc -print-file-name="$1.specs" 2>/dev/null)" == /* ]]
}

missing=()
{ command -v qemu-system-arm && command -v qemu-system-riscv32; } >/dev/null || missing+=(qemu-system-arm qemu-system-misc)
{ command -v cmake && command -v make; } >/dev/null || missing+=(cmake make)
has_specs nano || missing+=(gcc-arm-none-eabi libnewlib-arm-none-eabi)
has_specs picolibc || missing+=(picolibc-arm-none-eabi)
((${#missing[@]} == 0)) || install_packages "${missing[@]}"
scripts/targets.sh
tests/lint.sh
# Device builds wait for one lock and use one core, so the other tests run beside them.
cargo test --locked --workspace --test suite -- emulated:: &
emulated_pid=$!
status=0
cargo test --locked --workspace -- --skip emulated:: || status=$?
wait "$emulated_pid"
((status == 0))
cargo test --locked --package sharpbit-runtime --features micromath --test arithmetic
tests/install.sh
