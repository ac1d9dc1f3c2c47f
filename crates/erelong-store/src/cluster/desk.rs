//! Answering other nodes.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;

use super::link::{Handler, Peer, Purpose};
use super::network::Appended;
use super::node::Node;
use super::types::encode;

/// `None` in postcard, which also says to a forwarded call that this node did nothing with it.
pub(super) const DECLINED: &[u8] = &[0];

#[derive(Default)]
pub(super) struct Desk(OnceLock<Arc<Node>>);

impl Desk {
    pub fn open(&self, node: Arc<Node>) {
        _ = self.0.set(node);
    }

    async fn answer(&self, from: Peer, purpose: Purpose, body: Bytes) -> Option<Vec<u8>> {
        let node = self.0.get()?;
        if purpose == Purpose::Status {
            return reply(node.report());
        }
        // The link lets in nodes that know no cluster yet, and they may only ask how this one is.
        let raft = node.raft.get().filter(|_| from.cluster == node.link.cluster())?;
        match purpose {
            Purpose::Append | Purpose::Heartbeat => {
                let appended: Appended = raft.append_entries(read(&body)?).await.ok()?.map_err(Into::into);
                reply(appended)
            }
            Purpose::Vote => reply(raft.vote(read(&body)?).await.ok()?),
            Purpose::PreVote => reply(raft.pre_vote(read(&body)?).await.ok()?),
            Purpose::Transfer => reply(raft.handle_transfer_leader(read(&body)?).await.ok()?),
            Purpose::Snapshot => reply(node.receive(raft, read(&body)?).await),
            Purpose::ForwardedWrite => node.serve_write(from.node, body).await,
            Purpose::ForwardedRead | Purpose::Membership => node.serve_errand(from.node, purpose, &body).await,
            Purpose::Status => unreachable!("it was answered above"),
        }
    }
}

fn read<T: serde::de::DeserializeOwned>(body: &[u8]) -> Option<T> {
    postcard::from_bytes(body).inspect_err(|cause| tracing::warn!(%cause, "another node's call is unreadable")).ok()
}

fn reply(value: impl Serialize) -> Option<Vec<u8>> {
    Some(encode(&Some(value)))
}

#[async_trait]
impl Handler for Desk {
    async fn handle(&self, from: Peer, purpose: Purpose, body: Bytes) -> Bytes {
        self.answer(from, purpose, body).await.map_or(Bytes::from_static(DECLINED), Bytes::from)
    }
}
