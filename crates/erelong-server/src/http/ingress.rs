//! One message as raw bytes, with its time and id in HTTP headers.

use axum::extract::{Request, State};
use axum::response::Response;
use erelong::transport::{Arrival, Incoming, Origin, header};
use erelong_core::{Error, Result, SendReply};

use super::body;
use super::call::Call;
use super::endpoint::{self, Shared};
use super::problem::Problem;

/// Stores the one message, and answers with what became of it.
pub async fn store(State(api): Shared, request: Request) -> Result<Response, Problem> {
    let mut share = api.requests.share();
    let parsed = Call::parse(api, request, &mut share, |call| {
        let (queue, mut arrival) = (call.queue()?, arrival(call)?);
        Ok((arrival.passed_over.take(), call.request(arrival.into_command(queue)?)?))
    });
    let (passed_over, request) = parsed.await?;
    let mut reply = SendReply::try_from(endpoint::apply(api, request, &share).await?)?;
    // Only now has the store accepted the caller.
    if let Some(instant) = passed_over {
        instant.report();
    }
    Ok(body::plain(&reply.messages.pop()))
}

fn arrival(call: &mut Call) -> Result<Arrival> {
    let mut incoming = Incoming::new(call.bytes());
    for (name, value) in call.headers.iter().filter(|(name, _)| header::known(name.as_str()).is_some()) {
        let text = match str::from_utf8(value.as_bytes()) {
            Ok(text) => text.into(),
            // The mapping has a rule for a time that cannot be read.
            Err(_) if header::TIMING.contains(&name.as_str()) => value.as_bytes().escape_ascii().to_string(),
            Err(_) => return Err(Error::invalid("it is not UTF-8; send text").in_field(name)),
        };
        incoming.headers.push((name.as_str().into(), text));
    }
    incoming.map(Origin::Http)
}

/// The name and description of each header that [`store`] reads.
pub fn headers() -> impl Iterator<Item = (&'static str, &'static str)> {
    let timing = header::TIMING.map(|name| (name, "Says when the message is due, and is not stored."));
    // OpenAPI describes the content type with the body.
    let stored = header::STORED.into_iter().filter(|name| *name != header::CONTENT_TYPE);
    timing.into_iter().chain(stored.map(|name| (name, "Is stored with the message.")))
}
