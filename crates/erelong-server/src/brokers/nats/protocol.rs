//! The bytes of the NATS client protocol. Subjects and headers are bytes too, since a server passes on any.

use std::io::Write;
use std::str::FromStr;

use bytes::{Buf, Bytes, BytesMut};
use erelong::transport::Outage;

/// The first line of a block of headers.
pub const VERSION: &str = "NATS/1.0";
/// Only a greeting can be long, with the addresses of a cluster's nodes.
const LINE_BYTES_MAX: usize = 1 << 20;
const NOT_NATS: &str = "the server does not speak the NATS protocol";

/// What a server says.
#[derive(Debug, PartialEq)]
pub enum Said {
    /// Its settings, in JSON.
    Info(Bytes),
    /// A message for the subscription with this number.
    Message(u64, Message),
    Ping,
    Pong,
}

#[derive(Debug, PartialEq)]
pub struct Message {
    pub subject: Bytes,
    /// Where to answer. It is empty if there is nowhere.
    pub reply: Bytes,
    /// The whole block, from its version on. It is empty if there is none.
    pub headers: Bytes,
    pub payload: Bytes,
}

impl Message {
    /// What the server has to say in place of a message, such as `408 Request Timeout`.
    pub fn status(&self) -> Option<&str> {
        // A stored message can start its headers in the same way, but has a place for its acknowledgement.
        let line = self.headers.split(|&byte| byte == b'\n').next().filter(|_| self.reply.is_empty())?;
        Some(str::from_utf8(line).ok()?.strip_prefix(VERSION)?.trim()).filter(|status| !status.is_empty())
    }

    /// Each header's name and value, or else a line that is no header.
    pub fn headers(&self) -> impl Iterator<Item = Result<(&[u8], &[u8]), &[u8]>> {
        let mut rest = &self.headers[..];
        let lines = std::iter::from_fn(move || {
            // A line that starts with a blank goes on from the one before.
            let end = rest.windows(2).position(|pair| pair[0] == b'\n' && !matches!(pair[1], b' ' | b'\t'));
            rest.split_off(..end.map_or(rest.len(), |end| end + 1)).filter(|line| !line.is_empty())
        });
        let is_version = |line: &[u8]| line.starts_with(VERSION.as_bytes()) && !line.contains(&b':');
        let lines = lines.map(<[u8]>::trim_ascii).enumerate();
        lines.filter(move |&(index, line)| !(line.is_empty() || index == 0 && is_version(line))).map(|(_, line)| {
            let colon = line.iter().position(|&byte| byte == b':').ok_or(line)?;
            Ok((line[..colon].trim_ascii(), line[colon + 1..].trim_ascii()))
        })
    }
}

/// Takes what the server said first from `buffer`, if all of it is there.
pub fn take(buffer: &mut BytesMut) -> Result<Option<Said>, Outage> {
    let Some(end) = buffer.iter().position(|&byte| byte == b'\n') else {
        return if buffer.len() > LINE_BYTES_MAX { Err(NOT_NATS.into()) } else { Ok(None) };
    };
    let line = buffer[..end].trim_ascii_end();
    let (verb, rest) = line.split_at(line.iter().position(|&byte| byte == b' ').unwrap_or(line.len()));
    let said = match verb {
        b"MSG" | b"HMSG" => {
            let Some(layout) = Layout::of(line, verb) else { return Err(NOT_NATS.into()) };
            return Ok(layout.take(buffer, end + 1));
        }
        b"INFO" => Said::Info(Bytes::copy_from_slice(rest)),
        b"PING" => Said::Ping,
        b"PONG" => Said::Pong,
        // It closes the connection after most errors. After a refused subject, no answer would ever come.
        b"-ERR" => return Err(Outage::new(format_args!("the server says{}", String::from_utf8_lossy(rest)))),
        _ => return Err(NOT_NATS.into()),
    };
    buffer.advance(end + 1);
    Ok(Some(said))
}

/// What `MSG subject number [reply] bytes` says, or `HMSG`, which has the bytes of its headers before the last word.
struct Layout {
    subject: std::ops::Range<usize>,
    subscription: u64,
    reply: std::ops::Range<usize>,
    header_bytes: usize,
    bytes: usize,
}

impl Layout {
    fn of(mut line: &[u8], verb: &[u8]) -> Option<Self> {
        let bytes = number::<u32>(pop_word(&mut line)?)? as usize;
        let header_bytes = if verb == b"HMSG" { number(pop_word(&mut line)?).filter(|&it| it <= bytes)? } else { 0 };
        let word = pop_word(&mut line)?;
        let (reply, subscription) = match number(word) {
            Some(subscription) => (0..0, subscription),
            None => (line.len()..line.len() + word.len(), number(pop_word(&mut line)?)?),
        };
        let subject = Some(verb.len() + 1..line.trim_ascii_end().len()).filter(|range| !range.is_empty())?;
        Some(Self { subject, subscription, reply, header_bytes, bytes })
    }

    fn take(self, buffer: &mut BytesMut, line_bytes: usize) -> Option<Said> {
        let (payload_start, end) = (line_bytes + self.header_bytes, line_bytes + self.bytes);
        let whole = (buffer.len() >= end + 2).then(|| buffer.split_to(end + 2).freeze())?;
        let message = Message {
            subject: whole.slice(self.subject),
            reply: whole.slice(self.reply),
            headers: whole.slice(line_bytes..payload_start),
            payload: whole.slice(payload_start..end),
        };
        Some(Said::Message(self.subscription, message))
    }
}

