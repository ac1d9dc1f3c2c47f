//! A stored message, as callers see it.

use std::fmt;

use schemars::{JsonSchema, Schema};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use crate::json::present;
use crate::json::schema::nulls_count;
use crate::tables::Weight;
use crate::values::PayloadFields;
use crate::{Error, Group, Headers, Interval, Key, MessageId, Name, Payload, Result, Time, Token, Visibility};

/// Where a message is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Not yet due.
    Scheduled = 0,
    /// Due, and waiting for a worker or for its turn in its group.
    Ready = 1,
    /// Held by a worker.
    Leased = 2,
    /// Done.
    Completed = 3,
    /// Out of attempts, expired or given up on, and kept until it is redriven or purged.
    Dead = 4,
    /// Called off.
    Cancelled = 5,
}

impl Status {
    /// Every status, in the order of their numbers.
    pub const ALL: [Self; 6] =
        [Self::Scheduled, Self::Ready, Self::Leased, Self::Completed, Self::Dead, Self::Cancelled];

    /// Whether the message is scheduled or ready.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Scheduled | Self::Ready)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A stored message.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "MessageFields")]
#[schemars(!try_from, transform = with_other_payloads)]
#[non_exhaustive]
pub struct Message {
    /// Its id.
    pub id: MessageId,
    /// Its queue.
    pub queue: Name,
    /// Where it is in its life.
    pub status: Status,
    /// What it carries. Absent only when the caller may not read it.
    pub payload: Option<Payload>,
    /// Text that travels beside the payload.
    #[schemars(default)]
    pub headers: Headers,
    /// The key it was sent with.
    pub key: Option<Key>,
    /// The group it was sent with.
    pub group: Option<Group>,
    /// The message that holds its group, while this one is ready and waits behind it.
    pub held_by: Option<MessageId>,
    /// When it was stored.
    pub created_at: Time,
    /// The earliest it may be leased, once it has been given a time or retried.
    pub visible_after: Option<Time>,
    /// The time that its send or its last reschedule gave, if any. JSON has it only once a retry, a snooze or a redrive
    /// has given it another `visible_after`, and as `null` if no time was given.
    #[schemars(transform = nulls_count)]
    pub asked_for: Option<Time>,
    /// From when it is never leased.
    pub expires_at: Option<Time>,
    /// How many leases it has used.
    pub attempts: u32,
    /// Why it last failed.
    pub last_error: Option<String>,
    /// When it became completed, dead or cancelled.
    pub finished_at: Option<Time>,
    /// What settles it. Only a lease returns this.
    pub token: Option<Token>,
    /// When its lease runs out.
    pub leased_until: Option<Time>,
}

impl Message {
    /// An upper bound on its bytes in a reply.
    pub(crate) fn wire_bytes_max(&self) -> usize {
        let text = self.headers.bytes() + self.headers.len() + self.last_error.as_ref().map_or(0, String::len);
        let key = self.key.as_ref().map_or(0, |key| 2 * key.as_str().len());
        let group = self.group.as_ref().map_or(0, |group| 2 * group.as_str().len());
        Weight::ENVELOPE_BYTES + self.payload.as_ref().map_or(0, Payload::wire_bytes) + 6 * text + key + group
    }
}

/// A payload that is not plain JSON is written in fields of its own.
fn with_other_payloads(message: &mut Schema) {
    let fields = message.get_mut("properties").expect("a message has fields");
    fields["payload_base64"] = json!({"type": "string", "description": "In place of `payload`, bytes in base64."});
    fields["payload_padding"] = json!({
        "type": "array",
        "items": {"type": "string"},
        "description": "The white space before and after a JSON payload that came over a transport.",
    });
}

#[derive(Deserialize)]
struct MessageFields {
    id: MessageId,
    queue: Name,
    status: Status,
    #[serde(default, deserialize_with = "present")]
    payload: Option<Box<RawValue>>,
    payload_base64: Option<String>,
    payload_padding: Option<[String; 2]>,
    #[serde(default)]
    headers: Headers,
    key: Option<Key>,
    group: Option<Group>,
    held_by: Option<MessageId>,
    created_at: Time,
    visible_after: Option<Time>,
    #[serde(default, deserialize_with = "present")]
    asked_for: Option<Option<Time>>,
    expires_at: Option<Time>,
    attempts: u32,
    last_error: Option<String>,
    finished_at: Option<Time>,
    token: Option<Token>,
    leased_until: Option<Time>,
}

impl TryFrom<MessageFields> for Message {
    type Error = Error;

