//! The names of instruments, attributes and spans. A [`Prefix`](super::Prefix) replaces the `erelong` that an
//! instrument or its attribute starts with.

use crate::QueueKind;

/// The names that exist once for each kind of queue. All of its instruments have the attribute [`QUEUE`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct QueueNames {
    /// A gauge of messages, by [`status`](Self::status).
    pub depth: &'static str,
    /// The attribute that is `pending`, `leased`, `completed`, `dead` or `cancelled`.
    pub status: &'static str,
    /// A gauge of the pending messages that are not yet due.
    pub scheduled: &'static str,
    /// A gauge of how long ready work has waited, in seconds.
    pub oldest_ready_age: &'static str,
    /// A counter of messages leased.
    pub leases_acquired: &'static str,
    /// A counter of messages completed.
    pub succeeded: &'static str,
    /// A counter of failures that will be retried.
    pub failed: &'static str,
    /// A counter of messages that became dead.
    pub dead_lettered: &'static str,
    /// A counter of leases that ran out.
    pub lease_lost: &'static str,
    /// A histogram of the seconds from falling due to the first lease.
    pub lateness: &'static str,
}

macro_rules! queue_names {
    ($stem:literal) => {
        QueueNames {
            depth: concat!($stem, ".queue.depth"),
            status: concat!($stem, ".status"),
            scheduled: concat!($stem, ".queue.scheduled"),
            oldest_ready_age: concat!($stem, ".queue.oldest_ready_age"),
            leases_acquired: concat!($stem, ".processor.leases_acquired"),
            succeeded: concat!($stem, ".processor.succeeded"),
            failed: concat!($stem, ".processor.failed"),
            dead_lettered: concat!($stem, ".processor.dead_lettered"),
            lease_lost: concat!($stem, ".processor.lease_lost"),
            lateness: concat!($stem, ".lateness"),
        }
    };
}

/// The names for inboxes, such as `erelong.inbox.queue.depth`.
pub const INBOX: QueueNames = queue_names!("erelong.inbox");
/// The names for outboxes, such as `erelong.outbox.queue.depth`.
pub const OUTBOX: QueueNames = queue_names!("erelong.outbox");

/// The names for this kind of queue.
pub const fn of(kind: QueueKind) -> &'static QueueNames {
    match kind {
        QueueKind::Inbox => &INBOX,
        QueueKind::Outbox => &OUTBOX,
    }
}

/// A counter of `litebus-visible-after` values that were no instant, and so were passed over.
pub const INGRESS_INVALID_VISIBLE_AFTER: &str = "erelong.ingress.invalid_visible_after";

/// A counter of sagas whose timeout was sent.
pub const SAGA_EXPIRED: &str = "erelong.saga.expired";
/// A gauge of sagas that are due and cannot time out, by [`REASON`].
pub const SAGA_BLOCKED: &str = "erelong.saga.blocked";
/// A gauge of schedules that are due and cannot send, by [`REASON`].
pub const SCHEDULE_BLOCKED: &str = "erelong.schedule.blocked";
/// A counter of runs of a job.
pub const JOBS_RUN: &str = "erelong.jobs.run";
/// A counter of shards of jobs taken over from an owner that died.
pub const JOBS_ADOPTED: &str = "erelong.jobs.adopted";
/// A counter of shards of jobs given up as poisoned.
pub const JOBS_POISONED: &str = "erelong.jobs.poisoned";
/// A gauge of journals.
pub const JOURNALS: &str = "erelong.journal.journals";
/// A gauge of the bytes in all journals.
pub const JOURNAL_BYTES: &str = "erelong.journal.bytes";

/// A gauge that is 1 while this process can read the store.
pub const STORE_READY: &str = "erelong.store.ready";
/// A histogram of the seconds from a commit's first command until it is durable.
pub const STORE_COMMIT_DURATION: &str = "erelong.store.commit.duration";
/// A histogram of the seconds that a commit waits for the disk, the quorum or the database.
pub const STORE_SYNC_DURATION: &str = "erelong.store.sync.duration";
/// A gauge of the bytes in the data directory.
pub const STORE_DISK_USED: &str = "erelong.store.disk.used";
/// A gauge of the free bytes on its file system.
pub const STORE_DISK_AVAILABLE: &str = "erelong.store.disk.available";
/// A gauge of the size of its file system.
pub const STORE_DISK_CAPACITY: &str = "erelong.store.disk.capacity";
/// A gauge of the bytes that may be written before sends are refused.
pub const STORE_DISK_HEADROOM: &str = "erelong.store.disk.headroom";

/// A gauge that is 1 on the process that leads.
pub const CLUSTER_LEADER: &str = "erelong.cluster.leader";
/// A gauge that is 1 on a node that leads or has lately heard from a leader.
pub const CLUSTER_HAS_LEADER: &str = "erelong.cluster.has_leader";
/// A gauge that is 1 for each other [`NODE`] that answers.
pub const CLUSTER_REACHABLE: &str = "erelong.cluster.reachable";
/// A gauge of the log entries by which each [`NODE`] is behind the leader.
pub const CLUSTER_FOLLOWER_LAG: &str = "erelong.cluster.follower.lag";
/// A gauge of the seconds by which each other [`NODE`]'s wall clock is ahead of this one's.
pub const CLUSTER_CLOCK_SKEW: &str = "erelong.cluster.clock_skew";

/// The attribute that names a queue.
pub const QUEUE: &str = "queue";
/// The attribute that says why sagas or schedules are blocked: `creator_forbidden` or `queue_full`.
pub const REASON: &str = "reason";
/// The attribute that holds another node's id.
pub const NODE: &str = "node";

/// The operation of storing a message. A span's name is its operation, a space and the queue.
pub const SEND: &str = "send";
/// The operation of leasing a message.
pub const LEASE: &str = "lease";
/// The operation of passing a message on to a broker or a webhook.
pub const PUBLISH: &str = "publish";

/// The span attribute that is always `erelong`.
pub const MESSAGING_SYSTEM: &str = "messaging.system";
/// The span attribute that holds the operation.
pub const MESSAGING_OPERATION: &str = "messaging.operation.name";
/// The span attribute that names the queue.
pub const MESSAGING_DESTINATION: &str = "messaging.destination.name";
/// The span attribute that holds the message's id.
pub const MESSAGING_MESSAGE_ID: &str = "messaging.message.id";
/// The span attribute that says which attempt a lease or a publish is, from 1.
pub const ATTEMPT: &str = "erelong.message.attempt";
