//! Uploads to a simulated device, whose flash behaves as NOR flash does and can lose power.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{
    Read, Write, {self},
};

use rand::RngExt;
use rand::seq::IteratorRandom;
use sharpbit::link::Port;
use sharpbit::link::upload::Uploader;
use sharpbit_compiler::pack::{Image, pack, pack_for_host, pack_into};
use sharpbit_model::Model;
use sharpbit_model::code::Code;
use sharpbit_model::integer::reference;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::link::upload::{
    BLOCK_BYTES, Block, Slot, Step, Terms, {self},
};
use sharpbit_runtime::link::{Reply, Request, Responder, frame};
use sharpbit_runtime::{Error, Kernels};
use zerocopy::IntoBytes;

use crate::audits::generators::with_bias;
use crate::random::Case;

const PAGE_WORDS: usize = 256;
const MEMORY_WORDS: usize = 200;

/// Three models that differ only in their answers, and an input.
pub fn generations() -> ([Model; 3], Vec<u8>) {
    let case = Case::of(
        "network.layers = [{ kind = 'dense', units = 24 }]",
        [1, 1, 40],
        Code::identity(3),
    );
    let last = case.model.nodes.len() - 1;
    ([0, 5000, -5000].map(|bias| with_bias(&case.model, last, bias)), case.raw[..40].to_vec())
}

/// A cable that is pulled out partway through a frame.
pub struct Cut<'a, P>(&'a mut P, usize);

impl<'a, P> Cut<'a, P> {
    /// Greetings and questions about room do not count, and always pass.
    pub fn after(frames: usize, port: &'a mut P) -> Self {
        Self(port, frames)
    }

    pub fn never(port: &'a mut P) -> Self {
        Self(port, usize::MAX)
    }
}

impl<P: Port> Port for Cut<'_, P> {}

impl<P: Port> Read for Cut<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<P: Port> Write for Cut<'_, P> {
    fn write(&mut self, wire: &[u8]) -> io::Result<usize> {
        let mut reader = frame::Reader::default();
        let (&last, start) = wire.split_last().unwrap();
        start.iter().for_each(|&byte| _ = reader.push::<Request>(byte));
        if !matches!(reader.push(last), Some(Ok((_, Request::Hello | Request::Upload(Step::Room)))))
        {
            let Some(left) = self.1.checked_sub(1) else {
                return self
                    .0
                    .write_all(&wire[..wire.len() / 2])
                    .and(Err(io::ErrorKind::BrokenPipe.into()));
            };
            self.1 = left;
        }
        self.0.write_all(wire).map(|()| wire.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many erasures and writes there is power for. The next is left half done.
type Power = Cell<isize>;

#[derive(Clone)]
struct Flash<'a> {
    words: Vec<u32>,
    power: &'a Power,
    seed: u64,
}

impl Flash<'_> {
    /// Takes each bit of the words from `offset` on to what `change` makes of it, or with the last power only some.
    fn apply(&mut self, offset: usize, len: usize, change: impl Fn(usize, u32) -> u32) {
        let (left, mut rng) =
            (self.power.replace(self.power.get() - 1), stream(self.seed, Purpose::Audit, 0));
        for (at, word) in self.words[offset / 4..][..len].iter_mut().enumerate() {
            let reached = match left {
                1.. => u32::MAX,
                0 => (0..32).fold(0, |bits, _| {
                    bits << 1
                        | u32::from(rng.random_bool([0.0, 0.02, 0.5, 0.98][self.seed as usize % 4]))
                }),
                _ => 0,
            };
            *word ^= (*word ^ change(at, *word)) & reached;
        }
    }
}

impl Slot for Flash<'_> {
    fn bytes(&self) -> &[u8] {
        self.words.as_bytes()
    }

    fn erase(&mut self, offset: usize) -> Option<usize> {
        assert!(offset.is_multiple_of(4 * PAGE_WORDS));
        self.apply(offset, PAGE_WORDS, |_, _| u32::MAX);
        Some(4 * PAGE_WORDS)
    }

    fn write(&mut self, offset: usize, block: &Block) {
        let is_erased = self.bytes()[offset..][..BLOCK_BYTES].iter().all(|&byte| byte == 0xff);
        assert!(is_erased || self.power.get() < 0, "a block is written once between erasures");
        self.apply(offset, block.len(), |at, word| word & block[at]);
    }
}

fn blank(power: &Power, pages: usize) -> [Flash<'_>; 2] {
    power.set(isize::MAX);
    [0, u32::MAX].map(|word| Flash { words: vec![word; pages * PAGE_WORDS], power, seed: 0 })
}

fn steps(image: &[u8]) -> Vec<Step<'_>> {
    let blocks = (0..)
        .step_by(BLOCK_BYTES)
        .zip(image.chunks(BLOCK_BYTES))
        .map(|(offset, block)| Step::Block(offset, block));
    [Step::Begin(7)].into_iter().chain(blocks).chain([Step::Commit]).collect()
}

