//! Sending.

use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::json::{objects, present};
use crate::limits::{BATCH_MAX, REQUEST_BYTES_MAX, check_batch};
use crate::values::PayloadFields;
use crate::{Code, Error, Group, Headers, Interval, Key, MessageId, Payload, Result, Time, Visibility};

/// The part of a message that leases and retries never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    /// What the message carries.
    pub payload: Payload,
    /// Text that travels beside it.
    pub headers: Headers,
    /// What makes it unique in its queue.
    pub key: Option<Key>,
    /// The messages of its queue with which it runs one at a time, in order.
    pub group: Option<Group>,
}

impl Body {
    /// The most bytes that it takes in JSON, where one byte of a header can take six.
    pub fn wire_bytes_max(&self) -> usize {
        self.payload.wire_bytes() + 6 * (self.headers.bytes() + self.headers.len()) + 2 * self.label_bytes()
    }

    /// Checks the limits on its payload and headers.
    pub fn check(&self) -> Result<()> {
        self.payload.check().map_err(|error| error.in_field("payload"))?;
        self.headers.check().map_err(|error| error.in_field("headers"))
    }

    /// The bytes of its payload, headers, key and group.
    pub fn bytes(&self) -> usize {
        self.payload.as_bytes().len() + self.headers.bytes() + self.label_bytes()
    }

    fn label_bytes(&self) -> usize {
        self.key.as_ref().map_or(0, |key| key.as_str().len())
            + self.group.as_ref().map_or(0, |group| group.as_str().len())
    }
}

/// A message to send.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "NewMessageFields")]
#[schemars(!try_from, with = "NewMessageFields")]
#[non_exhaustive]
pub struct NewMessage {
    /// Its payload, headers, key and group.
    pub body: Body,
    /// When it may first be leased.
    pub visibility: Visibility,
    /// From when it is dead instead of leased.
    pub expires_at: Option<Time>,
    /// What happens if its key is taken.
    pub on_conflict: OnConflict,
}

/// What a send does when a kept message already has its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    /// The same payload is a duplicate, and another payload is an error.
    #[default]
    Error,
    /// Any payload is a duplicate.
    Keep,
    /// A pending message takes the new payload, headers, time and expiry, and keeps its group. Any other gives up its
    /// key to a new message.
    Replace,
}

impl NewMessage {
    /// A message that is visible at once.
    pub fn new(payload: Payload) -> Self {
        Self {
            body: Body { payload, headers: Headers::default(), key: None, group: None },
            visibility: Visibility::Immediate,
            expires_at: None,
            on_conflict: OnConflict::Error,
        }
    }

    /// Hides it until `time`.
    pub fn at(self, time: impl Into<Time>) -> Self {
        Self { visibility: Visibility::At(time.into()), ..self }
    }

    /// Hides it for `delay`, counted by the store.
    pub fn after(self, delay: impl Into<Interval>) -> Self {
        Self { visibility: Visibility::After(delay.into()), ..self }
    }

    /// Gives it a key.
    pub fn key(mut self, key: Key) -> Self {
        self.body.key = Some(key);
        self
    }

    /// Puts it in a group, whose messages run one at a time, in order.
    pub fn group(mut self, group: Group) -> Self {
        self.body.group = Some(group);
        self
    }

    /// Has it die at `time`, unless a worker has it then or has finished it.
    pub fn expires_at(self, time: impl Into<Time>) -> Self {
        Self { expires_at: Some(time.into()), ..self }
    }

