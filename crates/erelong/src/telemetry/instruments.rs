//! The instruments that are observed at each collection, and where each finds its values.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use erelong_store::telemetry::{DiskUse, JobCounts};
use opentelemetry::metrics::{AsyncInstrument, Meter};
use opentelemetry::{Key, KeyValue};

use super::ledger::{Totals, label, seconds};
use super::survey::{Survey, Surveyor};
use super::{INVALID_INSTANTS, KINDS, Prefix, names};
use crate::{ClusterStatus, Counts, NodeStatus, QueueInfo, QueueKind, Time};

/// Takes one number out of a `T`.
type Pick<T, N = u64> = fn(&T) -> N;

pub(super) const STATUSES: [(&str, Pick<Counts>); 5] = [
    ("pending", |counts| counts.pending),
    ("leased", |counts| counts.leased),
    ("completed", |counts| counts.completed),
    ("dead", |counts| counts.dead),
    ("cancelled", |counts| counts.cancelled),
];

pub(super) fn register(meter: &Meter, prefix: &Prefix, surveyor: Surveyor) {
    let panel = Panel { meter, prefix, surveyor: Arc::new(surveyor) };
    // The SDK observes instruments in the order in which they were made, so this one comes first.
    panel.gauge(names::STORE_READY, "", "1 if this process can read the store", |survey, gauge| {
        gauge.observe(survey.is_ready.into(), &[]);
    });
    for kind in KINDS {
        panel.queue_gauges(kind);
        panel.queue_counters(kind);
    }
    let invalid = "Values of litebus-visible-after that were no instant";
    panel.counter(names::INGRESS_INVALID_VISIBLE_AFTER, "{message}", invalid, |_, counter| {
        counter.observe(INVALID_INSTANTS.load(Ordering::Relaxed), &[]);
    });
    panel.sagas_and_jobs();
    panel.disk();
    panel.cluster();
}

struct Panel<'a> {
    meter: &'a Meter,
    prefix: &'a Prefix,
    surveyor: Arc<Surveyor>,
}

/// Defines a method of [`Panel`] that makes one type of instrument.
macro_rules! maker {
    ($method:ident, $instrument:ident, $number:ty) => {
        fn $method(
            &self,
            name: &str,
            unit: &'static str,
            description: &'static str,
            observe: impl Fn(&Survey, &dyn AsyncInstrument<$number>) + Send + Sync + 'static,
        ) {
            let (surveyor, is_first) = (Arc::clone(&self.surveyor), name == names::STORE_READY);
            let builder = self.meter.$instrument(self.prefix.apply(name)).with_unit(unit).with_description(description);
            builder.with_callback(move |instrument| observe(&surveyor.survey(is_first), instrument)).build();
        }
    };
}

