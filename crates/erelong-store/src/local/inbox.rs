//! What other threads leave for the writer.

use std::mem;

use erelong_core::Result;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::disk::DiskError;
use super::job::Job;
use crate::host::Signal;
use crate::intake::{Room, closed};

pub(crate) struct Inbox {
    mail: Mutex<Mail>,
    arrived: Signal,
    pub room: Room,
}

#[derive(Default)]
pub(crate) struct Mail {
    pub jobs: Vec<Job>,
    /// Readers that wait for the view to be brought up to the clock.
    pub refreshes: Vec<oneshot::Sender<()>>,
    /// Damage that a reader met.
    pub failure: Option<DiskError>,
    pub closed: bool,
    /// The writer has work that came another way.
    nudged: bool,
}

impl Inbox {
    pub fn new() -> Self {
        Self { mail: Mutex::default(), arrived: Signal::default(), room: Room::default() }
    }

    pub fn push(&self, job: Job) -> Result<()> {
        self.post(|mail| mail.jobs.push(job))
    }

    pub fn refresh(&self) -> Result<oneshot::Receiver<()>> {
        let (sender, receiver) = oneshot::channel();
        self.post(|mail| mail.refreshes.push(sender)).map(|()| receiver)
    }

    pub fn report(&self, failure: DiskError) {
        _ = self.post(|mail| mail.failure = Some(failure));
    }

    #[cfg(feature = "cluster")]
    pub fn nudge(&self) {
        _ = self.post(|mail| mail.nudged = true);
    }

    pub fn close(&self) {
        _ = self.post(|mail| mail.closed = true);
    }

    pub fn is_closed(&self) -> bool {
        self.mail.lock().closed
    }

    fn post(&self, add: impl FnOnce(&mut Mail)) -> Result<()> {
        let mut mail = self.mail.lock();
        if mail.closed {
            return Err(closed());
        }
        add(&mut mail);
        drop(mail);
        self.arrived.give();
        Ok(())
    }

    /// Takes all that is there, waiting until `deadline` if nothing is.
    pub fn collect(&self, deadline: Instant) -> Mail {
        let mut mail = self.mail.lock();
        let is_empty = |mail: &mut Mail| {
            mail.jobs.is_empty() && mail.refreshes.is_empty() && mail.failure.is_none() && !mail.closed && !mail.nudged
        };
        if deadline > Instant::now() {
            self.arrived.wait_while(&mut mail, is_empty, deadline);
        }
        let closed = mail.closed;
        mem::replace(&mut mail, Mail { closed, ..Mail::default() })
    }
}
