//! The one road that every request takes: who is calling, was it done before, then the rule itself.

use super::messages::{self, Leases, Progress};
use super::receipt::{self, Recalled};
use super::{Stamp, alarms, clock, commit, forecast, journals, overview, principals, queues, sagas, schedules};
use crate::access::{Identity, authorize_command, authorize_query, has_keyed_admin};
use crate::tables::{ReadTables, Tables};
use crate::{Caller, Chore, ClockReading, Code, Command, Count, Done, Query, Reply, Request, Result, Time, Whoami};

/// What applying a command came to.
#[derive(Debug)]
pub enum Applied {
    /// It is finished.
    Done(Reply),
    /// Messages were leased, perhaps none. [`Leases::deliver`] reads their bodies, which need not hold up other writes.
    Leased(Leases),
    /// One bounded step is done. Apply the same request again with this, after giving others a turn.
    Again(Progress),
}

impl<T: Into<Reply>> From<T> for Applied {
    fn from(reply: T) -> Self {
        Self::Done(reply.into())
    }
}

impl Applied {
    fn shown_to(mut self, who: &Identity) -> Self {
        if let Self::Done(reply) = &mut self {
            who.conceal(reply);
        }
        self
    }
}

/// Applies a request, or its next step. On an error the store must take back whatever this call wrote.
pub async fn apply(
    tables: &mut impl Tables,
    stamp: Stamp,
    request: &Request,
    progress: Option<Progress>,
) -> Result<Applied> {
    let who = authorize_command(tables, &request.caller, &request.command).await?;
    let Some(ticket) = &request.ticket else { return run(tables, stamp, &who, request, progress).await };

    let slot = receipt::Slot::find(tables, who.actor, ticket).await?;
    let progress = match slot.recall(stamp.now)? {
        Recalled::Done(reply) => return Ok(Applied::Done(reply).shown_to(&who)),
        Recalled::Partly(progress) => Some(progress),
        Recalled::Nothing => progress,
    };
    let applied = run(tables, stamp, &who, request, progress).await?;
    slot.fill(tables, stamp.now, request.command.receipt_life(), &applied).await?;
    Ok(applied)
}

