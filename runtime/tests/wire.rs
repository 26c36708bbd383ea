//! Envelopes, frames and compression, whole and damaged.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sharpbit_runtime::envelope::{self, Format};
use sharpbit_runtime::link::frame::{self, Reader};
use sharpbit_runtime::link::{MAX_PIECE, MAX_SCORES, Reply, Request, compress};
use sharpbit_runtime::{Error, LabelSet};

const FORMAT: Format = Format { magic: *b"TEST", version: 3 };

fn sealed(format: Format) -> Vec<u8> {
    let mut file = [&[0; envelope::LEN][..], b"123456789"].concat();
    format.seal(&mut file).unwrap();
    file
}

#[test]
fn an_envelope_names_what_is_wrong_with_it() {
    let file = sealed(FORMAT);
    assert_eq!(FORMAT.open(&[&file[..], &[0xff; 9]].concat()), Ok(&b"123456789"[..]));
    assert_eq!(FORMAT.open(&file[..20]), Err(Error::Truncated { have: 20, need: 25 }));
    assert_eq!(
        FORMAT.open(&sealed(Format { version: 4, ..FORMAT })),
        Err(Error::Version { found: 4, supported: 3 })
    );
    for bit in 0..8 * file.len() {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let error = FORMAT.open(&damaged).unwrap_err();
        assert!(
            matches!(
                (bit / 8, error),
                (..4, Error::NotAModel) | (8..12, Error::Truncated { .. }) | (4.., Error::Damaged)
            ),
            "{bit}: {error}"
        );
    }
}

#[test]
fn a_frame_has_the_documented_bytes() {
    // Version 2, sequence 5, variant 0, and their CRC-32 from zlib, in COBS.
    assert_eq!(
        frame::encode(5, &Request::Hello).unwrap(),
        [0, 3, 2, 5, 5, 0x39, 0xf9, 0xb2, 0x81, 0]
    );
}

#[test]
fn the_longest_messages_fit() {
    assert!(
        frame::encode(u16::MAX, &Request::Input { offset: u32::MAX, packed: &[1; MAX_PIECE] })
            .is_some()
    );
    let answer = Reply::Answer {
        labels: LabelSet::from_words(&[u32::MAX; 8]),
        log_odds: i32::MIN,
        unfamiliar: true,
        scores: [i32::MIN; MAX_SCORES].into(),
        ticks: u32::MAX,
    };
    assert!(frame::encode(u16::MAX, &answer).is_some());
}

/// The pieces that a reader finds in `wire`.
fn received(wire: &[u8]) -> Vec<Vec<u8>> {
    let mut reader = Reader::default();
    let mut piece = |byte| match reader.push(byte) {
        Some(Ok((_, Request::Input { packed, .. }))) => Some(packed.to_vec()),
        _ => None,
    };
    wire.iter().filter_map(|&byte| piece(byte)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_frame_survives_noise_before_it(noise in vec(any::<u8>(), 0..1200), packed in vec(any::<u8>(), 0..=MAX_PIECE), sequence: u16) {
        let frame = frame::encode(sequence, &Request::Input { offset: 9, packed: &packed }).unwrap();
        prop_assert_eq!(received(&[&noise[..], &frame].concat()), [packed]);
    }

    #[test]
    fn a_damaged_frame_is_never_taken(packed in vec(any::<u8>(), 1..=MAX_PIECE), at: prop::sample::Index, flip in 0..=255u8) {
        let mut wire = frame::encode(1, &Request::Input { offset: 0, packed: &packed }).unwrap().to_vec();
        let at = 1 + at.index(wire.len() - 2);
        if flip == 0 { wire.remove(at); } else { wire[at] ^= flip; }
        prop_assert!(received(&wire).is_empty());
    }

    #[test]
    fn compression_is_undone(runs in vec((prop_oneof![Just(0), any::<u8>()], prop_oneof![1..3usize, 1..200usize]), 0..400)) {
        let raw: Vec<u8> = runs.into_iter().flat_map(|(byte, len)| vec![byte; len]).collect();
        let (mut restored, mut done, mut sent) = (vec![0xee; raw.len()], 0, 0);
        while done < raw.len() {
            let (piece, taken) = compress::pack(&raw[done..]);
            prop_assert_eq!(compress::unpack(&piece, &mut restored[done..]), Some(taken));
            (done, sent) = (done + taken, sent + piece.len());
        }
        prop_assert!(sent <= raw.len() + raw.len() / 64 + 1);
        prop_assert_eq!(restored, raw);
    }

    #[test]
    fn any_piece_stays_within_its_buffer(packed in vec(any::<u8>(), 0..20), len in 0..300usize) {
        prop_assert!(compress::unpack(&packed, &mut vec![0; len]).is_none_or(|filled| filled <= len));
    }
}
