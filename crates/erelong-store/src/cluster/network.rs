//! Raft's calls to other nodes. A reply is an `Option` in postcard, and `None` from a node that is not voting yet.

use std::sync::Weak;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use openraft::base::{BoxFuture, BoxStream};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{RPCOption, stream_append_sequential};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendError, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::link::Purpose;
use super::node::Node;
use super::replica::Rows;
use super::types::{LogId, Member, Types, Vote, encode};

/// The link notices a dead connection much sooner. This bounds only a live node that is very slow.
const BULK_TIME_MAX: Duration = Duration::from_secs(600);
/// No caller waits for a follower to apply, so it can hear of a commit this late.
const COMMIT_NEWS_DELAY: Duration = Duration::from_millis(10);

pub(super) type Appended = Result<Option<LogId>, StreamAppendError<Types>>;

pub(super) struct Dialer(pub Weak<Node>);

/// Calls one node.
pub(super) struct Line {
    pub node: Weak<Node>,
    to: u64,
    address: String,
    appends: Purpose,
}

impl RaftNetworkFactory<Types> for Dialer {
    type Network = Line;

    async fn new_client(&mut self, to: u64, member: &Member) -> Line {
        let given = self.0.upgrade().and_then(|node| node.options.voters.get(&to).cloned());
        let address = given.unwrap_or_else(|| member.address.clone());
        Line { node: self.0.clone(), to, address, appends: Purpose::Append }
    }

    async fn new_heartbeat_client(&mut self, to: u64, member: &Member) -> Line {
        Line { appends: Purpose::Heartbeat, ..self.new_client(to, member).await }
    }
}

impl Line {
    pub async fn call<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
        request: &impl Serialize,
    ) -> Result<T, Unreachable<Types>> {
        let node = self.node.upgrade().ok_or_else(|| Unreachable::from_string("this node has stopped"))?;
        let limit = match purpose {
            Purpose::Append | Purpose::Snapshot => BULK_TIME_MAX,
            Purpose::Vote | Purpose::PreVote => node.options.round_max(),
            _ => node.options.election_timeout,
        };
        let reply = node.link.call(self.to, &self.address, purpose, encode(request).into(), limit).await;
        let reply = reply.map_err(|cause| Unreachable::new(&cause))?;
        let reply: Option<T> = postcard::from_bytes(&reply).map_err(|cause| Unreachable::new(&cause))?;
        reply.ok_or_else(|| Unreachable::from_string("it is starting or stopping; its log says more"))
    }
}

impl RaftNetworkV2<Types> for Line {
    type SnapshotData = Rows;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Ok(self.call::<Appended>(self.appends, &request).await?.map_err(Into::into))
    }

    /// Each commit is followed by a request with no entries, to say so. Under load the next round says it instead.
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        option: RPCOption,
    ) -> BoxFuture<'s, Result<BoxStream<'s, Result<AppendResult<Types>, RPCError<Types>>>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        if self.appends == Purpose::Heartbeat {
            return stream_append_sequential(self, input, option);
        }
        let merged = stream::unfold(input.fuse(), |mut input| async {
            let mut request = input.next().await?;
            if request.entries.is_empty()
                && let Ok(Some(later)) = timeout(COMMIT_NEWS_DELAY, input.next()).await
            {
                request = later;
            }
            Some((request, input))
        });
        stream_append_sequential(self, Box::pin(merged), option)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Purpose::Vote, &request).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Purpose::PreVote, &request).await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        Ok(self.call(Purpose::Transfer, &request).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Rows>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = self.send_snapshot(vote, snapshot) => Ok(sent?),
        }
    }
}