    fn try_from(fields: MessageFields) -> Result<Self> {
        Ok(Self {
            id: fields.id,
            queue: fields.queue,
            status: fields.status,
            payload: PayloadFields(fields.payload, fields.payload_base64)
                .optional()?
                .map(|it| it.padded(fields.payload_padding)),
            headers: fields.headers,
            key: fields.key,
            group: fields.group,
            held_by: fields.held_by,
            created_at: fields.created_at,
            visible_after: fields.visible_after,
            asked_for: fields.asked_for.unwrap_or(fields.visible_after),
            expires_at: fields.expires_at,
            attempts: fields.attempts,
            last_error: fields.last_error,
            finished_at: fields.finished_at,
            token: fields.token,
            leased_until: fields.leased_until,
        })
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn optional<M: SerializeMap>(map: &mut M, name: &str, value: Option<impl Serialize>) -> Result<(), M::Error> {
            value.map_or(Ok(()), |value| map.serialize_entry(name, &value))
        }

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("queue", &self.queue)?;
        map.serialize_entry("status", &self.status)?;
        if let Some(payload) = &self.payload {
            payload.serialize_into(&mut map)?;
            optional(&mut map, "payload_padding", payload.padding())?;
        }
        optional(&mut map, "headers", Some(&self.headers).filter(|headers| !headers.is_empty()))?;
        optional(&mut map, "key", self.key.as_ref())?;
        optional(&mut map, "group", self.group.as_ref())?;
        optional(&mut map, "held_by", self.held_by)?;
        map.serialize_entry("created_at", &self.created_at)?;
        optional(&mut map, "visible_after", self.visible_after)?;
        optional(&mut map, "asked_for", Some(self.asked_for).filter(|&time| time != self.visible_after))?;
        optional(&mut map, "expires_at", self.expires_at)?;
        map.serialize_entry("attempts", &self.attempts)?;
        optional(&mut map, "last_error", self.last_error.as_ref())?;
        optional(&mut map, "finished_at", self.finished_at)?;
        optional(&mut map, "token", self.token.as_ref())?;
        optional(&mut map, "leased_until", self.leased_until)?;
        map.end()
    }
}

/// One page of messages, earliest created first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MessagePage {
    /// The messages. A search may return few or none and still have a `next`.
    pub messages: Vec<Message>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One message of a queue, by id or by key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The message with this id.
    Id(MessageId),
    /// The message that holds this key.
    Key(Key),
}

impl From<MessageId> for Target {
    fn from(id: MessageId) -> Self {
        Self::Id(id)
    }
}

impl From<Key> for Target {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

/// A pending message's new time: exactly one of `at` and `after`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reschedule {
    /// The instant at which it is due.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    at: Option<Time>,
    /// How long from now it is due.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    after: Option<Interval>,
}

impl Reschedule {
    pub(crate) fn visibility(self) -> Result<Visibility> {
        match Visibility::from_fields(self.at, self.after)? {
            Visibility::Immediate => Err(Error::invalid("give `at` or `after`; \"after\": \"0s\" makes it ready now")),
            visibility => Ok(visibility),
        }
    }
}

/// [`Visibility::Immediate`] means now.
impl From<Visibility> for Reschedule {
    fn from(visibility: Visibility) -> Self {
        match visibility.to_fields() {
            (None, None) => Self { at: None, after: Some(Interval::ZERO) },
            (at, after) => Self { at, after },
        }
    }
}
