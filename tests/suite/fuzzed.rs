//! The fuzz targets, on seeded bytes.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

use rand::RngExt;
use sharpbit_compiler::pack::{Image, pack};
use sharpbit_model::code::Code;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::image::{Layer, Op};
use sharpbit_runtime::link::compress;

use crate::random::{Case, recorded_cases};
use crate::streaming::import_streaming_case;

fn small_images() -> impl Iterator<Item = Image> {
    let images = (0..1000)
        .map(|seed| pack(&Case::random(seed).model, Core::Rv32, Budget::default()).unwrap());
    let recorded = recorded_cases()
        .into_iter()
        .map(|case| pack(&case.model, Core::Rv32, Budget::default()).unwrap());
    let streaming = (0..24).map(|seed| {
        pack(&import_streaming_case(seed).model, Core::Rv32, Budget::default()).unwrap()
    });
    recorded.chain(streaming.chain(images).filter(|image| image.bytes().len() < 2500))
}

#[test]
fn a_hundred_thousand_damaged_images_are_refused_or_stay_in_their_arena() {
    let (mut rng, mut outcomes) = (stream(0, Purpose::Weights, 2), [0; 2]);
    for image in small_images().take(100) {
        for _ in 0..1000 {
            let mut bytes = image.bytes().to_vec();
            for _ in 0..rng.random_range(1..4) {
                let at = rng.random_range(16..bytes.len().min(1200));
                bytes[at] =
                    [0, 0xff, bytes[at].wrapping_add(4), bytes[at].wrapping_sub(1), rng.random()]
                        [rng.random_range(0..5)];
            }
            outcomes[usize::from(targets::loader(&bytes))] += 1;
        }
    }
    assert!(
        outcomes[0] + outcomes[1] == 100_000 && outcomes.iter().all(|&count| count > 10_000),
        "{outcomes:?}"
    );
}

#[test]
fn a_hundred_thousand_random_frames_leave_the_responder_answering() {
    let mut rng = stream(0, Purpose::Audit, 0);
    for image in small_images().filter(|image| image.summary.input_bytes < 400).take(20) {
        let (mut bytes, input) = (
            image.bytes().to_vec(),
            compress::pack(&vec![0; image.summary.input_bytes as usize]).0,
        );
        let has_line_feed = input.contains(&b'\n');
        for line in 0..5000 {
            // Small numbers are the ones that name a request and a node.
            bytes.extend(
                (0..rng.random_range(0..40)).map(|_| rng.random::<u8>() >> rng.random_range(0..8)),
            );
            bytes.push(b'\n');
            bytes.extend(input.iter().chain(b"\n").filter(|_| line % 10 == 0));
        }
        assert!(targets::frames(&bytes) >= 500 || has_line_feed);
    }
}

/// With pitches of 0 it would stay in its arena, and visit one pixel four billion times.
#[test]
fn an_image_cannot_ask_for_endless_work() {
    let case = Case::of("network.layers = [{ kind = 'global-max' }]", [2, 2, 4], Code::identity(1));
    let mut bytes = pack(&case.model, Core::Rv32, Budget::default()).unwrap().bytes().to_vec();
    let find = |bytes: &[u8], start: &[u8]| {
        (16..bytes.len()).step_by(4).find(|&at| bytes[at..].starts_with(start)).unwrap()
    };
    let layer = find(&bytes, &[sharpbit_runtime::kernels::Kernel::GlobalMax as u8, 0, 0, 0, 4]);
    bytes[layer + std::mem::offset_of!(Layer, src_col)..][..8].fill(0);
    assert!(targets::loader(&bytes));
    let op = find(&bytes, &[1, 0, 1, 0, 1, 0, 4, 0]);
    bytes[op + std::mem::offset_of!(Op, rows)..][..4].fill(0xff);
    assert!(!targets::loader(&bytes));
}
