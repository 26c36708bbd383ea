//! The handshake, and each kind of request.

use std::io::{
    Read, Write, {self},
};

use rand::RngExt;
use sharpbit::link::simulated::Simulated;
use sharpbit::link::{Device, LinkError, Port};
use sharpbit_compiler::pack::{Image, pack};
use sharpbit_model::code::Code;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::Error;
use sharpbit_runtime::link::{Reply, Request, frame};

use super::generators::{image, with_bias};
use crate::random::Case;

/// Its inputs take several frames, and so do its scores.
fn case() -> (Case, Image, Vec<u32>) {
    let case = Case::of("network.layers = []", [1, 1, 1500], Code::identity(150));
    let image = pack(&case.model, Core::Rv32, Budget::default()).unwrap();
    let memory = vec![0; image.buffer_bytes() / 4 + 5];
    (case, image, memory)
}

#[test]
fn a_sound_device_has_every_layers_checksum_and_an_altered_layer_is_found() {
    let mut found = 0;
    for (seed, case) in (0..200).map(|seed| (seed, Case::random(seed))) {
        let (model, raw) = (&case.model, &case.raw[..case.model.input.layout.bytes()]);
        let first_difference = |image: &Image| {
            let mut memory = vec![0; image.buffer_bytes() / 4];
            Device::connect(Box::new(Simulated::new(image.bytes(), &mut memory)), model)
                .unwrap()
                .first_difference(model, raw)
                .unwrap()
        };
        assert!(
            case.images(Core::Rv32, seed).iter().all(|image| first_difference(image).is_none()),
            "case {seed}"
        );
        let node = seed as usize % model.nodes.len();
        let first = first_difference(&image(model, &with_bias(model, node, 50_000), Core::Rv32));
        assert!(first.is_none_or(|first| first == node), "case {seed}");
        found += usize::from(first.is_some());
    }
    assert!(found > 80, "{found}");
}

#[test]
fn the_handshake_refuses_what_it_cannot_audit() {
    let (case, image, mut memory) = case();
    let refusal = |image: &[u8], memory: &mut [u32], model| {
        Device::connect(Box::new(Simulated::new(image, memory)), model).err().unwrap()
    };
    let other = Case::random(0).model;
    assert!(matches!(refusal(image.bytes(), &mut memory, &other), LinkError::OtherModel { .. }));
    assert!(matches!(
        refusal(&image.bytes()[..64], &mut memory, &case.model),
        LinkError::Refused(Error::Truncated { .. })
    ));
    let need = image.buffer_bytes() as u32;
    let small = refusal(image.bytes(), &mut memory[6..], &case.model);
    assert!(
        matches!(small, LinkError::Refused(error) if error == Error::BufferTooSmall { have: need - 4, need })
    );
}

#[test]
fn another_protocol_version_is_named() {
    // Version 9 and nothing else, with its CRC-32 from zlib, in COBS.
    const FRAME: [u8; 8] = [0, 6, 9, 0x29, 0x57, 0xde, 0xab, 0];
    struct Newer;
    impl Port for Newer {}
    impl Read for Newer {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&FRAME[..]).read(buffer)
        }
    }
    impl Write for Newer {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (case, image, mut memory) = case();
    assert!(matches!(
        Device::connect(Box::new(Newer), &case.model).err(),
        Some(LinkError::Protocol(9))
    ));
    assert!(matches!(
        reply_to(&mut Simulated::new(image.bytes(), &mut memory), &FRAME),
        Some(Reply::Hello(_))
    ));
}

fn reply_to(device: &mut Simulated, wire: &[u8]) -> Option<Reply> {
    let (mut reader, mut replies) = (frame::Reader::default(), Vec::new());
    device.write_all(wire).and_then(|()| device.read_to_end(&mut replies)).unwrap();
    replies.into_iter().find_map(|byte| reader.push(byte)).map(|message| message.unwrap().1)
}

#[test]
fn every_request_gets_a_reply_and_noise_gets_none() {
    let (_, image, mut memory) = case();
    let (mut device, mut rng) =
        (Simulated::new(image.bytes(), &mut memory), stream(0, Purpose::Audit, 0));
    for _ in 0..20_000 {
        let noise: Vec<u8> = (0..rng.random_range(0..60)).map(|_| rng.random()).collect();
        assert_eq!(reply_to(&mut device, &noise), None);
        let number = rng.random::<u32>().unbounded_shr(rng.random_range(0..40));
        let requests = [
            Request::Input { offset: number, packed: &noise },
            Request::Scores(number),
            Request::Time(number as u16),
            Request::Checksum(number as u16),
        ];
        assert!(
            reply_to(&mut device, &frame::encode(1, &requests[rng.random_range(0..4)]).unwrap())
                .is_some()
        );
    }
}
