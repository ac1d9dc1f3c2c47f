//! Requests as bytes, for a log that replicas apply. `docs/storage-format.md` gives the layout.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::rules::Zones;
use crate::{
    Body, Code, Command, Error, Group, Headers, Interval, Key, LeaseRequest, Name, NewMessage, OnConflict, Payload,
    Request, Result, SendRequest, Settlement, Time, Token, Visibility, limits,
};

/// The most that a packed request takes. Only text that JSON must escape can push a checked request past it.
const PACKED_BYTES_MAX: usize = limits::REQUEST_BYTES_MAX * 3 / 2;

/// What follows the caller and the ticket. These are stored, so none is ever renumbered.
mod form {
    pub const JSON: u8 = 0;
    pub const SEND: u8 = 1;
    pub const LEASE: u8 = 2;
    pub const COMPLETE: u8 = 3;
    pub const INGEST: u8 = 4;
    /// The rules of time zones, then JSON.
    pub const ZONED: u8 = 5;
}

/// What comes before each payload of a send: whether it is JSON, its length, and the rest of the message.
type MessageHead =
    (bool, usize, Headers, (Option<Key>, Option<Group>), (Option<Time>, Option<Interval>), Option<Time>, OnConflict);

impl Request {
    /// Appends the request to `bytes`. Payloads are copied as they are.
    pub fn pack(&self, bytes: &mut Vec<u8>) {
        let form = form_of(&self.command);
        put(bytes, &(&self.caller, &self.ticket, form));
        if form == form::ZONED {
            put(bytes, &self.zones);
        }
        self.command.pack(form, bytes);
    }

    /// Reads what [`pack`](Self::pack) wrote. The payloads of a send share `bytes`.
    pub fn unpack(bytes: &Bytes) -> Result<Self> {
        let rest = &mut &bytes[..];
        let (caller, ticket, form) = take(rest)?;
        let zones = if form == form::ZONED { take(rest)? } else { Zones::default() };
        let command = match form {
            form::JSON | form::ZONED => serde_json::from_slice(std::mem::take(rest)).map_err(unreadable)?,
            form::SEND | form::INGEST => {
                let (queue, count): (Name, usize) = take(rest)?;
                let mut messages = Vec::with_capacity(count.min(limits::BATCH_MAX));
                for _ in 0..count {
                    let (is_json, length, headers, (key, group), (at, after), expires_at, on_conflict): MessageHead =
                        take(rest)?;
                    let payload = rest.split_off(..length).ok_or_else(|| unreadable("a payload is cut short"))?;
                    let payload = Payload::from_stored(bytes.slice_ref(payload), is_json);
                    let (body, visibility) =
                        (Body { payload, headers, key, group }, Visibility::from_fields(at, after)?);
                    messages.push(NewMessage { body, visibility, expires_at, on_conflict });
                }
                let request = SendRequest { messages };
                match form {
                    form::SEND => Command::Send { queue, request },
                    _ => Command::Ingest { queue, request, unfit: take(rest)? },
                }
            }
            form::LEASE => {
                let (queue, max, lease, wait) = take(rest)?;
                Command::Lease { queue, request: LeaseRequest { max, lease, wait } }
            }
            form::COMPLETE => {
                let (queue, complete): (Name, Vec<Token>) = take(rest)?;
                Command::Settle { queue, request: Settlement { complete, ..Settlement::default() } }
            }
            other => return Err(unreadable(format_args!("it has the unknown form {other}"))),
        };
        if !rest.is_empty() {
            return Err(unreadable("stray bytes follow it"));
        }
        Ok(Self { caller, command, ticket, zones })
    }

    /// The request as a replica will unpack it. One that no replica could read is refused here, before it is logged.
    pub fn repacked(self) -> Result<Self> {
        if !matches!(form_of(&self.command), form::JSON | form::ZONED) {
            return Ok(self);
        }
        let mut bytes = Vec::new();
        self.pack(&mut bytes);
        if bytes.len() > PACKED_BYTES_MAX {
            let detail = format!("the request takes over {PACKED_BYTES_MAX} bytes as JSON; use several calls");
            return Err(Code::TooLarge.because(detail));
        }
        Self::unpack(&bytes.into())
    }
}

impl Command {
    /// Tells this command from any other, for its receipt.
    pub(crate) fn fingerprint(&self) -> [u8; 16] {
        let (form, mut bytes) = (form_of(self), Vec::with_capacity(512));
        bytes.push(form);
        self.pack(form, &mut bytes);
        xxh3_128(&bytes).to_le_bytes()
    }

