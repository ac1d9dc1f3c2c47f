//! Who may issue which request. Whatever is not listed is refused.

use super::keys::authenticate;
use super::{Action, Identity};
use crate::journal::JournalCommand;
use crate::rules::journals;
use crate::tables::ReadTables;
use crate::{
    Caller, Code, Command, Due, Name, NewMessage, OnConflict, Operation, Query, Result, SagaId, SagaWrite, Selector,
};

/// The callers to whom a request is open.
#[derive(Clone, Copy)]
enum Audience<'a> {
    /// Principals with this right, and the owner.
    Public(Right<'a>),
    Owner,
    Upkeep,
    Journal,
    Sweep,
    /// The creator that each of these names.
    CreatorOf(&'a [Due]),
}

#[derive(Clone, Copy)]
enum Right<'a> {
    /// A valid key is enough.
    None,
    Admin,
    Metrics,
    /// Each of these actions, on this queue, saga or schedule.
    To(&'a [Action], &'a str),
    /// Any grant on this queue.
    ToSee(&'a Name),
    /// What this saga write needs.
    ToStep(&'a SagaId, &'a SagaWrite),
    /// To have this schedule send to this queue.
    ToSchedule(&'a Name, &'a Name),
    /// What each of these would need as a call of its own.
    ToCommit(&'a [Operation]),
}

fn on<'a>(subject: &'a impl AsRef<str>, actions: &'a [Action]) -> Audience<'a> {
    Audience::Public(Right::To(actions, subject.as_ref()))
}

fn sending(messages: &[NewMessage]) -> &'static [Action] {
    let replaces = messages.iter().any(|message| message.on_conflict == OnConflict::Replace);
    if replaces { &[Action::Send, Action::Edit] } else { &[Action::Send] }
}

fn right_to(operation: &Operation) -> Right<'_> {
    match operation {
        Operation::Complete { queue, .. } => Right::To(&[Action::Lease], queue.as_str()),
        Operation::Send { queue, message } => Right::To(sending(std::slice::from_ref(message)), queue.as_str()),
        Operation::Cancel { queue, .. } => Right::To(&[Action::Edit], queue.as_str()),
        Operation::Saga { id, write } => Right::ToStep(id, write),
    }
}

/// Counting the messages whose header or error has some text would spell that text out, so it needs `read:`.
fn managing<'a>(queue: &'a Name, selector: &Selector) -> Audience<'a> {
    let looks_inside = selector.header.is_some() || selector.error.is_some();
    on(queue, if looks_inside { &[Action::Manage, Action::Read] } else { &[Action::Manage] })
}

pub(crate) async fn authorize_command(
    tables: &mut impl ReadTables,
    caller: &Caller,
    command: &Command,
) -> Result<Identity> {
    let audience = match command {
        Command::Send { queue, request } => on(queue, sending(&request.messages)),
        Command::Ingest { queue, .. } => on(queue, &[Action::Send]),
        Command::Lease { queue, .. } | Command::Settle { queue, .. } => on(queue, &[Action::Lease]),
        Command::Reschedule { queue, .. } | Command::Cancel { queue, .. } => on(queue, &[Action::Edit]),
        Command::Redrive { queue, request } => managing(queue, &request.selector),
        Command::Purge { queue, request } => managing(queue, &request.selector),
        Command::Configure { queue, .. } | Command::DeleteQueue { queue } => on(queue, &[Action::Manage]),
        Command::Principal { .. } | Command::MoveClock(_) => Audience::Public(Right::Admin),
        Command::Initialize(_) | Command::SetAdminKey(_) => Audience::Owner,
        Command::Upkeep(_) => Audience::Upkeep,
        Command::Journal(JournalCommand::BootstrapIdentity) => Audience::Public(Right::Admin),
        Command::Journal(_) => Audience::Journal,
        Command::WriteSaga { id, request } => Audience::Public(Right::ToStep(id, request)),
        Command::DeleteSaga { id } => on(id, &[Action::Saga]),
        Command::Commit(request) => Audience::Public(Right::ToCommit(&request.operations)),
        Command::PutSchedule { name, request } => Audience::Public(Right::ToSchedule(name, &request.queue)),
        Command::DeleteSchedule { name } | Command::PauseSchedule { name, .. } => on(name, &[Action::Schedule]),
        Command::ExpireSagas(jobs) | Command::SendOccurrences(jobs) => Audience::CreatorOf(jobs),
        Command::MendDue(_) => Audience::Sweep,
    };
    admit(tables, caller, audience).await
}

