//! A responder in front of a closure.

use sharpbit_runtime::link::{Clock, Reply, Request, Responder, Signature, compress, frame};
use sharpbit_runtime::{Error, LabelSet, ReadingType};

struct Counter(u32);

impl Clock for Counter {
    fn now(&mut self) -> u32 {
        self.0 += 7;
        self.0
    }

    fn ticks_per_second(&self) -> u32 {
        1000
    }
}

#[test]
fn a_closure_answers_whole_inputs_and_describes_itself() {
    let signature =
        Signature { labels: "a,b,c", one_class: true, reading: ReadingType::U8, shape: [1, 1, 2] };
    let difference =
        |input: &[u8]| Some(LabelSet::from_iter([input[0].checked_sub(input[1])?.into()]));
    let mut memory = [0; 1];
    let mut responder = Responder::with_callback(signature, difference, &mut memory, Counter(0));
    let mut ask = |request: Request| -> Reply {
        let (mut reader, mut replies) = (frame::Reader::default(), Vec::new());
        for byte in frame::encode(1, &request).unwrap() {
            replies.extend_from_slice(responder.receive(byte).unwrap_or_default());
        }
        replies.into_iter().find_map(|byte| reader.push(byte)).unwrap().unwrap().1
    };
    let mut send =
        |offset, raw: &[u8]| ask(Request::Input { offset, packed: &compress::pack(raw).0 });

    assert_eq!(send(0, &[9]), Reply::Stored);
    assert!(
        matches!(send(1, &[7]), Reply::Answer { labels, ticks: 7, .. } if labels.iter().eq([2]))
    );
    assert_eq!(send(0, &[1, 2]), Reply::Refused(Error::CallbackFailed));
    assert_eq!(send(0, &[1, 1, 1]), Reply::Refused(Error::BadRequest));
    assert!(matches!(ask(Request::Describe(2)), Reply::Description(part) if part.names == *b"b,c"));
    for request in [Request::Describe(6), Request::Scores(0), Request::Checksum(0)] {
        assert_eq!(ask(request), Reply::Refused(Error::BadRequest));
    }
}
