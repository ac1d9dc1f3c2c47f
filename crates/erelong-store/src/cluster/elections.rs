//! When a node stands for election.
//!
//! openraft's own timer is off. It measures time, so a node that was itself held up blames the leader, and it never
//! backs off, so a cluster whose disks take longer than the timeout to store a vote elects for ever.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use openraft::type_config::alias::SerdeInstantOf;
use tokio::time::sleep;

use super::node::{Node, pauses};
use super::types::{Raft, Types, Vote};

/// Elections that elect nobody get twice as long each, this many times.
const DOUBLINGS_MAX: u32 = 3;

/// What shows that the cluster is alive.
#[derive(Clone, Copy, Default, PartialEq)]
struct Signs {
    term: u64,
    has_leader: bool,
    heard_at: Option<SerdeInstantOf<Types>>,
}

/// Counts ticks rather than time, so it runs as slowly as the process does.
struct Timer {
    timeout: Duration,
    signs: Option<Signs>,
    left: Duration,
    failed_elections: u32,
}

impl Timer {
    fn new(timeout: Duration) -> Self {
        Self { timeout, signs: None, left: Duration::ZERO, failed_elections: 0 }
    }

    /// Whether to ask the others if they would vote.
    fn tick(&mut self, length: Duration, signs: Signs) -> bool {
        if self.signs.replace(signs) == Some(signs) {
            self.left = self.left.saturating_sub(length);
        } else if signs.has_leader {
            // The others vote for nobody until they have missed the leader for a whole timeout.
            (self.left, self.failed_elections) = (self.percent(120..170), 0);
        } else {
            self.left = self.percent(100..150) * (1 << self.failed_elections);
            self.failed_elections = (self.failed_elections + 1).min(DOUBLINGS_MAX);
        }
        let is_due = self.left.is_zero();
        if is_due {
            // Asking changes nothing unless a majority agrees, so it can be repeated soon.
            self.left = self.percent(25..50);
        }
        is_due
    }

    fn percent(&self, range: Range<u32>) -> Duration {
        self.timeout * fastrand::u32(range) / 100
    }
}

impl Node {
    /// `last_vote` is the one that the node started with.
    pub(super) async fn call_elections(&self, raft: &Raft, last_vote: Option<Vote>) -> Infallible {
        let resume = async {
            if let Some(vote) = last_vote.filter(|vote| vote.committed && vote.leader_id.node_id == self.id()) {
                self.resume_leading(raft, vote).await;
            }
        };
        tokio::join!(resume, self.run_timer(raft)).1
    }

    async fn run_timer(&self, raft: &Raft) -> Infallible {
        let (mut timer, tick) = (Timer::new(self.options.election_timeout), self.options.heartbeat() / 2);
        loop {
            sleep(tick).await;
            let signs = self.metrics(|now| {
                let (term, has_leader) = (now.current_term, now.current_leader.is_some());
                (Signs { term, has_leader, heard_at: now.last_leader_contact }, now.state.is_leader())
            });
            let (signs, leads) = signs.unwrap_or_default();
            if timer.tick(tick, signs) && !leads {
                // If Raft has stopped, the node learns why elsewhere.
                _ = raft.trigger().elect(true).await;
            }
        }
    }

    /// A leader that is started again stands at once, if a majority still follows it. Standing regardless would raise
    /// its term above that of a successor, and so depose it.
    async fn resume_leading(&self, raft: &Raft, vote: Vote) {
        let mut pause = pauses(self.options.heartbeat());
        loop {
            let reports = self.ask_others().await;
            if self.metrics(|now| now.current_term > vote.leader_id.term) == Some(true) {
                return;
            }
            let loyal = reports.values().flatten().filter(|report| report.is_voting && report.vote == Some(vote));
            if loyal.count() >= reports.len().div_ceil(2) {
                _ = raft.trigger().elect(false).await;
                return;
            }
            pause().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many hundredths of the timeout pass, with no news after `signs`, until the node asks for votes.
    fn wait(timer: &mut Timer, term: u64, has_leader: bool) -> usize {
        let signs = Signs { term, has_leader, heard_at: None };
        (0..).take_while(|_| !timer.tick(timer.timeout / 100, signs)).count()
    }

    #[test]
    fn elections_that_fail_get_longer_until_one_succeeds() {
        let timer = &mut Timer::new(Duration::from_secs(1));
        assert!((120..170).contains(&wait(timer, 1, true)));
        assert!((24..50).contains(&wait(timer, 1, true)), "a refused question is repeated soon");

        for (term, times) in (2..).zip([1, 2, 4, 8, 8]) {
            assert!((100 * times..150 * times).contains(&wait(timer, term, false)));
        }

        assert!((120..170).contains(&wait(timer, 6, true)));
        assert!((100..150).contains(&wait(timer, 7, false)));
    }
}
