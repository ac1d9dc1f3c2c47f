//! A route and its description, in one value, so that the router and the OpenAPI file cannot disagree.

use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use erelong_core::{Code, Command, Query, Result};
use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::call::Call;
use super::{Api, endpoint};
use crate::schema;

/// Makes a reference to a type's schema.
pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// What a request or a reply carries.
#[derive(Clone, Copy)]
pub enum Content {
    Json(SchemaOf),
    /// Anything of this media type.
    Raw(&'static str),
}

impl Content {
    pub fn json<T: JsonSchema>() -> Self {
        Self::Json(SchemaGenerator::subschema_for::<T>)
    }
}

/// What callers are told of a route.
pub struct About {
    pub method: Method,
    pub path: &'static str,
    /// The name of its function in a generated client.
    pub id: &'static str,
    pub summary: &'static str,
    /// The grant that it needs, in words.
    pub grant: Option<&'static str>,
    pub needs_key: bool,
    /// Whether it takes an idempotency key.
    pub is_repeatable: bool,
    /// Objects whose fields are its query parameters.
    pub query: Vec<fn() -> Map<String, Value>>,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: Option<Content>,
    /// The errors that it has beside those of every route.
    pub errors: &'static [Code],
}

pub struct Route {
    pub about: About,
    pub reply: Content,
    pub handler: MethodRouter<&'static Api>,
}

impl Route {
    /// Says that this write takes no notice of an idempotency key.
    pub fn unrepeatable(mut self) -> Self {
        self.about.is_repeatable = false;
        self
    }
}

/// Starts a route from a line such as `GET /v1/clock`.
pub fn route(line: &'static str, id: &'static str, summary: &'static str) -> About {
    let (method, path) = line.split_once(' ').expect("a route is a method and a path");
    About {
        method: method.parse().expect("a route starts with its method"),
        path,
        id,
        summary,
        grant: None,
        needs_key: true,
        is_repeatable: false,
        query: Vec::new(),
        headers: Vec::new(),
        body: None,
        errors: &[],
    }
}

impl About {
    pub fn needs(self, grant: &'static str) -> Self {
        Self { grant: Some(grant), ..self }
    }

    pub fn without_key(self) -> Self {
        Self { needs_key: false, ..self }
    }

    /// Takes an idempotency key.
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    /// Takes the fields of `T` in its query.
    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.query.push(schema::standalone::<T>);
        self
    }

    /// Takes these headers, each with its description.
    pub fn headers(self, headers: impl Iterator<Item = (&'static str, &'static str)>) -> Self {
        Self { headers: headers.collect(), ..self }
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some(Content::json::<T>()), ..self }
    }

    pub fn raw_body(self) -> Self {
        Self { body: Some(Content::Raw("application/octet-stream")), ..self }
    }

    pub fn errors(self, errors: &'static [Code]) -> Self {
        Self { errors, ..self }
    }

    /// Answers with the `R` that the store reads for the query.
    pub fn read<R: JsonSchema>(self, query: fn(&mut Call) -> Result<Query>) -> Route {
        self.handle(Content::json::<R>(), move |api, request| endpoint::read(api, request, query))
    }

    /// Answers with the `R` that the store replies to the command.
    pub fn write<R: JsonSchema>(self, command: fn(&mut Call) -> Result<Command>) -> Route {
        self.repeatable().handle(Content::json::<R>(), move |api, request| endpoint::write(api, request, command))
    }

    pub fn handle<T: 'static>(self, reply: Content, handler: impl Handler<T, &'static Api>) -> Route {
        let method = MethodFilter::try_from(self.method.clone()).expect("a route has a common method");
        Route { about: self, reply, handler: on(method, handler) }
    }
}
