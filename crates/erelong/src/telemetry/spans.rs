//! Spans that join the trace in a message's own `traceparent` header. A message without one gets none.

use std::sync::OnceLock;
use std::time::SystemTime;

use erelong_core::Request;
use opentelemetry::global::BoxedTracer;
use opentelemetry::trace::{
    Span, SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, Tracer,
};
use opentelemetry::{Context, KeyValue};

use super::names;
use crate::transport::PublishError;
use crate::transport::header::{TRACEPARENT, TRACESTATE};
use crate::{
    Code, Command, Delivery, Error, Headers, MessageId, Name, NewMessage, Operation, OperationResult, Reply, Result,
    Store,
};

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

/// From now on, makes a span whenever this process stores, leases or publishes a message that has a `traceparent`.
/// Until it is called, no header is looked at. A process can call it once.
pub fn trace_with(tracer: impl Tracer<Span: Send + Sync + 'static> + Send + Sync + 'static) -> Result<()> {
    let tracer = BoxedTracer::new(Box::new(tracer));
    TRACER.set(tracer).map_err(|_| Error::invalid("this process has a tracer already; call trace_with once"))
}

pub(crate) fn is_on() -> bool {
    TRACER.get().is_some()
}

/// One operation on one message, under way.
struct Traced {
    parent: SpanContext,
    operation: &'static str,
    queue: Name,
    started: SystemTime,
    attempt: Option<u32>,
}

impl Traced {
    /// `None` if tracing is off or the message is in no trace.
    fn start(operation: &'static str, queue: &Name, headers: &Headers, attempt: Option<u32>) -> Option<Self> {
        let parent = TRACER.get().and_then(|_| parent_in(headers))?;
        Some(Self { parent, operation, queue: queue.clone(), started: SystemTime::now(), attempt })
    }

    fn end(self, id: Option<MessageId>, failure: Option<&str>) {
        let Self { parent, operation, queue, started, attempt } = self;
        let Some(tracer) = TRACER.get() else { return };
        let mut attributes = vec![
            KeyValue::new(names::MESSAGING_SYSTEM, "erelong"),
            KeyValue::new(names::MESSAGING_OPERATION, operation),
            KeyValue::new(names::MESSAGING_DESTINATION, queue.to_string()),
        ];
        attributes.extend(id.map(|id| KeyValue::new(names::MESSAGING_MESSAGE_ID, id.to_string())));
        attributes.extend(attempt.map(|attempt| KeyValue::new(names::ATTEMPT, i64::from(attempt))));
        let mut span = SpanBuilder::from_name(format!("{operation} {queue}"))
            .with_kind(if operation == names::LEASE { SpanKind::Consumer } else { SpanKind::Producer })
            .with_start_time(started)
            .with_attributes(attributes)
            .start_with_context(tracer, &Context::new().with_remote_span_context(parent));
        failure.inspect(|failure| span.set_status(Status::error(failure.to_string())));
        span.end();
    }
}

/// The traced messages of a batch that is being published, each with its place in the batch.
pub(crate) struct Publishing(Vec<(usize, MessageId, Traced)>);

impl Publishing {
    pub fn start<T>(queue: &Name, batch: &[Delivery<T>]) -> Self {
        let traced = batch.iter().take_while(|_| is_on()).enumerate().filter_map(|(index, message)| {
            Some((index, message.id, Traced::start(names::PUBLISH, queue, &message.headers, Some(message.attempts))?))
        });
        Self(traced.collect())
    }

    /// A failure's own text stays out, since it may quote the destination's reply.
    pub fn end(self, results: &[Result<(), PublishError>]) {
        for (index, id, traced) in self.0 {
            let failure = match results.get(index) {
                Some(Ok(())) => None,
                Some(Err(PublishError::Outage(_))) => Some("the destination is unreachable"),
                Some(Err(PublishError::Failed(_))) | None => Some("the destination did not confirm it"),
            };
            traced.end(Some(id), failure);
        }
    }
}

