//! Audits over links that go wrong. Faults are seeded, so that each can be replayed.

use std::collections::VecDeque;
use std::io::{
    Read, Write, {self},
};
use std::time::Duration;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit::audit::findings::{Audit, Provenance};
use sharpbit::audit::log::Log;
use sharpbit::audit::schedule::InputId;
use sharpbit::audit::{
    report, {self},
};
use sharpbit::link::simulated::Simulated;
use sharpbit::link::{Device, Port};
use sharpbit_compiler::pack::Image;
use sharpbit_model::code::Code;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::Core;
use sharpbit_runtime::link::{Request, compress, frame};

use super::generators::{audit_config, audit_of, image, with_bias};
use crate::random::Case;
use crate::streaming::{find_streaming_seed, import_streaming_case};
use crate::support::{Desk, digits};

#[derive(Clone, Default)]
struct Faults {
    /// The chance that a frame is damaged, each way.
    damage: f64,
    queue_bytes: u32,
    /// After these numbers of frames the device reboots, or the cable is out for 8 attempts to open it.
    reboots: Vec<usize>,
    pulls: Vec<usize>,
    /// After this many, it is gone for good.
    dies: Option<usize>,
    /// It reboots on this piece of input.
    poison: Vec<u8>,
    /// The link loses each request with this piece of input, or the reply to it.
    lost_request: Vec<u8>,
    lost_reply: Vec<u8>,
    /// It cuts longer frames.
    max_frame_len: Option<usize>,
}

struct Faulty<'a> {
    faults: Faults,
    /// The last one is running, and each reboot gives the next.
    devices: Vec<Simulated<'a>>,
    rng: ChaCha8Rng,
    frames: usize,
    deaf_for: usize,
    unplugged_for: usize,
    incoming: VecDeque<u8>,
    /// Frames sent since the host last read, and the most there have been.
    ahead: &'a std::cell::Cell<[usize; 2]>,
}

impl Faulty<'_> {
    fn damaged(&mut self, frame: &[u8]) -> Vec<u8> {
        let mut bytes = frame.to_vec();
        if !bytes.is_empty() && self.rng.random_bool(self.faults.damage) {
            let at = self.rng.random_range(0..bytes.len());
            match self.rng.random_range(0..6) {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, bytes[at]),
                2 => bytes[at] ^= self.rng.random_range(1..=255),
                3 => drop(bytes.splice(at..at, *b"AT+GCAP\r")),
                4 => bytes.extend(frame),
                _ => bytes.clear(),
            }
        }
        bytes
    }
}

impl Write for Faulty<'_> {
    fn write(&mut self, frame: &[u8]) -> io::Result<usize> {
        self.frames += 1;
        self.ahead.update(|[now, most]| [now + 1, most.max(now + 1)]);
        let pulled = self.faults.pulls.contains(&self.frames);
        self.unplugged_for += 8 * usize::from(pulled);
        if self.unplugged_for > 0 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let has_piece = |piece: &[u8]| {
            let mut reader = frame::Reader::default();
            frame.iter().any(|&byte| matches!(reader.push(byte), Some(Ok((_, Request::Input { packed, offset: 0 }))) if packed == piece))
        };
        let [poisoned, is_request_lost, is_reply_lost] =
            [&self.faults.poison, &self.faults.lost_request, &self.faults.lost_reply]
                .map(|piece| has_piece(piece));
        if self.deaf_for == 0 && (poisoned || self.faults.reboots.contains(&self.frames)) {
            self.devices.pop();
            self.deaf_for = if poisoned { 1 } else { 9 };
            self.incoming.extend(b"\xfe\x80\0boot v1.2\r\n");
        }
        if self.deaf_for == 0 && self.faults.dies.is_none_or(|last| self.frames <= last) {
            let (mut sent, mut reply) = (self.damaged(frame), Vec::new());
            sent.truncate(if is_request_lost {
                0
            } else {
                self.faults.max_frame_len.unwrap_or(usize::MAX)
            });
            let device = self.devices.last_mut().unwrap();
            device.write_all(&sent).and_then(|()| device.read_to_end(&mut reply))?;
            let reply = self.damaged(&reply);
            self.incoming.extend(reply.into_iter().filter(|_| !is_reply_lost));
        }
        self.deaf_for = self.deaf_for.saturating_sub(1);
        Ok(frame.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Faulty<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.ahead.update(|[_, most]| [0, most]);
        self.incoming.read(buffer)
    }
}

impl Port for Faulty<'_> {
    fn reopen(&mut self) -> io::Result<()> {
        self.unplugged_for = self.unplugged_for.saturating_sub(1);
        Ok(())
    }
}

