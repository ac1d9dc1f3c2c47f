//! `/openapi.json`, made from the routes and the types that they read and write.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::response::Response;
use erelong_core::{Code, IdempotencyKey, Key, MessageId, Name, SagaId};
use http::Uri;
use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::params::Params;
use super::problem::{Document, Problem};
use super::route::{About, Content, Route};
use super::{body, routes};
use crate::schema;

/// An example of each type that a route takes or returns, by the type's name.
const EXAMPLES: &str = include_str!("examples.json");

const INTRODUCTION: &str = "A durable engine for messages that are due later. Success is always 200, and a write is \
    on disk before its reply. A field or query parameter that is unknown or repeated is an error. Errors are RFC 9457 \
    problem documents: branch on `code`, and show `detail` to people.";

pub async fn serve(uri: Uri) -> Result<Response, Problem> {
    static TEXT: LazyLock<String> = LazyLock::new(|| format!("{:#}", document()));
    Params::parse(uri.query())?.finish()?;
    Ok(body::json(TEXT.as_str()))
}

fn document() -> Value {
    let settings = schema::settings().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut types = settings.into_generator();
    let mut paths = json!({});
    for (tag, routes) in routes::by_topic() {
        for route in routes {
            let method = route.about.method.as_str().to_ascii_lowercase();
            paths[route.about.path][method] = operation(tag, &route, &mut types);
        }
    }
    let mut schemas = types.take_definitions(true);
    let examples: Map<String, Value> = serde_json::from_str(EXAMPLES).expect("the examples are JSON");
    for (name, example) in examples {
        schemas[&name]["examples"] = json!([example]);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Erelong", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION},
        "security": [{"key": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    })
}

fn operation(tag: &str, Route { about, reply, .. }: &Route, types: &mut SchemaGenerator) -> Value {
    let mut operation = json!({
        "operationId": about.id,
        "summary": about.summary,
        "tags": [tag],
        "parameters": parameters(about, types),
        "responses": errors(about, types),
    });
    operation["responses"]["200"] = json!({"description": "Success", "content": content(*reply, types)});
    if let Some(body) = about.body {
        operation["requestBody"] = json!({"required": true, "content": content(body, types)});
    }
    if let Some(grant) = about.grant {
        operation["description"] = format!("Needs {grant}.").into();
    }
    if !about.needs_key {
        operation["security"] = json!([]);
    }
    operation
}

fn content(content: Content, types: &mut SchemaGenerator) -> Value {
    match content {
        Content::Json(schema) => json!({"application/json": {"schema": schema(types)}}),
        Content::Raw(media) => json!({media: {"schema": {"type": "string", "format": "binary"}}}),
    }
}

fn parameters(about: &About, types: &mut SchemaGenerator) -> Vec<Value> {
    let mut parameters = Vec::new();
    let segments = Vec::from_iter(about.path.split('/'));
    for [collection, segment] in segments.array_windows() {
        let Some(name) = segment.strip_circumfix('{', '}') else { continue };
        let (schema, example) = match (*collection, name) {
            ("messages", _) => (types.subschema_for::<MessageId>(), "1-00000000"),
            ("sagas", _) => (types.subschema_for::<SagaId>(), "order-42"),
            (_, "key") => (types.subschema_for::<Key>(), "welcome-42"),
            _ => (types.subschema_for::<Name>(), "mail"),
        };
        parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema, "example": example}));
    }
    for (name, description) in &about.headers {
        parameters
            .push(json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}}));
    }
    for object in &about.query {
        for (name, field) in schema::fields(&object()) {
            let mut parameter =
                json!({"name": name, "in": "query", "description": field["description"], "schema": field});
            if field["type"] == "array" {
                parameter["explode"] = false.into();
            }
            parameters.push(parameter);
        }
    }
    if about.is_repeatable {
        let description = "For an hour after a success, the same request under this key gets the first reply.";
        let schema = types.subschema_for::<IdempotencyKey>();
        parameters
            .push(json!({"name": "Idempotency-Key", "in": "header", "description": description, "schema": schema}));
    }
    parameters
}

fn errors(about: &About, types: &mut SchemaGenerator) -> Value {
    let shared = [
        (Code::InvalidRequest, true),
        (Code::Unauthenticated, about.needs_key),
        (Code::Forbidden, about.grant.is_some()),
        // A path with an empty part is no route.
        (Code::NotFound, about.path.contains('{')),
        (Code::TooLarge, about.needs_key),
        (Code::IdempotencyMismatch, about.is_repeatable),
        (Code::Overloaded, true),
        (Code::Unavailable, true),
        (Code::UnknownOutcome, !about.method.is_safe()),
        // A full PostgreSQL refuses even the writes that would make room.
        (Code::StorageFull, !about.method.is_safe()),
    ];
    let mut by_status = BTreeMap::<u16, Vec<Value>>::new();
    for code in shared.into_iter().filter_map(|(code, applies)| applies.then_some(code)).chain(about.errors.to_vec()) {
        by_status.entry(code.status()).or_default().push(json!(code));
    }
    let document = types.subschema_for::<Document>();
    let response = |(status, codes): (u16, Vec<Value>)| {
        let names = Vec::from_iter(codes.iter().filter_map(Value::as_str).map(|code| format!("`{code}`")));
        let schema = json!({"allOf": [document, {"properties": {"code": {"enum": codes}}}]});
        let content = json!({"application/problem+json": {"schema": schema}});
        (status.to_string(), json!({"description": names.join(" or "), "content": content}))
    };
    Value::Object(by_status.into_iter().map(response).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forecast_is_said_to_need_what_a_list_of_messages_needs() {
        let document = document();
        let needs = |path: &str| document["paths"][path]["get"]["description"].clone();
        assert_eq!(needs("/v1/queues/{queue}/forecast"), "Needs `read:` on the queue.");
        assert_eq!(needs("/v1/queues/{queue}/messages"), "Needs `read:` on the queue.");
    }

    #[test]
    fn any_write_may_find_the_store_full() {
        let document = document();
        let settle = &document["paths"]["/v1/queues/{queue}/settle"]["post"];
        assert_eq!(settle["responses"]["507"]["description"], "`storage_full`");
    }

    #[test]
    fn every_body_and_reply_has_an_example() {
        let document = document();
        let operations = document["paths"].as_object().unwrap().values().flat_map(|path| path.as_object().unwrap());
        for (_, operation) in operations {
            for part in [&operation["requestBody"], &operation["responses"]["200"]] {
                let Some(reference) = part["content"]["application/json"]["schema"]["$ref"].as_str() else { continue };
                assert!(document.pointer(&reference[1..]).unwrap()["examples"].is_array(), "{reference}");
            }
        }
    }
}