/// Executes `request`, with a span for each traced message that it sends or leases.
pub(crate) async fn execute(store: &dyn Store, request: Request) -> Result<Reply> {
    let (started, sends) = (SystemTime::now(), sends_in(request.command()));
    let outcome = store.execute(request).await;
    for (index, traced) in sends {
        match &outcome {
            Ok(reply) => traced.end(id_of_sent(reply, index), None),
            // Whoever may not send must not be able to fill the operator's traces either.
            Err(error) if matches!(error.code, Code::Unauthenticated | Code::Forbidden) => {}
            // The detail may quote a key.
            Err(error) => traced.end(None, Some(&format!("{:?}", error.code))),
        }
    }
    if let Ok(Reply::Leased(leased)) = &outcome {
        for message in &leased.messages {
            if let Some(traced) = Traced::start(names::LEASE, &message.queue, &message.headers, Some(message.attempts))
            {
                // The wait before the message was due is no part of its trace.
                let due = SystemTime::from(message.visible_after.unwrap_or(message.created_at).max(message.created_at));
                Traced { started: due.max(started).min(traced.started), ..traced }.end(Some(message.id), None);
            }
        }
    }
    outcome
}

/// The traced messages that `command` sends, each with its place in the reply.
fn sends_in(command: &Command) -> Vec<(usize, Traced)> {
    let start = |index, queue, message: &NewMessage| {
        Some((index, Traced::start(names::SEND, queue, &message.body.headers, None)?))
    };
    match command {
        Command::Send { queue, request } | Command::Ingest { queue, request, .. } => {
            request.messages.iter().enumerate().filter_map(|(index, message)| start(index, queue, message)).collect()
        }
        Command::Commit(request) => {
            let sends = request.operations.iter().enumerate().filter_map(|(index, operation)| match operation {
                Operation::Send { queue, message } => start(index, queue, message),
                _ => None,
            });
            sends.collect()
        }
        _ => Vec::new(),
    }
}

fn id_of_sent(reply: &Reply, index: usize) -> Option<MessageId> {
    let sent = match reply {
        Reply::Sent(reply) => reply.messages.get(index),
        Reply::Committed(committed) => match committed.results.get(index)? {
            OperationResult::Sent(reply) => reply.messages.first(),
            _ => None,
        },
        _ => None,
    };
    sent.map(|sent| sent.id)
}

/// Reads the W3C trace context. The SDK has a parser, but a library depends only on the API.
fn parent_in(headers: &Headers) -> Option<SpanContext> {
    let header = |wanted| headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, it)| it.trim());
    let mut fields = header(TRACEPARENT)?.split('-');
    let mut hex = |length| {
        fields.next().filter(|it| it.len() == length && it.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f')))
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    // Later versions may add fields.
    if version == "ff" || (version == "00" && fields.next().is_some()) {
        return None;
    }
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
    let state = header(TRACESTATE).and_then(|state| state.parse().ok()).unwrap_or_default();
    let parent = SpanContext::new(TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?, flags, true, state);
    parent.is_valid().then_some(parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "5e1f00d2c0ffee0123456789abcdef01";
    const SPAN: &str = "0badcafe12345678";

    #[test]
    fn the_trace_context_is_read_whatever_the_case_of_its_headers() {
        let headers = [("TraceParent", format!("00-{TRACE}-{SPAN}-03")), ("TRACESTATE", "shop=7".into())];
        let parent = parent_in(&headers.into_iter().collect()).unwrap();
        assert_eq!([parent.trace_id().to_string(), parent.span_id().to_string()], [TRACE, SPAN]);
        assert_eq!((parent.is_sampled(), parent.trace_state().get("shop")), (true, Some("7")));
    }

    #[test]
    fn a_malformed_traceparent_joins_no_trace() {
        let parent = |text: String| parent_in(&[("traceparent", text)].into_iter().collect());
        assert!(!parent(format!("01-{TRACE}-{SPAN}-00-more")).unwrap().is_sampled());
        for text in [
            format!("00-{TRACE}-{SPAN}"),
            format!("00-{TRACE}-{SPAN}-01-more"),
            format!("ff-{TRACE}-{SPAN}-01"),
            format!("00-{}-{SPAN}-01", TRACE.to_uppercase()),
            format!("00-{}-{SPAN}-01", &TRACE[1..]),
            format!("00-{:032}-{SPAN}-01", 0),
            format!("00-{TRACE}-{:016}-01", 0),
        ] {
            assert_eq!(parent(text.clone()), None, "{text}");
        }
    }
}
