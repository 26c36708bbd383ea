//! Chooses the tuned kernels from the target: stable Rust shows no `target_feature` on Cortex-M.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(m0, dsp, helium, rv32)");
    let target = env::var("TARGET").unwrap_or_default();
    let v8_with = |feature: &str| target.starts_with("thumbv8m.main") && env::var(feature).is_ok();
    for (name, present) in [
        ("m0", target.starts_with("thumbv6m") || target.starts_with("thumbv8m.base")),
        ("dsp", target.starts_with("thumbv7em") || v8_with("CARGO_FEATURE_DSP")),
        ("rv32", target.starts_with("riscv32im")),
        ("helium", v8_with("CARGO_FEATURE_HELIUM")),
    ] {
        if present {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
