//! Reads what became of the sagas, for the checker.

use serde_json::Value;

use crate::checker::Verdict;
use crate::checker::sagas::check;
use crate::history::{SagaHistory, StoredSaga, TimeoutMessage};
use crate::recorder::instant;
use crate::support::{Client, wait_for, wait_until};

/// The queue that every saga's timeout goes to.
pub const TIMEOUTS: &str = "timeouts";

/// Waits until no saga is waiting, and holds the history against the sagas and their messages.
pub fn audit(client: &Client, history: &SagaHistory) -> Verdict {
    wait_until("no saga is waiting", || list(client, "/v1/sagas?phase=waiting&", "sagas").is_empty());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let sagas = list(client, "/v1/sagas?", "sagas");
    let sagas = sagas.iter().map(|saga| StoredSaga { id: text(&saga["id"]), phase: text(&saga["phase"]) });
    let timeouts = list(client, &format!("/v1/queues/{TIMEOUTS}/messages?"), "messages");
    let timeouts = timeouts.iter().map(|message| TimeoutMessage {
        saga: text(&message["headers"]["saga-id"]),
        created_at: instant(&message["created_at"]),
    });
    check(history, &Vec::from_iter(sagas), &Vec::from_iter(timeouts))
}

/// Every item of a paged list. `path` ends where another parameter can follow.
fn list(client: &Client, path: &str, field: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let ask = || Some(client.get(&format!("{path}limit=1000{cursor}"))).filter(|page| page.status != 503);
        let page = wait_for("a page", ask).ok();
        items.extend_from_slice(page[field].as_array().unwrap());
        let Some(next) = page["next"].as_str() else { return items };
        cursor = format!("&cursor={next}");
    }
}
