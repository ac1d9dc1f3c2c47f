//! Tests a delay of two weeks in a moment, by moving the store's clock by hand.

use std::time::Duration;

use erelong::{Clock, Erelong, LocalOptions, Queue};

const TRIAL: Duration = Duration::from_hours(14 * 24);

/// The code under test.
async fn start_trial(endings: &Queue<u64>, user: u64) -> erelong::Result<()> {
    endings.send(&user).after(TRIAL).key(format!("user-{user}")).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;
    let options = LocalOptions { clock: Clock::Manual, ..LocalOptions::default() };
    let erelong = Erelong::open_with(&directory, options).await?;
    let endings = erelong.queue("trial-endings")?;
    start_trial(&endings, 42).await?;

    erelong.advance_clock(TRIAL - Duration::from_micros(1)).await?;
    assert!(endings.lease(1).await?.is_empty());

    let now = erelong.advance_clock(Duration::from_micros(1)).await?;
    let leased = endings.lease(1).await?;
    assert_eq!(endings.payload(&leased[0])?, 42);
    println!("the trial of user 42 ended at {now}");
    Ok(erelong.close().await?)
}
