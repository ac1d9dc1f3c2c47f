//! Keys: a burst of edits to one document leaves one message, due five minutes after the last edit.

use std::time::Duration;

use erelong::{ByKey, Erelong, OnConflict, Outcome, Visibility};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;
    let erelong = Erelong::open(&directory).await?;
    let reindex = erelong.queue::<u32>("reindex")?;

    for revision in 1..=5 {
        let send = reindex.send(&revision).key("document-7").on_conflict(OnConflict::Replace);
        let sent = send.after(Duration::from_mins(5)).await?;
        println!("revision {revision}: {:?} {}", sent.outcome, sent.id);
        assert_eq!(sent.outcome, if revision == 1 { Outcome::Created } else { Outcome::Replaced });
    }
    assert_eq!(reindex.info().await?.counts.scheduled, 1);

    // The key also names the message, here to bring it forward.
    reindex.reschedule(ByKey("document-7"), Visibility::Immediate).await?;
    let leased = reindex.lease(10).await?;
    assert_eq!((leased.len(), reindex.payload(&leased[0])?), (1, 5));
    reindex.complete(&leased[0]).await?;
    Ok(erelong.close().await?)
}
