//! Bodies in and out, within the budgets.

use std::future::poll_fn;
use std::pin::Pin;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::{IntoResponse, Response};
use erelong_core::limits::REQUEST_BYTES_MAX;
use erelong_core::{Caller, Code, Error, Message, Reply, Result};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use serde::Serialize;

use super::Api;
use super::budget::{SMALL_BYTES_MAX, Share};
use super::pace::Pace;
use super::problem::Problem;

/// Reads a request's body. `share` pays for a large one, which only a known caller may send.
pub async fn read(api: &Api, caller: Caller, mut body: Body, share: &mut Share) -> Result<Bytes, Problem> {
    let declared = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let mut authenticated = false;
    if let Some(declared) = declared.filter(|&bytes| bytes > SMALL_BYTES_MAX) {
        // Before the first read, which tells a client that waits for `100 Continue` to go ahead.
        check_size(declared)?;
        api.store.recognize(caller).await?;
        authenticated = true;
    }

    let mut pace = Pace::new(api.limits.client_timeout);
    let mut buffer = Vec::new();
    while let Some(chunk) = next_chunk(&mut body, &mut pace).await? {
        let length = buffer.len() + chunk.len();
        if length <= SMALL_BYTES_MAX && declared == Some(chunk.len()) {
            return Ok(chunk);
        }
        check_size(length)?;
        if length > SMALL_BYTES_MAX && length > buffer.capacity() {
            if !authenticated {
                api.store.recognize(caller).await?;
                authenticated = true;
            }
            // Room follows what has arrived. A declared length costs a client nothing, so it reserves nothing.
            let capacity = (4 * length).min(declared.unwrap_or(REQUEST_BYTES_MAX));
            share.grow_to(capacity)?;
            buffer.reserve_exact(capacity - buffer.len());
        }
        buffer.extend_from_slice(&chunk);
    }
    Ok(buffer.into())
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > REQUEST_BYTES_MAX {
        let detail = format!("the request is over the limit of {REQUEST_BYTES_MAX} bytes; use several calls");
        return Err(Code::TooLarge.because(detail));
    }
    Ok(())
}

async fn next_chunk(body: &mut Body, pace: &mut Pace) -> Result<Option<Bytes>, Problem> {
    if body.is_end_stream() {
        return Ok(None);
    }
    let frame = poll_fn(|context| {
        let poll = Pin::new(&mut *body).poll_frame(context);
        pace.watch(context, poll)
    });
    let frame = frame.await.map_err(|_| {
        let error = Code::Unavailable.because("the body arrived too slowly, and nothing was applied; send it again");
        Problem::from(error).with_status(StatusCode::REQUEST_TIMEOUT)
    })?;
    let frame = frame.transpose().map_err(|_| {
        Error::invalid("the body ended early or its chunks are malformed; check `Content-Length` and send it again")
    })?;
    // Trailers carry nothing that the API reads.
    let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
    pace.advance(chunk.as_ref().map_or(0, Bytes::len));
    Ok(chunk)
}

/// The response to a write, which has happened and so is told whatever the budget says.
pub fn written(api: &'static Api, reply: &Reply) -> Result<Response> {
    respond(api, reply, |share, bytes| {
        share.overdraw_to(bytes);
        Ok(())
    })
}

/// The response to a lease, unless the budget is spent. Many that waited may be answered at one instant.
pub fn leased(api: &'static Api, reply: &Reply) -> Result<Response> {
    respond(api, reply, Share::stretch_to)
}

/// The response to a read, if the budget has room for it.
pub fn found(api: &'static Api, reply: &Reply) -> Result<Response> {
    respond(api, reply, Share::grow_to)
}

fn respond(api: &'static Api, reply: &Reply, pay: fn(&mut Share, usize) -> Result<()>) -> Result<Response> {
    let mut bytes = Vec::with_capacity(expected_bytes(reply));
    reply.write_json(&mut bytes).map_err(|cause| {
        tracing::error!(%cause, "a reply could not be written as JSON");
        Code::UnknownOutcome.because(format!("the reply could not be written as JSON: {cause}"))
    })?;
    paid_for(api, bytes, pay).map(json)
}

/// The response to a scrape, unless the budget is spent. It may be larger than the whole budget.
pub fn prometheus(api: &'static Api, text: Vec<u8>) -> Result<Response> {
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((headers, paid_for(api, text, Share::stretch_to)?).into_response())
}

fn paid_for(api: &'static Api, bytes: Vec<u8>, pay: fn(&mut Share, usize) -> Result<()>) -> Result<Bytes> {
    if bytes.len() <= SMALL_BYTES_MAX {
        return Ok(bytes.into());
    }
    let mut share = api.replies.share();
    pay(&mut share, bytes.len())?;
    Ok(Bytes::from_owner(PaidFor { bytes, _share: share }))
}

/// Enough for most replies to be written without growing their buffer.
fn expected_bytes(reply: &Reply) -> usize {
    let message = |message: &Message| {
        let payload = message.payload.as_ref().map_or(0, |payload| payload.wire_bytes());
        320 + message.queue.as_str().len() + payload + message.headers.bytes()
    };
    match reply {
        Reply::Sent(sent) => 16 + 96 * sent.messages.len(),
        Reply::Leased(leased) => 16 + leased.messages.iter().map(message).sum::<usize>(),
        Reply::Messages(page) => 64 + page.messages.iter().map(message).sum::<usize>(),
        Reply::Message(one) => message(one),
        _ => 128,
    }
}

/// A reply that holds its share until the client has taken the last byte.
struct PaidFor {
    bytes: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for PaidFor {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A 200 with a small value that holds no caller's JSON.
pub fn plain(value: &impl Serialize) -> Response {
    json(serde_json::to_vec(value).expect("plain data has a JSON form"))
}

/// A 200 with this JSON.
pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}
