//! A tool, whose schemas and whose reading of arguments come from the same types.

use std::sync::Arc;

use erelong_core::{Command, Error, IdempotencyKey, Query, Result, json, quote};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::integers;
use crate::schema;

/// What a call asks of the store.
pub enum Action {
    Read(Query),
    Write(Command, Option<IdempotencyKey>),
}

/// Some of a tool's arguments.
pub trait Arguments: DeserializeOwned + JsonSchema + 'static {}

impl<T: DeserializeOwned + JsonSchema + 'static> Arguments for T {}

#[derive(Deserialize, JsonSchema)]
struct Repeatable {
    /// Any text of your own. For an hour, the same call with the same text has no second effect.
    idempotency_key: Option<IdempotencyKey>,
}

pub struct Tool {
    pub listing: rmcp::model::Tool,
    read: Box<dyn Fn(JsonObject) -> Result<Action> + Send + Sync>,
}

impl Tool {
    /// A tool that takes the fields of `A` and `B`, and answers with an `R`.
    pub fn read<A: Arguments, B: Arguments, R: JsonSchema>(
        name: &'static str,
        description: &'static str,
        query: fn(A, B) -> Result<Query>,
    ) -> Self {
        let parts = [schema::standalone::<A>(), schema::standalone::<B>()];
        let hints = ToolAnnotations::new().read_only(true);
        let listing = listing(name, description, &parts, schema::standalone::<R>(), hints);
        let read =
            move |given: JsonObject| Ok(Action::Read(query(take(&parts[0], &given)?, take(&parts[1], &given)?)?));
        Self { listing, read: Box::new(read) }
    }

    /// Like [`read`](Self::read), for a write. Each can remove or overwrite something.
    pub fn write<A: Arguments, B: Arguments, R: JsonSchema>(
        name: &'static str,
        description: &'static str,
        command: fn(A, B) -> Result<Command>,
    ) -> Self {
        let parts = [schema::standalone::<A>(), schema::standalone::<B>(), schema::standalone::<Repeatable>()];
        let hints = ToolAnnotations::new().read_only(false).destructive(true);
        let listing = listing(name, description, &parts, schema::standalone::<R>(), hints);
        let read = move |given: JsonObject| {
            let Repeatable { idempotency_key } = take(&parts[2], &given)?;
            Ok(Action::Write(command(take(&parts[0], &given)?, take(&parts[1], &given)?)?, idempotency_key))
        };
        Self { listing, read: Box::new(read) }
    }

    /// Reads a call's arguments, as strictly as an HTTP request's.
    pub fn action(&self, given: JsonObject) -> Result<Action> {
        let known = Vec::from_iter(schema::fields(&self.listing.input_schema).map(|(name, _)| name.as_str()));
        for (name, value) in &given {
            if !known.contains(&name.as_str()) {
                let detail = format!("unknown argument {}; this tool takes {}", quote(name), known.join(", "));
                return Err(Error::invalid(detail));
            }
            if integers::has_mark(value) {
                let detail = "a whole number of more than 64 bits would lose digits here; write it as a string";
                return Err(Error::invalid(detail).in_field(name));
            }
        }
        (self.read)(given)
    }
}

fn listing(
    name: &'static str,
    description: &'static str,
    parts: &[JsonObject],
    output: JsonObject,
    hints: ToolAnnotations,
) -> rmcp::model::Tool {
    let fields = parts.iter().flat_map(schema::fields).map(|(name, field)| (name.clone(), field.clone()));
    let required = parts.iter().filter_map(|part| part.get("required")?.as_array()).flatten().cloned();
    let input = JsonObject::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), Value::Object(fields.collect())),
        ("required".into(), required.collect()),
        ("additionalProperties".into(), false.into()),
    ]);
    rmcp::model::Tool::new(name, description, input)
        .with_raw_output_schema(Arc::new(output))
        .with_annotations(hints.open_world(false))
}

/// Reads a `T` from those arguments that its schema names.
fn take<T: DeserializeOwned>(part: &JsonObject, given: &JsonObject) -> Result<T> {
    let own = schema::fields(part).filter_map(|(name, _)| Some((name.clone(), given.get(name)?.clone())));
    json::parse(Value::Object(own.collect()).to_string().as_bytes()).map_err(|mut error| {
        // A position would be in text that the caller never saw.
        error.detail.truncate(error.detail.rfind(" at line 1 column ").unwrap_or(error.detail.len()));
        error
    })
}
