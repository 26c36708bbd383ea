//! Run-length coding of inputs, which a device undoes with no buffer of its own.
//!
//! | token | meaning |
//! |---|---|
//! | `0nnnnnnn` | the next `n + 1` bytes as they are |
//! | `10nnnnnn` | `n + 1` zeros |
//! | `11nnnnnn` | the next byte, `n + 1` times |

use super::MAX_PIECE;

const ZEROS: u8 = 0x80;
const REPEAT: u8 = 0xc0;
const MAX_LITERAL: usize = 128;
const MAX_RUN: usize = 64;

/// One request's worth of compressed input.
pub type Piece = heapless::Vec<u8, MAX_PIECE>;

/// Compresses as much of `raw` as fits in a piece, and says how many bytes that was.
///
/// ```
/// use sharpbit_runtime::link::compress::{pack, unpack};
///
/// let (piece, taken) = pack(&[0, 0, 0, 0, 0, 7, 9]);
/// assert_eq!((piece.len(), taken), (4, 7));
/// let mut raw = [1; 7];
/// assert_eq!(unpack(&piece, &mut raw), Some(7));
/// assert_eq!(raw, [0, 0, 0, 0, 0, 7, 9]);
/// ```
pub fn pack(raw: &[u8]) -> (Piece, usize) {
    let (mut piece, mut rest) = (Piece::new(), raw);
    while let Some(&first) = rest.first()
        && let room @ 2.. = MAX_PIECE - piece.len()
    {
        let (len, token, payload) = match worthwhile_run(rest) {
            Some(len) if first == 0 => (len, ZEROS, 0),
            Some(len) => (len, REPEAT, 1),
            None => {
                let most = rest.len().min(MAX_LITERAL).min(room - 1);
                let len =
                    (1..most).find(|&at| worthwhile_run(&rest[at..]).is_some()).unwrap_or(most);
                (len, 0, len)
            }
        };
        piece.extend([token | (len - 1) as u8].into_iter().chain(rest[..payload].iter().copied()));
        rest = &rest[len..];
    }
    (piece, raw.len() - rest.len())
}

/// The length of the run that `bytes` start with, unless breaking a literal for it would cost more.
fn worthwhile_run(bytes: &[u8]) -> Option<usize> {
    let first = *bytes.first()?;
    let len = bytes.iter().take(MAX_RUN).take_while(|&&byte| byte == first).count();
    (len >= if first == 0 { 2 } else { 3 }).then_some(len)
}

/// Expands `packed` into the start of `raw`. Gives the number of bytes, or `None` if it is cut or too long.
pub fn unpack(mut packed: &[u8], raw: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    while let Some(&token) = packed.split_off_first() {
        let len = usize::from(if token < ZEROS { token } else { token & !REPEAT }) + 1;
        let out = raw.get_mut(filled..filled + len)?;
        match token {
            ..ZEROS => out.copy_from_slice(packed.split_off(..len)?),
            ZEROS..REPEAT => out.fill(0),
            REPEAT.. => out.fill(*packed.split_off_first()?),
        }
        filled += len;
    }
    Some(filled)
}