/// Gives `work` a port that starts by resetting its device. Also gives the most frames sent without a read.
fn over<T>(
    image: &Image,
    faults: Faults,
    seed: u64,
    work: impl FnOnce(Box<dyn Port + '_>) -> T,
) -> (T, usize) {
    let (mut memories, ahead) = (vec![vec![0; image.buffer_bytes() / 4]; 60], Default::default());
    let devices = memories
        .iter_mut()
        .map(|memory| Simulated::new(image.bytes(), memory).with_queue(faults.queue_bytes))
        .collect();
    let (rng, incoming) =
        (stream(seed, Purpose::Noise, 0), VecDeque::from(*b"ets Jan  8 2013,rst cause:2\r\n"));
    (
        work(Box::new(Faulty {
            faults,
            devices,
            rng,
            frames: 0,
            deaf_for: 12,
            unplugged_for: 0,
            incoming,
            ahead: &ahead,
        })),
        ahead.get()[1],
    )
}

fn audit_over(faults: Faults, seed: u64, log: &mut Log) -> sharpbit::Result<Audit> {
    let run = |port: Box<dyn Port + '_>| {
        audit::run(&mut Device::connect(port, digits())?, &audit_config(digits()), log, |_| ())
    };
    over(&image(digits(), digits(), Core::Rv32), faults, seed, run).0
}

fn without_link(audit: Audit) -> Audit {
    let provenance = Provenance { date: String::new(), ..audit.provenance };
    Audit { bytes_sent: 0, requests_resent: 0, resumed_answers: 0, provenance, ..audit }
}

#[test]
fn damage_reboots_and_a_pulled_cable_change_nothing_in_the_audit() {
    let clean = without_link(audit_of(digits(), digits()));
    for (seed, queue_bytes) in (0..6).zip([0, 2000].into_iter().cycle()) {
        let faults = Faults {
            damage: 0.1,
            queue_bytes,
            reboots: vec![40 + seed as usize, 170],
            pulls: vec![99],
            ..Faults::default()
        };
        let audit = audit_over(faults, seed, &mut Log::default()).unwrap();
        assert!(audit.requests_resent > 20);
        assert_eq!(without_link(audit), clean);
    }
}

#[test]
fn a_sequence_survives_damage_and_reboots() {
    let case = import_streaming_case(find_streaming_seed(65..999));
    let (image, expected) = (image(&case.model, &case.model, Core::Rv32), case.expected());
    let inputs = Vec::from_iter(case.raw.chunks(case.model.input.layout.bytes()));
    for (seed, queue_bytes) in (0..12).zip([0, 2000].into_iter().cycle()) {
        let faults = Faults {
            damage: 0.1,
            queue_bytes,
            reboots: vec![35 + seed as usize, 120],
            pulls: vec![70],
            ..Faults::default()
        };
        over(&image, faults, seed, |port| {
            let mut device = Device::connect(port, &case.model).unwrap();
            for (step, scores) in expected.iter().enumerate() {
                assert_eq!(
                    &device.infer_step(&inputs[..=step], Duration::from_secs(9)).unwrap().scores,
                    scores,
                    "seed {seed}"
                );
            }
            assert!(device.resent > 3);
        });
    }
}

/// Each input and its scores take several frames, so a fault could mix two inputs.
#[test]
fn long_inputs_are_never_mixed_and_overlap_keeps_within_the_queue() {
    let case = Case::of("network.layers = []", [1, 1, 1500], Code::identity(150));
    let (image, inputs) =
        (image(&case.model, &case.model, Core::Rv32), case.usual.chunks(1500).collect::<Vec<_>>());
    let expected: Vec<_> = inputs
        .iter()
        .map(|raw| sharpbit_model::integer::reference::scores(&case.model, raw))
        .collect();
    for (seed, (queue_bytes, most_ahead)) in
        (0..24).zip([(0, 1), (600, 2), (9000, 12)].into_iter().cycle())
    {
        let faults = Faults {
            damage: [0.0, 0.03, 0.1, 0.1][seed as usize / 6],
            queue_bytes,
            reboots: vec![20 + seed as usize],
            ..Faults::default()
        };
        let (answers, ahead) = over(&image, faults, seed, |port| {
            let mut device = Device::connect(port, &case.model).unwrap();
            let answer = |(at, raw): (usize, &&[u8])| loop {
                match device.attempt(raw, inputs.get(at + 1).copied()).unwrap() {
                    Some(answer) => break answer.scores,
                    None => device.reconnect(std::time::Duration::from_secs(9)).unwrap(),
                }
            };
            inputs.iter().enumerate().map(answer).collect::<Vec<_>>()
        });
        assert!(
            answers == expected
                && (most_ahead..=most_ahead + 3 * usize::from(queue_bytes == 600)).contains(&ahead),
            "seed {seed}: {ahead}"
        );
    }
}

