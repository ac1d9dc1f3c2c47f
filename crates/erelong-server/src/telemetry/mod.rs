//! The OpenTelemetry SDK behind the server: one provider for `/metrics`, and others for OTLP if it is asked for.
//!
//! The two do not share a provider. Its readers would each be handed what the other had observed, so a node that had
//! stopped leading would report the store's gauges once more.

mod otlp;
mod scrape;

use erelong::telemetry::{Prefix, series_max};
use opentelemetry::InstrumentationScope;
use opentelemetry_sdk::metrics::{Instrument, MeterProviderBuilder, SdkMeterProvider, Stream};
use serde::Deserialize;

pub use self::otlp::Otlp;
pub use self::scrape::Scraper;

/// The `[metrics]` table of the config file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [metrics] table")]
pub struct Settings {
    pub prefix: Prefix,
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("erelong").with_version(env!("CARGO_PKG_VERSION")).build()
}

/// A provider with room for every queue's series.
fn meter_provider() -> MeterProviderBuilder {
    SdkMeterProvider::builder().with_view(|instrument: &Instrument| {
        Stream::builder().with_cardinality_limit(series_max(instrument.name())?).build().ok()
    })
}
