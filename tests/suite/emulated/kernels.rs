//! Each core's kernels against the reference ones, and against the planner's bounds on their size.

use sharpbit::board::{Board, Machine};
use sharpbit::emulator::meter::Meter;
use sharpbit::profile::measure;
use sharpbit_compiler::pack::{Image, footprint};
use sharpbit_model::code::Code;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::Core;
use sharpbit_runtime::kernels::{Kernel, KernelSet};

use crate::imports::{COMMON_MODELS, create_reversed_case, imported};
use crate::random::{Case, edge_cases};
use crate::streaming::import_streaming_case;

/// Runs random models packed for `core`, and returns the kernels that they used.
fn check_bits(machine: Machine, core: Core, seeds: u64) -> KernelSet {
    let (meter, mut used) =
        (Meter::build(machine.clone(), KernelSet::ALL).unwrap(), KernelSet::EMPTY);
    let cases: Vec<Case> = (0..seeds)
        .map(Case::random)
        .chain(edge_cases())
        .chain(
            (0..seeds as usize / 2)
                .chain(COMMON_MODELS..COMMON_MODELS + seeds as usize / 4)
                .map(imported),
        )
        .chain(
            (0..seeds as usize / 10)
                .chain(COMMON_MODELS..COMMON_MODELS + seeds as usize / 5)
                .map(create_reversed_case),
        )
        .chain((0..seeds as usize / 8).map(import_streaming_case))
        .collect();
    let expected: Vec<_> = cases.iter().map(Case::expected).collect();
    let fits = |image: &Image| {
        machine.name != "microbit"
            || (image.summary.arena_bytes + image.summary.state_bytes < 11_000
                && image.bytes().len() < 30_000)
    };
    let images = cases
        .iter()
        .enumerate()
        .flat_map(|(index, case)| case.images(core, index as u64).map(|image| (index, image)));
    let images: Vec<(usize, Image)> = images.filter(|(_, image)| fits(image)).collect();
    for batch in images.chunks(machine.slot_bytes / 50_000) {
        let jobs: Vec<_> =
            batch.iter().map(|(index, image)| (image, &cases[*index].raw[..])).collect();
        let mut runs = meter.run(&jobs).unwrap().into_iter();
        for (index, image) in batch {
            let kernels: Vec<_> = image.nodes.iter().map(|node| node.kernel).collect();
            let (model, raw) = (&cases[*index].model, &cases[*index].raw);
            let host = Evaluator::new(model);
            let state = &mut host.create_state();
            for ((scores, raw), run) in
                expected[*index].iter().zip(raw.chunks(model.input.layout.bytes())).zip(&mut runs)
            {
                assert_eq!(&run.scores, scores, "case {index} on {kernels:?}");
                assert!(host.agrees_on_step(raw, state, run.answer()), "case {index}");
                assert!(
                    machine.cpu.core() != core || run.stack_bytes <= image.runtime.stack,
                    "{} bytes of stack for {kernels:?}",
                    run.stack_bytes
                );
            }
            used = KernelSet::from_image(image.bytes()).iter().fold(used, KernelSet::with);
        }
    }
    used
}

/// Returns how the names of the core's own kernels start.
fn get_prefixes(core: Core) -> &'static [&'static str] {
    match core {
        Core::M0 => &["M0", "Sparse", "Dot"],
        Core::M4 => &["Dsp", "Dot"],
        Core::M55 => &["Helium"],
        Core::Rv32 => &["Conv", "Depthwise", "Dense", "Sparse", "Sliding", "Dot"],
    }
}

