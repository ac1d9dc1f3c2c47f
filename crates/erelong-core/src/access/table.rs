//! Who may issue which request. Whatever is not listed is refused.

use super::keys::authenticate;
use super::{Action, Identity};
use crate::journal::JournalCommand;
use crate::rules::journals;
use crate::tables::ReadTables;
use crate::{Caller, Code, Command, Name, OnConflict, Query, Result, Selector};

/// The callers to whom a request is open.
#[derive(Clone, Copy)]
enum Audience<'a> {
    /// Principals with this right, and the owner.
    Public(Right<'a>),
    Owner,
    Upkeep,
    Journal,
}

#[derive(Clone, Copy)]
enum Right<'a> {
    /// A valid key is enough.
    None,
    Admin,
    /// Each of these actions, on this queue, saga or schedule.
    To(&'a [Action], &'a str),
    /// Any grant on this queue.
    ToSee(&'a Name),
}

fn on<'a>(subject: &'a impl AsRef<str>, actions: &'a [Action]) -> Audience<'a> {
    Audience::Public(Right::To(actions, subject.as_ref()))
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
        Command::Send { queue, request } => {
            let replaces = request.messages.iter().any(|message| message.on_conflict == OnConflict::Replace);
            on(queue, if replaces { &[Action::Send, Action::Edit] } else { &[Action::Send] })
        }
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
    };
    admit(tables, caller, audience).await
}

pub(crate) async fn authorize_query(tables: &mut impl ReadTables, caller: &Caller, query: &Query) -> Result<Identity> {
    let audience = match query {
        Query::Message { queue, .. } | Query::Messages { queue, .. } => on(queue, &[Action::Read]),
        Query::Queue { queue } => Audience::Public(Right::ToSee(queue)),
        Query::Queues(_) | Query::Clock | Query::Authenticate => Audience::Public(Right::None),
        Query::Journal(_) => Audience::Journal,
        Query::Principal { .. } | Query::Principals(_) => Audience::Public(Right::Admin),
        Query::HasAdminKey => Audience::Owner,
    };
    admit(tables, caller, audience).await
}

async fn admit(tables: &mut impl ReadTables, caller: &Caller, audience: Audience<'_>) -> Result<Identity> {
    match (caller, audience) {
        (Caller::Key(hash), Audience::Public(right)) => right.held_by(authenticate(tables, hash).await?),
        (Caller::Owner, Audience::Public(_) | Audience::Owner) => Ok(Identity::OWNER),
        (Caller::Upkeep, Audience::Upkeep) => Ok(Identity::ENGINE),
        (Caller::Journal, Audience::Journal) => journals::admit(tables).await.map(|()| Identity::ENGINE),
        _ => Err(Code::Forbidden.because("this request is not open to this kind of caller")),
    }
}

impl Right<'_> {
    fn held_by(self, identity: Identity) -> Result<Identity> {
        match self {
            Self::None => {}
            Self::Admin if identity.is_admin() => {}
            Self::Admin => return Err(identity.lacks("the grant \"admin\"")),
            Self::To(actions, subject) => actions.iter().try_for_each(|&action| identity.require(action, subject))?,
            Self::ToSee(queue) if Action::ON_QUEUES.iter().any(|&action| identity.may(action, queue.as_str())) => {}
            Self::ToSee(queue) => return Err(identity.lacks(&format!("a grant on the queue {queue}"))),
        }
        Ok(identity)
    }
}
