//! The mapping from a transport's message to one that can be stored.

use std::collections::btree_map::Entry;

use bytes::Bytes;
use erelong_core::{Unfit, short_hash};

use super::header::{self, IDEMPOTENCY_KEY, MESSAGE_ID, TENANT_ID, TIMING};
use super::timing::{self, InvalidInstant};
use crate::limits::{HEADER_BYTES_MAX, HEADERS_MAX};
use crate::{Command, Error, Headers, Key, Name, NewMessage, OnConflict, Payload, Result, SendRequest};

/// A message as a transport delivered it.
///
/// ```
/// use erelong::transport::{Incoming, Origin};
/// use erelong::{Interval, Visibility};
///
/// let incoming = Incoming::new("{}").id("42").header("X-Delay", 1500).header("tenant-id", "7");
/// let arrival = incoming.map(Origin::Broker { source: "orders", trust_headers: false })?;
///
/// assert_eq!(arrival.message.visibility, Visibility::After(Interval::from_millis(1500)));
/// assert_eq!(arrival.message.body.key, Some("erelong:ingress:orders:42".parse()?));
/// assert!(arrival.message.body.headers.is_empty() && arrival.fault.is_none());
/// # Ok::<(), erelong::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Incoming {
    /// Its bytes, which are kept as they are.
    pub body: Bytes,
    /// The broker's own id for it, which a redelivery repeats.
    pub id: Option<String>,
    /// Its headers as text. Values of one name are joined with commas.
    pub headers: Vec<(String, String)>,
    fault: Option<Error>,
}

/// Where a message came from, which decides what is kept of its headers.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// An authorized HTTP request. Only the headers in [`header::STORED`] are kept.
    Http,
    /// A broker. Every application header is kept.
    Broker {
        /// The broker's queue or stream.
        source: &'a str,
        /// Whether its publishers may set a tenant and an idempotency key.
        trust_headers: bool,
    },
}

/// An incoming message, ready to be stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// Its body, headers, key and time.
    pub message: NewMessage,
    /// Why it can never be accepted. From a broker, it is then stored dead.
    pub fault: Option<Error>,
    /// An instant that could not be read, for the transport to [report](InvalidInstant::report).
    pub passed_over: Option<InvalidInstant>,
}

