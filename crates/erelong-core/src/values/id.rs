//! Message ids.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::quote;
use crate::{Code, Error, Result, json};

/// A queue's number in its store. A queue that is deleted and created again gets a new one.
pub type QueueId = u32;

/// A message's place in its queue's creation order, below 2⁵⁶. It is never reused.
pub type Seq = u64;

/// A message's id, unique in its store. Its text is opaque and URL-safe.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId {
    pub(crate) queue: QueueId,
    pub(crate) seq: Seq,
}

const SEQ_DIGITS_MIN: usize = 8;

impl MessageId {
    /// An id that no message has. It stands in for text that is no id, so that the store can check the caller's rights
    /// before it says that there is no such message.
    pub const UNISSUED: Self = Self { queue: QueueId::MAX, seq: (1 << 56) - 1 };

    /// Writes `{queue:x}-{seq:08x}` from the right. `fmt` would cost more than the rest of a send.
    fn write(self, buffer: &mut [u8; 25]) -> &str {
        let mut start = buffer.len();
        let mut put = |byte| {
            start -= 1;
            buffer[start] = byte;
        };
        for (mut number, digits_min) in [(self.seq, SEQ_DIGITS_MIN), (self.queue.into(), 1)] {
            for _ in 0..(number.checked_ilog2().unwrap_or(0) as usize / 4 + 1).max(digits_min) {
                put(b"0123456789abcdef"[number as usize % 16]);
                number /= 16;
            }
            if digits_min == SEQ_DIGITS_MIN {
                put(b'-');
            }
        }
        str::from_utf8(&buffer[start..]).expect("an id is ASCII")
    }
}

/// Text that no store would issue names no message, so the error is [`Code::NotFound`].
impl FromStr for MessageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (queue, seq) = text.split_once('-')?;
            let id = Self { queue: u32::from_str_radix(queue, 16).ok()?, seq: u64::from_str_radix(seq, 16).ok()? };
            (id.seq < 1 << 56 && id.write(&mut [0; _]) == text).then_some(id)
        };
        read().ok_or_else(|| {
            Code::NotFound.because(format!("no message has the id {}; use one that a send returned", quote(text)))
        })
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.write(&mut [0; _]))
    }
}

impl fmt::Debug for MessageId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for MessageId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(self.write(&mut [0; _]))
        } else {
            (self.queue, self.seq).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for MessageId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            json::parsed(deserializer, "a message id")
        } else {
            Deserialize::deserialize(deserializer).map(|(queue, seq)| Self { queue, seq })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_has_exactly_one_spelling() {
        for (queue, seq) in [(1, 0), (0x1f, 0x2f), (u32::MAX, (1 << 56) - 1)] {
            let id = MessageId { queue, seq };
            assert_eq!(id.to_string(), format!("{queue:x}-{seq:08x}"));
            assert_eq!(id.to_string().parse(), Ok(id));
        }
        for text in ["1-2f", "01-0000002f", "1-0000002F", "+1-0000002f", "1-ffffffffffffffff", "nope"] {
            assert_eq!(text.parse::<MessageId>().unwrap_err().code, Code::NotFound);
        }
    }
}
