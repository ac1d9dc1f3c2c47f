//! Which kind of caller may issue which request. Whatever is not listed is refused.

use super::keys::{Actor, authenticate};
use crate::tables::ReadTables;
use crate::{Caller, Code, Command, Query, Result};

#[derive(Clone, Copy)]
enum Audience {
    Public,
    Owner,
    Upkeep,
}

pub(crate) async fn authorize_command(
    tables: &mut impl ReadTables,
    caller: &Caller,
    command: &Command,
) -> Result<Actor> {
    let audience = match command {
        Command::Send { .. }
        | Command::Lease { .. }
        | Command::Settle { .. }
        | Command::Reschedule { .. }
        | Command::Cancel { .. }
        | Command::Redrive { .. }
        | Command::Purge { .. }
        | Command::Configure { .. }
        | Command::DeleteQueue { .. }
        | Command::MoveClock(_) => Audience::Public,
        Command::Initialize(_) | Command::SetAdminKey(_) => Audience::Owner,
        Command::Upkeep(_) => Audience::Upkeep,
    };
    admit(tables, caller, audience).await
}

pub(crate) async fn authorize_query(tables: &mut impl ReadTables, caller: &Caller, query: &Query) -> Result<Actor> {
    let audience = match query {
        Query::Message { .. }
        | Query::Messages { .. }
        | Query::Queue { .. }
        | Query::Queues(_)
        | Query::Clock
        | Query::Authenticate => Audience::Public,
        Query::KeysIssued => Audience::Owner,
    };
    admit(tables, caller, audience).await
}

async fn admit(tables: &mut impl ReadTables, caller: &Caller, audience: Audience) -> Result<Actor> {
    match (caller, audience) {
        (Caller::Key(hash), Audience::Public) => authenticate(tables, hash).await,
        (Caller::Owner, Audience::Public | Audience::Owner) | (Caller::Upkeep, Audience::Upkeep) => Ok(Actor::OWNER),
        _ => Err(Code::Forbidden.because("this request is not open to this kind of caller")),
    }
}