impl Incoming {
    /// A message with this body.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// Gives it the broker's own id.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Adds a header, which may be text or a number.
    pub fn header(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Says why some of its headers could not be read. From a broker, it is then stored dead.
    pub fn unreadable(self, reason: impl Into<String>) -> Self {
        Self { fault: Some(Error::invalid(reason.into()).in_field("headers")), ..self }
    }

    /// Reads its time and key from its headers. The only error is a body that is too large to store.
    pub fn map(self, origin: Origin) -> Result<Arrival> {
        let mut message = NewMessage::new(Payload::verbatim(self.body)).on_conflict(OnConflict::Keep);
        message.body.check()?;
        let (source, is_trusted) = match origin {
            Origin::Http => ("http", true),
            Origin::Broker { source, trust_headers } => (source, trust_headers),
        };

        let (mut times, mut fault) = ([None, None, None], self.fault);
        for (mut name, value) in self.headers {
            let known = header::known(&name);
            if let Some(rank) = TIMING.iter().position(|&timing| known == Some(timing)) {
                if times[rank].as_ref().is_some_and(|first| *first != value) {
                    fault = Some(Error::invalid("it is given twice; keep one").in_field(TIMING[rank]));
                }
                times[rank] = Some(value);
                continue;
            }
            match known {
                Some(TENANT_ID | IDEMPOTENCY_KEY) if !is_trusted => continue,
                Some(_) => name.make_ascii_lowercase(),
                None if matches!(origin, Origin::Http) => continue,
                None => {}
            }
            add(&mut message.body.headers, name, value);
        }

        let ids = [IDEMPOTENCY_KEY, MESSAGE_ID].into_iter().filter_map(|name| message.body.headers.get(name));
        message.body.key = ids.chain(&self.id).find(|id| !id.trim().is_empty()).map(|id| key(source, id));
        let mut passed_over = None;
        match timing::visibility(times, &mut passed_over) {
            Ok(visibility) => message.visibility = visibility,
            Err(error) => fault = Some(error),
        }
        if let Err(error) = message.body.check() {
            fault = Some(error);
            keep_what_fits(&mut message.body.headers);
        }
        Ok(Arrival { message, fault, passed_over })
    }
}

impl Arrival {
    /// The command that stores it, for a sender that is waiting to hear. A fault or a conflict is then an error.
    pub fn into_command(self, queue: Name) -> Result<Command> {
        let request = SendRequest { messages: vec![self.message] };
        self.fault.map_or(Ok(Command::Ingest { queue, request, unfit: Unfit::Refuse }), Err)
    }
}

fn add(headers: &mut Headers, name: String, value: String) {
    match headers.entry(name) {
        Entry::Vacant(entry) => drop(entry.insert(value)),
        Entry::Occupied(entry) if *entry.get() == value => {}
        Entry::Occupied(entry) => entry.into_mut().extend([", ", &value]),
    }
}

fn key(source: &str, id: &str) -> Key {
    let hashed = |text: &str| format!("sha256-{:032x}", u128::from_be_bytes(short_hash(&[text.as_bytes()])));
    let key = |source: &str, id: &str| ["erelong:ingress:", source, ":", id].concat().parse::<Key>();
    let key = key(source, id).or_else(|_| key(source, &hashed(id))).or_else(|_| key(&hashed(source), &hashed(id)));
    key.expect("two hashes make a key")
}

/// Those that every transport understands are kept first.
fn keep_what_fits(headers: &mut Headers) {
    let mut all = Vec::from_iter(std::mem::take(&mut **headers));
    all.sort_by_key(|(name, _)| header::known(name).is_none());
    let mut room = HEADER_BYTES_MAX;
    let fits = |(name, value): &(String, String)| {
        !name.is_empty() && room.checked_sub(name.len() + value.len()).inspect(|left| room = *left).is_some()
    };
    headers.extend(all.into_iter().filter(fits).take(HEADERS_MAX));
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRUSTED: Origin = Origin::Broker { source: "q", trust_headers: true };
    const UNTRUSTED: Origin = Origin::Broker { source: "q", trust_headers: false };

    fn key_of(incoming: &Incoming, origin: Origin) -> Option<String> {
        incoming.clone().map(origin).unwrap().message.body.key.map(|key| key.to_string())
    }

    #[test]
    fn the_key_comes_from_the_best_id_that_is_trusted() {
        let incoming = Incoming::new("").header("litebus-message-id", " ");
        assert_eq!(key_of(&incoming, TRUSTED), None);
        assert_eq!(key_of(&incoming.id("own"), TRUSTED).unwrap(), "erelong:ingress:q:own");

        let incoming = Incoming::new("").id("own").header("LiteBus-Message-Id", "m").header(IDEMPOTENCY_KEY, "k");
        assert_eq!(key_of(&incoming, UNTRUSTED).unwrap(), "erelong:ingress:q:m");
        assert_eq!(key_of(&incoming, TRUSTED).unwrap(), "erelong:ingress:q:k");
        assert_eq!(key_of(&incoming, Origin::Http).unwrap(), "erelong:ingress:http:k");
    }

    #[test]
    fn ids_that_cannot_be_in_a_key_are_hashed_and_stay_apart() {
        let ids = ["x".repeat(600), "x".repeat(601), "a\nb".into(), "a\rb".into()];
        for source in ["q", "\u{7}"] {
            let origin = Origin::Broker { source, trust_headers: false };
            let keys = ids.iter().map(|id| key_of(&Incoming::new("").id(id), origin).unwrap());
            assert_eq!(std::collections::BTreeSet::from_iter(keys).len(), ids.len());
        }
    }

    #[test]
    fn each_origin_keeps_its_own_headers() {
        let incoming = Incoming::new("").header("Tenant-Id", 7).header("Cookie", "c").header("X-DELAY", 5);
        let kept = |origin| Vec::from_iter(incoming.clone().map(origin).unwrap().message.body.headers.keys().cloned());

        assert_eq!(kept(Origin::Http), ["tenant-id"]);
        assert_eq!(kept(UNTRUSTED), ["Cookie"]);
        assert_eq!(kept(TRUSTED), ["Cookie", "tenant-id"]);
    }

    #[test]
    fn two_different_delays_are_a_fault() {
        let fault =
            |second| Incoming::new("").header("x-delay", 5).header("X-Delay", second).map(TRUSTED).unwrap().fault;

        assert_eq!(fault(5), None);
        assert!(fault(9).unwrap().detail.contains("twice"));
    }

    #[test]
    fn headers_over_the_limits_are_a_fault_that_can_still_be_stored() {
        let many = (0..100).fold(Incoming::new(""), |incoming, number| incoming.header(format!("a{number}"), 1));
        for incoming in [many, Incoming::new("").header("a", "x".repeat(20_000)), Incoming::new("").header("", 1)] {
            let Arrival { message, fault, .. } = incoming.header("traceparent", "t").map(TRUSTED).unwrap();

            assert!(fault.unwrap().detail.starts_with("headers: "));
            assert!(message.body.check().is_ok() && message.body.headers.contains_key("traceparent"));
        }
    }
}
