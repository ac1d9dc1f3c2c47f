//! Turning what is stored into what callers see.

use crate::Message;
use crate::tables::{Content, LastError, Phase, Queue, Row};

pub(super) fn message(queue: &Queue, row: &Row, content: Content) -> Message {
    let state = &row.state;
    Message {
        id: queue.message_id(row.seq),
        queue: queue.name.clone(),
        status: state.status(),
        payload: Some(content.body.payload),
        headers: content.body.headers,
        key: content.body.key,
        created_at: state.created_at,
        visible_after: state.visible_after,
        attempts: state.attempts,
        last_error: if state.error == LastError::LeaseExpired { Some("lease expired".into()) } else { content.error },
        finished_at: state.finished_at(),
        token: None,
        leased_until: if let Phase::Leased { until, .. } = state.phase { Some(until) } else { None },
    }
}
