//! What commands did, worked out from each message's state before and after. So no rule has to count anything.

use erelong_core::rules::Applied;
use erelong_core::tables::{Phase, Queue, State};
use erelong_core::{Command, Firing, Interval, Name, QueueId, QueueKind, Reply, Result, Time};

/// Something that happened to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A worker took it.
    Leased {
        /// How long it had been due, if this is its first attempt.
        lateness: Option<Interval>,
    },
    /// It was completed.
    Succeeded,
    /// A worker failed it, and it will be retried.
    Failed,
    /// It became dead, for whatever reason.
    DeadLettered,
    /// Its lease ran out.
    LeaseLost,
}

/// The same thing happening to several messages of one queue.
#[derive(Clone, Debug)]
pub struct Run {
    /// The queue's number.
    pub id: QueueId,
    /// Its name.
    pub queue: Name,
    /// Its kind.
    pub kind: QueueKind,
    /// What happened.
    pub event: Event,
    /// To how many messages.
    pub count: u64,
}

/// What the commands of one commit did.
///
/// A store calls [`begin`](Self::begin) and [`end`](Self::end) around each command, and [`note`](Self::note)
/// whenever it writes a state.
#[derive(Debug)]
pub struct Activity {
    runs: Vec<Run>,
    /// How many runs belong to commands that have succeeded.
    kept: usize,
    sagas_expired: u64,
    now: Time,
    is_settling: bool,
}

impl Default for Activity {
    fn default() -> Self {
        Self { runs: Vec::new(), kept: 0, sagas_expired: 0, now: Time::MIN, is_settling: false }
    }
}

impl Activity {
    /// Starts a command that is applied at `now`.
    pub fn begin(&mut self, now: Time, command: &Command) {
        (self.now, self.is_settling) = (now, matches!(command, Command::Settle { .. }));
    }

    /// Notes that a message's stored state went from `old` to `new`. A new message has no `old`.
    #[inline]
    pub fn note(&mut self, queue: &Queue, old: Option<&State>, new: &State) {
        let was = old.map(|old| old.phase);
        if matches!(was, Some(phase @ Phase::Leased { until, .. }) if until <= self.now && phase != new.phase) {
            self.push(queue, Event::LeaseLost);
        }
        let event = match (new.phase, old) {
            (Phase::Leased { .. }, Some(old)) if new.holder != old.holder => {
                Event::Leased { lateness: (new.attempts == 1).then(|| self.now.since(new.due_at())) }
            }
            (Phase::Completed { .. }, _) if !matches!(was, Some(Phase::Completed { .. })) => Event::Succeeded,
            (Phase::Dead { .. }, _) if !matches!(was, Some(Phase::Dead { .. })) => Event::DeadLettered,
            (Phase::Completed { .. } | Phase::Dead { .. } | Phase::Cancelled { .. }, _) | (_, None) => return,
            // A release ends the hold too, but gives the attempt back.
            (_, Some(old)) if self.is_settling && ends_hold(old, new) && new.attempts == old.attempts => Event::Failed,
            _ => return,
        };
        self.push(queue, event);
    }

    #[inline]
    fn push(&mut self, queue: &Queue, event: Event) {
        match self.runs[self.kept..].last_mut() {
            Some(run) if run.id == queue.id && run.event == event => run.count += 1,
            _ => self.runs.push(Run {
                id: queue.id,
                queue: queue.name.clone(),
                kind: queue.settings.kind,
                event,
                count: 1,
            }),
        }
    }

    /// Ends a command. One that was refused has done nothing.
    pub fn end(&mut self, outcome: &Result<Applied>) {
        match outcome {
            Err(_) => self.runs.truncate(self.kept),
            Ok(Applied::Done(Reply::Fired(fired))) => {
                let sent = fired.outcomes.iter().filter(|it| matches!(it, Firing::TimedOut | Firing::Stepped));
                self.sagas_expired += sent.count() as u64;
            }
            Ok(_) => {}
        }
        self.kept = self.runs.len();
    }

    /// What happened to messages, in order.
    pub fn runs(&self) -> &[Run] {
        &self.runs[..self.kept]
    }

    /// How many sagas had their timeouts sent.
    pub fn sagas_expired(&self) -> u64 {
        self.sagas_expired
    }

    /// Makes ready for the next commit.
    pub fn clear(&mut self) {
        self.runs.clear();
        (self.kept, self.sagas_expired) = (0, 0);
    }
}

fn ends_hold(old: &State, new: &State) -> bool {
    old.holder.is_some() && new.holder.is_none()
}
