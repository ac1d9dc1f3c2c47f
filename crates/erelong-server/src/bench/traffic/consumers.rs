//! Receiving a plan's messages.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use erelong::{Delivery, Failure, Payload};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Command, DeadLetter, Fail, Interval, LeaseRequest, Leased, Message, Name, Release, Settled, Settlement,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::plan::Verdict;
use super::{Traffic, join_all};
use crate::bench::site::Site;

/// Messages count as lost when all are due and none has finished for this long.
const PATIENCE: Interval = Interval::from_secs(60);
const WAIT: Interval = Interval::from_millis(500);
const PLANNED_FAILURE: &str = "the benchmark fails this one on purpose";

/// Running consumers, ended when dropped.
pub struct Consumers {
    traffic: Arc<Traffic>,
    tasks: JoinSet<Result<()>>,
    stop: CancellationToken,
}

/// Comes between two plans on one queue. A server that has yet to notice that a consumer has gone would lease the next
/// plan's messages to it.
pub async fn let_waits_end(site: &Site) {
    if site.endpoint().is_some() {
        sleep(WAIT.into()).await;
    }
}

impl Traffic {
    /// Starts consumers that lease and settle in batches.
    pub fn consume(self: &Arc<Self>) -> Consumers {
        let stop = CancellationToken::new();
        let count = self.plan.shape.concurrency as usize;
        let tasks = (0..count).map(|index| {
            let own = self.queues.iter().skip(index % self.queues.len()).step_by(count).cloned().collect();
            let consumer = stop.clone().run_until_cancelled_owned(Arc::clone(self).consume_from(own));
            async { consumer.await.unwrap_or(Ok(())) }
        });
        Consumers { traffic: Arc::clone(self), tasks: tasks.collect(), stop }
    }

    /// Starts one of the library's workers on each queue.
    pub fn work(self: &Arc<Self>) -> Consumers {
        let stop = CancellationToken::new();
        let tasks = self.queues.iter().map(|queue| Arc::clone(self).work_on(queue.clone(), stop.clone()));
        Consumers { traffic: Arc::clone(self), tasks: tasks.collect(), stop }
    }

    /// Leases all that is ready and gives it back for `delay`, so that each such message holds its group meanwhile.
    pub async fn put_off_all(&self, delay: Interval) -> Result<()> {
        let request = LeaseRequest { max: BATCH_MAX as u32, ..LeaseRequest::default() };
        for queue in &self.queues {
            while let Leased { messages } =
                self.erelong.execute(Command::Lease { queue: queue.clone(), request }, None).await?.try_into()?
                && !messages.is_empty()
            {
                let tokens = messages.into_iter().filter_map(|message| message.token);
                let release = tokens.map(|token| Release { token, after: Some(delay) }).collect();
                self.settle(queue.clone(), Settlement { release, ..Settlement::default() }).await?;
            }
        }
        Ok(())
    }

    /// With one queue it waits there. With several it goes round them.
    async fn consume_from(self: Arc<Self>, queues: Vec<Name>) -> Result<()> {
        let wait = if queues.len() == 1 { WAIT } else { Interval::ZERO };
        let request = LeaseRequest { max: self.plan.lease_batch(), lease: None, wait };
        loop {
            let mut idle = true;
            for queue in &queues {
                let reply = self.erelong.execute(Command::Lease { queue: queue.clone(), request }, None).await?;
                let Leased { messages } = reply.try_into()?;
                if !messages.is_empty() {
                    idle = false;
                    self.settle(queue.clone(), self.check(messages)?).await?;
                }
            }
            if idle {
                sleep(Duration::from_millis(1)).await;
            }
        }
    }

    fn check(&self, messages: Vec<Message>) -> Result<Settlement> {
        let now = self.clock.latest();
        let mut settlement = Settlement { complete: Vec::with_capacity(messages.len()), ..Settlement::default() };
        let mut ledger = self.ledger.lock();
        for message in messages {
            let number = self.number_of(message.payload.context("a lease came without its payload")?.as_bytes())?;
            let token = message.token.context("a lease came without its token")?;
            let error = || Some(PLANNED_FAILURE.to_owned());
            match ledger.receive(number, message.attempts, now)? {
                Verdict::Complete => settlement.complete.push(token),
                Verdict::Fail => settlement.fail.push(Fail { token, error: error(), after: None }),
                Verdict::DeadLetter => settlement.dead_letter.push(DeadLetter { token, error: error() }),
            }
        }
        Ok(settlement)
    }

    async fn settle(&self, queue: Name, request: Settlement) -> Result<()> {
        let finished = request.complete.len() + request.dead_letter.len();
        let Settled { stale } = self.erelong.execute(Command::Settle { queue, request }, None).await?.try_into()?;
        ensure!(stale.is_empty(), "{} live leases were called stale", stale.len());
        self.count_finished(finished);
        Ok(())
    }

    async fn work_on(self: Arc<Self>, queue: Name, stop: CancellationToken) -> Result<()> {
        let (faults, mut first_fault) = mpsc::channel(1);
        let traffic = Arc::clone(&self);
        let worker = self.erelong.raw_queue(queue)?.worker(move |delivery| {
            ready(traffic.handle(&delivery).unwrap_or_else(|fault| {
                let _ = faults.try_send(fault);
                Ok(())
            }))
        });
        let worker = worker.concurrency(self.plan.shape.concurrency as usize).until(stop.cancelled_owned());
        let summary = tokio::select! {
            summary = worker.run() => summary?,
            Some(fault) = first_fault.recv() => return Err(fault),
        };
        ensure!(summary.lost == 0, "the worker lost {} leases", summary.lost);
        first_fault.try_recv().map_or(Ok(()), Err)
    }

    /// A message counts as finished before it is settled, so only a worker's stop ends the measured time.
    fn handle(&self, delivery: &Delivery<Payload>) -> Result<Result<(), Failure>> {
        let number = self.number_of(delivery.payload.as_bytes())?;
        let verdict = self.ledger.lock().receive(number, delivery.attempts, self.clock.latest())?;
        self.count_finished(usize::from(verdict != Verdict::Fail));
        Ok(match verdict {
            Verdict::Complete => Ok(()),
            Verdict::Fail => Err(Failure::retry(PLANNED_FAILURE)),
            Verdict::DeadLetter => Err(Failure::give_up(PLANNED_FAILURE)),
        })
    }
}

impl Consumers {
    /// Lets them run beside `sending`, and then until every message that was sent is finished.
    pub async fn finish_after<T>(mut self, sending: impl Future<Output = Result<T>>) -> Result<T> {
        let result = tokio::select! {
            result = async { anyhow::Ok((sending.await?, self.traffic.all_finished().await?)) } => result?.0,
            Err(fault) = join_all(&mut self.tasks) => return Err(fault),
        };
        self.stop.cancel();
        join_all(&mut self.tasks).await?;
        Ok(result)
    }

    /// Lets them run until every message that was sent is finished.
    pub async fn finish(self) -> Result<()> {
        self.finish_after(async { Ok(()) }).await
    }
}

impl Traffic {
    async fn all_finished(&self) -> Result<()> {
        let goal = self.sent();
        self.goal.store(goal, Ordering::SeqCst);
        let all_due = self.plan.all_due_by(self.clock.latest());
        while let finished = self.finished()
            && finished < goal
        {
            let patience = (all_due.max(self.clock.latest()) + PATIENCE).since(self.clock.latest());
            let _ = tokio::time::timeout(patience.into(), self.goal_reached.notified()).await;
            ensure!(self.finished() > finished, "{} of {goal} messages never arrived", goal - finished);
        }
        Ok(())
    }
}
