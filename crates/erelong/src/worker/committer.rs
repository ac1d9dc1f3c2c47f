//! Handlers whose effects are committed together with their message's completion.

use std::sync::Arc;

use futures_util::FutureExt;

use super::{Delivery, Failure, Worker};
use crate::Queue;
use crate::call::{Call, Commit};

impl<T: Send + 'static> Queue<T> {
    /// A worker whose handler returns a [commit](crate::Erelong::commit) without awaiting it. The worker adds the
    /// message's completion and applies it, so however often the handler runs, its commit takes effect once.
    ///
    /// If the commit is refused, as when another step of its saga came first, the attempt fails and is retried.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let erelong = erelong::Erelong::open(&directory).await?;
    /// let (orders, invoices) = (erelong.queue::<u32>("orders")?, erelong.queue::<u32>("invoices")?);
    /// orders.send(&42).await?;
    ///
    /// let (handle, billing) = (erelong.clone(), invoices.clone());
    /// let worker = orders.commit_worker(move |order| {
    ///     let commit = handle.commit().and(billing.send(&order.payload));
    ///     async { Ok(commit) }
    /// });
    /// assert_eq!(worker.until_empty().run().await?.completed, 1);
    /// assert_eq!(invoices.info().await?.counts.pending, 1);
    /// # Ok(erelong.close().await?) }
    /// ```
    pub fn commit_worker<F>(&self, handler: impl Fn(Delivery<T>) -> F + Send + Sync + 'static) -> Worker<T>
    where
        F: Future<Output = Result<Call<Commit>, Failure>> + Send + 'static,
    {
        let (erelong, name) = (self.erelong.clone(), self.name().clone());
        self.new_worker(
            1,
            Arc::new(move |deliveries| {
                let delivery = deliveries.pop().expect("a handler is called with a message");
                let (erelong, name, token) = (erelong.clone(), name.clone(), delivery.token.clone());
                let handled = handler(delivery);
                async move {
                    // If the outcome is unknown the attempt is failed, which is stale if the commit was applied.
                    handled.await?.completing(&erelong, name, token).await?;
                    Err(Failure::COMMITTED)
                }
                .boxed()
            }),
        )
    }
}
