//! Metrics and spans, through the OpenTelemetry API. `docs/monitoring.md` says what each means.

mod instruments;
mod ledger;
pub mod names;
mod prefix;
pub(crate) mod spans;
mod survey;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use erelong_store::telemetry::Observer;
use opentelemetry::metrics::Meter;

use self::ledger::Ledger;
pub use self::prefix::Prefix;
pub use self::spans::trace_with;
use self::survey::Surveyor;
use crate::{Erelong, Error, Name, QueueKind, Result};

/// The most queues that metrics are reported for. Past it, the first by name are.
pub const QUEUES_MAX: usize = 50_000;

/// The `litebus-visible-after` values that could not be read. The mapping knows of no store, so the process counts them.
pub(crate) static INVALID_INSTANTS: AtomicU64 = AtomicU64::new(0);

const KINDS: [QueueKind; 2] = [QueueKind::Inbox, QueueKind::Outbox];

/// How many series the instrument with this name can have, if it has some for each queue. Give it to the SDK in a
/// view, since its own limit of 2,000 is reached at 400 queues.
pub fn series_max(instrument: &str) -> Option<usize> {
    let (_, unprefixed) = instrument.split_once('.')?;
    match unprefixed.split_once('.')? {
        ("inbox" | "outbox", "queue.depth") => Some(instruments::STATUSES.len() * QUEUES_MAX),
        ("inbox" | "outbox", _) => Some(QUEUES_MAX),
        _ => None,
    }
}

/// A store's metrics. They are reported for as long as the meter's provider lives, whether or not this does.
#[derive(Clone)]
pub struct Metrics(Arc<Ledger>);

impl Metrics {
    /// Whether there was such a queue at the last collection. An SDK cannot forget a series of a histogram, so an
    /// exporter may use this to leave out the lateness of deleted queues.
    pub fn has_queue(&self, kind: QueueKind, queue: &Name) -> bool {
        self.0.has_queue(kind, queue)
    }
}

impl Erelong {
    /// Reports the metrics of the store in this process through `meter`, counting from now. Call it once for a meter.
    ///
    /// Each collection reads the store and waits for it, so collect on a thread that may block. The SDK's periodic
    /// reader has one.
    pub fn report_metrics(&self, meter: &Meter, prefix: &Prefix) -> Result<Metrics> {
        let store = self.store().ok_or_else(|| {
            Error::invalid("this handle is a client, and has no metrics of its own; scrape the server's /metrics")
        })?;
        let ledger = Arc::new(Ledger::new(meter, prefix));
        instruments::register(meter, prefix, Surveyor::start(store, Arc::clone(&ledger))?);
        store.observe(&(Arc::clone(&ledger) as Arc<dyn Observer>));
        Ok(Metrics(ledger))
    }
}
