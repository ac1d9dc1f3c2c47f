//! The metrics as Prometheus text.

use erelong::telemetry::{Metrics, Prefix, names};
use erelong::{Code, Erelong, QueueKind, Result};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_prometheus_text_exporter::PrometheusExporter;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

pub struct Scraper {
    /// Scrapes take turns, so that many at once cost no more memory or threads than one.
    exporter: Mutex<PrometheusExporter>,
    metrics: Metrics,
    /// What the lines of each kind's lateness start with.
    lateness: [(QueueKind, String); 2],
    _provider: SdkMeterProvider,
}

impl Scraper {
    pub fn start(erelong: &Erelong, prefix: &Prefix) -> Result<Self> {
        let exporter = PrometheusExporter::builder().without_scope_info().without_target_info().build();
        let provider = super::meter_provider().with_reader(exporter.clone()).build();
        let metrics = erelong.report_metrics(&provider.meter_with_scope(super::scope()), prefix)?;
        let lateness = [QueueKind::Inbox, QueueKind::Outbox]
            .map(|kind| (kind, prefix.apply(names::of(kind).lateness).replace('.', "_")));
        Ok(Self { exporter: Mutex::new(exporter), metrics, lateness, _provider: provider })
    }

    pub async fn scrape(&'static self) -> Result<Vec<u8>> {
        let exporter = self.exporter.lock().await;
        let written = spawn_blocking(move || {
            let mut text = Vec::new();
            exporter.export(&mut text)?;
            let text = String::from_utf8(text).map_err(std::io::Error::other)?;
            Ok(text.split_inclusive('\n').filter(|line| !self.is_of_deleted_queue(line)).collect::<String>().into())
        });
        let text: std::io::Result<_> = written.await.unwrap_or_else(|failure| Err(failure.into()));
        text.map_err(|cause| Code::Unavailable.because(format!("the metrics cannot be collected: {cause}")))
    }

    /// The SDK keeps every series that a histogram ever had.
    fn is_of_deleted_queue(&self, line: &str) -> bool {
        let Some((kind, _)) = self.lateness.iter().find(|(_, name)| line.starts_with(name)) else { return false };
        let queue = line.split_once("queue=\"").and_then(|(_, rest)| rest.split_once('"')?.0.parse().ok());
        queue.is_some_and(|queue| !self.metrics.has_queue(*kind, &queue))
    }
}
