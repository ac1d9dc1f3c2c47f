//! Metrics and spans pushed by OTLP.

use opentelemetry_proto::tonic::metrics::v1::ResourceMetrics;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value;
use serde_json::json;

use super::collector::{Collector, attribute, hex};
use crate::steps::{MESSAGES, one, text};
use crate::support::{Client, Server, wait_for};

const TRACE: &str = "5e1f00d2c0ffee0123456789abcdef01";

/// A message whose sender's span has an id of sixteen `digit`s.
fn traced(digit: char, flags: &str) -> serde_json::Value {
    let traceparent = format!("00-{TRACE}-{}-{flags}", digit.to_string().repeat(16));
    json!({"payload": 1, "headers": {"traceparent": traceparent, "tracestate": "shop=7"}})
}

/// The value of a gauge or sum, or the count of a histogram, at the point that has this attribute.
fn value(export: &ResourceMetrics, name: &str, [key, wanted]: [&str; 2]) -> Option<i64> {
    let metric = export.scope_metrics[0].metrics.iter().find(|metric| metric.name == name)?;
    let is_wanted = |attributes: &[_]| attribute(attributes, key).as_deref() == Some(wanted);
    let points = match metric.data.as_ref()? {
        Data::Gauge(gauge) => &gauge.data_points,
        Data::Sum(sum) => &sum.data_points,
        Data::Histogram(it) => return Some(it.data_points.iter().find(|it| is_wanted(&it.attributes))?.count as i64),
        _ => return None,
    };
    match points.iter().find(|point| is_wanted(&point.attributes))?.value? {
        Value::AsInt(number) => Some(number),
        Value::AsDouble(_) => None,
    }
}

