//! A request, read whole, for a route to take values from.

use std::mem;
use std::str::FromStr;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use erelong_core::{Caller, Code, Command, Error, IdempotencyKey, MessageId, Name, Result, Target, json};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName};
use serde::de::DeserializeOwned;

use super::budget::Share;
use super::params::{Params, check_encoding};
use super::problem::Problem;
use super::{Api, body};

/// What a route leaves of its query and body is refused.
pub struct Call {
    /// Who the key says it is. The store has not necessarily checked that yet.
    pub caller: Caller,
    pub params: Params,
    pub headers: HeaderMap,
    path: Option<RawPathParams>,
    body: Bytes,
}

impl Call {
    /// Reads `request` and lets `route` make something of it. `share` pays for the body, and so for what is made.
    ///
    /// The store checks the key of a sound request as it applies it. Any other fault is told only to a known caller.
    pub async fn parse<T>(
        api: &Api,
        request: Request,
        share: &mut Share,
        route: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let (mut parts, body) = request.into_parts();
        let caller = caller(&parts.headers).map_err(|error| Problem::from(error).closing(!body.is_end_stream()))?;
        let parsed = async {
            let body = body::read(api, caller, body, share).await.map_err(|problem| problem.closing(true))?;
            check_encoding("path", parts.uri.path())?;
            let path = RawPathParams::from_request_parts(&mut parts, &()).await.ok();
            let params = Params::parse(parts.uri.query())?;
            let mut call = Self { caller, params, headers: mem::take(&mut parts.headers), path, body };
            let made = route(&mut call)?;
            call.finish()?;
            Ok::<T, Problem>(made)
        };
        let problem = match parsed.await {
            Ok(made) => return Ok(made),
            Err(problem) => problem,
        };
        match api.authenticate(caller).await {
            Ok(()) => Err(problem),
            Err(error) => Err(problem.replace(error)),
        }
    }

    fn finish(&self) -> Result<()> {
        self.params.finish()?;
        if !matches!(self.body.trim_ascii(), b"" | b"{}") {
            return Err(Error::invalid("this call takes no body; remove it, and put any options in the query"));
        }
        Ok(())
    }

    fn segment(&self, name: &str) -> Option<&str> {
        self.path.iter().flatten().find_map(|(given, text)| (given == name).then_some(text))
    }

    /// The path's `{name}`.
    pub fn path<T: FromStr<Err = Error>>(&self, name: &str) -> Result<T> {
        let text = self.segment(name).expect("the route's path has this parameter");
        text.parse().map_err(|error: Error| error.in_field(name))
    }

    /// The path's `{queue}`.
    pub fn queue(&self) -> Result<Name> {
        self.path("queue")
    }

    /// The message that the path's `{id}` or `{key}` names.
    pub fn target(&self) -> Result<Target> {
        match self.segment("id") {
            Some(id) => Ok(Target::Id(id.parse().unwrap_or(MessageId::UNISSUED))),
            None => self.path("key").map(Target::Key),
        }
    }

    /// The body, whatever its `Content-Type`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        if self.body.is_empty() {
            return Err(Error::invalid("the body is empty; send a JSON object"));
        }
        json::parse(&mem::take(&mut self.body))
    }

    /// The body, as it came.
    pub fn bytes(&mut self) -> Bytes {
        mem::take(&mut self.body)
    }

    /// The body of a call whose fields are all optional.
    pub fn json_or_default<T: DeserializeOwned + Default>(&mut self) -> Result<T> {
        if self.body.is_empty() { Ok(T::default()) } else { self.json() }
    }

    /// The caller's request for `command`, under the call's idempotency key. A lease takes no notice of that.
    pub fn request(&self, command: Command) -> Result<erelong_core::Request> {
        let key = if matches!(command, Command::Lease { .. }) { None } else { self.idempotency_key()? };
        erelong_core::Request::new(self.caller, command, key.as_ref())
    }

    pub fn idempotency_key(&self) -> Result<Option<IdempotencyKey>> {
        let parse = || {
            let value = only(&self.headers, const { HeaderName::from_static("idempotency-key") })?;
            let text =
                value.map(str::from_utf8).transpose().map_err(|_| Error::invalid("it is not UTF-8; send text"))?;
            text.map(str::parse).transpose()
        };
        parse().map_err(|error: Error| error.in_field("Idempotency-Key"))
    }
}

fn caller(headers: &HeaderMap) -> Result<Caller> {
    const SCHEME: &[u8] = b"Bearer ";
    match only(headers, AUTHORIZATION).ok().flatten().and_then(|value| value.split_at_checked(SCHEME.len())) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case(SCHEME) => Ok(Caller::with_key(key.trim_ascii())),
        _ => Err(Code::Unauthenticated.because("this call needs a key; send one `Authorization: Bearer KEY` header")),
    }
}

/// The value of a header that may be given at most once.
fn only(headers: &HeaderMap, name: HeaderName) -> Result<Option<&[u8]>> {
    let mut values = headers.get_all(name).into_iter();
    match (values.next(), values.next()) {
        (first, None) => Ok(first.map(|value| value.as_bytes())),
        _ => Err(Error::invalid("it is given twice; keep one")),
    }
}
