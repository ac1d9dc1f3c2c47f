//! Every message that a worker holds, from its lease until its outcome is handed to the settler.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::pace::Pace;
use super::{Failure, Options};
use crate::limits::{BATCH_MAX, REQUEST_BYTES_MAX};
use crate::{Interval, Message, MessageId, Token};

/// Leasing pauses while this many outcomes wait for the store.
const OUTCOMES_MAX: usize = 2 * BATCH_MAX;

pub(super) struct Desk {
    options: Options,
    /// Leased and not yet started, in order.
    pub waiting: VecDeque<Job>,
    waiting_bytes: usize,
    /// The leases of waiting and running messages.
    pub holds: HashMap<MessageId, Hold>,
    /// How many runners have a handler going.
    pub busy: usize,
    pub outcomes: VecDeque<Outcome>,
    /// Leases that the settler should extend.
    pub renewals: Vec<MessageId>,
    /// Whether the settler has a call under way.
    pub settling: bool,
    pub pace: Pace,
    /// The length to ask for in leases and extensions.
    pub lease: Interval,
    /// Whether the last lease found fewer messages than it asked for.
    pub ran_dry: bool,
    /// No more handlers start.
    pub stopping: bool,
    /// The running handlers were given up on, and their messages have failed already.
    pub abandoned: bool,
}

pub(super) struct Job {
    pub message: Message,
    pub token: Token,
    pub lost: CancellationToken,
    pub leased_at: Instant,
}

/// A lease, timed by this machine's steady clock alone: the store's may differ from it, or be moved by hand.
pub(super) struct Hold {
    pub token: Token,
    pub lost: CancellationToken,
    /// When the store last granted it, and for how long.
    pub granted: (Instant, Duration),
    /// Whether an extension is on its way.
    pub renewing: bool,
}

pub(super) struct Outcome {
    pub id: MessageId,
    pub token: Token,
    pub result: Result<(), Failure>,
}

impl Job {
    fn bytes(&self) -> usize {
        self.message.payload.as_ref().map_or(0, |payload| payload.as_bytes().len())
    }
}

impl Desk {
    pub fn new(options: Options, lease: Interval) -> Self {
        Self {
            options,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            holds: HashMap::default(),
            busy: 0,
            outcomes: VecDeque::new(),
            renewals: Vec::new(),
            settling: false,
            pace: Pace::new(options.concurrency * options.batch_size, options.prefetch_max),
            lease,
            ran_dry: false,
            stopping: false,
            abandoned: false,
        }
    }

    /// How many messages could start at once.
    pub fn free_places(&self) -> usize {
        (self.options.concurrency - self.busy) * self.options.batch_size
    }

    /// How many messages to lease now, if enough have gone to make a call worthwhile.
    pub fn wanted(&self) -> Option<usize> {
        let allowance = if self.waiting_bytes < REQUEST_BYTES_MAX { self.pace.allowance() } else { 0 };
        let room = (self.free_places() + allowance).saturating_sub(self.waiting.len()).min(BATCH_MAX);
        (room >= (allowance / 2).clamp(1, BATCH_MAX) && self.outcomes.len() < OUTCOMES_MAX).then_some(room)
    }

    /// Whether it holds nothing and the store has every outcome.
    pub fn is_clear(&self) -> bool {
        self.busy == 0 && self.waiting.is_empty() && self.outcomes.is_empty() && !self.settling
    }

    /// Takes in a message that was just leased for `length`.
    pub fn admit(&mut self, job: Job, length: Duration) {
        let granted = (job.leased_at, length);
        let hold = Hold { token: job.token.clone(), lost: job.lost.clone(), granted, renewing: false };
        if let Some(lapsed) = self.holds.insert(job.message.id, hold) {
            lapsed.lost.cancel();
        }
        self.waiting_bytes += job.bytes();
        self.waiting.push_back(job);
    }

    /// Moves the next batch into `jobs`. Returns whether there was one.
    pub fn start(&mut self, jobs: &mut Vec<Job>) -> bool {
        if self.stopping || self.waiting.is_empty() {
            return false;
        }
        jobs.extend(self.waiting.drain(..self.waiting.len().min(self.options.batch_size)));
        self.waiting_bytes -= jobs.iter().map(Job::bytes).sum::<usize>();
        self.busy += 1;
        true
    }

    /// Ends a hold, and leaves its outcome for the settler.
    pub fn finish(&mut self, outcome: Outcome) {
        self.end_hold(&outcome);
        self.outcomes.push_back(outcome);
    }

    pub fn end_hold(&mut self, outcome: &Outcome) {
        if let Entry::Occupied(hold) = self.holds.entry(outcome.id)
            && hold.get().token == outcome.token
        {
            hold.remove();
        }
    }

    /// Gives back the waiting messages after the first `keep`.
    pub fn release_waiting(&mut self, keep: usize) {
        for job in self.waiting.split_off(keep) {
            self.waiting_bytes -= job.bytes();
            self.finish(Outcome { id: job.message.id, token: job.token, result: Err(Failure::UNSTARTED) });
        }
    }

    /// The hold on `id`, unless `token` is from an earlier lease of it.
    pub fn hold(&mut self, id: MessageId, token: &Token) -> Option<&mut Hold> {
        self.holds.get_mut(&id).filter(|hold| hold.token == *token)
    }
}

/// Handlers go with a worker that is dropped, but threads and processes that they started may still listen.
impl Drop for Desk {
    fn drop(&mut self) {
        self.holds.values().for_each(|hold| hold.lost.cancel());
    }
}
