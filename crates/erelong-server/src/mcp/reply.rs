//! Replies that fit in a model's context.

use std::fmt::Display;
use std::str::FromStr;

use erelong_core::{Body, Code, Headers, Message, Payload, Reply, Result, Saga, Schedule};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// The most bytes of one kind of callers' data, such as payloads, in a reply. Its entries share them evenly.
const SHARED_BYTES_MAX: usize = 32 << 10;
/// How much of a shortened value is shown.
const EXCERPT_BYTES: usize = 120;

/// A refusal is a result too, so that the model sees its advice.
pub fn present(outcome: Result<Reply>) -> CallToolResult {
    outcome
        .and_then(success)
        .unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(json!(error).to_string())]))
}

/// How many of a lease's messages to hand over. They are worked on, so none is shortened, and the first always goes.
pub fn fitting(leased: &[Message]) -> usize {
    let mut bytes = 0;
    let fits = |message: &&Message| {
        bytes += serde_json::to_vec(message).map_or(0, |json| json.len());
        bytes <= 2 * SHARED_BYTES_MAX
    };
    leased.iter().take_while(fits).count().max(1).min(leased.len())
}

fn success(mut reply: Reply) -> Result<CallToolResult> {
    let unshowable = |cause| Code::UnknownOutcome.because(format!("the reply cannot be shown: {cause}"));
    let json = |reply: &Reply| {
        let mut text = Vec::new();
        reply.write_json(&mut text).map(|()| text).map_err(unshowable)
    };
    let whole = matches!(reply, Reply::Leased(_)).then(|| json(&reply)).transpose()?;
    shorten(&mut reply);
    let short = json(&reply)?;
    let value = serde_json::from_slice(&short).map_err(unshowable)?;
    // The text keeps each payload as it was sent, which the parsed form cannot.
    let mut result =
        CallToolResult::success(vec![ContentBlock::text(String::from_utf8_lossy(&whole.unwrap_or(short)))]);
    result.structured_content = Some(value);
    Ok(result)
}

fn shorten(reply: &mut Reply) {
    match reply {
        Reply::Message(one) => share(std::slice::from_mut(one), shorten_message),
        Reply::Messages(page) => share(&mut page.messages, shorten_message),
        Reply::Leased(leased) => {
            leased.messages.iter_mut().flat_map(|it| &mut it.payload).for_each(|it| shorten_payload(it, usize::MAX));
        }
        Reply::Settled(settled) => share(&mut settled.stale, shorten_text),
        Reply::Saga(one) => share(std::slice::from_mut(one), shorten_saga),
        Reply::Sagas(page) => share(&mut page.sagas, shorten_saga),
        Reply::Schedule(one) => share(std::slice::from_mut(one), shorten_schedule),
        Reply::Schedules(page) => share(&mut page.schedules, shorten_schedule),
        _ => {}
    }
}

fn share<T>(entries: &mut [T], shorten: fn(&mut T, usize)) {
    let bytes_max = SHARED_BYTES_MAX / entries.len().max(1);
    entries.iter_mut().for_each(|entry| shorten(entry, bytes_max));
}

fn shorten_message(message: &mut Message, bytes_max: usize) {
    if let Some(payload) = &mut message.payload {
        shorten_payload(payload, bytes_max);
    }
    shorten_headers(&mut message.headers, bytes_max);
    message.last_error.iter_mut().for_each(|error| shorten_text(error, bytes_max));
    message.key.iter_mut().for_each(|key| shorten_text(key, bytes_max));
    message.group.iter_mut().for_each(|group| shorten_text(group, bytes_max));
}

fn shorten_saga(saga: &mut Saga, bytes_max: usize) {
    shorten_payload(&mut saga.state, bytes_max);
    if let Some(timeout) = &mut saga.timeout {
        shorten_body(&mut timeout.message.body, bytes_max);
    }
}

fn shorten_schedule(schedule: &mut Schedule, bytes_max: usize) {
    shorten_body(&mut schedule.definition.message.body, bytes_max);
}

fn shorten_body(body: &mut Body, bytes_max: usize) {
    shorten_payload(&mut body.payload, bytes_max);
    shorten_headers(&mut body.headers, bytes_max);
    body.group.iter_mut().for_each(|group| shorten_text(group, bytes_max));
}

fn shorten_payload(payload: &mut Payload, bytes_max: usize) {
    // Some JSON, such as the very deep, has no parsed form. The brackets stand for the reply around it.
    let parses = || serde_json::from_slice::<Value>(&[b"[[[[", payload.as_bytes(), b"]]]]"].concat()).is_ok();
    if payload.wire_bytes() > bytes_max || payload.is_json() && !parses() {
        *payload = Payload::encode(&note(payload.as_bytes())).expect("text is JSON");
    }
}

fn shorten_headers(headers: &mut Headers, bytes_max: usize) {
    if headers.bytes() > bytes_max {
        *headers = Headers::from_iter([("shortened", note(json!(headers).to_string().as_bytes()))]);
    }
}

fn shorten_text<T: Display + FromStr>(value: &mut T, bytes_max: usize) {
    let text = value.to_string();
    if text.len() > bytes_max
        && let Ok(short) = note(text.as_bytes()).parse()
    {
        *value = short;
    }
}

fn note(whole: &[u8]) -> String {
    let excerpt = String::from_utf8_lossy(&whole[..whole.len().min(EXCERPT_BYTES)]);
    format!("[shortened for this reply; the stored value has {} bytes and starts:] {excerpt}", whole.len())
}
