//! The tools. None reaches a principal, the clock or a journal.

use erelong_core::{
    BlockedFilter, Command, Count, Error, Interval, Key, LeaseRequest, Leased, Message, MessageId, MessagePage, Name,
    NewMessage, NewSchedule, Paging, Pause, Purge, Query, QueueInfo, QueuePage, Redrive, Reschedule, Result, Saga,
    SagaFilter, SagaId, SagaPage, SagaPhase, SagaWrite, Schedule, SchedulePage, Selector, SendReply, SendRequest,
    SettingsChange, Settled, Settlement, Target,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::Tool;

pub fn all() -> Vec<Tool> {
    [queues(), messages(), work(), sagas(), schedules()].into_iter().flatten().collect()
}

/// The most entries in a reply.
const ENTRIES_MAX: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct InQueue {
    /// The queue's name.
    queue: Name,
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    /// The most entries to return; 20 by default.
    #[schemars(range(min = 1, max = ENTRIES_MAX))]
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

impl Page {
    fn paging(self) -> Result<Paging> {
        Ok(Paging { limit: entries("limit", self.limit.unwrap_or(20))?, cursor: self.cursor })
    }
}

fn entries(field: &str, count: u32) -> Result<u32> {
    if !(1..=ENTRIES_MAX).contains(&count) {
        return Err(Error::invalid(format!("{field}: {count} is out of range; give 1 to {ENTRIES_MAX}")));
    }
    Ok(count)
}

fn queues() -> Vec<Tool> {
    vec![
        Tool::read::<Page, Nothing, QueuePage>(
            "list_queues",
            "Lists queues by name, each with its settings and its count of messages in each status. Start here.",
            |page, _| Ok(Query::Queues(page.paging()?)),
        ),
        Tool::read::<InQueue, Nothing, QueueInfo>(
            "get_queue",
            "Shows one queue's settings and counts.",
            |InQueue { queue }, _| Ok(Query::Queue { queue }),
        ),
        Tool::write::<InQueue, SettingsChange, QueueInfo>(
            "configure_queue",
            "Changes the settings that are given, and creates the queue if need be. `null` restores a default. \
             `max_leased: 0` pauses the queue. A shorter `keep_finished` removes finished messages for good.",
            |InQueue { queue }, request| Ok(Command::Configure { queue, request }),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct QueuePaged {
    /// The queue's name.
    queue: Name,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize, JsonSchema)]
struct OneMessage {
    /// The queue's name.
    queue: Name,
    /// The message's id. Give this or `key`.
    id: Option<MessageId>,
    /// The key that the message was sent with.
    key: Option<Key>,
}

impl OneMessage {
    fn target(&self) -> Result<Target> {
        let target = self.id.map(Target::Id).xor(self.key.clone().map(Target::Key));
        target.ok_or_else(|| Error::invalid("give exactly one of `id` and `key`"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Force {
    /// Cancels it even if a worker holds it.
    #[serde(default)]
    force: bool,
}

fn messages() -> Vec<Tool> {
    vec![
        Tool::write::<InQueue, NewMessage, SendReply>(
            "send_message",
            "Stores a message, to be delivered `after` a delay, `at` an instant, or else at once. The queue is \
             created if need be. A `key` keeps it from being stored twice. It overwrites nothing, unless \
             `on_conflict` is \"replace\".",
            |InQueue { queue }, message| Ok(Command::Send { queue, request: SendRequest { messages: vec![message] } }),
        ),
        Tool::read::<QueuePaged, Selector, MessagePage>(
            "list_messages",
            "Lists a queue's messages that match every filter given, oldest first. A page may be short or empty and \
             still have a `next`. Large payloads are shortened; get_message shows more.",
            |QueuePaged { queue, page }, selector| Ok(Query::Messages { queue, selector, paging: page.paging()? }),
        ),
        Tool::read::<OneMessage, Nothing, Message>(
            "get_message",
            "Shows one message, with its payload, attempts and last error.",
            |one, _| Ok(Query::Message { target: one.target()?, queue: one.queue }),
        ),
        Tool::write::<OneMessage, Reschedule, Message>(
            "reschedule_message",
            "Gives a pending message a new time, with `at` or `after`. `after: \"0s\"` makes it due now.",
            |one, request| Ok(Command::Reschedule { target: one.target()?, queue: one.queue, request }),
        ),
        Tool::write::<OneMessage, Force, Message>(
            "cancel_message",
            "Cancels a pending message, so that it is never delivered.",
            |one, Force { force }| Ok(Command::Cancel { target: one.target()?, queue: one.queue, force }),
        ),
        Tool::write::<InQueue, Redrive, Count>(
            "redrive_messages",
            "Starts the dead messages that match every filter again, with no attempts used. `dry_run` only counts them.",
            |InQueue { queue }, request| Ok(Command::Redrive { queue, request }),
        ),
        Tool::write::<InQueue, Purge, Count>(
            "purge_messages",
            "Removes the messages that match every filter, for good. Leased ones stay. Count them first with `dry_run`.",
            |InQueue { queue }, request| Ok(Command::Purge { queue, request }),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// The most messages to take; 1 by default.
    #[schemars(range(min = 1, max = ENTRIES_MAX))]
    max: Option<u32>,
    /// How long to hold them; the queue's setting by default.
    lease: Option<Interval>,
    /// How long to wait if none is due, up to 60s; not at all by default.
    wait: Option<Interval>,
}

fn work() -> Vec<Tool> {
    vec![
        Tool::write::<InQueue, Wanted, Leased>(
            "lease_messages",
            "Takes due messages to work on, which hides them from other workers and uses one of their attempts. End \
             each with settle_messages. It takes fewer if they are large, and shortens none. Only to look \
             at messages, use list_messages.",
            |InQueue { queue }, Wanted { max, lease, wait }| {
                let max = entries("max", max.unwrap_or(1))?;
                Ok(Command::Lease { queue, request: LeaseRequest { max, lease, wait: wait.unwrap_or_default() } })
            },
        ),
        Tool::write::<InQueue, Settlement, Settled>(
            "settle_messages",
            "Ends or extends leases by their tokens. The reply lists the tokens that were too late to count.",
            |InQueue { queue }, request| {
                entries("the number of tokens", request.len().max(1) as u32)?;
                Ok(Command::Settle { queue, request })
            },
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct OneSaga {
    /// The saga's id.
    id: SagaId,
}

#[derive(Deserialize, JsonSchema)]
struct WhichSagas {
    /// Only those in this phase.
    phase: Option<SagaPhase>,
    /// Only those whose timeout is, or is not, held up.
    blocked: Option<bool>,
}

fn sagas() -> Vec<Tool> {
    vec![
        Tool::read::<WhichSagas, Page, SagaPage>("list_sagas", "Lists sagas by id.", |which, page| {
            let blocked = which.blocked.map(|blocked| if blocked { BlockedFilter::Yes } else { BlockedFilter::No });
            Ok(Query::Sagas { filter: SagaFilter { phase: which.phase, blocked }, paging: page.paging()? })
        }),
        Tool::read::<OneSaga, Nothing, Saga>(
            "get_saga",
            "Shows a saga's revision, phase, state and deadline.",
            |OneSaga { id }, _| Ok(Query::Saga { id }),
        ),
        Tool::write::<OneSaga, SagaWrite, Saga>(
            "write_saga",
            "Starts a saga with `revision: 0`, or steps one with the revision last read. If it still waits at its \
             `timeout`, exactly one message is sent. A `state` or `timeout` that is left out is kept; never write \
             back one that a reply shortened. End it with the phase \"completed\" or \"cancelled\".",
            |OneSaga { id }, request| Ok(Command::WriteSaga { id, request }),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct OneSchedule {
    /// The schedule's name.
    name: Name,
}

fn schedules() -> Vec<Tool> {
    vec![
        Tool::read::<Page, Nothing, SchedulePage>(
            "list_schedules",
            "Lists recurring schedules by name, each with its next runs.",
            |page, _| Ok(Query::Schedules(page.paging()?)),
        ),
        Tool::read::<OneSchedule, Nothing, Schedule>(
            "get_schedule",
            "Shows a recurring schedule, with its next runs.",
            |OneSchedule { name }, _| Ok(Query::Schedule { name }),
        ),
        Tool::write::<OneSchedule, NewSchedule, Schedule>(
            "put_schedule",
            "Creates a schedule, or replaces the whole of one. It sends a message by `cron` in a `time_zone`, or \
             `every` so long.",
            |OneSchedule { name }, request| Ok(Command::PutSchedule { name, request: Box::new(request) }),
        ),
        Tool::write::<OneSchedule, Pause, Schedule>(
            "pause_schedule",
            "Pauses or resumes a schedule, and changes nothing else of it. The runs of a pause are never sent.",
            |OneSchedule { name }, request| Ok(Command::PauseSchedule { name, request }),
        ),
        Tool::write::<OneSchedule, Nothing, Schedule>(
            "delete_schedule",
            "Deletes a schedule. The messages that it has sent stay.",
            |OneSchedule { name }, _| Ok(Command::DeleteSchedule { name }),
        ),
    ]
}
