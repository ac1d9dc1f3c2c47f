//! A request on its way to the writer, and the answer on its way back.

use std::time::Instant;

use erelong_core::rules::{Leases, Progress};
use erelong_core::{Caller, Chore, Command, Name, Reply, Request, Result};
use tokio::sync::{mpsc, oneshot};

use super::fault::Fault;
use super::scope::Scope;
use crate::intake::waiters::{Waiting, wait_until};
use crate::intake::{InLine, Share, give_back};

pub(super) enum Mail {
    Job(Box<Job>),
    /// The sender hears once it is done, unless that fails.
    Errand(Errand, Option<oneshot::Sender<()>>),
    /// Ends the writer, with the failure that does so.
    Stop(Option<Fault>),
}

/// Work that no caller asked for.
#[derive(Default)]
pub(super) struct Errand {
    /// Queues with arrivals to absorb.
    pub arrivals: Vec<Name>,
    /// Chores that are due, each with its queue.
    pub chores: Vec<(Chore, Option<Name>)>,
}

impl Errand {
    pub fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.chores.is_empty()
    }
}

pub(super) struct Job {
    pub request: Request,
    pub progress: Option<Progress>,
    /// What its round must lock.
    pub scopes: Vec<Scope>,
    /// How often it has needed more than that.
    pub surprises: u32,
    /// Whether its round must take it, however full that is.
    pub is_assured: bool,
    /// Whether some of it is stored, or may be.
    pub has_begun: bool,
    /// Whether its last step wrote what an application's transaction may hold.
    pub may_be_contended: bool,
    /// Since when its rounds have failed.
    pub troubled_since: Option<Instant>,
    /// Until when a lease that finds nothing waits.
    pub wait_until: Option<Instant>,
    turn: Option<u64>,
    /// Its share of the room for requests, until it has taken a step.
    pub share: Option<Share>,
    pub reply: Option<oneshot::Sender<Answer>>,
}

pub(super) struct Answer {
    pub reply: Result<Reply>,
    pub handover: Handover,
    /// It goes back so that freeing its payloads is not the writer's work.
    _request: Request,
}

impl Job {
    pub fn new(request: Request) -> Box<Self> {
        let wait_until = wait_until(&request);
        Box::new(Self {
            scopes: Scope::guess(request.command()),
            request,
            progress: None,
            surprises: 0,
            is_assured: false,
            has_begun: false,
            may_be_contended: false,
            troubled_since: None,
            wait_until,
            turn: None,
            share: None,
            reply: None,
        })
    }

    pub fn for_chore(chore: Chore, queue: Option<Name>) -> Box<Self> {
        let mut job = Self::new(Request::new(Caller::Upkeep, Command::Upkeep(chore), None).expect("a chore is sound"));
        job.scopes.extend(queue.map(Scope::Queue));
        job
    }

    /// The chore that it is, if the store made it.
    pub fn chore(&self) -> Option<Chore> {
        match self.request.command() {
            Command::Upkeep(chore) if self.reply.is_none() => Some(*chore),
            _ => None,
        }
    }

    pub fn answer(self, reply: Result<Reply>, handover: Handover) {
        if let Some(sender) = self.reply {
            _ = sender.send(Answer { reply, handover, _request: self.request });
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

impl Waiting for Box<Job> {
    fn turn(&mut self) -> &mut Option<u64> {
        &mut self.turn
    }

    fn is_abandoned(&self) -> bool {
        self.wait_until.is_some() && self.reply.as_ref().is_some_and(oneshot::Sender::is_closed)
    }
}

/// Leased messages on their way to a caller. If it is dropped before they arrive, they are released.
#[derive(Default)]
pub(super) struct Handover(pub Option<(Leases, mpsc::UnboundedSender<Mail>)>);

impl Drop for Handover {
    fn drop(&mut self) {
        if let Some((leases, mail)) = self.0.take()
            && let Some(request) = give_back(&leases)
        {
            // If the store is closing, the leases simply run out.
            _ = mail.send(Mail::Job(Job::new(request)));
        }
    }
}