    /// Sets what happens if its key is taken.
    pub fn on_conflict(self, on_conflict: OnConflict) -> Self {
        Self { on_conflict, ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.body.headers.insert(name.into(), value.into());
        self
    }

    /// Checks what can be known without a store: sizes, counts, the key and the group.
    pub fn check(&self) -> Result<()> {
        self.body.check()?;
        if self.body.group.as_ref().is_some_and(Group::is_reserved) {
            return Err(Error::invalid(
                "group: groups that start with \"erelong:\" are the engine's own; choose another",
            ));
        }
        match &self.body.key {
            Some(key) if key.is_reserved() => {
                Err(Error::invalid("key: keys that start with \"erelong:\" are the engine's own; choose another"))
            }
            None if self.on_conflict != OnConflict::Error => {
                Err(Error::invalid("on_conflict: it needs a `key` to conflict on; add one"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct NewMessageFields {
    /// Any JSON value, up to 1 MiB. Give this or `payload_base64`.
    #[serde(default, deserialize_with = "present")]
    #[schemars(with = "Option<Payload>")]
    payload: Option<Box<RawValue>>,
    /// Any bytes, in base64.
    payload_base64: Option<String>,
    /// Text that travels beside the payload.
    headers: Option<Headers>,
    /// The instant at which it is due. Give at most one of this and `after`.
    #[serde(default, deserialize_with = "present")]
    at: Option<Time>,
    /// How long from now it is due, by the store's clock.
    #[serde(default, deserialize_with = "present")]
    after: Option<Interval>,
    /// What makes it unique in its queue.
    key: Option<Key>,
    /// What happens if its key is taken.
    on_conflict: Option<OnConflict>,
    /// The messages of its queue with which it runs one at a time, in order.
    group: Option<Group>,
    /// From when it is dead instead of leased.
    expires_at: Option<Time>,
}

impl TryFrom<NewMessageFields> for NewMessage {
    type Error = Error;

    fn try_from(fields: NewMessageFields) -> Result<Self> {
        let payload = PayloadFields(fields.payload, fields.payload_base64).required()?;
        Ok(Self {
            body: Body { payload, headers: fields.headers.unwrap_or_default(), key: fields.key, group: fields.group },
            visibility: Visibility::from_fields(fields.at, fields.after)?,
            expires_at: fields.expires_at,
            on_conflict: fields.on_conflict.unwrap_or_default(),
        })
    }
}

impl Serialize for NewMessage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.body.payload.serialize_into(&mut map)?;
        if !self.body.headers.is_empty() {
            map.serialize_entry("headers", &self.body.headers)?;
        }
        match self.visibility {
            Visibility::Immediate => {}
            Visibility::At(time) => map.serialize_entry("at", &time)?,
            Visibility::After(delay) => map.serialize_entry("after", &delay)?,
        }
        if let Some(key) = &self.body.key {
            map.serialize_entry("key", key)?;
        }
        if self.on_conflict != OnConflict::Error {
            map.serialize_entry("on_conflict", &self.on_conflict)?;
        }
        if let Some(group) = &self.body.group {
            map.serialize_entry("group", group)?;
        }
        if let Some(time) = self.expires_at {
            map.serialize_entry("expires_at", &time)?;
        }
        map.end()
    }
}

/// Messages for one queue, stored all or none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    /// The messages, in the order they will be leased.
    #[serde(deserialize_with = "objects")]
    #[schemars(length(max = BATCH_MAX))]
    pub messages: Vec<NewMessage>,
}

impl SendRequest {
    /// The bytes of all payloads, headers, keys and groups.
    pub fn bytes(&self) -> usize {
        self.messages.iter().map(|message| message.body.bytes()).sum()
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_batch("messages", self.messages.len())?;
        for (index, message) in self.messages.iter().enumerate() {
            message.check().map_err(|error| error.code.because(format!("messages[{index}].{error}")))?;
        }
        if self.bytes() > REQUEST_BYTES_MAX {
            let detail = format!("messages: together they are over {REQUEST_BYTES_MAX} bytes; use several calls");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }
}

/// What became of each message of a send, in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SendReply {
    /// One for each message sent.
    pub messages: Vec<Sent>,
}

/// What became of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    /// The new message, or the one that already had its key.
    pub id: MessageId,
    /// Which of those it is.
    pub outcome: Outcome,
    /// When that message becomes visible, if it has a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible_after: Option<Time>,
}

/// How a send ended for one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A new message is stored.
    Created,
    /// A message with its key is already stored, and is unchanged.
    Duplicate,
    /// The pending message with its key took its payload, headers and time.
    Replaced,
}
