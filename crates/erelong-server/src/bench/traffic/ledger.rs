//! The account of what was sent and what arrived. It takes a byte for each message still under way.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use erelong_core::{Time, Visibility};
use hdrhistogram::Histogram;

use super::plan::{Plan, Timing, Verdict};
use crate::bench::figures::histogram;

/// In place of a count of deliveries: no more may come.
const FINISHED: u8 = u8::MAX;

/// Checks each delivery against a plan.
pub struct Ledger {
    plan: Plan,
    batch: u64,
    /// Every message below this number is finished and forgotten. It starts a batch.
    first: u64,
    /// How often each message from `first` on has arrived.
    deliveries: VecDeque<u8>,
    /// For each batch from `first` on, a time before it was sent.
    sent_after: VecDeque<Time>,
    /// Microseconds from due to first delivery, of the messages that had a time.
    pub lateness: Histogram<u64>,
}

impl Ledger {
    pub fn new(plan: Plan) -> Self {
        let (deliveries, sent_after) = Default::default();
        Self { plan, batch: plan.batch(), first: 0, deliveries, sent_after, lateness: histogram() }
    }

    /// How many messages have been handed to senders.
    pub fn issued(&self) -> u64 {
        self.first + self.deliveries.len() as u64
    }

    /// The numbers of the next batch, which is about to be sent.
    pub fn issue(&mut self, now: Time) -> Option<Range<u64>> {
        let batch = self.batch as usize;
        while self.deliveries.len() >= batch && self.deliveries.range(..batch).all(|&count| count == FINISHED) {
            self.forget_batch();
        }
        let numbers = self.issued()..self.plan.messages.min(self.issued() + self.batch);
        if numbers.is_empty() {
            return None;
        }
        self.deliveries.resize((numbers.end - self.first) as usize, 0);
        self.sent_after.push_back(now);
        Some(numbers)
    }

    /// Notes that the batch from `number` on has waited until `now` to be sent, which is no lateness of the store's.
    pub fn note_wait(&mut self, number: u64, now: Time) {
        if let Some(place) = number.checked_sub(self.first) {
            self.sent_after[(place / self.batch) as usize] = now;
        }
    }

    /// Stops keeping account of the oldest batch. From now on, none of it may arrive.
    pub fn forget_batch(&mut self) {
        self.first += self.deliveries.drain(..self.deliveries.len().min(self.batch as usize)).len() as u64;
        self.sent_after.pop_front();
    }

    /// Records a delivery that the store calls attempt `attempts`, and says what to do with it.
    pub fn receive(&mut self, number: u64, attempts: u32, now: Time) -> Result<Verdict> {
        ensure!(number < self.issued(), "message {number} arrived, but was never sent");
        let place = number.checked_sub(self.first).filter(|&place| self.deliveries[place as usize] != FINISHED);
        let Some(place) = place else { bail!("message {number} arrived again after it was finished") };
        let delivery = self.deliveries[place as usize] + 1;
        ensure!(attempts == u32::from(delivery), "delivery {delivery} of message {number} came as attempt {attempts}");

        // Only within one send is the order known.
        if let (Some(groups), Timing::Now) = (self.plan.shape.groups.map(u64::from), self.plan.timing)
            && place % self.batch >= groups
        {
            let is_in_turn = self.deliveries[(place - groups) as usize] == FINISHED;
            ensure!(is_in_turn, "message {number} overtook message {} of its group", number - groups);
        }
        let due = match self.plan.visibility(number) {
            Visibility::Immediate => None,
            Visibility::At(time) => Some(time),
            Visibility::After(delay) => Some(self.sent_after[(place / self.batch) as usize] + delay),
        };
        if let Some(due) = due.filter(|_| delivery == 1) {
            ensure!(now >= due, "message {number} arrived {} early", due.since(now));
            self.lateness.record(now.since(due).as_micros())?;
        }
        let verdict = self.plan.verdict(number, delivery);
        self.deliveries[place as usize] = if verdict == Verdict::Fail { delivery } else { FINISHED };
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use erelong_core::Interval;

    use super::super::plan::Shape;
    use super::*;

    fn at(micros: i64) -> Time {
        Time::from_micros(micros)
    }

    fn plan() -> Plan {
        Plan::new(Shape { batch: 2, ..Shape::default() }, 5)
    }

    fn after_one_batch(plan: Plan) -> Ledger {
        let mut ledger = Ledger::new(plan);
        assert_eq!(ledger.issue(at(100)), Some(0..2));
        ledger
    }

    fn fault(result: Result<Verdict>) -> String {
        result.unwrap_err().to_string()
    }

    #[test]
    fn a_repeat_is_caught_also_after_its_batch_is_forgotten() {
        let mut ledger = after_one_batch(plan());
        ledger.receive(0, 1, at(100)).unwrap();
        assert!(fault(ledger.receive(0, 2, at(100))).contains("arrived again"));

        ledger.receive(1, 1, at(100)).unwrap();
        assert_eq!(ledger.issue(at(100)), Some(2..4));
        assert_eq!(ledger.deliveries.len(), 2);
        assert!(fault(ledger.receive(1, 1, at(100))).contains("arrived again"));
    }

    #[test]
    fn a_message_that_was_never_sent_is_caught() {
        assert!(fault(after_one_batch(plan()).receive(2, 1, at(100))).contains("never sent"));
    }

    #[test]
    fn a_message_that_overtakes_one_of_its_group_is_caught() {
        let mut ledger = after_one_batch(Plan::new(Shape { groups: Some(1), ..plan().shape }, 5));
        assert_eq!(fault(ledger.receive(1, 1, at(100))), "message 1 overtook message 0 of its group");
        ledger.receive(0, 1, at(100)).unwrap();
        ledger.receive(1, 1, at(100)).unwrap();
    }

    #[test]
    fn a_microsecond_early_is_caught() {
        let timing = Timing::Even { first: at(500), over: Interval::ZERO };
        let mut ledger = after_one_batch(Plan { timing, ..plan() });
        assert_eq!(fault(ledger.receive(0, 1, at(499))), "message 0 arrived 1µs early");
        ledger.receive(1, 1, at(507)).unwrap();
        assert_eq!(ledger.lateness.max(), 7);
    }

    #[test]
    fn a_delay_counts_from_the_send() {
        let plan = Plan { timing: Timing::Delayed(Interval::from_secs(1)), ..plan() };
        let Visibility::After(delay) = plan.visibility(1) else { panic!("no delay") };
        let mut ledger = after_one_batch(plan);
        ledger.note_wait(0, at(200));
        assert!(fault(ledger.receive(1, 1, at(199) + delay)).contains("early"));
        assert_eq!(ledger.receive(1, 1, at(200) + delay).unwrap(), Verdict::Complete);
    }

    #[test]
    fn a_message_that_fails_arrives_exactly_twice() {
        let mut ledger = after_one_batch(Plan { fail_every: Some(2), ..plan() });
        assert_eq!(ledger.receive(1, 1, at(100)).unwrap(), Verdict::Fail);
        assert!(fault(ledger.receive(1, 1, at(100))).contains("came as attempt 1"));
        assert_eq!(ledger.receive(1, 2, at(100)).unwrap(), Verdict::Complete);
        assert!(fault(ledger.receive(1, 3, at(100))).contains("arrived again"));
    }
}