    fn pack(&self, form: u8, bytes: &mut Vec<u8>) {
        match (form, self) {
            (_, Self::Send { queue, request } | Self::Ingest { queue, request, .. }) => {
                bytes.reserve(request.bytes() + 16 * request.messages.len());
                put(bytes, &(queue, request.messages.len()));
                for NewMessage { body, visibility, expires_at, on_conflict } in &request.messages {
                    let Body { payload, headers, key, group } = body;
                    let (length, times) = (payload.as_bytes().len(), visibility.to_fields());
                    put(bytes, &(payload.is_json(), length, headers, (key, group), times, expires_at, on_conflict));
                    bytes.extend_from_slice(payload.as_bytes());
                }
            }
            (form::LEASE, Self::Lease { queue, request: LeaseRequest { max, lease, wait } }) => {
                put(bytes, &(queue, max, lease, wait));
            }
            (form::COMPLETE, Self::Settle { queue, request }) => put(bytes, &(queue, &request.complete)),
            _ => serde_json::to_writer(&mut *bytes, self).expect("a command has a JSON form"),
        }
        if let Self::Ingest { unfit, .. } = self {
            put(bytes, unfit);
        }
    }
}

fn form_of(command: &Command) -> u8 {
    match command {
        Command::Send { .. } => form::SEND,
        Command::Ingest { .. } => form::INGEST,
        Command::Lease { .. } => form::LEASE,
        Command::Settle { request, .. }
            if request.len() == request.complete.len()
                && request.complete.iter().all(|token| token.seq().is_some()) =>
        {
            form::COMPLETE
        }
        Command::PutSchedule { .. } | Command::SendOccurrences(_) => form::ZONED,
        _ => form::JSON,
    }
}

fn put(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_extend(value, bytes).expect("a vector takes any number of bytes");
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).map_err(unreadable)?;
    Ok(value)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the request cannot be read back: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Caller;

    fn packed(command: Command) -> Bytes {
        let mut bytes = Vec::new();
        Request::new(Caller::Owner, command, None).unwrap().pack(&mut bytes);
        bytes.into()
    }

    fn send(messages: Vec<NewMessage>) -> Command {
        Command::Send { queue: "q".parse().unwrap(), request: SendRequest { messages } }
    }

    #[test]
    fn the_bytes_of_each_form_never_change() {
        let queue: Name = "q".parse().unwrap();
        let message = NewMessage::new(Payload::json("[]").unwrap()).after(Interval::from_micros(5)).header("a", "b");
        let complete = Settlement { complete: vec!["A".repeat(20).parse().unwrap()], ..Settlement::default() };

        for (command, bytes) in [
            (send(vec![message]), &b"\x01\0\x01\x01q\x01\x01\x02\x01\x01a\x01b\0\0\0\x01\x05\0\0[]"[..]),
            (Command::Lease { queue: queue.clone(), request: LeaseRequest::default() }, b"\x01\0\x02\x01q\x01\0\0"),
            (
                Command::Settle { queue: queue.clone(), request: complete },
                b"\x01\0\x03\x01q\x01\x14AAAAAAAAAAAAAAAAAAAA",
            ),
            (Command::DeleteQueue { queue }, b"\x01\0\0{\"DeleteQueue\":{\"queue\":\"q\"}}"),
        ] {
            assert_eq!(packed(command.clone()), bytes);
            assert_eq!(Request::unpack(&Bytes::from_static(bytes)).unwrap().command, command);
        }
    }

    #[test]
    fn a_send_comes_back_whole_and_shares_the_bytes_it_was_read_from() {
        let keyed = NewMessage::new(Payload::binary(vec![0, 255])).key("k".parse().unwrap()).at(Time::MAX);
        let far = NewMessage::new(Payload::binary("")).after(Interval::from_micros(u64::MAX));
        let command =
            send(vec![keyed.on_conflict(OnConflict::Replace), far.group("g".parse().unwrap()).expires_at(Time::MAX)]);
        let bytes = packed(command.clone());

        let unpacked = Request::unpack(&bytes).unwrap().command;

        assert_eq!(unpacked, command);
        let Command::Send { request, .. } = unpacked else { unreachable!() };
        assert!(bytes.as_ptr_range().contains(&request.messages[0].body.payload.as_bytes().as_ptr()));
    }

    #[test]
    fn a_request_that_is_cut_short_or_runs_on_is_refused() {
        let bytes = packed(send(vec![NewMessage::new(Payload::binary("abc"))]));

        assert!((0..bytes.len()).all(|end| Request::unpack(&bytes.slice(..end)).is_err()));
        assert!(Request::unpack(&[&bytes[..], b"x"].concat().into()).is_err());
    }
}
