//! One message as raw bytes, with its time and id in HTTP headers.

use axum::response::Response;
use erelong::transport::{Incoming, Origin, header};
use erelong_core::{Command, Error, Reply, Result, SendReply};

use super::body;
use super::call::Call;

pub fn command(call: &mut Call) -> Result<Command> {
    let queue = call.queue()?;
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
    let mut arrival = incoming.map(Origin::Http)?;
    call.passed_over = arrival.passed_over.take();
    arrival.into_command(queue)
}

/// The name and description of each header that [`command`] reads.
pub fn headers() -> impl Iterator<Item = (&'static str, &'static str)> {
    let timing = header::TIMING.map(|name| (name, "Says when the message is due, and is not stored."));
    // OpenAPI describes the content type with the body.
    let stored = header::STORED.into_iter().filter(|name| *name != header::CONTENT_TYPE);
    timing.into_iter().chain(stored.map(|name| (name, "Is stored with the message.")))
}

/// What became of the one message.
pub fn respond(reply: Reply) -> Result<Response> {
    let sent = SendReply::try_from(reply)?.messages.pop();
    Ok(body::plain(&sent))
}