/// Starts a device, and gives its replies to `steps`. The model that it started with must run throughout.
fn deliver(slots: &mut [Flash; 2], terms: Terms, steps: &[Step]) -> Vec<Reply> {
    let (mut memory, (model, spare)) = ([0; MEMORY_WORDS], upload::open(slots, terms));
    let mut responder = Responder::new(model, &mut memory, ()).with_uploads(spare);
    let before = responder.run(&[9u8; 40]).map(|answer| answer.scores.to_vec());
    let ask = |&step| {
        let wire = frame::encode(1, &Request::Upload(step)).unwrap();
        let reply =
            wire.iter().find_map(|&byte| responder.receive(byte).map(<[u8]>::to_vec)).unwrap();
        assert_eq!(responder.run(&[9u8; 40]).map(|answer| answer.scores.to_vec()), before);
        let mut reader = frame::Reader::default();
        reply.into_iter().find_map(|byte| reader.push(byte)).unwrap().unwrap().1
    };
    steps.iter().map(ask).collect()
}

/// Which of `models` a device answers with when it starts.
fn started(
    slots: &mut [Flash; 2],
    terms: Terms,
    (models, raw): &([Model; 3], Vec<u8>),
) -> Option<usize> {
    let mut arena = [0; MEMORY_WORDS];
    let scores = upload::open(slots, terms).0.ok()?.run(raw, &mut arena).unwrap().scores;
    Some(models.iter().position(|model| reference::scores(model, raw) == scores).unwrap())
}

fn images(models: &[Model; 3]) -> [Image; 3] {
    models.each_ref().map(|model| pack_for_host(model).unwrap())
}

fn built_in(image: &Image) -> Terms<'_> {
    Terms { kernels: &Kernels::ALL, built_in: image.bytes(), interface: Some(7) }
}

/// The built-in model gives way to the first slot, that to the second, and that to the first again.
const TURNS: [[usize; 2]; 4] = [[0, 1], [1, 2], [2, 0], [0, 1]];

#[test]
fn an_upload_that_is_cut_at_any_frame_leaves_the_old_model() {
    let (power, models) = (Power::default(), generations());
    let images = images(&models.0);
    let (mut slots, terms) = (blank(&power, 4), built_in(&images[0]));
    for [old, new] in TURNS {
        let steps = steps(images[new].bytes());
        assert!(steps.len() > 8);
        for frames in 0..=steps.len() {
            assert!(
                deliver(&mut slots, terms, &steps[..frames])
                    .iter()
                    .all(|reply| *reply == Reply::Stored)
            );
            assert_eq!(
                started(&mut slots, terms, &models),
                Some(if frames < steps.len() { old } else { new })
            );
        }
    }
}

#[test]
fn power_that_fails_during_any_erasure_or_write_leaves_a_model() {
    let (power, models) = (Power::default(), generations());
    let images = images(&models.0);
    let (mut slots, terms) = (blank(&power, 4), built_in(&images[0]));
    for [old, new] in TURNS {
        let (steps, before) = (steps(images[new].bytes()), slots.clone());
        power.set(1000);
        deliver(&mut slots, terms, &steps);
        let needed = 1000 - power.get();
        for (done, seed) in (0..needed).flat_map(|done| (0..12).map(move |seed| (done, seed))) {
            let mut slots = before.clone().map(|flash| Flash { seed, ..flash });
            power.set(done);
            deliver(&mut slots, terms, &steps);
            // The record that is written last may be whole already.
            let now = started(&mut slots, terms, &models);
            assert!(now == Some(old) || (done == needed - 1 && now == Some(new)), "{done}, {seed}");
            power.set(1000);
            deliver(&mut slots, terms, &steps);
            assert_eq!(started(&mut slots, terms, &models), Some(new));
        }
    }
}

#[test]
fn what_is_damaged_misplaced_or_too_large_never_takes_effect() {
    let (power, models) = (Power::default(), generations());
    let images = images(&models.0);
    let (terms, good) = (built_in(&images[0]), steps(images[1].bytes()));
    let refusal = |pages: usize, steps: &[Step]| {
        let mut slots = blank(&power, pages);
        let replies = deliver(&mut slots, terms, steps);
        assert_eq!(started(&mut slots, terms, &models), Some(0));
        replies
            .into_iter()
            .find_map(|reply| if let Reply::Refused(error) = reply { Some(error) } else { None })
            .unwrap()
    };
    let mut damaged = images[1].bytes().to_vec();
    damaged[900] ^= 1;
    assert_eq!(refusal(4, &steps(&damaged)), Error::Damaged);
    assert!(matches!(refusal(4, &steps(&damaged[..512])), Error::Truncated { .. }));
    assert_eq!(refusal(4, &[&good[..2], &good[3..]].concat()), Error::BadRequest);
    assert_eq!(refusal(4, &good[1..]), Error::BadRequest);
    assert_eq!(
        refusal(4, &[Step::Begin(7), Step::Block(0, &[0; 257]), Step::Block(u32::MAX, &[])]),
        Error::BadRequest
    );
    assert_eq!(refusal(4, &[&[Step::Begin(8)], &good[1..]].concat()), Error::OtherInterface);
    assert!(matches!(refusal(1, &good), Error::BufferTooSmall { have: 768, .. }));
    assert!(matches!(refusal(0, &good), Error::BufferTooSmall { .. }));
    let for_m4 = pack(&models.0[1], Core::M4, Budget::default()).unwrap();
    assert!(matches!(refusal(8, &steps(for_m4.bytes())), Error::MissingKernel { .. }));
    let wide =
        pack_for_host(&Case::of("network.layers = []", [1, 1, 901], Code::identity(1)).model)
            .unwrap();
    assert!(matches!(refusal(8, &steps(wide.bytes())), Error::BufferTooSmall { have: 800, .. }));
}

