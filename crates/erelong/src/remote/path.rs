//! The path and query that name each thing on a server.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{Horizon, Name, Paging, SagaFilter, SagaId, Selector, Target};

pub fn queue(queue: &Name, rest: &str) -> String {
    ["/v1/queues/", queue.as_str(), rest].concat()
}

pub fn message(queue: &Name, target: &Target) -> String {
    match target {
        Target::Id(id) => format!("/v1/queues/{queue}/messages/{id}"),
        Target::Key(key) => format!("/v1/queues/{queue}/keys/{}", utf8_percent_encode(key.as_str(), NON_ALPHANUMERIC)),
    }
}

pub fn principal(name: &Name, rest: &str) -> String {
    format!("/v1/principals/{name}{rest}")
}

pub fn schedule(name: &Name) -> String {
    format!("/v1/schedules/{name}")
}

pub fn saga(id: &SagaId) -> String {
    format!("/v1/sagas/{}", utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC))
}

pub fn forecast(name: &Name, Horizon { from, step, steps }: &Horizon) -> String {
    let given = [("step", step.to_string()), ("steps", steps.to_string())];
    with_query(&queue(name, "/forecast"), given.into_iter().chain(optional("from", *from)))
}

/// One page of the list at `path`.
pub fn page(path: &str, paging: &Paging) -> String {
    with_query(path, paged(paging))
}

pub fn overview(prefix: Option<&Name>, paging: &Paging) -> String {
    with_query("/v1/overview", paged(paging).chain(optional("prefix", prefix)))
}

pub fn sagas(SagaFilter { phase, blocked }: SagaFilter, paging: &Paging) -> String {
    with_query("/v1/sagas", paged(paging).chain(optional("phase", phase)).chain(optional("blocked", blocked)))
}

/// The parameters come from the selector's JSON, so that a new condition cannot be left out.
pub fn messages(name: &Name, selector: &Selector, paging: &Paging) -> String {
    let Ok(Value::Object(conditions)) = serde_json::to_value(selector) else { unreachable!("a selector is an object") };
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        // No id has a comma, so text with one selects nothing.
        Value::Array(ids) => {
            ids.iter().filter_map(Value::as_str).filter(|id| !id.contains(',')).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    };
    let conditions = conditions.iter().map(|(name, value)| (name.as_str(), text(value)));
    with_query(&queue(name, "/messages"), paged(paging).chain(conditions))
}

type Parameter<'a> = (&'a str, String);

fn paged(paging: &Paging) -> impl Iterator<Item = Parameter<'_>> {
    [("limit", paging.limit.to_string())].into_iter().chain(optional("cursor", paging.cursor.as_ref()))
}

fn optional(name: &str, value: Option<impl ToString>) -> Option<Parameter<'_>> {
    value.map(|value| (name, value.to_string()))
}

fn with_query<'a>(path: &str, parameters: impl Iterator<Item = Parameter<'a>>) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish())
}
