//! Pushing metrics and spans to a collector, when the standard `OTEL_*` variables ask for it.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use erelong::Erelong;
use erelong::telemetry::{Prefix, trace_with};
use futures_util::future::join;
use http::Uri;
use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{MetricExporter, OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF as PROTOCOL, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::rustls::crypto::ring;

/// How long a stop waits for the collector to take the last of it.
const LAST_EXPORT_MAX: Duration = Duration::from_secs(2);

pub struct Otlp {
    metrics: Option<SdkMeterProvider>,
    traces: Option<SdkTracerProvider>,
}

impl Otlp {
    /// Refuses settings under which nothing would ever arrive.
    pub fn from_environment() -> Result<Self> {
        let (wants_metrics, wants_traces) = (is_wanted("METRICS")?, is_wanted("TRACES")?);
        if !wants_metrics && !wants_traces {
            return Ok(Self { metrics: None, traces: None });
        }
        // The exporters' HTTP client takes the process's default. It is an error only if there is one already.
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is light to build")]
        let _ = ring::default_provider().install_default();
        let (resource, failed) = (resource(), "cannot export by OTLP; check the OTEL_* variables");
        let metrics =
            wants_metrics.then(|| MetricExporter::builder().with_http().build()).transpose().context(failed)?;
        let traces = wants_traces.then(|| SpanExporter::builder().with_http().build()).transpose().context(failed)?;
        tracing::info!(metrics = wants_metrics, traces = wants_traces, "exporting by OTLP");
        Ok(Self {
            metrics: metrics
                .map(|it| super::meter_provider().with_resource(resource.clone()).with_periodic_exporter(it).build()),
            traces: traces
                .map(|it| SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(it).build()),
        })
    }

    pub fn report_on(&self, erelong: &Erelong, prefix: &Prefix) -> Result<()> {
        if let Some(provider) = &self.metrics {
            erelong.report_metrics(&provider.meter_with_scope(super::scope()), prefix)?;
        }
        if let Some(provider) = &self.traces {
            trace_with(provider.tracer_with_scope(super::scope()))?;
        }
        Ok(())
    }

    /// Exports what is left. The store must still be open.
    pub async fn finish(self) {
        let Self { metrics, traces } = self;
        let metrics = spawn_blocking(move || metrics.is_none_or(|provider| provider.shutdown().is_ok()));
        let traces = spawn_blocking(move || traces.is_none_or(|provider| provider.shutdown().is_ok()));
        if !matches!(timeout(LAST_EXPORT_MAX, join(metrics, traces)).await, Ok((Ok(true), Ok(true)))) {
            tracing::warn!("the OTLP collector did not take the last metrics or spans");
        }
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether `signal` is to be exported. An endpoint asks for that, unless the signal's exporter says otherwise.
fn is_wanted(signal: &str) -> Result<bool> {
    let setting = |what: &str| {
        let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{what}"), format!("OTEL_EXPORTER_OTLP_{what}")];
        names.into_iter().find_map(|name| Some((variable(&name)?, name)))
    };
    let is_wanted = match variable(&format!("OTEL_{signal}_EXPORTER")) {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => setting("ENDPOINT").is_some(),
    };
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    if let Some((endpoint, name)) = setting("ENDPOINT") {
        // It is not quoted, since it may hold a password.
        let is_url = endpoint.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
        ensure!(is_url, "{name} is not a URL; give one such as http://127.0.0.1:4318");
    }
    if let Some((protocol, name)) = setting("PROTOCOL").filter(|(it, _)| !it.eq_ignore_ascii_case(PROTOCOL)) {
        bail!("{name}: {protocol:?} is not supported; use {PROTOCOL}, which collectors take on port 4318");
    }
    Ok(true)
}

/// The environment wins over these defaults. Without an id of its own, each node's counters would overwrite the others'.
fn resource() -> Resource {
    let defaults = [
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", format!("{:032x}", fastrand::u128(..))),
    ];
    Resource::builder_empty()
        .with_service_name("erelong")
        .with_attributes(defaults)
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}
