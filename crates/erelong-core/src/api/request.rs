//! Everything that a store can be asked.

use serde::{Deserialize, Serialize};

use crate::journal::{self, JournalCommand, JournalQuery};
use crate::rules::{Ticket, Zones};
use crate::{
    Caller, ClockKind, ClockMove, CommitRequest, Due, DueKey, Horizon, IdempotencyKey, Interval, KeyHash, LeaseRequest,
    Name, NewSchedule, Paging, Pause, PrincipalChange, Purge, QueueId, Redrive, Reschedule, Result, SagaFilter, SagaId,
    SagaWrite, Selector, SendRequest, SettingsChange, Settlement, SweepCursor, Target, limits,
};

/// A write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields' types describe them")]
pub enum Command {
    /// Stores messages, creating the queue if need be. Replies [`SendReply`](crate::SendReply).
    Send { queue: Name, request: SendRequest },
    /// Stores messages that came over a transport, whose keys may be the engine's own and whose `on_conflict` is
    /// `Keep`. Replies [`SendReply`](crate::SendReply).
    Ingest { queue: Name, request: SendRequest, unfit: crate::Unfit },
    /// Takes ready messages. The store does the waiting. Replies [`Leased`](crate::Leased).
    Lease { queue: Name, request: LeaseRequest },
    /// Ends or extends leases. Replies [`Settled`](crate::Settled).
    Settle { queue: Name, request: Settlement },
    /// Gives a pending message a new time. Replies [`Message`](crate::Message).
    Reschedule { queue: Name, target: Target, request: Reschedule },
    /// Cancels a pending message, or with `force` a leased one. Replies [`Message`](crate::Message).
    Cancel { queue: Name, target: Target, force: bool },
    /// Starts dead messages again. Replies [`Count`](crate::Count).
    Redrive { queue: Name, request: Redrive },
    /// Removes messages. Replies [`Count`](crate::Count).
    Purge { queue: Name, request: Purge },
    /// Changes settings, creating the queue if need be. Replies [`QueueInfo`](crate::QueueInfo).
    Configure { queue: Name, request: SettingsChange },
    /// Deletes a queue that has only completed and cancelled messages. Replies [`QueueInfo`](crate::QueueInfo).
    DeleteQueue { queue: Name },
    /// Changes a principal or its keys. Each [`PrincipalChange`] names its reply.
    Principal { name: Name, change: PrincipalChange },
    /// Moves the manual clock. The store replies [`ClockReading`](crate::ClockReading) once no chore is due.
    MoveClock(ClockMove),
    /// Sets up a new store, or checks that an old one has this kind of clock. Replies
    /// [`ClockReading`](crate::ClockReading). A store runs it as the owner whenever it opens.
    Initialize(ClockKind),
    /// Makes `admin` an admin with this key alone. Only the owner may. Replies [`Done`](crate::Done).
    SetAdminKey(KeyHash),
    /// One bounded step of the work that passing time causes. Replies [`Done`](crate::Done).
    Upkeep(Chore),
    /// A write to the engine's journals.
    Journal(JournalCommand),
    /// Starts or steps a saga, by compare-and-set. Replies [`Saga`](crate::Saga).
    WriteSaga { id: SagaId, request: SagaWrite },
    /// Erases a saga in any phase, with no timeout. Replies the [`Saga`](crate::Saga) as it was.
    DeleteSaga { id: SagaId },
    /// Applies several operations, all or none. Replies [`Committed`](crate::Committed).
    Commit(CommitRequest),
    /// Times out those of up to 1,000 sagas that are due and still as the sweep found them. Only
    /// [`Caller::Creator`] may, and all must be its own. Replies [`Fired`](crate::Fired).
    ExpireSagas(Vec<Due>),
    /// Creates or replaces a schedule. Replies [`Schedule`](crate::Schedule).
    PutSchedule { name: Name, request: Box<NewSchedule> },
    /// Deletes a schedule, and leaves the messages that it sent. Replies the [`Schedule`](crate::Schedule).
    DeleteSchedule { name: Name },
    /// What [`ExpireSagas`](Self::ExpireSagas) is to sagas, for schedules.
    SendOccurrences(Vec<Due>),
    /// Rewrites or deletes entries that the sweep could not read. Only it may. Replies [`Done`](crate::Done).
    MendDue(Vec<DueKey>),
    /// Pauses or resumes a schedule, and changes nothing else of it. Replies [`Schedule`](crate::Schedule).
    PauseSchedule { name: Name, request: Pause },
}

/// What a step of upkeep looks after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Chore {
    /// Makes a queue's due messages ready, ends its expired leases and applies its retention.
    Queue(QueueId),
    /// Forgets old receipts.
    Receipts,
    /// Returns blocked sagas and schedules to the due index once what blocked them is mended.
    Blocked,
    /// Removes sagas that finished 30 days ago.
    FinishedSagas,
}

