//! The mapping from a stored message to what a transport publishes.

use erelong_core::short_hash;
use jiff::Timestamp;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::header::{self, IDEMPOTENCY_KEY, MESSAGE_ID, VISIBLE_AFTER, VISIBLE_AFTER_DELAY, X_DELAY};
use crate::{Delivery, Headers, Name, Payload, Time};

/// A message on its way to a destination.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outgoing {
    /// Its bytes, as they were sent.
    pub payload: Payload,
    /// Its stored headers, with its id, key and time added and with no delay. The names in [`header`] are lower-case.
    pub headers: Headers,
    /// A lower-case GUID that no other message has. It is the same on every attempt.
    pub guid: String,
}

impl Outgoing {
    /// Maps a message that was leased from `queue`.
    pub fn new(queue: &Name, delivery: Delivery<Payload>) -> Self {
        let guid = guid(queue, &delivery);
        let mut headers = Headers::default();
        for (mut name, value) in delivery.headers {
            match header::known(&name) {
                // The delay has passed, and the next inbox would count it again.
                Some(VISIBLE_AFTER_DELAY | X_DELAY) => continue,
                Some(_) => name.make_ascii_lowercase(),
                None => {}
            }
            headers.insert(name, value);
        }
        headers.entry(MESSAGE_ID.into()).or_insert_with(|| guid.clone());
        if let Some(key) = delivery.key {
            headers.entry(IDEMPOTENCY_KEY.into()).or_insert_with(|| key.as_str().into());
        }
        if let Some(time) = delivery.asked_for {
            headers.entry(VISIBLE_AFTER.into()).or_insert_with(|| round_trip_form(time));
        }
        Self { payload: delivery.payload, headers, guid }
    }

    /// The id to give the broker: the message's [`MESSAGE_ID`], which is its GUID unless it was stored with another.
    pub fn id(&self) -> &str {
        self.headers.get(MESSAGE_ID).unwrap_or(&self.guid)
    }
}

/// Ids repeat between stores, so the time of creation counts too. So does the payload: a receiver that drops repeats
/// must not drop a message that was replaced between two attempts.
fn guid(queue: &Name, delivery: &Delivery<Payload>) -> String {
    let hash = short_hash(&[
        &delivery.created_at.to_sorted_bytes(),
        &xxh3_128(delivery.payload.as_bytes()).to_be_bytes(),
        delivery.id.to_string().as_bytes(),
        &[0],
        queue.as_str().as_bytes(),
    ]);
    let guid = uuid::Builder::from_custom_bytes(hash).into_uuid();
    guid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}

/// As .NET's format `O` writes it.
fn round_trip_form(time: Time) -> String {
    let mut text = format!("{:.7}", Timestamp::from(time));
    text.pop();
    text + "+00:00"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_written_with_seven_decimals_and_an_offset() {
        let written = |text: &str| round_trip_form(text.parse().unwrap());

        assert_eq!(written("2026-06-12T13:00:00+02:00"), "2026-06-12T11:00:00.0000000+00:00");
        assert_eq!(written("2026-06-12T11:00:00.000001Z"), "2026-06-12T11:00:00.0000010+00:00");
    }
}
