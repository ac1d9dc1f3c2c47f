//! Several steps that are applied all or none.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error as _, IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::json::{Beside, Object, batch, beside, once, present};
use crate::limits::{BATCH_MAX, REQUEST_BYTES_MAX, check_batch};
use crate::{
    Code, Error, Key, Message, MessageId, Name, NewMessage, Result, Saga, SagaId, SagaWrite, SendReply, Settled,
    Target, Token,
};

/// Operations to apply in order, all or none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitRequest {
    /// Each sees what those before it did.
    #[serde(deserialize_with = "batch")]
    #[schemars(length(max = BATCH_MAX))]
    pub operations: Vec<Operation>,
}

/// One step of a commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "Object<OperationFields>")]
#[schemars(!try_from, deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields' types describe them")]
pub enum Operation {
    /// Completes a message. Unless the token still holds it, the commit fails.
    Complete { queue: Name, token: Token },
    /// Sends a message.
    Send {
        queue: Name,
        #[serde(flatten)]
        message: NewMessage,
    },
    /// Cancels a message. With `if_pending`, one that is missing or cannot be cancelled is only reported.
    Cancel {
        queue: Name,
        #[serde(flatten)]
        target: Target,
        #[schemars(default)]
        force: bool,
        #[schemars(default)]
        if_pending: bool,
    },
    /// Starts or steps a saga.
    Saga {
        id: SagaId,
        #[serde(flatten)]
        write: SagaWrite,
    },
}

impl Operation {
    /// Names the operation at `index` in an error.
    pub(crate) fn blame(index: usize) -> impl Fn(Error) -> Error {
        move |error| error.in_field(format_args!("operations[{index}]"))
    }
}

impl CommitRequest {
    pub(crate) fn new_bytes(&self) -> usize {
        let bytes = |operation: &Operation| match operation {
            Operation::Send { message, .. } => message.body.bytes() + 1,
            Operation::Saga { id, write } => write.new_bytes(id),
            Operation::Complete { .. } | Operation::Cancel { .. } => 0,
        };
        self.operations.iter().map(bytes).sum()
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_batch("operations", self.operations.len())?;
        for (index, operation) in self.operations.iter().enumerate() {
            match operation {
                Operation::Send { message, .. } => message.check().map_err(Operation::blame(index))?,
                Operation::Saga { id, write } => write.check(id).map_err(Operation::blame(index))?,
                Operation::Complete { .. } | Operation::Cancel { .. } => {}
            }
        }
        if self.new_bytes() > REQUEST_BYTES_MAX {
            let detail = format!("operations: together they are over {REQUEST_BYTES_MAX} bytes; use several calls");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OperationFields {
    #[serde(deserialize_with = "present")]
    complete: Option<Object<CompleteFields>>,
    #[serde(deserialize_with = "named")]
    send: Option<(QueueField, NewMessage)>,
    #[serde(deserialize_with = "present")]
    cancel: Option<Object<CancelFields>>,
    #[serde(deserialize_with = "named")]
    saga: Option<(IdField, SagaWrite)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CompleteFields {
    queue: Name,
    token: Token,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CancelFields {
    queue: Name,
    id: Option<MessageId>,
    key: Option<Key>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    if_pending: bool,
}

#[derive(Default)]
struct QueueField(Option<Name>);

impl Beside for QueueField {
    const NAMES: &str = "`queue`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        if name == "queue" { once(&mut self.0, "queue", map) } else { Ok(false) }
    }
}

#[derive(Default)]
struct IdField(Option<SagaId>);

impl Beside for IdField {
    const NAMES: &str = "`id`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        if name == "id" { once(&mut self.0, "id", map) } else { Ok(false) }
    }
}

fn named<'de, B: Beside, T: Deserialize<'de>, D: Deserializer<'de>>(fields: D) -> Result<Option<(B, T)>, D::Error> {
    beside(fields).map(Some)
}

impl TryFrom<Object<OperationFields>> for Operation {
    type Error = Error;

    fn try_from(Object(fields): Object<OperationFields>) -> Result<Self> {
        match (fields.complete, fields.send, fields.cancel, fields.saga) {
            (Some(Object(CompleteFields { queue, token })), None, None, None) => Ok(Self::Complete { queue, token }),
            (None, Some((QueueField(queue), message)), None, None) => {
                Ok(Self::Send { queue: queue.ok_or_else(|| Error::invalid("`send` needs a `queue`"))?, message })
            }
            (None, None, Some(Object(CancelFields { queue, id, key, force, if_pending })), None) => {
                let target = id.map(Target::Id).xor(key.map(Target::Key));
                let target = target.ok_or_else(|| Error::invalid("`cancel` needs exactly one of `id` and `key`"))?;
                Ok(Self::Cancel { queue, target, force, if_pending })
            }
            (None, None, None, Some((IdField(id), write))) => {
                Ok(Self::Saga { id: id.ok_or_else(|| Error::invalid("`saga` needs an `id`"))?, write })
            }
            _ => Err(Error::invalid("give exactly one of `complete`, `send`, `cancel` and `saga`")),
        }
    }
}

/// The result of a commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Committed {
    /// One for each operation, in order.
    pub results: Vec<OperationResult>,
}

/// What an operation would have returned as a call of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum OperationResult {
    /// A completion, in which nothing is stale.
    Settled(Settled),
    /// A send of one message.
    Sent(SendReply),
    /// A cancelled message, or one that `if_pending` left as it is.
    Message(Box<Message>),
    /// A cancel with `if_pending` that found no message. It is written `{"status": "missing"}`.
    #[serde(serialize_with = "missing")]
    #[schemars(schema_with = "missing_schema")]
    Missing,
    /// A saga after its step.
    Saga(Box<Saga>),
}

fn missing<S: serde::Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("status", "missing")])
}

fn missing_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "properties": {"status": {"const": "missing"}}, "required": ["status"]})
}

/// Serde's own untagged reading would not keep payloads byte for byte.
impl<'de> Deserialize<'de> for OperationResult {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Shape {
            stale: Option<IgnoredAny>,
            messages: Option<IgnoredAny>,
            revision: Option<IgnoredAny>,
            id: Option<IgnoredAny>,
        }

        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let json = raw.get();
        let result = serde_json::from_str(json).and_then(|shape| match shape {
            Shape { stale: Some(_), .. } => serde_json::from_str(json).map(Self::Settled),
            Shape { messages: Some(_), .. } => serde_json::from_str(json).map(Self::Sent),
            Shape { revision: Some(_), .. } => serde_json::from_str(json).map(Self::Saga),
            Shape { id: Some(_), .. } => serde_json::from_str(json).map(Self::Message),
            Shape { .. } => Ok(Self::Missing),
        });
        result.map_err(D::Error::custom)
    }
}