#[test]
fn metrics_are_pushed_under_the_prefix_with_the_headers_and_resource_that_the_variables_give() {
    let collector = Collector::start();
    let launch = collector.launch().config("[metrics]\nprefix = \"litebus\"").env("OTEL_TRACES_EXPORTER", "none");
    let launch = launch.env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=mail").env("OTEL_RESOURCE_ATTRIBUTES", "zone=b");
    let mut server = launch.start();
    let client = server.client();
    client.send(traced('1', "01"));
    client.send(r#"{"payload": 1, "after": "1h"}"#);
    client.lease();

    let export = wait_for("an export of the lease", || {
        collector.metrics().filter(|export| {
            let depth = |status| value(export, "litebus.inbox.queue.depth", ["litebus.inbox.status", status]);
            let of_queue = |name| value(export, &format!("litebus.inbox.{name}"), ["queue", "q"]);
            [depth("pending"), depth("leased"), of_queue("processor.leases_acquired"), of_queue("lateness")]
                == [Some(1); 4]
        })
    });
    let resource = export.resource.unwrap().attributes;
    assert_eq!(["service.name", "zone"].map(|key| attribute(&resource, key).unwrap()), ["erelong", "b"]);
    assert!(attribute(&resource, "service.instance.id").is_some());
    assert_eq!(client.scrape().value("litebus_inbox_processor_leases_acquired_total"), 1.0);

    assert!(server.stop().success());
    assert!(
        collector.received.lock().iter().all(|(uri, headers, _)| uri == "/v1/metrics" && headers["x-team"] == "mail")
    );
}

#[test]
fn a_stop_exports_what_is_left() {
    let collector = Collector::start();
    let mut server = collector.launch().env("OTEL_METRIC_EXPORT_INTERVAL", "3600000").start();
    server.client().send(r#"{"payload": 1, "after": "1h"}"#);

    // A stop does not wait long for the collector, so on a loaded machine it may take several.
    wait_for("a stop that exports", || {
        assert!(server.stop().success());
        let scheduled = collector.metrics().and_then(|it| value(&it, "erelong.inbox.queue.scheduled", ["queue", "q"]));
        if scheduled.is_none() {
            server.restart();
        }
        scheduled.filter(|&scheduled| scheduled == 1)
    });
}

#[test]
fn a_send_and_a_lease_join_the_trace_of_each_message() {
    let collector = Collector::start();
    let server = collector.launch().env("OTEL_METRICS_EXPORTER", "none").start();
    let client = server.client();
    Client::new(server.address())
        .with_key("wrong")
        .post(MESSAGES, one(traced('9', "01")))
        .problem(401, "unauthenticated");
    client.post(MESSAGES, json!({"messages": [{"payload": 1}, traced('1', "01"), traced('2', "00")]})).ok();
    let mut send = traced('3', "01");
    send["queue"] = "q".into();
    client.post("/v1/commit", json!({"operations": [{"saga": {"id": "order", "revision": 0}}, {"send": send}]})).ok();
    let leased = client.lease();
    assert_eq!(leased[1]["headers"], traced('1', "01")["headers"]);

    let spans = wait_for("the spans", || Some(collector.spans()).filter(|spans| spans.len() >= 4));
    let seen = spans.iter().map(|span| {
        assert_eq!((hex(&span.trace_id).as_str(), span.trace_state.as_str()), (TRACE, "shop=7"));
        assert!(span.start_time_unix_nano <= span.end_time_unix_nano);
        let id = attribute(&span.attributes, "messaging.message.id").unwrap();
        format!("{} {id} under {}", span.name, &hex(&span.parent_span_id)[..1])
    });
    let expected = [("send", 1), ("send", 3), ("lease", 1), ("lease", 3)]
        .map(|(operation, index)| format!("{operation} q {} under {index}", text(&leased[index]["id"])));
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(collector.metrics(), None);
}

#[test]
fn a_message_keeps_its_trace_from_ingress_to_a_webhook() {
    let collector = Collector::start();
    let webhook = format!("{{ url = '{}/hook', secret_env = 'HOOK_SECRET' }}", collector.url);
    let launch = collector.launch().env("HOOK_SECRET", format!("whsec_{}", "A".repeat(32)));
    let server = launch.config(format!("[[outbox]]\nqueue = 'q'\nwebhook = {webhook}")).start();
    let traceparent = text(&traced('1', "01")["headers"]["traceparent"]);

    server.client().with_header("traceparent", &traceparent).post("/v1/queues/q/ingress", "{}").ok();

    let mut spans = wait_for("the spans", || Some(collector.spans()).filter(|spans| spans.len() >= 3));
    spans.sort_by_key(|span| span.name.clone());
    assert_eq!(Vec::from_iter(spans.iter().map(|span| span.name.as_str())), ["lease q", "publish q", "send q"]);
    assert!(spans.iter().all(|span| hex(&span.trace_id) == TRACE && span.parent_span_id == [0x11; 8]));
    assert_eq!(attribute(&spans[1].attributes, "erelong.message.attempt").unwrap(), "1");
    let received = collector.received.lock();
    assert_eq!(received.iter().find(|(uri, ..)| uri == "/hook").unwrap().1["traceparent"], traceparent);
}

#[test]
fn nothing_is_pushed_when_the_sdk_is_disabled() {
    let collector = Collector::start();
    let mut server = collector.launch().env("OTEL_SDK_DISABLED", "true").start();
    server.client().send(traced('1', "01"));
    assert_eq!(server.client().scrape().value("erelong_store_ready"), 1.0);

    assert!(server.stop().success());
    assert_eq!(collector.received.lock().len(), 0);
}

#[test]
fn settings_under_which_nothing_would_arrive_stop_the_server() {
    let collector = Collector::start();
    let refusal = collector.launch().env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").refused();
    assert!(refusal.contains("OTEL_EXPORTER_OTLP_PROTOCOL") && refusal.contains("use http/protobuf"), "{refusal}");

    let schemeless = collector.url.replace("http://", "me:hunter2@");
    let refusal = Server::launch().env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", schemeless).refused();
    assert!(refusal.contains("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is not a URL") && !refusal.contains("hunter2"));
}
