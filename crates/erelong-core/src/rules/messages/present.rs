//! Turning what is stored into what callers see.

use super::groups;
use crate::tables::{Content, LastError, Phase, Queue, ReadTables, Row};
use crate::{Message, Result, Time};

/// The messages of `rows`, whose states are as of `now`, each with the holder that it waits behind.
pub(super) async fn messages(
    tables: &mut impl ReadTables,
    queue: &Queue,
    rows: &[Row],
    contents: Vec<Content>,
    now: Time,
) -> Result<Vec<Message>> {
    let each = rows.iter().zip(contents).zip(groups::holders(tables, queue, rows, now).await?);
    Ok(each.map(|((row, content), held_by)| Message { held_by, ..message(queue, row, content) }).collect())
}

pub(super) fn message(queue: &Queue, row: &Row, content: Content) -> Message {
    let state = &row.state;
    Message {
        id: queue.message_id(row.seq),
        queue: queue.name.clone(),
        status: state.status(),
        payload: Some(content.body.payload),
        headers: content.body.headers,
        key: content.body.key,
        group: content.body.group,
        held_by: None,
        created_at: state.created_at,
        visible_after: state.visible_after,
        asked_for: state.asked_for,
        expires_at: state.expires_at,
        attempts: state.attempts,
        last_error: match state.error {
            LastError::LeaseExpired => Some("lease expired".into()),
            LastError::Expired => Some("expired".into()),
            LastError::None => None,
            LastError::Text(_) => content.error,
        },
        finished_at: state.finished_at(),
        token: None,
        leased_until: if let Phase::Leased { until, .. } = state.phase { Some(until) } else { None },
    }
}
