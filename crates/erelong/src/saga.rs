//! Sagas with typed state.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::{Call, Plain, Step};
use crate::{
    Blocked, Command, Erelong, Error, Paging, Query, Queue, Reply, Result, Saga, SagaFilter, SagaId, SagaPage,
    SagaPhase, SagaWrite, Time, Timeout,
};

/// The sagas of a store, with their state read and written as `S`. Clones are cheap.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let erelong = erelong::Erelong::open(&directory).await?;
/// use std::time::Duration;
///
/// let (votes, closings) = (erelong.sagas::<u32>(), erelong.queue::<()>("poll-closings")?);
/// let mut poll = votes.start("poll-7", &0).timeout(closings.timeout(&())?.after(Duration::from_hours(1))).await?;
///
/// poll.state += 1;
/// assert_eq!(votes.update(&poll).await?.revision, 2);
/// assert_eq!(votes.update(&poll).await.unwrap_err().code, erelong::Code::RevisionConflict);
/// # Ok(erelong.close().await?) }
/// ```
pub struct Sagas<S> {
    erelong: Erelong,
    state: PhantomData<fn(S) -> S>,
}

/// A [`Saga`] whose state is an `S`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SagaOf<S> {
    /// Its id.
    pub id: SagaId,
    /// How many times it has been written or timed out.
    pub revision: u64,
    /// Where it is in its life.
    pub phase: SagaPhase,
    /// Its state.
    pub state: S,
    /// When it times out, or did.
    pub deadline: Option<Time>,
    /// What it is still to send at the deadline.
    pub timeout: Option<Timeout>,
    /// The principal who last set its timeout, or else who started it.
    pub creator: String,
    /// Why its timeout is held up.
    pub blocked: Option<Blocked>,
}

impl<S: DeserializeOwned> TryFrom<Saga> for SagaOf<S> {
    type Error = Error;

    fn try_from(Saga { id, revision, phase, state, deadline, timeout, creator, blocked, .. }: Saga) -> Result<Self> {
        let state = serde_json::from_slice(state.as_bytes()).map_err(|cause| {
            let id = erelong_core::quote(id.as_str());
            Error::invalid(format!("saga {id} is now at revision {revision}, but its state cannot be decoded: {cause}"))
        })?;
        Ok(Self { id, revision, phase, state, deadline, timeout, creator, blocked })
    }
}

impl<S: DeserializeOwned> SagaOf<S> {
    pub(crate) fn in_reply(reply: Reply) -> Result<Self> {
        Saga::try_from(reply)?.try_into()
    }
}

impl Erelong {
    /// The sagas, whose state is an `S` written as JSON. All share one set of ids, so give each kind a prefix.
    pub fn sagas<S: Serialize + DeserializeOwned>(&self) -> Sagas<S> {
        Sagas { erelong: self.clone(), state: PhantomData }
    }
}

impl<S: Serialize + DeserializeOwned> Sagas<S> {
    /// Starts a saga. It fails if the id is taken.
    pub fn start(&self, id: impl AsRef<str>, state: &S) -> Call<Step<S>> {
        self.step(id, 0).state(state)
    }

    /// Stores `saga.state`, unless the saga has changed since it was read. Its other fields are not written.
    pub fn update(&self, saga: &SagaOf<S>) -> Call<Step<S>> {
        self.step(&saga.id, saga.revision).state(&saga.state)
    }

    /// Changes what the call is given, if the saga is still at `revision`.
    pub fn step(&self, id: impl AsRef<str>, revision: u64) -> Call<Step<S>> {
        let write = SagaWrite { revision, ..SagaWrite::default() };
        Call::new(&self.erelong, parse_id(id).map(|id| Step { id, write, state: PhantomData }))
    }

    /// One saga.
    pub async fn get(&self, id: impl AsRef<str>) -> Result<SagaOf<S>> {
        SagaOf::in_reply(self.erelong.read(Query::Saga { id: parse_id(id)? }).await?)
    }

    /// One page of the sagas that `filter` matches, by id. They may be of any kind, so their states are not decoded.
    pub async fn list(&self, filter: SagaFilter, paging: Paging) -> Result<SagaPage> {
        self.erelong.read(Query::Sagas { filter, paging }).await?.try_into()
    }

    /// Erases a saga in any phase, without sending its timeout. Returns it as it was.
    pub fn delete(&self, id: impl AsRef<str>) -> Call<Plain<Saga>> {
        Call::plain(&self.erelong, parse_id(id).map(|id| Command::DeleteSaga { id }), Saga::try_from)
    }
}

fn parse_id(id: impl AsRef<str>) -> Result<SagaId> {
    id.as_ref().parse().map_err(|error: Error| error.in_field("id"))
}

impl<T> Queue<T> {
    /// Prepares a saga's timeout, which sends `payload` to this queue. Give it a deadline with
    /// [`after`](Timeout::after) or [`at`](Timeout::at).
    pub fn timeout(&self, payload: &T) -> Result<Timeout> {
        Ok(Timeout::new(self.name().clone(), self.message(payload)?))
    }
}

impl<S> Clone for Sagas<S> {
    fn clone(&self) -> Self {
        Self { erelong: self.erelong.clone(), state: PhantomData }
    }
}

impl<S> fmt::Debug for Sagas<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Sagas").field(&self.erelong).finish()
    }
}
