//! Device images on the portable kernels: the planner, and the loader's checks.

use sharpbit::board::Board;
use sharpbit_compiler::pack::pack;
use sharpbit_model::code::Code;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::envelope::Format;
use sharpbit_runtime::image::{FORMAT, answer_bytes};
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::{Error, Kernels, Model, ReadingType};
use zerocopy::IntoBytes;

use crate::random::{Case, edge_cases};
use crate::support::digits;

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

#[test]
fn every_plan_gives_the_reference_bits() {
    for (index, case) in (0..400).map(Case::random).chain(edge_cases()).enumerate() {
        let expected = case.expected();
        for image in case.images(Core::Rv32, index as u64) {
            let model = Model::load(image.bytes(), &Kernels::ALL).unwrap();
            let mut arena = vec![0xdead_beef; image.summary.arena_bytes as usize / 4];
            for (raw, scores) in case.raw.chunks(image.summary.input_bytes as usize).zip(&expected)
            {
                let answer = model.run_observed(raw, &mut arena, |_| ()).unwrap();
                assert_eq!(answer.scores, scores, "case {index}");
                assert!(Evaluator::new(&case.model).agrees(raw, answer), "case {index}");
            }
        }
    }
}

#[test]
fn misuse_gets_a_typed_error() {
    let image = pack(digits(), Core::Rv32, Budget::default()).unwrap();
    let (bytes, need) = (image.bytes(), image.summary.arena_bytes);
    let model = Model::load(bytes, &Kernels::ALL).unwrap();
    let mut arena = vec![0; need as usize / 4];
    assert_eq!(
        model.run(&[0u8; 1295], &mut arena),
        Err(Error::InputLength { have: 1295, need: 1296 })
    );
    assert_eq!(
        model.run(&[0i16; 648], &mut arena),
        Err(Error::InputType { have: ReadingType::I16, need: ReadingType::U8 })
    );
    assert_eq!(
        model.run(&[0u8; 1296], &mut arena[1..]),
        Err(Error::BufferTooSmall { have: need - 4, need })
    );

    let refusal = |bytes: &[u8], kernels: &Kernels| Model::load(bytes, kernels).err();
    assert_eq!(
        refusal(&bytes[..100], &Kernels::ALL),
        Some(Error::Truncated { have: 100, need: bytes.len() as u32 })
    );
    assert_eq!(refusal(&digits().to_bytes(), &Kernels::ALL), Some(Error::NotAModel));
    let mut copy = words(bytes);
    copy[500] ^= 1;
    assert_eq!(refusal(copy.as_bytes(), &Kernels::ALL), Some(Error::Damaged));
    Format { version: 2, ..FORMAT }.seal(copy.as_mut_bytes()).unwrap();
    assert_eq!(
        refusal(copy.as_bytes(), &Kernels::ALL),
        Some(Error::Version { found: 2, supported: 3 })
    );
    let shifted = words(&[&[0][..], bytes, &[0; 3]].concat());
    assert_eq!(refusal(&shifted.as_bytes()[1..], &Kernels::ALL), Some(Error::Misaligned));

    assert_eq!(refusal(bytes, &Kernels::for_image(bytes)), None);
    let without_sparse = Kernels::select(
        Kernel::ALL.iter().copied().filter(|&kernel| kernel != Kernel::Sparse).collect(),
    );
    assert_eq!(
        refusal(bytes, &without_sparse),
        Some(Error::MissingKernel { kernel: Kernel::Sparse as u8 })
    );
    let for_m4 = pack(digits(), Core::M4, Budget::default()).unwrap();
    assert_eq!(
        refusal(for_m4.bytes(), &Kernels::ALL),
        Some(Error::MissingKernel { kernel: Kernel::DspConv as u8 })
    );
}

#[test]
fn ram_does_not_grow_with_the_height_of_the_input() {
    let layers = r#"network.layers = [{ kind = "conv", channels = 8, kernel = 3 }, { kind = "residual", channels = 16, stride = 2 }, { kind = "dense", units = 3 }]"#;
    let arena = |height| {
        let mut model = Case::of(layers, [height, 48, 1], Code::identity(2)).model;
        model.nodes.iter_mut().for_each(|node| node.outputs[0].density = 100);
        pack(&model, Core::M4, Budget::default()).unwrap().summary.arena_bytes
    };
    assert_eq!(arena(400), arena(80));
    assert!(arena(80) < 80 * 48 * 8 / 3);
}

