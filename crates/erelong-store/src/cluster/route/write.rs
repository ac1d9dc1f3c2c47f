//! Commands on their way to the leader's writer.
//!
//! A forwarded command is eight bytes that number a lease, or are zero, and then the packed request.

use std::sync::Arc;

use bytes::Bytes;
use erelong_core::{Caller, Command, LeaseRequest, Name, Release, Reply, Request, Result, Settlement};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::errand::{Errand, json};
use super::{Forwarded, PAUSE_MAX, Search, Seat, answer, lost};
use crate::cluster::link::Purpose;
use crate::cluster::node::Node;
use crate::local::shared::Submitted;

impl Node {
    pub async fn execute(self: &Arc<Self>, mut request: Request) -> Result<Reply> {
        let mut search = Search::new(self);
        loop {
            let (seat, tried_at) = (search.next().await?, Instant::now());
            let forwarded = match (seat, request.command()) {
                (Seat::Here, _) => match self.replica.shared.submit(request.repacked()?).await {
                    Ok(Submitted::Answered(reply)) => return Ok(reply),
                    Ok(Submitted::Returned(returned)) => {
                        request = *returned;
                        Forwarded::Declined
                    }
                    Err(error) => return Err(search.truthful(error)),
                },
                (Seat::At(leader), Command::Lease { queue, .. }) => self.forward_lease(leader, queue, &request).await,
                (Seat::At(leader), _) => {
                    request = request.repacked()?;
                    self.forward_from_caller(leader, Purpose::ForwardedWrite, pack(0, &request)).await
                }
            };
            // A lease that was lost runs out by itself, as it would if its worker had died.
            let is_repeatable = request.is_idempotent() || matches!(request.command(), Command::Lease { .. });
            match forwarded {
                Forwarded::Answered(outcome) => return outcome.map_err(|error| search.truthful(error)),
                Forwarded::Lost if is_repeatable => search.may_have_applied = true,
                Forwarded::Lost => return Err(lost()),
                Forwarded::Declined => {}
            }
            if let Command::Lease { queue, request: lease } = request.command()
                && lease.wait.as_micros() > 0
            {
                let wait = std::time::Duration::from(lease.wait).saturating_sub(tried_at.elapsed()).into();
                let rest = Command::Lease { queue: queue.clone(), request: LeaseRequest { wait, ..*lease } };
                request = Request::new(*request.caller(), rest, None)?;
                search.excuse_wait(tried_at);
            }
        }
    }

    /// Cancelling the call could drop a reply that is on its way. So if the caller goes, the leader is asked to end
    /// the lease's wait, and whatever it answers is given back.
    async fn forward_lease(self: &Arc<Self>, leader: u64, queue: &Name, request: &Request) -> Forwarded<Reply> {
        let (number, (mut reply, parcel)) = (fastrand::u64(1..), oneshot::channel());
        let (node, queue, body) = (Arc::clone(self), queue.clone(), pack(number, request));
        let call = async move {
            let abandon = async {
                reply.closed().await;
                loop {
                    let errand = json(&Errand::AbandonLease(number));
                    _ = node.forward(leader, Purpose::ForwardedRead, errand.into()).await;
                    // It travels apart from the lease, and may have overtaken it.
                    sleep(PAUSE_MAX).await;
                }
            };
            let outcome = tokio::select! {
                outcome = node.forward(leader, Purpose::ForwardedWrite, body.into()) => outcome,
                never = abandon => never,
            };
            _ = reply.send(Parcel { node, queue, outcome: Some(outcome) });
        };
        self.calls.spawn_on(call, &self.runtime);
        parcel.await.ok().and_then(|mut parcel| parcel.outcome.take()).map_or(Forwarded::Lost, Forwarded::read)
    }

    /// `None` if nothing was applied.
    pub async fn serve_write(&self, from: u64, body: Bytes) -> Option<Vec<u8>> {
        self.leading()?;
        let number = u64::from_le_bytes(*body.first_chunk()?);
        let submitted = match Request::unpack(&body.slice(8..)) {
            Ok(request) if number == 0 => self.replica.shared.submit(request).await,
            Ok(lease) => {
                let (listed, abandoned) = oneshot::channel();
                self.forwarded_leases.lock().insert((from, number), listed);
                let _listing = Listing(self, (from, number));
                tokio::select! {
                    submitted = self.replica.shared.submit(lease) => submitted,
                    _ = abandoned => return None,
                }
            }
            Err(error) => Err(error),
        };
        match submitted {
            Ok(Submitted::Answered(reply)) => Some(answer(&Ok(reply))),
            Ok(Submitted::Returned(_)) => None,
            Err(error) => Some(answer::<Reply>(&Err(error))),
        }
    }

    fn give_back(self: &Arc<Self>, queue: Name, release: Vec<Release>) {
        let request = Settlement { release, ..Settlement::default() };
        if let Ok(request) = Request::new(Caller::Owner, Command::Settle { queue, request }, None) {
            let node = Arc::clone(self);
            // If this fails, the leases simply run out.
            self.calls.spawn_on(async move { node.execute(request).await }, &self.runtime);
        }
    }
}

fn pack(number: u64, request: &Request) -> Vec<u8> {
    let mut body = number.to_le_bytes().to_vec();
    request.pack(&mut body);
    body
}

/// Takes a forwarded lease off the list, however its call ends.
struct Listing<'a>(&'a Node, (u64, u64));

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.0.forwarded_leases.lock().remove(&self.1);
    }
}

/// The leader's answer to a lease. If it is dropped before the caller has it, the messages are released.
struct Parcel {
    node: Arc<Node>,
    queue: Name,
    outcome: Option<Result<Bytes, crate::cluster::link::LinkError>>,
}

impl Drop for Parcel {
    fn drop(&mut self) {
        if let Some(Forwarded::Answered(Ok(Reply::Leased(leased)))) = self.outcome.take().map(Forwarded::read)
            && !leased.messages.is_empty()
        {
            let tokens = leased.messages.into_iter().filter_map(|message| message.token);
            self.node.give_back(self.queue.clone(), tokens.map(|token| Release { token, after: None }).collect());
        }
    }
}
