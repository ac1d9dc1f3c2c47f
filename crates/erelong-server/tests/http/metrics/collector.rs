//! An OTLP receiver on loopback, which decodes what it gets with the protocol's own definitions.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::metrics::v1::ResourceMetrics;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::{Launch, Server};

pub struct Collector {
    pub url: String,
    pub received: Arc<Mutex<Vec<(Uri, HeaderMap, Bytes)>>>,
    _runtime: Runtime,
}

impl Collector {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, received) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let kept = Arc::clone(&received);
        let keep =
            move |uri: Uri, headers: HeaderMap, body: Bytes| async move { kept.lock().push((uri, headers, body)) };
        runtime.spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
        Self { url, received, _runtime: runtime }
    }

    /// A server that exports here, and often.
    pub fn launch(&self) -> Launch {
        let launch = Server::launch().manual_clock().env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("no_proxy", "*");
        launch.env("OTEL_METRIC_EXPORT_INTERVAL", "100").env("OTEL_BSP_SCHEDULE_DELAY", "20")
    }

    fn decoded<T: Message + Default>(&self, path: &str) -> Vec<T> {
        let received = self.received.lock();
        received.iter().filter(|(uri, ..)| uri == path).map(|(.., body)| T::decode(&body[..]).unwrap()).collect()
    }

    /// The latest export.
    pub fn metrics(&self) -> Option<ResourceMetrics> {
        self.decoded::<ExportMetricsServiceRequest>("/v1/metrics").pop()?.resource_metrics.pop()
    }

    pub fn spans(&self) -> Vec<Span> {
        let resources =
            self.decoded::<ExportTraceServiceRequest>("/v1/traces").into_iter().flat_map(|it| it.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }
}

/// The text or whole number under `key`.
pub fn attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    match attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value? {
        Value::StringValue(text) => Some(text),
        Value::IntValue(number) => Some(number.to_string()),
        _ => None,
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
