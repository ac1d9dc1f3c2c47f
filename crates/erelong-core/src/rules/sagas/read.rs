//! Showing and listing sagas.

use super::head::{Armed, Head};
use super::keys::{self, Shelf};
use crate::access::{Action, Identity};
use crate::rules::alarms::parts::{self, Kind};
use crate::rules::listing;
use crate::tables::ReadTables;
use crate::{Code, Error, Paging, Payload, Result, Saga, SagaFilter, SagaId, SagaPage, Subject, Timeout, quote};

pub(super) fn not_found(id: &SagaId) -> Error {
    let id = quote(id.as_str());
    Code::NotFound.because(format!("there is no saga {id}; revision 0 starts one, and finished ones go after 30 days"))
}

pub(super) fn damaged(id: &SagaId) -> Error {
    Code::Unavailable.because(format!("saga {} cannot be read; delete it, or restore a backup", quote(id.as_str())))
}

pub(in crate::rules) async fn show(tables: &mut impl ReadTables, id: &SagaId) -> Result<Saga> {
    let head = keys::find(tables, &[id]).await?.pop().flatten().ok_or_else(|| not_found(id))?;
    Ok(present(tables, &[(id, &head)]).await?.remove(0))
}

/// Turns what is stored into what callers see.
pub(super) async fn present(tables: &mut impl ReadTables, heads: &[(&SagaId, &Head)]) -> Result<Vec<Saga>> {
    let sagas = assemble(tables, heads).await?.into_iter().zip(heads);
    sagas.map(|(saga, (id, _))| saga.ok_or_else(|| damaged(id))).collect()
}

/// The same for a list or a deletion, which damage must not stop. A saga that cannot be read shows what its key says,
/// at revision 0, which no sound one has.
pub(super) async fn salvage(
    tables: &mut impl ReadTables,
    records: &[(&SagaId, &(Shelf, Option<Head>))],
) -> Result<Vec<Saga>> {
    let heads: Vec<_> = records.iter().filter_map(|&(id, (_, head))| Some((id, head.as_ref()?))).collect();
    let mut sagas = assemble(tables, &heads).await?.into_iter();
    let remains = |id: &SagaId, shelf: Shelf| Saga {
        id: id.clone(),
        revision: 0,
        phase: shelf.phase(),
        state: Payload::from_stored("null".into(), true),
        deadline: None,
        timeout: None,
        creator: String::new(),
        blocked: shelf.blocked(),
    };
    let salvaged = records
        .iter()
        .map(|&(id, (shelf, head))| head.as_ref().and_then(|_| sagas.next()?).unwrap_or_else(|| remains(id, *shelf)));
    Ok(salvaged.collect())
}

/// Each saga, unless a part of it is lost.
async fn assemble(tables: &mut impl ReadTables, heads: &[(&SagaId, &Head)]) -> Result<Vec<Option<Saga>>> {
    let mut wanted = Vec::with_capacity(2 * heads.len());
    for &(id, head) in heads {
        wanted.push((Kind::State, Subject::Saga(id.clone()), &head.state));
        wanted.extend(head.alarm().map(|alarm| (Kind::Message, Subject::Saga(id.clone()), &alarm.message)));
    }
    let mut texts = parts::load(tables, &wanted).await?.into_iter();
    let saga = |&(id, head): &(&SagaId, &Head)| {
        let (state, message) = (texts.next().flatten(), head.alarm().and_then(|_| texts.next()?));
        let state = Payload::from_stored(state?, true);
        let timeout = match head.armed() {
            None => None,
            Some(Armed { alarm, is_final, .. }) => Some(Timeout {
                queue: alarm.queue.clone(),
                message: parts::message_of(message)?.at(alarm.deadline),
                is_final: *is_final,
            }),
        };
        Some(Saga {
            id: id.clone(),
            revision: head.revision,
            phase: head.phase(),
            state,
            deadline: head.deadline(),
            timeout,
            creator: head.creator_name.clone(),
            blocked: head.shelf().blocked(),
        })
    };
    Ok(heads.iter().map(saga).collect())
}

pub(in crate::rules) async fn list(
    tables: &mut impl ReadTables,
    who: &Identity,
    filter: SagaFilter,
    paging: &Paging,
) -> Result<SagaPage> {
    let (from, limit) = paging.open::<SagaId>()?;
    let (from, scope) = (from.as_ref().map_or("", SagaId::as_str), who.scope(&[Action::Saga]));
    let mut found = Vec::new();
    for shelf in Shelf::ALL.into_iter().filter(|shelf| filter.matches(shelf.phase(), shelf.blocked())) {
        let records = listing::visible::<SagaId>(tables, &shelf.key(""), &scope, from, limit + 1).await?;
        found.extend(records.into_iter().map(|(id, bytes)| (id, (shelf, Head::decode(&bytes)))));
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));

    let (page, next) = listing::page(&found, limit, |(_, head), id| Head::wire_bytes_max(head.as_ref(), id));
    Ok(SagaPage { sagas: salvage(tables, &page).await?, next })
}
