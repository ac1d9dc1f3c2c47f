//! Writes that are being put together. The types here only tell one kind of [`Call`] from another.

mod committing;
#[cfg(feature = "postgres")]
mod joining;
mod leasing;
mod managing;
mod sending;
mod stepping;

pub use committing::{CancelIfPending, Commit, Part};
use futures_util::future::BoxFuture;
#[cfg(feature = "postgres")]
pub use joining::Joinable;
pub use leasing::{Lease, SettleOne};
pub use managing::{Cancel, Configure, PurgeMany, RedriveMany};
pub use sending::{SendMany, SendOne};
pub use stepping::Step;

use crate::{Command, Erelong, Error, IdempotencyKey, Reply, Result};

/// A write, which takes options and is made when it is awaited. A bad option is reported then, and nothing is stored.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let erelong = erelong::Erelong::open(&directory).await?;
/// let orders = erelong.queue::<u64>("orders")?;
/// let first = orders.send(&42).header("tenant", "7").idempotency_key("checkout-1").await?;
/// let again = orders.send(&42).header("tenant", "7").idempotency_key("checkout-1").await?;
/// assert_eq!(again.id, first.id);
///
/// assert_eq!(orders.send(&43).key("").await.unwrap_err().code, erelong::Code::InvalidRequest);
/// assert_eq!(orders.info().await?.counts.pending, 1);
/// # Ok(erelong.close().await?) }
/// ```
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<O> {
    erelong: Erelong,
    operation: Result<O>,
    idempotency_key: Option<IdempotencyKey>,
}

/// Reads a call's result out of the store's reply.
type Unwrap<R> = fn(Reply) -> Result<R>;

/// A kind of write.
pub trait Operation {
    /// What awaiting it returns.
    type Output: 'static;

    /// The command to execute, and how to read its reply.
    fn prepare(self) -> (Command, Unwrap<Self::Output>);
}

/// A write that returns an `R` and has no options of its own.
#[derive(Debug)]
pub struct Plain<R>(Command, Unwrap<R>);

impl<R: 'static> Operation for Plain<R> {
    type Output = R;

    fn prepare(self) -> (Command, Unwrap<R>) {
        (self.0, self.1)
    }
}

impl<R> Call<Plain<R>> {
    pub(crate) fn plain(erelong: &Erelong, command: Result<Command>, unwrap: Unwrap<R>) -> Self {
        Self::new(erelong, command.map(|command| Plain(command, unwrap)))
    }
}

impl<O> Call<O> {
    pub(crate) fn new(erelong: &Erelong, operation: Result<O>) -> Self {
        Self { erelong: erelong.clone(), operation, idempotency_key: None }
    }

    /// For an hour after a success, the same call under this key returns the first result and has no second effect.
    /// A lease ignores it.
    pub fn idempotency_key(mut self, key: impl AsRef<str>) -> Self {
        match key.as_ref().parse() {
            Ok(key) => self.idempotency_key = Some(key),
            Err(error) => self.operation = self.operation.and(Err(Error::in_field(error, "idempotency_key"))),
        }
        self
    }

    fn with(mut self, change: impl FnOnce(&mut O)) -> Self {
        if let Ok(operation) = &mut self.operation {
            change(operation);
        }
        self
    }
}

impl<O: Operation> IntoFuture for Call<O> {
    type Output = Result<O::Output>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { erelong, operation, idempotency_key } = self;
        let prepared = operation.map(O::prepare);
        Box::pin(async move {
            let (command, unwrap) = prepared?;
            unwrap(erelong.execute(command, idempotency_key).await?)
        })
    }
}