#[test]
fn an_input_that_keeps_crashing_the_device_counts_as_wrong_and_is_reported() {
    let clean = audit_of(digits(), digits());
    let input_id = InputId {
        trial: clean.trials.iter().position(|trial| trial.right == trial.inputs).unwrap(),
        input: 0,
    };
    for queue_bytes in [0, 2000] {
        let poison = compress::pack(&audit_config(digits()).get_input(input_id)).0.to_vec();
        let audit =
            audit_over(Faults { poison, queue_bytes, ..Faults::default() }, 0, &mut Log::default())
                .unwrap();
        assert_eq!(
            audit.failed_inputs.iter().map(|failed| failed.input_id).collect::<Vec<_>>(),
            [input_id]
        );
        assert!(
            audit.trials[input_id.trial].right < audit.trials[input_id.trial].inputs
                && audit.mismatches == Some(0)
        );
        assert!(report::html(&audit, &audit_config(digits())).contains("kept failing on 1"));
    }
}

#[test]
fn an_interrupted_audit_resumes_to_the_same_claim_and_a_finished_one_is_not_replayed() {
    let (desk, digest) = (Desk::new(), audit_config(digits()).digest());
    let open = || Log::open(&desk.path("log"), &digest, "firmware").unwrap();
    for dies in [60, 140] {
        let error = audit_over(Faults { dies: Some(dies), ..Faults::default() }, 0, &mut open())
            .unwrap_err();
        assert!(error.to_string().contains("does not answer"));
        desk.write("log", [&desk.read("log")[..], b"{\"answer\":[{\"tri"].concat());
    }
    assert!(
        Log::open(&desk.path("log"), "another", "firmware")
            .err()
            .unwrap()
            .to_string()
            .contains("unfinished")
    );
    let (mut log, clean) = (open(), audit_of(digits(), digits()));
    let resumed = audit_over(Faults::default(), 0, &mut log).unwrap();
    assert!(resumed.resumed_answers > 100 && resumed.bytes_sent + 30 * 200 < clean.bytes_sent);
    assert_eq!(without_link(resumed), without_link(clean));
    log.finish().unwrap();
    assert_eq!(open().resumed(), 0);
}

#[test]
fn a_link_failure_is_never_a_wrong_answer() {
    let piece = compress::pack(&audit_config(digits()).get_input(InputId { trial: 9, input: 0 }))
        .0
        .to_vec();
    for queue_bytes in [0, 2000] {
        let clean = Faults { queue_bytes, ..Faults::default() };
        for (faults, message) in [
            (Faults { max_frame_len: Some(32), ..clean.clone() }, "loses a frame of"),
            (Faults { lost_request: piece.clone(), ..clean.clone() }, "keeps losing"),
            (Faults { lost_reply: piece.clone(), ..clean.clone() }, "keeps losing"),
        ] {
            let error = audit_over(faults, 0, &mut Log::default()).unwrap_err().to_string();
            assert!(error.contains("the link") && error.contains(message), "{error}");
        }
    }
    // An audit over a very noisy link may stop, and one that ends has the clean result.
    let clean = without_link(audit_of(digits(), digits()));
    let audits = (0..12).filter_map(|seed| {
        audit_over(Faults { damage: 0.45, ..Faults::default() }, seed, &mut Log::default()).ok()
    });
    assert!(audits.inspect(|audit| assert_eq!(without_link(audit.clone()), clean)).count() > 0);
}

#[test]
fn answers_of_other_firmware_are_not_resumed() {
    let (desk, digest) = (Desk::new(), audit_config(digits()).digest());
    let open = |firmware: &str| Log::open(&desk.path("log"), &digest, firmware).unwrap();
    let interrupt = || {
        let faults = Faults { dies: Some(100), ..Faults::default() };
        audit_over(faults, 0, &mut open("old")).unwrap_err();
        assert!(open("old").resumed() > 50);
    };
    interrupt();
    assert_eq!(open("new").resumed(), 0);

    // A device on a port has no hash, and is known by its answers.
    interrupt();
    let broken = with_bias(digits(), 6, 3);
    let (audit, _) = over(&image(digits(), &broken, Core::Rv32), Faults::default(), 0, |port| {
        let device = &mut Device::connect(port, digits()).unwrap();
        audit::run(device, &audit_config(digits()), &mut open("old"), |_| ()).unwrap()
    });
    assert_eq!((audit.resumed_answers, audit.mismatches), (0, Some(audit.inferences)));
}
