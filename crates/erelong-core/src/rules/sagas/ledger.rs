//! The one way to change a saga. It works out what the change means for the indexes.

use super::head::Head;
use crate::rules::alarms::Ledger;
use crate::rules::alarms::parts::Kind;
use crate::tables;
use crate::{SagaId, Subject};

/// Creates, changes or erases a saga. Whoever finishes one must also [`retain`](super::retention::retain) it.
pub(in crate::rules) fn store(ledger: &mut Ledger, id: &SagaId, old: Option<&Head>, new: Option<&Head>) {
    if let Some(old) = old {
        if new.is_none_or(|new| new.shelf() != old.shelf()) {
            ledger.set(old.shelf().key(id), None);
        }
        ledger.drop_part(Kind::State, &Subject::Saga(id.clone()), &old.state, new.map(|new| &new.state));
    }
    if let Some(new) = new {
        ledger.set(new.shelf().key(id), Some(tables::encode(new)));
    }
    ledger.refile(old.and_then(|old| old.entry(id)), new.and_then(|new| new.entry(id)));
}
