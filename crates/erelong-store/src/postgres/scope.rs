//! What a round locks. `sql/locking.sql` has the locks themselves.

use std::collections::BTreeSet;

use erelong_core::{Chore, Command, Name, Operation};

use super::call::Call;

/// PostgreSQL has room for about this many locks a session. Past it, a round locks the whole store.
pub(super) const QUEUES_MAX: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// Everything. Changing a principal or the clock needs it, so that all other rounds can read those freely.
    Whole,
    /// The records that belong to no queue.
    Records,
    /// Changing or deleting a receipt. Reading one or adding one needs no lock.
    Receipts,
    Queue(Name),
}

impl Scope {
    /// What `command` will probably need. If it needs more, the tables say so and it runs in a later round.
    pub fn guess(command: &Command) -> Vec<Self> {
        match command {
            Command::Send { queue, .. }
            | Command::Ingest { queue, .. }
            | Command::Lease { queue, .. }
            | Command::Settle { queue, .. }
            | Command::Reschedule { queue, .. }
            | Command::Cancel { queue, .. }
            | Command::Redrive { queue, .. }
            | Command::Purge { queue, .. }
            | Command::Configure { queue, .. }
            | Command::DeleteQueue { queue } => vec![Self::Queue(queue.clone())],
            Command::Commit(request) => {
                let scope = |operation: &Operation| match operation {
                    Operation::Complete { queue, .. }
                    | Operation::Send { queue, .. }
                    | Operation::Cancel { queue, .. } => Self::Queue(queue.clone()),
                    Operation::Saga { .. } => Self::Records,
                };
                request.operations.iter().map(scope).collect::<BTreeSet<_>>().into_iter().collect()
            }
            Command::Principal { .. } | Command::SetAdminKey(_) | Command::MoveClock(_) | Command::Initialize(_) => {
                vec![Self::Whole]
            }
            Command::Upkeep(Chore::Queue(_)) => Vec::new(),
            Command::Upkeep(Chore::Receipts) => vec![Self::Receipts],
            _ => vec![Self::Records],
        }
    }
}

#[derive(Default)]
pub(super) struct Locks {
    whole: bool,
    records: bool,
    receipts: bool,
    pub queues: BTreeSet<Name>,
}

impl Locks {
    pub fn add(&mut self, scope: &Scope) {
        match scope {
            Scope::Whole => self.whole = true,
            Scope::Records => self.records = true,
            Scope::Receipts => self.receipts = true,
            Scope::Queue(name) if self.queues.contains(name) => {}
            Scope::Queue(name) => {
                self.queues.insert(name.clone());
                self.whole |= self.queues.len() > 2 * QUEUES_MAX;
            }
        }
    }

    pub fn cover(&self, scope: &Scope) -> bool {
        self.whole
            || match scope {
                Scope::Whole => false,
                Scope::Records => self.records,
                Scope::Receipts => self.receipts,
                Scope::Queue(name) => self.queues.contains(name),
            }
    }

    pub fn call(&self) -> Call {
        let names: Vec<_> = self.queues.iter().map(Name::to_string).collect();
        Call::function("lock").with(self.whole).with(self.records).with(self.receipts).with(names)
    }
}
