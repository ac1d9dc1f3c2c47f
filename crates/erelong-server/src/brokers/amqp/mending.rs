//! Rewrites the frames that lapin could not parse.
//!
//! RabbitMQ passes on any bytes as a routing key, a property or a header's name, and tables of any depth. lapin ends
//! its connection over those that are not UTF-8 or are too deep, at each delivery of the message.

use erelong_core::short_hash;
use lapin::types::MAX_FIELD_NESTING;

use crate::brokers::escaped;

/// The one header of a message whose own could not be mended. It holds how they began, as they came.
pub const UNREADABLE: &str = "amqp-unreadable-headers";
/// In base64, this still fits among a message's headers.
const UNREADABLE_BYTES_MAX: usize = 8 << 10;
const SHORT_BYTES_MAX: usize = u8::MAX as usize;

pub const METHOD: u8 = 1;
pub const PROPERTIES: u8 = 2;

/// A part of a frame.
#[derive(Clone, Copy)]
enum Part {
    Fixed(usize),
    Text,
    Headers,
}

use Part::{Fixed, Headers, Text};

const DELIVER: [u8; 4] = [0, 60, 0, 60];
/// Its text can quote a message, and is cut off after 255 bytes, even inside a character.
const CLOSE_CHANNEL: [u8; 4] = [0, 20, 0, 40];
/// In the order of their flags, from the highest bit.
const PROPERTY_PARTS: [Part; 14] =
    [Text, Text, Headers, Fixed(1), Fixed(1), Text, Text, Text, Text, Fixed(8), Text, Text, Text, Text];

/// Adds the payload of a frame of this kind to `out`, in a form that lapin reads. A frame that breaks the protocol
/// stays as it is.
pub fn mend(kind: u8, payload: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let mut copy = Copier { rest: payload, out };
    let mended = match (kind, payload.first_chunk()) {
        (METHOD, Some(&DELIVER)) => copy.parts([Fixed(4), Text, Fixed(9), Text, Text]),
        (METHOD, Some(&CLOSE_CHANNEL)) => copy.parts([Fixed(6), Text]),
        (PROPERTIES, _) => copy.properties(),
        _ => None,
    };
    if mended.is_none() {
        copy.out.truncate(start);
        copy.rest = payload;
    }
    copy.out.extend(copy.rest);
}

/// Writes what `write` adds to `out` behind its length.
pub fn with_length<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.extend([0; 4]);
    let (start, written) = (out.len(), write(out));
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    written
}

/// Each method copies one thing from `rest` to `out`, or fails if `rest` does not start with such a thing.
struct Copier<'a> {
    rest: &'a [u8],
    out: &'a mut Vec<u8>,
}

impl<'a> Copier<'a> {
    fn properties(&mut self) -> Option<()> {
        let flags = u16::from_be_bytes(*self.fixed(14)?.last_chunk()?);
        let present = PROPERTY_PARTS.into_iter().zip((0..16).rev()).filter(|(_, bit)| flags >> bit & 1 == 1);
        self.parts(present.map(|(part, _)| part))
    }

    fn parts(&mut self, parts: impl IntoIterator<Item = Part>) -> Option<()> {
        parts.into_iter().try_for_each(|part| match part {
            Fixed(bytes) => self.fixed(bytes).map(drop),
            Text => self.text(),
            Headers => self.headers(),
        })
    }

    fn fixed(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..bytes).inspect(|part| self.out.extend(*part))
    }

    fn text(&mut self) -> Option<()> {
        let length = usize::from(*self.rest.split_off_first()?);
        let bytes = self.rest.split_off(..length)?;
        let mut text = escaped(bytes);
        if text.len() > SHORT_BYTES_MAX {
            // The hash keeps apart two ids that start alike.
            let ending = format!("~{:032x}", u128::from_be_bytes(short_hash(&[bytes])));
            text.to_mut().replace_range(SHORT_BYTES_MAX - ending.len().., &ending);
        }
        self.out.push(text.len() as u8);
        self.out.extend(text.as_bytes());
        Some(())
    }

    /// Takes what stands behind a length of four bytes, and copies nothing.
    fn take_long(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.rest.split_off(..4)?.try_into().ok()?);
        self.rest.split_off(..length as usize)
    }

    fn headers(&mut self) -> Option<()> {
        let (table, start) = (self.take_long()?, self.out.len());
        if self.entries(table, true, 0).is_none() {
            self.out.truncate(start);
            with_length(self.out, |out| {
                out.extend([&[UNREADABLE.len() as u8], UNREADABLE.as_bytes(), b"x"].concat());
                with_length(out, |out| out.extend(table.iter().take(UNREADABLE_BYTES_MAX)));
            });
        }
        Some(())
    }

    /// Copies the inside of a table, whose entries have names, or of an array.
    fn entries(&mut self, rest: &[u8], have_names: bool, depth: usize) -> Option<()> {
        with_length(self.out, |out| {
            let mut inner = Copier { rest, out };
            while !inner.rest.is_empty() {
                if have_names {
                    inner.text()?;
                }
                inner.value(depth + 1)?;
            }
            Some(())
        })
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        let bytes = match self.fixed(1)?[0] {
            b'V' => 0,
            b't' | b'b' | b'B' => 1,
            b's' | b'u' | b'U' => 2,
            b'I' | b'i' | b'f' => 4,
            b'D' => 5,
            b'l' | b'L' | b'd' | b'T' => 8,
            b'S' | b'x' => u32::from_be_bytes(self.fixed(4)?.try_into().ok()?) as usize,
            kind @ (b'F' | b'A') if depth < MAX_FIELD_NESTING => {
                let inside = self.take_long()?;
                return self.entries(inside, kind == b'F', depth);
            }
            _ => return None,
        };
        self.fixed(bytes).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use lapin::protocol::basic::parse_properties;

    use super::*;

    /// Properties with a content type, then headers that hold a value of each type, then an id.
    fn sound() -> Vec<u8> {
        let mut frame = [&[0; 12][..], &[0b1010_0000, 0b1000_0000], b"\x04json"].concat();
        with_length(&mut frame, |out| {
            for (kinds, bytes) in [("V", 0), ("tbB", 1), ("suU", 2), ("IifSxFA", 4), ("D", 5), ("lLdT", 8)] {
                kinds.bytes().for_each(|kind| out.extend([1, kind, kind].into_iter().chain(vec![0; bytes])));
            }
            out.extend(b"\x02inF\0\0\0\x09\x01aA\0\0\0\x02t\x01");
        });
        frame.extend(b"\x02id");
        frame
    }

    fn mended(payload: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        mend(PROPERTIES, payload, &mut out);
        out
    }

    #[test]
    fn sound_properties_stay_as_they_are() {
        assert!(parse_properties(&sound()[12..]).is_ok());
        assert_eq!(mended(&sound()), sound());
    }

    #[test]
    fn whatever_the_headers_hold_lapin_reads_the_properties_around_them() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let mut frame = sound();
            let table = 23..frame.len() - 3;
            (0..random.u8(1..4)).for_each(|_| frame[random.usize(table.clone())] = random.u8(..));

            let (_, properties) = parse_properties(&mended(&frame)[12..]).unwrap();

            assert_eq!(*properties.message_id(), Some("id".into()));
        }
    }
}