pub(crate) async fn authorize_query(tables: &mut impl ReadTables, caller: &Caller, query: &Query) -> Result<Identity> {
    let audience = match query {
        Query::Message { queue, .. } | Query::Messages { queue, .. } => on(queue, &[Action::Read]),
        Query::Queue { queue } => Audience::Public(Right::ToSee(queue)),
        Query::Queues(_) | Query::Clock | Query::Authenticate => Audience::Public(Right::None),
        Query::Overview { .. } | Query::Whoami => Audience::Public(Right::None),
        Query::Forecast { queue, .. } => on(queue, &[Action::Read]),
        Query::Journal(_) => Audience::Journal,
        Query::Saga { id } => on(id, &[Action::Saga]),
        Query::Schedule { name } => on(name, &[Action::Schedule]),
        Query::Sagas { .. } | Query::Schedules(_) => Audience::Public(Right::None),
        Query::Due { .. } => Audience::Sweep,
        Query::Principal { .. } | Query::Principals(_) | Query::AuthorizeAdmin => Audience::Public(Right::Admin),
        Query::AuthorizeMetrics => Audience::Public(Right::Metrics),
        Query::HasAdminKey | Query::BlockedSagas(_) | Query::BlockedSchedules(_) => Audience::Owner,
    };
    admit(tables, caller, audience).await
}

async fn admit(tables: &mut impl ReadTables, caller: &Caller, audience: Audience<'_>) -> Result<Identity> {
    match (caller, audience) {
        (Caller::Key(hash), Audience::Public(right)) => right.held_by(authenticate(tables, hash).await?),
        (Caller::Owner, Audience::Public(_) | Audience::Owner) => Ok(Identity::OWNER),
        (Caller::Upkeep, Audience::Upkeep) | (Caller::Sweep, Audience::Sweep) => Ok(Identity::ENGINE),
        (&Caller::Creator(actor), Audience::CreatorOf(jobs)) if jobs.iter().all(|job| job.creator == actor) => {
            Identity::remains_of(tables, actor).await
        }
        (Caller::Journal, Audience::Journal) => journals::admit(tables).await.map(|()| Identity::ENGINE),
        _ => Err(Code::Forbidden.because("this request is not open to this kind of caller")),
    }
}

impl Right<'_> {
    fn held_by(self, identity: Identity) -> Result<Identity> {
        self.check(&identity).map(|()| identity)
    }

    fn check(self, identity: &Identity) -> Result<()> {
        match self {
            Self::None => {}
            Self::Admin if identity.is_admin() => {}
            Self::Admin => return Err(identity.lacks("the grant \"admin\"")),
            Self::Metrics if identity.may_read_metrics() => {}
            Self::Metrics => return Err(identity.lacks("the grant \"metrics\"")),
            Self::To(actions, subject) => actions.iter().try_for_each(|&action| identity.require(action, subject))?,
            Self::ToSee(queue) if Action::ON_QUEUES.iter().any(|&action| identity.may(action, queue.as_str())) => {}
            Self::ToSee(queue) => return Err(identity.lacks(&format!("a grant on the queue {queue}"))),
            Self::ToStep(id, write) => {
                identity.require(Action::Saga, id.as_str())?;
                write.new_timeout().map_or(Ok(()), |timeout| identity.require(Action::Send, timeout.queue.as_str()))?;
            }
            Self::ToSchedule(name, queue) => {
                identity.require(Action::Schedule, name.as_str())?;
                identity.require(Action::Send, queue.as_str())?;
            }
            Self::ToCommit(operations) => {
                for (index, operation) in operations.iter().enumerate() {
                    right_to(operation).check(identity).map_err(Operation::blame(index))?;
                }
            }
        }
        Ok(())
    }
}
