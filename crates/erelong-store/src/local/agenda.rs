//! Which chore is due when.

use std::collections::BTreeSet;

use erelong_core::{Chore, Time};
use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Agenda {
    by_time: BTreeSet<(Time, Chore)>,
    times: HashMap<Chore, Time>,
}

impl Agenda {
    pub fn set(&mut self, chore: Chore, due: Option<Time>) {
        let before = match due {
            Some(due) => self.times.insert(chore, due),
            None => self.times.remove(&chore),
        };
        if before != due {
            before.inspect(|&before| _ = self.by_time.remove(&(before, chore)));
            self.by_time.extend(due.map(|due| (due, chore)));
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.by_time.first().map(|&(due, _)| due)
    }

    /// The chores that are due, longest overdue first.
    pub fn due(&self, now: Time) -> impl Iterator<Item = Chore> {
        self.by_time.iter().take_while(move |&&(due, _)| due <= now).map(|&(_, chore)| chore)
    }
}
