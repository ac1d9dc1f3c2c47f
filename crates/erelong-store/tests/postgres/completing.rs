//! A completion that joins a transaction commits only if it takes effect.

use erelong_core::Operation;
use erelong_store::postgres::Joining;
use erelong_testbed::Database;
use serde_json::json;

use crate::rig::{Calls, begin, mail, open_manual};

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_lease_that_runs_out_just_before_the_statement_still_completes_unless_it_was_the_last() {
    for (max_attempts, commits) in [(2, true), (1, false)] {
        let database = Database::create();
        let store = open_manual(database.url()).await;
        store.configure(json!({"max_attempts": max_attempts})).await;
        store.send(json!({"payload": 1})).await;
        let token = store.lease().await.remove(0).token.unwrap();
        let [id, operations] = store.join(vec![Operation::Complete { queue: mail(), token }]).await.unwrap().arguments;

        // As on the real clock, where time passes before any upkeep sees it.
        database.sql("update erelong.store set manual_time = manual_time + 30000000");
        let app = begin(database.url()).await;
        app.query_one(Joining::SQL, &[&id, &operations]).await.unwrap();

        assert_eq!(app.batch_execute("commit").await.is_ok(), commits);
        assert_eq!(store.counts().await.completed, u64::from(commits));
    }
}
