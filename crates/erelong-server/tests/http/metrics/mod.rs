//! Metrics and spans, as Prometheus and an OTLP collector get them.

mod cluster;
mod collector;
mod counters;
mod gauges;
#[allow(dead_code, reason = "the fault tests use the rest")]
#[path = "../../faults/cluster/network.rs"]
mod network;
#[allow(dead_code, reason = "the fault tests use the rest")]
#[path = "../../faults/cluster/nodes.rs"]
mod nodes;
mod otlp;
mod postgres;
mod promtool;
mod scrape;