#[test]
fn a_slot_that_decays_gives_way_and_new_firmware_ignores_old_uploads() {
    let (power, models) = (Power::default(), generations());
    let images = images(&models.0);
    let (mut slots, terms) = (blank(&power, 4), built_in(&images[0]));
    for image in &images[1..] {
        // Each reply is lost once.
        let twice = Vec::from_iter(steps(image.bytes()).into_iter().flat_map(|step| [step; 2]));
        assert!(deliver(&mut slots, terms, &twice).iter().all(|reply| *reply == Reply::Stored));
    }
    assert_eq!(started(&mut slots, terms, &models), Some(2));
    assert_eq!(started(&mut slots, built_in(&images[1]), &models), Some(1));
    assert_eq!(started(&mut slots, Terms::ANY, &models), None);
    slots[1].words[200] ^= 1;
    assert_eq!(started(&mut slots, terms, &models), Some(1));
    deliver(&mut slots, terms, &steps(images[0].bytes()));
    assert_eq!(started(&mut slots, terms, &models), Some(0));
}

#[test]
fn steps_in_any_order_leave_a_whole_model() {
    let (power, models, rng) = (Power::default(), generations(), &mut stream(0, Purpose::Audit, 1));
    let images = images(&models.0);
    let (mut slots, terms, mut running) = (blank(&power, 4), built_in(&images[0]), [0; 3]);
    let all = images.each_ref().map(|image| steps(image.bytes()));
    for _ in 0..600 {
        let mut steps = all[rng.random_range(0..3)].clone();
        for _ in 0..rng.random_range(0..3) {
            let noise = &images[0].bytes()[rng.random_range(0..99)..][..rng.random_range(0..300)];
            let others = [
                Step::Room,
                Step::Block(256 * rng.random_range(0..20), noise),
                Step::Block(rng.random(), noise),
            ];
            let step = *all.iter().flatten().chain(&others).choose(rng).unwrap();
            let at = rng.random_range(0..steps.len());
            steps.splice(at..at + rng.random_range(0..2), [step]);
        }
        deliver(&mut slots, terms, &steps);
        running[started(&mut slots, terms, &models).unwrap()] += 1;
    }
    assert!(running.iter().all(|&count| count > 100), "{running:?}");
}

/// Loses every third request and every fourth reply. Its firmware never opens the slots again.
struct Lossy<F>(F, VecDeque<u8>, usize);

impl<F: FnMut(u8) -> Vec<u8>> Port for Lossy<F> {}

impl<F> Read for Lossy<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer)
    }
}

impl<F: FnMut(u8) -> Vec<u8>> Write for Lossy<F> {
    fn write(&mut self, wire: &[u8]) -> io::Result<usize> {
        self.2 += 1;
        let arrived = &wire[..if self.2.is_multiple_of(3) { 3 } else { wire.len() }];
        let reply = Vec::from_iter(arrived.iter().flat_map(|&byte| self.0(byte)));
        self.1.extend(reply.into_iter().skip(if self.2.is_multiple_of(4) { 3 } else { 0 }));
        Ok(wire.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_lossy_link_gets_a_model_to_a_device_that_had_none() {
    let (power, models) = (Power::default(), generations());
    let (mut slots, mut memory) = (blank(&power, 4), [0; MEMORY_WORDS]);
    let (model, spare) = upload::open(&mut slots, Terms::ANY);
    let mut responder = Responder::new(model, &mut memory, ()).with_uploads(spare);
    let port =
        Lossy(|byte| responder.receive(byte).unwrap_or_default().to_vec(), VecDeque::new(), 0);
    let mut uploader = Uploader::connect(Box::new(port)).unwrap();
    assert_eq!(
        (uploader.core(), uploader.room.flash_bytes, uploader.room.buffer_bytes),
        (Core::Rv32, 3840, 800)
    );
    assert!(!uploader.send(&images(&models.0)[2], 0, |_| ()).unwrap());
    drop(uploader);
    assert!(responder.has_new_model());
    assert_eq!(started(&mut slots, Terms::ANY, &models), Some(2));
}

#[test]
fn a_model_is_packed_into_just_the_room_that_it_had() {
    for case in (0..40).map(Case::random) {
        for image in case.images(Core::M4, 5) {
            let (flash, buffer) = (image.bytes().len(), image.buffer_bytes());
            let again = pack_into(&case.model, Core::M4, flash, buffer).unwrap();
            assert!(again.bytes().len() <= flash && again.buffer_bytes() <= buffer);
        }
        assert!(pack_into(&case.model, Core::M4, 100, 1 << 20).is_err());
    }
}
