//! Metrics and spans, as Prometheus and an OTLP collector get them.

mod cluster;
mod collector;
mod counters;
mod gauges;
mod otlp;
mod postgres;
mod promtool;
mod scrape;
