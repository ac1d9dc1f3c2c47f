//! Sends and completions that join an application's transaction. The application's own driver makes the call.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use erelong_core::tables::Row;
use erelong_core::{
    Code, Command, CommitRequest, Error, MessageId, Name, NewMessage, Operation, OperationResult, Outcome, QueueId,
    Result, SendReply, Sent, Settled, Time, rules,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::PostgresStore;

/// A statement for an application's transaction, which takes [`arguments`](Self::arguments) and returns one text.
#[derive(Debug)]
pub struct Joining {
    /// The statement's two arguments, both of the type `text`.
    pub arguments: [String; 2],
}

/// Why operations were refused, which leaves the transaction as it was.
#[derive(Debug)]
pub struct Refusal {
    /// The place of the operation at fault, unless the error names it or there is none.
    pub index: Option<usize>,
    /// Why.
    pub error: Error,
}

impl PostgresStore {
    /// Makes ready to apply sends and completions, all or none, in a transaction on this store's database.
    pub async fn join(&self, operations: Vec<Operation>) -> Result<Joining, Refusal> {
        let refusal = |index| move |error| Refusal { index, error };
        let command = Command::Commit(CommitRequest { operations });
        command.check().map_err(refusal(None))?;
        let Command::Commit(CommitRequest { operations }) = command else { unreachable!() };

        let has_completion = operations.iter().any(|operation| matches!(operation, Operation::Complete { .. }));
        let (operations, held) = match has_completion {
            true => self.find_held(operations).await.map_err(refusal(None))?,
            false => (operations, Vec::new()),
        };
        let describe = |(index, operation): (usize, &Operation)| match (operation, held.get(index)) {
            (Operation::Send { queue, message }, _) => Ok(describe_send(queue, message)),
            (Operation::Complete { queue, token }, Some(Some((id, row)))) => {
                let holder = row.state.holder.map(|nonce| BASE64_STANDARD.encode(nonce.get().to_le_bytes()));
                Ok(json!({"queue": queue, "token": token, "queue_id": id, "seq": row.seq, "holder": holder}))
            }
            (Operation::Complete { .. }, _) => Err(refusal(Some(index))(
                Code::StaleLease.because("the token no longer holds its message; roll back, and stop working on it"),
            )),
            _ => Err(refusal(Some(index))(Error::invalid(
                "only sends and completions can join a transaction; make this call by itself",
            ))),
        };
        let described = operations.iter().enumerate().map(describe).collect::<Result<Value, _>>()?;
        Ok(Joining { arguments: [self.store_id.clone(), described.to_string()] })
    }

    /// For each operation that is a completion, the message that its token holds. SQL cannot check a token, so it
    /// checks at the commit that this lease still has the message.
    async fn find_held(&self, operations: Vec<Operation>) -> Result<(Vec<Operation>, Vec<Option<(QueueId, Row)>>)> {
        let find = async move |site: &super::site::Site| {
            let held = site.read(async |tables, now| {
                let mut held = Vec::with_capacity(operations.len());
                for operation in &operations {
                    held.push(match operation {
                        Operation::Complete { queue, token } => rules::held_by(tables, now, queue, token).await?,
                        _ => None,
                    });
                }
                Ok(held)
            });
            let held = held.await?;
            Ok(held.map(|held| (operations, held)))
        };
        self.shared.run(find).await?
    }
}

fn describe_send(queue: &Name, message: &NewMessage) -> Value {
    let (body, (at, after)) = (&message.body, message.visibility.to_fields());
    json!({
        "queue": queue,
        "payload": BASE64_STANDARD.encode(body.payload.as_bytes()),
        "is_json": body.payload.is_json(),
        "headers": (!body.headers.is_empty()).then(|| json!(body.headers).to_string()),
        "at": at.map(Time::as_micros),
        "after": after.map(|after| after.as_micros()),
        "key": body.key,
        "group_name": body.group,
        "on_conflict": message.on_conflict,
        "expires_at": message.expires_at.map(Time::as_micros),
    })
}

impl Joining {
    /// The statement.
    pub const SQL: &str = "select erelong.join_transaction($1, $2)";

    /// Reads the text that the statement returned: a result for each operation.
    pub fn results(text: &str) -> Result<Vec<OperationResult>, Refusal> {
        #[derive(Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Returned {
            Results(Vec<Option<Enqueued>>),
            Refusal { index: usize, code: Code, detail: String },
        }
        #[derive(Deserialize)]
        struct Enqueued {
            id: MessageId,
            outcome: Outcome,
            visible_after: Option<i64>,
        }

        let result = |enqueued| match enqueued {
            None => OperationResult::Settled(Settled::default()),
            Some(Enqueued { id, outcome, visible_after }) => {
                let sent = Sent { id, outcome, visible_after: visible_after.map(Time::from_micros) };
                OperationResult::Sent(SendReply { messages: vec![sent] })
            }
        };
        match serde_json::from_str(text) {
            Ok(Returned::Results(results)) => Ok(results.into_iter().map(result).collect()),
            Ok(Returned::Refusal { index, code, detail }) => {
                Err(Refusal { index: Some(index), error: code.because(detail) })
            }
            Err(cause) => {
                let detail = format!("the database's reply cannot be read ({cause}); roll the transaction back");
                Err(Refusal { index: None, error: Code::UnknownOutcome.because(detail) })
            }
        }
    }
}