impl Command {
    /// Checks what can be known without a store: sizes, counts and ranges.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Send { request, .. } => request.check(),
            Self::Ingest { request, unfit, .. } => unfit.check(request),
            Self::Lease { request, .. } => request.check(),
            Self::Settle { request, .. } => request.check(),
            Self::Reschedule { request, .. } => request.visibility().map(drop),
            Self::Redrive { request, .. } => request.selector.check_for_change(request.all),
            Self::Purge { request, .. } => request.selector.check_for_change(request.all),
            Self::Principal { change, .. } => change.check(),
            Self::WriteSaga { id, request } => request.check(id),
            Self::Commit(request) => request.check(),
            Self::PutSchedule { name, request } => request.check(name),
            Self::ExpireSagas(jobs) | Self::SendOccurrences(jobs) => limits::check_batch("jobs", jobs.len()),
            Self::MendDue(keys) => limits::check_batch("keys", keys.len()),
            Self::Cancel { .. }
            | Self::Configure { .. }
            | Self::DeleteQueue { .. }
            | Self::DeleteSaga { .. }
            | Self::DeleteSchedule { .. }
            | Self::PauseSchedule { .. }
            | Self::MoveClock(_)
            | Self::Initialize(_)
            | Self::Journal(_)
            | Self::SetAdminKey(_)
            | Self::Upkeep(_) => Ok(()),
        }
    }

    /// Whether it can take a right away. After such a command, a store applies its waiting leases again.
    pub fn may_revoke(&self) -> bool {
        match self {
            Self::Principal { change, .. } => !matches!(change, PrincipalChange::AddKey(_)),
            other => matches!(other, Self::SetAdminKey(_)),
        }
    }

    /// The bytes of new data that it would store. A store that is short of room refuses it unless this is zero.
    pub fn new_bytes(&self) -> usize {
        match self {
            Self::Send { request, .. } | Self::Ingest { request, .. } => request.bytes() + request.messages.len(),
            Self::WriteSaga { id, request } => request.new_bytes(id),
            Self::Commit(request) => request.new_bytes(),
            Self::PutSchedule { request, .. } => request.new_bytes(),
            // A guess, but not zero: unlike timeouts, occurrences never run out, and would use up the disk's reserve.
            Self::SendOccurrences(jobs) => 512 * jobs.len(),
            _ => 0,
        }
    }

    pub(crate) fn receipt_life(&self) -> Interval {
        if matches!(self, Self::Journal(_)) { journal::RECEIPT_LIFE } else { limits::RECEIPT_LIFE }
    }
}

/// A read. It changes nothing, and sees every write that was acknowledged before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields' types describe them")]
pub enum Query {
    /// Replies [`Message`](crate::Message).
    Message { queue: Name, target: Target },
    /// Replies [`MessagePage`](crate::MessagePage).
    Messages { queue: Name, selector: Selector, paging: Paging },
    /// Replies [`QueueInfo`](crate::QueueInfo).
    Queue { queue: Name },
    /// Replies [`QueuePage`](crate::QueuePage).
    Queues(Paging),
    /// Replies an [`Overview`](crate::Overview) of one page of the queues whose names start with `prefix`.
    Overview { prefix: Option<Name>, paging: Paging },
    /// Replies [`Forecast`](crate::Forecast).
    Forecast { queue: Name, horizon: Horizon },
    /// Replies [`Whoami`](crate::Whoami).
    Whoami,
    /// Replies [`PrincipalInfo`](crate::PrincipalInfo).
    Principal { name: Name },
    /// Replies [`PrincipalPage`](crate::PrincipalPage).
    Principals(Paging),
    /// Replies [`ClockReading`](crate::ClockReading).
    Clock,
    /// Checks only that the caller is known. Replies [`Done`](crate::Done).
    Authenticate,
    /// Checks only that the caller is an admin, before work that no rule does. Replies [`Done`](crate::Done).
    AuthorizeAdmin,
    /// Checks only that the caller may read metrics. Replies [`Done`](crate::Done).
    AuthorizeMetrics,
    /// Replies the [`Count`](crate::Count) of the sagas that are blocked for this reason. Only the owner may ask.
    BlockedSagas(crate::Blocked),
    /// The same for schedules.
    BlockedSchedules(crate::Blocked),
    /// A read of the engine's journals.
    Journal(JournalQuery),
    /// Replies [`Saga`](crate::Saga).
    Saga { id: SagaId },
    /// Replies [`SagaPage`](crate::SagaPage).
    Sagas { filter: SagaFilter, paging: Paging },
    /// Replies [`Schedule`](crate::Schedule).
    Schedule { name: Name },
    /// Replies [`SchedulePage`](crate::SchedulePage).
    Schedules(Paging),
    /// Replies a [`DuePage`](crate::DuePage) of up to `limit` entries, at most 1,000. Only the sweep may ask.
    Due { cursor: SweepCursor, limit: u32 },
    /// Replies a [`Count`](crate::Count) of 1 if some admin has a key, or else 0. Only the owner may ask.
    HasAdminKey,
}

/// A checked command, with who sends it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(crate) caller: Caller,
    pub(crate) command: Command,
    pub(crate) ticket: Option<Ticket>,
    pub(crate) zones: Zones,
}

impl Request {
    /// Checks `command`. Under an idempotency key, repeating it has one effect; leases and new keys ignore it.
    pub fn new(caller: Caller, command: Command, idempotency_key: Option<&IdempotencyKey>) -> Result<Self> {
        command.check()?;
        let ignores_key =
            matches!(command, Command::Lease { .. } | Command::Principal { change: PrincipalChange::AddKey(_), .. });
        let key = idempotency_key.filter(|_| !ignores_key);
        Ok(Self {
            caller,
            ticket: key.map(|key| Ticket::new(key, &command)),
            zones: Zones::for_command(&command),
            command,
        })
    }

    /// Who sends it.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Whether it has an idempotency key that counts, so that repeating it has one effect.
    pub fn is_idempotent(&self) -> bool {
        self.ticket.is_some()
    }

    /// What it asks.
    pub fn command(&self) -> &Command {
        &self.command
    }
}
