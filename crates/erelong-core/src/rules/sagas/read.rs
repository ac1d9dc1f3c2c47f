//! Showing and listing sagas.

use super::head::Head;
use super::keys::{self, Shelf};
use super::parts::{self, Kind};
use crate::access::{Action, Identity, Scope};
use crate::limits::REQUEST_BYTES_MAX;
use crate::tables::{self, Family, ReadTables};
use crate::{Code, Error, Paging, Payload, Result, Saga, SagaFilter, SagaId, SagaPage, Timeout, quote};

/// Leaves room for a page's cursor.
const PAGE_BYTES_MAX: usize = REQUEST_BYTES_MAX - 1024;

pub(super) fn not_found(id: &SagaId) -> Error {
    let id = quote(id.as_str());
    Code::NotFound.because(format!("there is no saga {id}; revision 0 starts one, and finished ones go after 30 days"))
}

fn damaged() -> Error {
    Code::Unavailable.because("a stored saga cannot be read; restore a backup")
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
        wanted.push((Kind::State, id, &head.state));
        wanted.extend(head.alarm().map(|alarm| (Kind::Message, id, &alarm.message)));
    }
    let mut texts = parts::load(tables, &wanted).await?.into_iter();
    let saga = |&(id, head): &(&SagaId, &Head)| {
        let state = Payload::from_stored(texts.next().flatten()?, true);
        let timeout = match head.alarm() {
            None => None,
            Some(alarm) => Some(Timeout {
                queue: alarm.queue.clone(),
                message: parts::message_of(texts.next().flatten())?.at(alarm.deadline),
                is_final: alarm.is_final,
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
    heads.iter().map(saga).collect::<Option<_>>().ok_or_else(damaged)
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
        found.extend(visible(tables, shelf, &scope, from, limit + 1).await?);
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));

    let mut bytes = 0;
    let fits = |(id, head): &&(SagaId, Head)| {
        bytes += head.wire_bytes_max(id);
        bytes <= PAGE_BYTES_MAX
    };
    let page: Vec<_> = found.iter().take(limit).take_while(fits).map(|(id, head)| (id, head)).collect();
    let next = found.get(page.len()).map(|(id, _)| Paging::cursor_at(id));
    Ok(SagaPage { sagas: present(tables, &page).await?, next })
}

/// The first `limit` sagas on `shelf`, from the id `from` on, that are in `scope`.
async fn visible(
    tables: &mut impl ReadTables,
    shelf: Shelf,
    scope: &Scope<'_>,
    from: &str,
    limit: usize,
) -> Result<Vec<(SagaId, Head)>> {
    let (mut found, mut from) = (Vec::new(), from.to_owned());
    'leaps: while let Some(start) = scope.seek(&from) {
        let keys = shelf.onward(start);
        for (key, bytes) in tables.records(&keys.start..&keys.end, limit - found.len()).await? {
            let id = keys::id_of(&key.parts()[1..]).ok_or_else(damaged)?;
            if !scope.contains(id.as_str()) {
                from = id.to_string();
                continue 'leaps;
            }
            found.push((id, tables::decode(Family::Saga, &bytes)?));
        }
        break;
    }
    Ok(found)
}