/// The core's own kernels and those that all cores share must have run.
/// Each build of the firmware takes a second, so their sizes are checked `group_len` kernels at a time.
fn check_core(core: Core, group_len: usize) {
    let machine = Machine::roomy(core);
    let used = check_bits(machine.clone(), core, 400);
    let is_expected = |name: &String| {
        let is_of = |core: Core| get_prefixes(core).iter().any(|prefix| name.starts_with(prefix));
        is_of(core) || !Core::ALL.into_iter().any(is_of)
    };
    let unused = Kernel::ALL.iter().filter(|&&kernel| !used.contains(kernel));
    let unused = Vec::from_iter(unused.map(|kernel| format!("{kernel:?}")).filter(is_expected));
    assert!(unused.is_empty(), "no plan for {core} chose {unused:?}");

    // Every image fills, and a kernel alone brings in all that it shares. So sizes add up to a bound.
    let sizes = |kernels: KernelSet| {
        let kernels = kernels.with(Kernel::Fill);
        (
            Meter::build(machine.clone(), kernels).unwrap().code_bytes,
            footprint(core, kernels.iter()).code,
        )
    };
    let (least, most) = (sizes(KernelSet::EMPTY), sizes(used));
    let beyond_least = |(linked, bound): (usize, usize)| (linked - least.0, bound - least.1);
    let kernels = Vec::from_iter(used.iter());
    let groups = kernels
        .chunks(group_len)
        .map(|group| (format!("{group:?}"), beyond_least(sizes(group.iter().copied().collect()))));
    let all: Vec<_> = [("least".to_owned(), least), ("most".to_owned(), most)]
        .into_iter()
        .chain(groups)
        .collect();
    assert!(
        all.iter().all(|(_, (linked, bound))| linked <= bound),
        "(linked, bound) on {core}: {all:?}"
    );
    assert!(least.0 < most.0 / 2, "kernels that are not asked for must not be linked");
}

#[test]
fn cortex_m0() {
    check_core(Core::M0, 6);
}

#[test]
fn cortex_m4() {
    check_core(Core::M4, 6);
}

#[test]
fn cortex_m55() {
    check_core(Core::M55, 6);
}

#[test]
fn risc_v() {
    check_core(Core::Rv32, 6);
}

#[test]
#[ignore = "it takes minutes. Run it after a change to a kernel or to the device toolchain"]
fn size_of_each_kernel() {
    // Each core that fails prints its sizes.
    std::thread::scope(|scope| {
        Core::ALL.into_iter().for_each(|core| drop(scope.spawn(move || check_core(core, 1))))
    });
}

/// Unlike the roomy machine, the micro:bit faults on unaligned access.
#[test]
fn m0_kernels_on_a_real_m0() {
    assert!(check_bits(Board::Microbit.machine().unwrap(), Core::M0, 80).contains(Kernel::M0Conv));
}

/// A Cortex-M33 has this architecture, and runs these kernels.
#[test]
fn dsp_kernels_on_armv8() {
    assert!(check_bits(Machine::roomy(Core::M55), Core::M4, 60).contains(Kernel::DspWinograd));
}

/// Weights that are read once miss the cache in every line.
#[test]
fn a_profile_counts_a_wait_for_each_line_of_weights() {
    let case = Case::of("network.layers = []", [1, 1, 4096], Code::identity(16));
    let profile = measure(&case.model, Core::M4, &case.images(Core::M4, 0)[0], &case.raw).unwrap();
    let layer = &profile.layers[1];
    let waits = layer.cycles_with_waits.unwrap().mean - layer.cycles.unwrap().mean;
    let expected = 4096 * 16 / 16 * 5;
    assert!((expected..expected * 21 / 20).contains(&waits), "{layer:?}");
    let total = profile.cycles_with_waits.unwrap();
    assert_eq!(profile.latency_ms, Some(total as f64 / 168_000.0));
}

#[test]
fn a_second_of_sound_becomes_features_in_a_million_and_a_half_instructions() {
    let case = Case::recorded(Some(16_000), sharpbit_runtime::ReadingType::I16, [16_000, 1]);
    let profile = measure(&case.model, Core::M4, &case.images(Core::M4, 0)[0], &case.raw).unwrap();
    assert_eq!(
        (case.model.input.shape().height, case.model.input.shape().channels, profile.mismatches),
        (49, 40, 0)
    );
    assert!(profile.layers[0].instructions.worst <= 1_500_000, "{:?}", profile.layers[0]);
}
