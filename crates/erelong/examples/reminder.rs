//! Sends a reminder that is due later, closes the store, and delivers it after opening the store again.

use std::time::{Duration, SystemTime};

use erelong::{Erelong, Time};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Reminder {
    user: u64,
    text: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;

    let erelong = Erelong::open(&directory).await?;
    let reminder = Reminder { user: 42, text: "Your trial ends tomorrow".into() };
    let sent = erelong.queue("reminders")?.send(&reminder).after(Duration::from_millis(500)).await?;
    let due = sent.visible_after.expect("a delayed message has a time");
    println!("stored {}, due at {due}", sent.id);
    erelong.close().await?;

    let erelong = Erelong::open(&directory).await?;
    let worker = erelong.queue::<Reminder>("reminders")?.worker(move |message| async move {
        assert!(Time::from(SystemTime::now()) >= due);
        println!("to user {}: {}", message.payload.user, message.payload.text);
        Ok(())
    });
    let summary = worker.until_empty().run().await?;

    assert_eq!((summary.completed, summary.failed), (1, 0));
    Ok(erelong.close().await?)
}