fn pop_word<'a>(line: &mut &'a [u8]) -> Option<&'a [u8]> {
    *line = line.trim_ascii_end();
    line.split_off(line.iter().rposition(|&byte| byte == b' ')? + 1..)
}

pub fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Adds a message to `out`. `reply` and the block of `headers` may be empty.
pub fn publish(out: &mut Vec<u8>, subject: &[u8], reply: impl std::fmt::Display, headers: &[u8], payload: &[u8]) {
    out.extend(if headers.is_empty() { &b"PUB "[..] } else { b"HPUB " });
    out.extend(subject);
    _ = match headers.len() {
        0 => write!(out, " {reply} {}\r\n", payload.len()),
        length => write!(out, " {reply} {length} {}\r\n", length + payload.len()),
    };
    [headers, payload, b"\r\n"].into_iter().for_each(|part| out.extend(part));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutation::mutated;

    const MEANINGFUL: &[u8] = b" \t\r\n:019";

    #[test]
    fn what_a_server_says_is_read_however_it_is_cut() {
        let sent = b"PING\r\nMSG a.\xff 7 3\r\n\r\n\n\r\nHMSG b 8 $JS.ACK.1 12 13\r\nNATS/1.0\r\n\r\nx\r\nHMSG c 9  0 0\r\n\r\n";
        let message = |number, parts: [&'static [u8]; 4]| {
            let [subject, reply, headers, payload] = parts.map(Bytes::from_static);
            Said::Message(number, Message { subject, reply, headers, payload })
        };
        for size in 1..=sent.len() {
            let (mut buffer, mut said) = (BytesMut::new(), Vec::new());
            for piece in sent.chunks(size) {
                buffer.extend_from_slice(piece);
                said.extend(std::iter::from_fn(|| take(&mut buffer).unwrap()));
            }
            let with_headers = message(8, [b"b", b"$JS.ACK.1", b"NATS/1.0\r\n\r\n", b"x"]);
            let (first, last) = (message(7, [b"a.\xff", b"", b"", b"\r\n\n"]), message(9, [b"c", b"", b"", b""]));
            assert_eq!(said, [Said::Ping, first, with_headers, last]);
        }
    }

    /// All that is said in `sent`, up to an outage, when it comes `size` bytes at a time.
    fn heard(sent: &[u8], size: usize) -> (Vec<Said>, Option<Outage>) {
        let (mut buffer, mut said) = (BytesMut::new(), Vec::new());
        for piece in sent.chunks(size) {
            buffer.extend_from_slice(piece);
            while let Some(next) = take(&mut buffer).transpose() {
                match next {
                    Ok(next) => said.push(next),
                    Err(outage) => return (said, Some(outage)),
                }
            }
        }
        (said, None)
    }

    #[test]
    fn a_damaged_stream_reads_the_same_however_it_is_cut() {
        let sound = b"INFO {}\r\nMSG a 7 3\r\nabc\r\nHMSG b 8 r 12 13\r\nNATS/1.0\r\n\r\nx\r\nPONG\r\n-ERR 'no'\r\n";
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let sent = [b"PING\r\n", &mutated(&mut random, sound, MEANINGFUL)[..]].concat();

            let whole = heard(&sent, sent.len());

            assert_eq!(whole.0[0], Said::Ping);
            assert_eq!(heard(&sent, random.usize(1..20)), whole, "{}", sent.escape_ascii());
        }
    }

    #[test]
    fn whatever_a_message_holds_it_arrives_as_sent_and_loses_no_header() {
        let unspaced = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()));
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let lines = mutated(&mut random, b"a: 1\r\nb: c:d\r\n\tmore\r\n\r\n", MEANINGFUL);
            let headers = [b"NATS/1.0\r\nz", &lines[..]].concat();
            let payload = mutated(&mut random, b"\r\nPONG\r\n", MEANINGFUL);
            let line = format!("HMSG a 7 r {} {}\r\n", headers.len(), headers.len() + payload.len());
            let sent = [line.as_bytes(), &headers, &payload, b"\r\nPING\r\n"].concat();
            let message =
                Message { subject: "a".into(), reply: "r".into(), headers: headers.into(), payload: payload.into() };

            let rejoin = |(name, value): (&[u8], &[u8])| [name, b":", value].concat();
            let read = Vec::from_iter(message.headers().flat_map(|it| it.map_or_else(<[u8]>::to_vec, rejoin)));
            assert_eq!(unspaced(&read), unspaced(&message.headers[VERSION.len()..]), "{}", sent.escape_ascii());
            assert_eq!(message.status(), None);
            assert_eq!(heard(&sent, random.usize(1..20)), (vec![Said::Message(7, message), Said::Ping], None));
        }
    }

    #[test]
    fn what_is_not_the_protocol_is_an_outage() {
        for line in
            ["HTTP/1.1 400", "MSG", "MSG 1 1", "MSG a 1 -1", "MSG a b c 1", "HMSG a 1 5 4", "MSG a 1 99999999999"]
        {
            assert_eq!(take(&mut format!("{line}\r\n").as_str().into()), Err(NOT_NATS.into()), "{line}");
        }
    }
}
