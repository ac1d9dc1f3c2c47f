//! The same calls against a server. Start `erelong serve`, then:
//!
//! ```sh
//! ERELONG_URL=http://127.0.0.1:7420 ERELONG_KEY=$(cat erelong-data/admin.key) cargo run --example remote
//! ```

use std::env;
use std::time::Duration;

use anyhow::Context;
use erelong::Erelong;
use futures_util::future::try_join_all;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = env::var("ERELONG_URL").context("set ERELONG_URL to the server's address")?;
    let key = env::var("ERELONG_KEY").context("set ERELONG_KEY to a key of that server")?;
    thank_customers(&url, &key).await
}

/// Sends a hundred messages and works them off.
pub async fn thank_customers(url: &str, key: &str) -> anyhow::Result<()> {
    let erelong = Erelong::connect(url, key)?;
    let thanks = erelong.queue::<u32>("example-thanks")?;

    // Sends made at the same time share requests, and each gets its own result.
    let sends = (0..100).map(|order| thanks.send(&order).after(Duration::from_millis(200)).into_future());
    let sent = try_join_all(sends).await?;

    let worker = thanks.worker(|message| async move {
        println!("thank you for order {}", message.payload);
        Ok(())
    });
    let summary = worker.concurrency(8).until_empty().run().await?;
    assert_eq!(summary.completed, sent.len() as u64);
    Ok(erelong.close().await?)
}