async fn run(
    tables: &mut impl Tables,
    stamp: Stamp,
    who: &Identity,
    Request { command, zones, .. }: &Request,
    progress: Option<Progress>,
) -> Result<Applied> {
    // Checked after the receipt, so that repeating a send that was stored is never refused.
    if !stamp.has_room {
        let detail = "a disk of the store is nearly full; purge messages, shorten keep_finished or add space";
        return Err(Code::StorageFull.because(detail));
    }
    let now = stamp.now;
    let applied: Applied = match command {
        Command::Send { queue, request } => messages::send(tables, stamp, queue, &request.messages).await?.into(),
        Command::Ingest { queue, request, unfit } => {
            messages::ingest(tables, stamp, queue, &request.messages, unfit).await?.into()
        }
        Command::Lease { queue, request } => messages::lease(tables, stamp, queue, request, progress).await?,
        Command::Settle { queue, request } => messages::settle(tables, stamp, queue, request).await?.into(),
        Command::Reschedule { queue, target, request } => {
            messages::reschedule(tables, now, queue, target, request.visibility()?).await?.into()
        }
        Command::Cancel { queue, target, force } => messages::cancel(tables, now, queue, target, *force).await?.into(),
        Command::Redrive { queue, request } => messages::redrive(tables, now, queue, request, progress).await?,
        Command::Purge { queue, request } => messages::purge(tables, now, queue, request, progress).await?,
        Command::Configure { queue, request } => queues::configure(tables, stamp, queue, request).await?.into(),
        Command::DeleteQueue { queue } => queues::delete(tables, now, queue).await?.into(),
        Command::Principal { name, change } => principals::change(tables, stamp, name, change).await?.into(),
        Command::MoveClock(change) => clock::move_manual(tables, *change).await?.into(),
        Command::Initialize(kind) => {
            journals::verify(tables).await?;
            clock::adopt(tables, now, *kind).await?.into()
        }
        Command::SetAdminKey(hash) => principals::set_admin_key(tables, stamp, hash).await?.into(),
        Command::Journal(command) => journals::apply(tables, command).await?.into(),
        Command::Upkeep(Chore::Queue(queue)) => messages::upkeep(tables, now, *queue).await?.into(),
        Command::Upkeep(Chore::Receipts) => receipt::forget_old(tables, now).await?.into(),
        Command::Upkeep(Chore::Blocked) => alarms::release(tables, stamp).await?.into(),
        Command::Upkeep(Chore::FinishedSagas) => sagas::remove_old(tables, stamp).await?.into(),
        Command::WriteSaga { id, request } => sagas::write(tables, stamp, who, id, request).await?.into(),
        Command::DeleteSaga { id } => sagas::delete(tables, id).await?.into(),
        Command::Commit(request) => commit::commit(tables, stamp, who, &request.operations).await?.into(),
        Command::ExpireSagas(due) => sagas::expire(tables, stamp, who, due).await?.into(),
        Command::PutSchedule { name, request } => schedules::put(tables, now, zones, who, name, request).await?.into(),
        Command::PauseSchedule { name, request } => schedules::pause(tables, now, name, request.paused).await?.into(),
        Command::DeleteSchedule { name } => schedules::delete(tables, name).await?.into(),
        Command::SendOccurrences(due) => schedules::occur(tables, stamp, zones, who, due).await?.into(),
        Command::MendDue(keys) => alarms::mend(tables, keys).await?.into(),
    };
    alarms::notice_room_after(tables, command).await?;
    Ok(applied.shown_to(who))
}

/// Answers a query as of `now`.
pub async fn read(tables: &mut impl ReadTables, now: Time, caller: &Caller, query: &Query) -> Result<Reply> {
    let who = authorize_query(tables, caller, query).await?;
    Ok(match query {
        Query::Message { queue, target } => messages::show(tables, now, queue, target).await?.into(),
        Query::Messages { queue, selector, paging } => {
            messages::list(tables, now, queue, selector, paging).await?.into()
        }
        Query::Queue { queue } => queues::show(tables, queue).await?.into(),
        Query::Queues(paging) => queues::list(tables, &who, paging).await?.into(),
        Query::Overview { prefix, paging } => {
            overview::survey(tables, now, &who, prefix.as_ref(), paging).await?.into()
        }
        Query::Forecast { queue, horizon } => forecast::forecast(tables, now, queue, *horizon).await?.into(),
        Query::Whoami => Whoami { name: who.name().into(), grants: who.grants() }.into(),
        Query::Journal(query) => journals::read(tables, query).await?,
        Query::Principal { name } => principals::show(tables, name).await?.into(),
        Query::Principals(paging) => principals::list(tables, paging).await?.into(),
        Query::Saga { id } => sagas::show(tables, id).await?.into(),
        Query::Sagas { filter, paging } => sagas::list(tables, &who, *filter, paging).await?.into(),
        Query::Schedule { name } => schedules::show(tables, now, name).await?.into(),
        Query::Schedules(paging) => schedules::list(tables, now, &who, paging).await?.into(),
        Query::Due { cursor, limit } => alarms::due_page(tables, now, cursor, *limit).await?.into(),
        Query::Clock => ClockReading { now }.into(),
        Query::Authenticate | Query::AuthorizeAdmin | Query::AuthorizeMetrics => Done {}.into(),
        Query::BlockedSagas(reason) => alarms::count_blocked_sagas(tables, *reason).await?.into(),
        Query::BlockedSchedules(reason) => alarms::count_blocked_schedules(tables, *reason).await?.into(),
        Query::HasAdminKey => Count { count: has_keyed_admin(tables).await?.into() }.into(),
    })
}
