//! A handler that fails, gives up and succeeds; then a look at the dead letter, and a redrive.

use erelong::{Backoff, Erelong, Failure, Interval, Paging, Selector, Status};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;
    let erelong = Erelong::open(&directory).await?;
    let webhooks = erelong.queue::<String>("webhooks")?;
    let backoff = Backoff { initial: Interval::from_millis(20), ..Backoff::default() };
    webhooks.configure().max_attempts(5).backoff(backoff).await?;
    webhooks.send_batch(&["flaky".into(), "gone".into()]).await?;

    let worker = webhooks.worker(|message| async move {
        println!("{}: attempt {}", message.payload, message.attempts);
        match message.payload.as_str() {
            "gone" => Err(Failure::give_up("410 Gone")),
            _ if message.attempts < 3 => Err(Failure::retry("503 Service Unavailable")),
            _ => Ok(()),
        }
    });
    let summary = worker.until_empty().run().await?;
    assert_eq!((summary.completed, summary.failed, summary.given_up), (1, 2, 1));

    let dead = webhooks.list(Selector::status(Status::Dead), Paging::default()).await?.messages;
    assert_eq!(webhooks.payload(&dead[0])?, "gone");
    assert_eq!(dead[0].last_error.as_deref(), Some("410 Gone"));

    // Once the cause is mended, dead letters start again.
    assert_eq!(webhooks.redrive(Selector { error: Some("410".into()), ..Selector::default() }).await?, 1);
    assert_eq!(webhooks.worker(|_| async { Ok(()) }).until_empty().run().await?.completed, 1);
    Ok(erelong.close().await?)
}
