//! What the fuzz targets do with their bytes. The test suite gives them seeded ones.

use sharpbit_runtime::image::FORMAT;
use sharpbit_runtime::link::{Clock, Reply, Request, Responder, frame};
use sharpbit_runtime::{Kernels, Model, Stream};
use zerocopy::IntoBytes;

const GUARD: usize = 1024;
const PAINT: u32 = 0x1234_5678;
const MOST_BYTES: u32 = 1 << 16;

/// The image in aligned words, with a good checksum, so that only the loader's own checks stand in the way.
fn sealed(image: &[u8]) -> Vec<u32> {
    let mut words = vec![0u32; image.len().div_ceil(4)];
    words.as_mut_bytes()[..image.len()].copy_from_slice(image);
    let _ = FORMAT.seal(words.as_mut_bytes());
    words
}

/// Loads `image` and, if that is accepted, runs it between guards. Says whether it ran.
pub fn loader(image: &[u8]) -> bool {
    let words = sealed(image);
    let Ok(model) = Model::load(words.as_bytes(), &Kernels::ALL) else { return false };
    let summary = model.summary();
    if summary.arena_bytes.max(summary.input_bytes).max(summary.state_bytes) > MOST_BYTES {
        return false;
    }
    let len = Stream::memory_bytes(&model)
        .map_or(summary.arena_bytes, |bytes| {
            bytes.min(1 << 20).max(summary.arena_bytes as usize) as u32
        })
        .div_ceil(4) as usize;
    let mut memory = vec![PAINT; len + 2 * GUARD];
    let input = vec![9; summary.input_bytes as usize];
    let state_len = summary.state_bytes as usize / 4;
    let mut state = vec![PAINT; state_len + 2 * GUARD];
    let answer = model
        .run_step_bytes(&input, &mut state[GUARD..][..state_len], &mut memory[GUARD..][..len])
        .expect("a loaded image runs");
    assert!((0.0..=1.0).contains(&answer.confidence()));
    if let Ok(mut stream) = Stream::new(model, &mut memory[GUARD..][..len]) {
        let _ = (stream.push(&[9i16; 3000], |_| ()), stream.push(&[9f32; 3000], |_| ()));
    }
    for (words, len) in [(memory, len), (state, state_len)] {
        assert!(words[..GUARD].iter().chain(&words[GUARD + len..]).all(|&word| word == PAINT));
    }
    true
}

struct Counter(u32);

impl Clock for Counter {
    fn now(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(31).wrapping_add(7);
        self.0
    }

    fn ticks_per_second(&self) -> u32 {
        1
    }
}

/// `bytes` are an image, and then traffic in lines. Each line goes to the responder as it is, as a
/// frame's message under a good checksum, and as a piece of input. Gives the number of inputs answered.
pub fn frames(bytes: &[u8]) -> usize {
    let len = bytes.get(8..12).and_then(|len| len.try_into().ok()).map_or(0, u32::from_le_bytes);
    let (image, traffic) = bytes.split_at(bytes.len().min(len as usize));
    let (words, mut memory) = (sealed(image), vec![0; MOST_BYTES as usize / 4]);
    let mut responder =
        Responder::new(Model::load(words.as_bytes(), &Kernels::ALL), &mut memory, Counter(0));
    let (mut host, mut answers) = (frame::Reader::default(), 0);
    for line in traffic.split(|&byte| byte == b'\n') {
        let start: [u8; 12] = std::array::from_fn(|at| line.get(at).copied().unwrap_or(0));
        let frames = [
            frame::encode(1, &start),
            frame::encode(2, &Request::Sequence(0)),
            frame::encode(3, &Request::Input { offset: 0, packed: line }),
        ];
        for &byte in line.iter().chain(frames.iter().flatten().flatten()) {
            for &byte in responder.receive(byte).unwrap_or_default() {
                let reply = host.push(byte).map(|reply| reply.expect("a reply is a whole frame").1);
                answers += usize::from(matches!(reply, Some(Reply::Answer { .. })));
            }
        }
    }
    answers
}