/// The kernels depend on how sparse training left the layers, and the saving must not.
#[test]
fn the_large_benchmark_networks_take_half_the_peers_ram() {
    let networks = [
        (include_str!("../networks/digits.toml"), [56, 56, 1], 10, 19_392),
        (include_str!("../networks/keywords.toml"), [49, 10, 1], 12, 16_000),
        (include_str!("../networks/resnet8.toml"), [32, 32, 3], 10, 49_728),
    ];
    for (layers, shape, labels, peer) in networks {
        let mut model = Case::of(layers, shape, Code::identity(labels)).model;
        for density in (0..=100).step_by(10) {
            model.nodes.iter_mut().for_each(|node| node.outputs[0].density = density);
            let ram = pack(&model, Core::M4, Budget::default()).unwrap().ram_bytes();
            assert!(ram <= peer / 2, "{ram} bytes for {shape:?} at {density}%");
        }
    }
}

#[test]
fn members_of_an_ensemble_share_the_arena() {
    let layers = r#"network.layers = [{ kind = "conv", channels = 8, kernel = 3 }, { kind = "global-max" }]"#;
    let mut model = Case::of(layers, [20, 20, 1], Code::identity(2)).model;
    let arena = |model: &_| pack(model, Core::M4, Budget::default()).unwrap().summary.arena_bytes;
    let (alone, mut second) = (arena(&model), model.nodes.clone());
    second
        .iter_mut()
        .flat_map(|node| &mut node.inputs)
        .for_each(|input| input.node += model.nodes.len());
    model.nodes.extend(second);
    model.coding.code.subsets.extend(Code::identity(2).subsets);
    model.validate().unwrap();
    // The first member's scores must outlast the second.
    assert_eq!(arena(&model), alone + answer_bytes(4, 2));
}

#[test]
fn scores_reuse_the_memory_of_earlier_layers() {
    let layers = r#"network.layers = [{ kind = "conv", channels = 32, kernel = 3 }, { kind = "global-max" }]"#;
    let get_arena_bytes = |label_count| {
        let model = Case::of(layers, [8, 40, 4], Code::identity(label_count)).model;
        pack(&model, Core::M4, Budget::default()).unwrap().summary.arena_bytes
    };
    assert_eq!(get_arena_bytes(100), get_arena_bytes(2));
}

/// Winograd takes 3.6 bytes a weight. It is the fastest at both densities, but at 45% by only a tenth.
#[test]
fn the_default_spends_flash_only_on_a_large_gain() {
    let layers = r#"network.layers = [{ kind = "conv", channels = 64, kernel = 3 }, { kind = "global-max" }]"#;
    let mut model = Case::of(layers, [6, 6, 64], Code::identity(2)).model;
    for (density, expected) in [(100, Kernel::DspWinograd), (45, Kernel::DspSparse)] {
        model.nodes[0].outputs[0].density = density;
        let image = pack(&model, Core::M4, Budget::default()).unwrap();
        assert_eq!(image.nodes[1].kernel, Some(expected));
    }
}

/// `M0Dense` takes the fewest cycles on inputs with no zeros, and reads twice the bytes.
#[test]
fn a_board_with_no_flash_waits_gets_wider_weights() {
    let mut model = Case::of("network.layers = []", [1, 1, 700], Code::identity(64)).model;
    model.nodes[0].outputs[0].density = 100;
    let get_kernel = |board: Board| pack(&model, Core::M0, board.budget()).unwrap().nodes[1].kernel;
    assert_eq!(get_kernel(Board::Microbit), Some(Kernel::M0Dense));
    assert_eq!(get_kernel(Board::Pico), Some(Kernel::SparseDense));
}

#[test]
fn a_budget_is_kept_or_the_least_need_is_named() {
    for core in Core::ALL {
        let fastest = pack(digits(), core, Budget::default()).unwrap();
        let of_flash = |bytes| Budget { flash: Some(bytes), ..Budget::default() };
        let of_ram = |bytes| Budget { ram: Some(bytes), ..Budget::default() };
        for budget in [&of_flash as &dyn Fn(usize) -> Budget, &of_ram] {
            let error = pack(digits(), core, budget(1)).expect_err("it fits in a byte");
            let &sharpbit::ErrorKind::DoesNotFit { need, .. } = error.kind() else {
                panic!("{error}")
            };
            let (least, limits) = (pack(digits(), core, budget(need)).unwrap(), budget(need));
            assert!(
                limits.flash.is_none_or(
                    |limit| least.flash_bytes() == limit && limit <= fastest.flash_bytes()
                )
            );
            assert!(
                limits
                    .ram
                    .is_none_or(|limit| least.ram_bytes() == limit && limit <= fastest.ram_bytes())
            );
            assert!(pack(digits(), core, budget(need - 1)).is_err());
        }
    }
}
