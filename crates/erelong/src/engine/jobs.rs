//! The job runtime of one term: it schedules jobs, runs them, and takes over the shards that others left.

use erelong_core::journal::Header;
use erelong_core::limits::BATCH_MAX;
use erelong_store::Term;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::Shared;
use super::entry::Job;
use super::handler::{self, Ran};
use super::journal::Journals;
use super::shard::{self, Holder, Owner, Shard};
use crate::backoff::Pauses;
use crate::{Code, Result, Time};

/// The most shards that one cycle claims, so that what falls due meanwhile gets its turn.
pub(super) const CLAIMS_MAX: usize = 4;
/// How often a job is run again before it is left to the sweep.
pub(super) const RETRIES_MAX: u32 = 4;

pub(super) struct Jobs<'a> {
    engine: &'a Shared,
    journals: &'a Journals,
    owner: Owner,
    /// The shard that takes new jobs. One page is scheduled in it while the page before is run.
    open: Option<Mutex<Shard>>,
    /// Whether the catalog may hold a shard to claim.
    has_leftovers: bool,
}

impl<'a> Jobs<'a> {
    pub fn new(engine: &'a Shared, journals: &'a Journals, term: Term) -> Self {
        Self { engine, journals, owner: Owner { term, runtime: journals.id() }, open: None, has_leftovers: true }
    }

    pub fn has_leftovers(&self) -> bool {
        self.has_leftovers
    }

    /// Lets go of the open shard. It is claimed like any other, which finds out what it holds, runs it and deletes it.
    pub fn set_aside(&mut self) {
        (self.open, self.has_leftovers) = (None, true);
    }

    /// The shard for jobs that are due at `due`.
    pub async fn open_for(&mut self, due: Time) -> Result<(&Self, &Mutex<Shard>)> {
        if self.open.as_mut().is_some_and(|shard| !shard.get_mut().takes(due)) {
            self.set_aside();
        }
        if self.open.is_none() {
            self.open = Some(Mutex::new(Shard::create(self.journals, self.owner, due).await?));
        }
        Ok((self, self.open.as_ref().expect("a shard was just opened")))
    }

    /// Runs jobs until each is finished or exhausted, and removes them. Returns whether any had an effect.
    pub async fn run(&self, shard: &Mutex<Shard>, mut jobs: Vec<Job>) -> Result<bool> {
        let (mut pauses, mut has_settled, mut failure) = (Pauses::new(), false, None);
        while !jobs.is_empty() {
            let outcomes = match self.confirm_leadership().await {
                Ok(()) => {
                    self.journals.counts().run += jobs.len() as u64;
                    handler::run(&*self.engine.store, &jobs).await
                }
                Err(error) if error.code.is_transient() => vec![Ran::Failed(error); jobs.len()],
                Err(deposed) => return Err(deposed),
            };
            let mut over = Vec::with_capacity(jobs.len());
            for (job, outcome) in std::mem::take(&mut jobs).into_iter().zip(outcomes) {
                match outcome {
                    Ran::Failed(cause) if cause.code.is_transient() && job.retries < RETRIES_MAX => {
                        jobs.push(Job { retries: job.retries + 1, ..job });
                        continue;
                    }
                    Ran::Failed(cause) => {
                        tracing::debug!(task = ?job.task, traceparent = %job.trace, %cause, "giving up a job");
                        failure = Some(cause);
                    }
                    Ran::Settled => has_settled = true,
                    Ran::Needless => {}
                }
                over.push(job.id);
            }
            if has_settled {
                self.engine.progress.send_replace(());
            }
            if !over.is_empty() {
                shard.lock().await.remove(&over).await?;
            }
            if !jobs.is_empty() {
                shard.lock().await.retry(&jobs.iter().map(|job| job.id).collect::<Vec<_>>()).await?;
                sleep(pauses.next()).await;
            }
        }
        if let Some(cause) = failure {
            tracing::warn!(%cause, "some jobs were given up; the sweep will make new ones");
        }
        Ok(has_settled)
    }

    /// Claims, runs and deletes a bounded number of shards. Returns whether there were any.
    pub async fn claim_leftovers(&mut self) -> Result<bool> {
        if !self.has_leftovers {
            return Ok(false);
        }
        let open = self.open.as_mut().map(|shard| shard.get_mut().name().to_owned());
        let mut shards = self.shards().await?;
        shards.retain(|header| Some(&header.name) != open.as_ref() && self.owner.holder_of(header) != Holder::Live);
        // Only if this term outlasted the reading are the other terms in it over.
        self.confirm_leadership().await?;
        for header in shards.iter().take(CLAIMS_MAX) {
            if let Some(shard) = Shard::claim(self.journals, self.owner, header).await? {
                let (jobs, shard) = (shard.ledger.jobs(), Mutex::new(shard));
                for batch in jobs.chunks(BATCH_MAX) {
                    self.run(&shard, batch.to_vec()).await?;
                }
                shard.into_inner().delete().await?;
            }
        }
        self.has_leftovers = !shards.is_empty();
        Ok(self.has_leftovers)
    }

    /// Deletes the open shard if it is empty, and releases any other that this runtime holds.
    pub async fn release(mut self) -> Result<()> {
        if let Some(shard) = self.open.take().map(Mutex::into_inner).filter(|shard| shard.ledger.live.is_empty()) {
            // If a write was cut short this is fenced, and the shard is released below.
            _ = shard.delete().await;
        }
        for header in self.shards().await? {
            if self.owner.holder_of(&header) == Holder::Me {
                Shard::release(self.journals, &header).await?;
            }
        }
        Ok(())
    }

    async fn shards(&self) -> Result<Vec<Header>> {
        let mut headers = self.journals.catalog().await?;
        headers.retain(|header| header.name.starts_with(shard::PREFIX));
        Ok(headers)
    }

    async fn confirm_leadership(&self) -> Result<()> {
        if self.engine.store.leadership().await? != Some(self.owner.term) {
            return Err(Code::Fenced.because("this process no longer leads, so its jobs are left to the next leader"));
        }
        Ok(())
    }
}
