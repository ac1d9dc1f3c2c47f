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

pub(super) async fn load(tables: &mut impl ReadTables, id: &SagaId) -> Result<(Head, Saga)> {
    let head = keys::find(tables, &[id]).await?.pop().flatten().ok_or_else(|| not_found(id))?;
    let saga = present(tables, &[(id, &head)]).await?.remove(0);
    Ok((head, saga))
}

pub(in crate::rules) async fn show(tables: &mut impl ReadTables, id: &SagaId) -> Result<Saga> {
    Ok(load(tables, id).await?.1)
}

/// Turns what is stored into what callers see.
pub(super) async fn present(tables: &mut impl ReadTables, heads: &[(&SagaId, &Head)]) -> Result<Vec<Saga>> {
    let mut wanted = Vec::with_capacity(2 * heads.len());
    for &(id, head) in heads {
        wanted.push((Kind::State, Subject::Saga(id.clone()), &head.state));
        wanted.extend(head.alarm().map(|alarm| (Kind::Message, Subject::Saga(id.clone()), &alarm.message)));
    }
    let mut texts = parts::load(tables, &wanted).await?.into_iter();
    let saga = |&(id, head): &(&SagaId, &Head)| {
        let state = Payload::from_stored(texts.next().flatten()?, true);
        let timeout = match head.armed() {
            None => None,
            Some(Armed { alarm, is_final, .. }) => Some(Timeout {
                queue: alarm.queue.clone(),
                message: parts::message_of(texts.next().flatten())?.at(alarm.deadline),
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
    heads.iter().map(saga).collect::<Option<_>>().ok_or_else(|| listing::damaged("saga"))
}

pub(in crate::rules) async fn list(
    tables: &mut impl ReadTables,
    who: &Identity,
    filter: SagaFilter,
    paging: &Paging,
) -> Result<SagaPage> {
    let (from, limit) = paging.open::<SagaId>()?;
    let (from, scope) = (from.as_ref().map_or("", SagaId::as_str), who.scope(&[Action::Saga]));
    let mut found = Vec::<(SagaId, Head)>::new();
    for shelf in Shelf::ALL.into_iter().filter(|shelf| filter.matches(shelf.phase(), shelf.blocked())) {
        found.extend(listing::visible(tables, &shelf.key(""), &scope, from, limit + 1).await?);
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));

    let (page, next) = listing::page(&found, limit, Head::wire_bytes_max);
    Ok(SagaPage { sagas: present(tables, &page).await?, next })
}