impl Panel<'_> {
    maker!(counter, u64_observable_counter, u64);
    maker!(gauge, u64_observable_gauge, u64);
    maker!(fractional_gauge, f64_observable_gauge, f64);

    fn queue_gauges(&self, kind: QueueKind) {
        let names = names::of(kind);
        let status = Key::from(Arc::<str>::from(self.prefix.apply(names.status)));
        let depth = "Messages by status; pending includes those that are not yet due";
        self.gauge(names.depth, "{message}", depth, move |survey, gauge| {
            for (queue, _) in survey.queues(kind) {
                let label = label(&queue.name);
                for (name, count) in STATUSES {
                    gauge.observe(count(&queue.counts), &[KeyValue::new(status.clone(), name), label.clone()]);
                }
            }
        });
        self.gauge(names.scheduled, "{message}", "Pending messages that are not yet due", move |survey, gauge| {
            survey.queues(kind).for_each(|(queue, _)| gauge.observe(queue.counts.scheduled, &[label(&queue.name)]));
        });
        self.fractional_gauge(names.oldest_ready_age, "s", "How long ready work has waited", move |survey, gauge| {
            for (queue, now) in survey.queues(kind) {
                gauge.observe(seconds(now.since(queue.ready_since.unwrap_or(now))), &[label(&queue.name)]);
            }
        });
    }

    fn queue_counters(&self, kind: QueueKind) {
        let names = names::of(kind);
        let counters: [(_, _, Pick<Totals>); _] = [
            (names.leases_acquired, "Messages leased", |totals| totals.leased),
            (names.succeeded, "Messages completed", |totals| totals.succeeded),
            (names.failed, "Failures that will be retried", |totals| totals.failed),
            (names.dead_lettered, "Messages that became dead", |totals| totals.dead_lettered),
            (names.lease_lost, "Leases that ran out", |totals| totals.lease_lost),
        ];
        for (name, description, total) in counters {
            self.counter(name, "{message}", description, move |survey, counter| {
                for account in survey.accounts.iter().filter(|account| account.kind == kind) {
                    counter.observe(total(&account.totals), std::slice::from_ref(&account.label));
                }
            });
        }
    }

    fn sagas_and_jobs(&self) {
        self.counter(names::SAGA_EXPIRED, "{saga}", "Sagas whose timeout was sent", |survey, counter| {
            counter.observe(survey.sagas_expired, &[]);
        });
        let blocked = [
            (names::SAGA_BLOCKED, "{saga}", "Sagas that are due and cannot time out"),
            (names::SCHEDULE_BLOCKED, "{schedule}", "Schedules that are due and cannot send"),
        ];
        for (kind, (name, unit, description)) in blocked.into_iter().enumerate() {
            self.gauge(name, unit, description, move |survey, gauge| {
                for (reason, counts) in survey.contents.iter().flat_map(|contents| &contents.blocked) {
                    gauge.observe(counts[kind], &[KeyValue::new(names::REASON, reason.to_string())]);
                }
            });
        }
        let counters: [(_, _, _, Pick<JobCounts>); _] = [
            (names::JOBS_RUN, "{job}", "Runs of a job, retries included", |jobs| jobs.run),
            (names::JOBS_ADOPTED, "{shard}", "Shards taken over from an owner that died", |jobs| jobs.adopted),
            (names::JOBS_POISONED, "{shard}", "Shards given up as poisoned", |jobs| jobs.poisoned),
        ];
        for (name, unit, description, count) in counters {
            self.counter(name, unit, description, move |survey, counter| {
                survey.vitals.iter().for_each(|vitals| counter.observe(count(&vitals.jobs), &[]));
            });
        }
        self.gauge(names::JOURNALS, "{journal}", "The engine's journals", |survey, gauge| {
            survey.contents.iter().for_each(|contents| gauge.observe(contents.journals.0.len() as u64, &[]));
        });
        self.gauge(names::JOURNAL_BYTES, "By", "Content in all journals", |survey, gauge| {
            if let Some(contents) = &survey.contents {
                gauge.observe(contents.journals.0.iter().map(|header| header.length as u64).sum(), &[]);
            }
        });
    }

    fn disk(&self) {
        let gauges: [(_, _, Pick<DiskUse, Option<u64>>); _] = [
            (names::STORE_DISK_USED, "What the data directory takes", |disk| Some(disk.used)),
            (names::STORE_DISK_AVAILABLE, "What is free on its file system", |disk| Some(disk.available)),
            (names::STORE_DISK_CAPACITY, "The size of its file system", |disk| Some(disk.capacity)),
            (names::STORE_DISK_HEADROOM, "What may be written before sends are refused", |disk| disk.headroom),
        ];
        for (name, description, bytes) in gauges {
            self.gauge(name, "By", description, move |survey, gauge| {
                if let Some(bytes) = survey.vitals.as_ref().and_then(|vitals| bytes(vitals.disk.as_ref()?)) {
                    gauge.observe(bytes, &[]);
                }
            });
        }
    }

    fn cluster(&self) {
        self.gauge(names::CLUSTER_LEADER, "", "1 if this process leads", |survey, gauge| {
            gauge.observe(survey.contents.is_some().into(), &[]);
        });
        self.gauge(names::CLUSTER_HAS_LEADER, "", "1 if this node knows of a leader", |survey, gauge| {
            survey.cluster().inspect(|cluster| gauge.observe(cluster.leader.is_some().into(), &[]));
        });
        self.gauge(names::CLUSTER_REACHABLE, "", "1 if the other node answers", |survey, gauge| {
            survey.other_nodes().for_each(|(node, label)| gauge.observe(node.reachable.into(), &[label]));
        });
        let lag = "Log entries by which the node is behind the leader";
        self.gauge(names::CLUSTER_FOLLOWER_LAG, "{entry}", lag, |survey, gauge| {
            for (node, label) in survey.other_nodes().filter(|_| survey.contents.is_some()) {
                node.lag.inspect(|&lag| gauge.observe(lag, &[label]));
            }
        });
        let skew = "How far the other node's wall clock is ahead of this one's";
        self.fractional_gauge(names::CLUSTER_CLOCK_SKEW, "s", skew, |survey, gauge| {
            for (node, label) in survey.other_nodes().filter(|(node, _)| node.reachable) {
                node.clock_offset_micros.inspect(|&micros| gauge.observe(micros as f64 / 1e6, &[label]));
            }
        });
    }
}

impl Survey {
    /// Each with the store's time.
    fn queues(&self, kind: QueueKind) -> impl Iterator<Item = (&QueueInfo, Time)> {
        let all = self.contents.iter().flat_map(|contents| contents.queues.iter().map(|queue| (queue, contents.now)));
        all.filter(move |(queue, _)| queue.settings.kind == kind)
    }

    fn cluster(&self) -> Option<&ClusterStatus> {
        self.vitals.as_ref()?.cluster.as_ref()
    }

    fn other_nodes(&self) -> impl Iterator<Item = (&NodeStatus, KeyValue)> {
        self.cluster().into_iter().flat_map(|cluster| {
            let others = cluster.voters.iter().chain(&cluster.learners).filter(|node| node.id != cluster.node);
            others.map(|node| (node, KeyValue::new(names::NODE, node.id.to_string())))
        })
    }
}
