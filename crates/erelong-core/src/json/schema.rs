//! JSON Schemas of the values that are parsed by hand, and marks for those of other types.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::limits::{HEADERS_MAX, KEY_BYTES_MAX};
use crate::{
    BlockedFilter, Grant, Group, Headers, IdempotencyKey, Interval, Key, MessageId, Name, Payload, SagaId, Status,
    StatusFilter, Time, Token,
};

/// The keyword that [`nulls_count`] adds.
pub const NULLS_COUNT: &str = "x-nulls-count";

/// Marks a field in which `null` has a meaning, or an object of such fields. Elsewhere, an empty field is left out.
pub fn nulls_count(object: &mut Schema) {
    object.insert(NULLS_COUNT.into(), true.into());
}

/// Takes out fields that an object has from a flattened type, but refuses. Spaces separate the names, since
/// an attribute cannot hold an array unless some other crate turns on all of `syn`.
pub(crate) fn without(names: &str) -> impl Fn(&mut Schema) {
    |object| {
        let fields = object.get_mut("properties").and_then(|fields| fields.as_object_mut());
        fields.expect("an object has fields").retain(|name, _| !names.split(' ').any(|refused| refused == name));
    }
}

macro_rules! schemas {
    ($($($value:ident),+ => $schema:tt)*) => {$($(
        impl JsonSchema for $value {
            fn schema_name() -> Cow<'static, str> {
                stringify!($value).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+)*};
}

schemas! {
    Name => {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"}
    Key, Group, SagaId, IdempotencyKey => {
        "type": "string",
        "minLength": 1,
        "maxLength": KEY_BYTES_MAX,
        "description": "1 to 512 bytes of text without control characters.",
    }
    MessageId, Token => {"type": "string", "description": "Opaque, and safe in a URL."}
    Interval => {
        "type": "string",
        "description": "A duration with a unit. A day is 24 hours; months and years are refused.",
        "examples": ["90s", "1h30m", "2 days", "PT10M"],
    }
    Time => {
        "type": "string",
        "format": "date-time",
        "description": "An instant in RFC 3339, with Z or an offset.",
    }
    Payload => {"description": "Any JSON value."}
    Headers => {"type": "object", "additionalProperties": {"type": "string"}, "maxProperties": HEADERS_MAX}
    Grant => {
        "type": "string",
        "pattern": "^(admin|metrics|(send|edit|lease|read|manage|saga|schedule):.+)$",
        "description": "A right. Its pattern is a name or id, with an optional final `*`.",
    }
    StatusFilter => {
        "type": "string",
        "enum": Vec::from_iter([StatusFilter::Pending].into_iter().chain(Status::ALL.map(StatusFilter::Is))),
        "description": "A status, or `pending` for scheduled and ready.",
    }
    BlockedFilter => {"type": "string", "enum": ["true", "false", "creator_forbidden", "queue_full"]}
}
