//! A request on its way to the writer, and the answer on its way back.

use std::sync::Arc;

use erelong_core::rules::{Leases, Progress};
use erelong_core::{Command, Reply, Request, Result};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::inbox::Inbox;
use super::loan::Loan;
use crate::intake::waiters::{Waiting, wait_until};
use crate::intake::{InLine, Share, give_back};

pub(crate) struct Job {
    pub request: Request,
    pub progress: Option<Progress>,
    /// Whether a step of it, other than the last, has been applied.
    pub has_begun: bool,
    /// Until when a lease that finds nothing waits.
    pub wait_until: Option<Instant>,
    /// Its place among the waiting leases, which it keeps if it must wait again.
    pub turn: Option<u64>,
    /// Its share of the inbox, until the writer first gets to it.
    pub share: Option<Share>,
    reply: Option<oneshot::Sender<(Result<Answer>, Request)>>,
}

pub(crate) enum Answer {
    Reply(Reply),
    Leases(Handover, Loan),
    /// Nothing was applied, so the request may go to another writer.
    Returned,
}

impl Job {
    pub fn new(request: Request, share: Share) -> (Self, oneshot::Receiver<(Result<Answer>, Request)>) {
        let (reply, answer) = oneshot::channel();
        (Self { share: Some(share), reply: Some(reply), ..Self::unasked(request) }, answer)
    }

    /// A job of the store's own, which nobody waits for.
    fn unasked(request: Request) -> Self {
        let wait_until = wait_until(&request);
        Self { request, progress: None, has_begun: false, wait_until, turn: None, share: None, reply: None }
    }

    /// The request goes back too, so that freeing its payloads is not the writer's work.
    pub fn answer(self, answer: Result<Answer>) {
        if let Some(reply) = self.reply {
            _ = reply.send((answer, self.request));
        }
    }
}

impl InLine for Job {
    fn command(&self) -> &Command {
        self.request.command()
    }

    fn share(&self) -> Option<&Share> {
        self.share.as_ref()
    }
}

impl Waiting for Job {
    fn turn(&mut self) -> &mut Option<u64> {
        &mut self.turn
    }

    fn is_abandoned(&self) -> bool {
        self.wait_until.is_some() && self.reply.as_ref().is_some_and(oneshot::Sender::is_closed)
    }
}

/// Leased messages on their way to a caller. If it is dropped before they arrive, they are released.
pub(crate) struct Handover {
    pub leases: Leases,
    /// Taken once the caller has the messages.
    pub return_to: Option<Arc<Inbox>>,
}

impl Drop for Handover {
    fn drop(&mut self) {
        if let Some(inbox) = self.return_to.take()
            && let Some(request) = give_back(&self.leases)
        {
            // If the store is closing, the leases simply run out.
            _ = inbox.push(Job::unasked(request));
        }
    }
}
