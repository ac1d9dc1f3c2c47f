//! The contract suite's send cases, with `erelong.send` making the sends as a role that may do nothing else.

use std::sync::Arc;

use erelong_core::{
    Code, Command, Error, IdempotencyKey, Message, MessageId, Name, NewKey, NewMessage, Outcome, Query, Reply, Result,
    SendReply, Sent, Time,
};
use erelong_store::Store;
use erelong_store::contract::{Endpoint, Fixture, World, async_trait, set_admin_key};
use erelong_store::postgres::PostgresStore;
use erelong_testbed::Database;
use serde_json::json;
use tokio::sync::Mutex;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use crate::rig::{connect, open_manual};

struct Application {
    database: Database,
    admin_key: String,
}

struct Sender {
    store: PostgresStore,
    client: Mutex<Client>,
    role: String,
    admin_key: String,
}

#[async_trait]
impl Fixture for Application {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        self.admin_key = admin_key.into();
        let (sender, name) = (self.reopen().await, self.database.name());
        set_admin_key(sender.store().unwrap(), admin_key).await.unwrap();
        self.database.sql(&format!(
            "create role {name}_app; grant {name}_app to {name}; grant usage on schema erelong to {name}_app; \
             grant execute on function erelong.send to {name}_app"
        ));
        sender
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        let (url, role) = (self.database.url(), format!("{}_app", self.database.name()));
        let (store, client) = (open_manual(url).await, Mutex::new(connect(url).await));
        Arc::new(Sender { store, client, role, admin_key: self.admin_key.clone() })
    }
}

impl Sender {
    async fn send_all(&self, queue: &Name, messages: &[NewMessage]) -> Result<Reply> {
        let (client, mut sent) = (self.client.lock().await, Vec::new());
        client.batch_execute("begin").await.unwrap();
        for (index, message) in messages.iter().enumerate() {
            match self.send(&client, queue, message).await {
                Ok(one) => sent.push(one),
                Err(error) => {
                    client.batch_execute("rollback").await.unwrap();
                    return Err(error.code.because(format!("messages[{index}].{error}")));
                }
            }
        }
        client.batch_execute("commit").await.unwrap();
        Ok(SendReply { messages: sent }.into())
    }

    /// The function returns only the id. The rest of a reply is found out as the schema's owner.
    async fn send(&self, client: &Client, queue: &Name, message: &NewMessage) -> Result<Sent> {
        let (body, (at, after)) = (&message.body, message.visibility.to_fields());
        let payload = if body.payload.is_json() { "convert_from($2, 'UTF8')" } else { "$2" };
        let mut sql = format!("select erelong.send($1, {payload}, key => $3, group_name => $4, on_conflict => $5");
        sql += ", headers => $6::jsonb";
        for (name, time) in [("at", at), ("expires_at", message.expires_at)] {
            sql.extend(time.map(|time| format!(", {name} => erelong.instant({})", time.as_micros())));
        }
        sql.extend(after.map(|after| format!(", after => interval '{} microseconds'", after.as_micros())));
        sql += ")";
        let (key, group) = (body.key.as_ref().map(|it| it.as_str()), body.group.as_ref().map(|it| it.as_str()));
        let (on_conflict, headers) =
            (format!("{:?}", message.on_conflict).to_lowercase(), json!(body.headers).to_string());
        let (name, bytes) = (queue.as_str(), body.payload.as_bytes());
        let arguments: [(&(dyn ToSql + Sync), Type); 6] = [
            (&name, Type::TEXT),
            (&bytes, Type::BYTEA),
            (&key, Type::TEXT),
            (&group, Type::TEXT),
            (&on_conflict, Type::TEXT),
            (&headers, Type::TEXT),
        ];

        let last = "select coalesce(max(seq), 0) from erelong.arrivals";
        let before: i64 = client.query_typed_one(last, &[]).await.unwrap().get(0);
        client.batch_execute(&format!("set local role {}", self.role)).await.unwrap();
        let id: MessageId =
            client.query_typed_one(&sql, &arguments).await.map_err(refusal)?.get::<_, &str>(0).parse()?;
        client.batch_execute("reset role").await.unwrap();

        let latest = format!(
            "select seq > {before}, kind = 'replace', visible_after from erelong.arrivals \
             where erelong.message_id(queue, target) = '{id}' order by seq desc limit 1"
        );
        let Some(row) = client.query_typed_opt(&latest, &[]).await.unwrap() else {
            let shown = self.store.query(&self.admin_key, Query::Message { queue: queue.clone(), target: id.into() });
            let visible_after = Message::try_from(shown.await?)?.visible_after;
            return Ok(Sent { id, outcome: Outcome::Duplicate, visible_after });
        };
        let outcome = match (row.get(0), row.get(1)) {
            (false, _) => Outcome::Duplicate,
            (true, true) => Outcome::Replaced,
            (true, false) => Outcome::Created,
        };
        Ok(Sent { id, outcome, visible_after: row.get::<_, Option<i64>>(2).map(Time::from_micros) })
    }
}

/// The function's errors carry the API's code as their detail.
pub fn refusal(error: tokio_postgres::Error) -> Error {
    let error = error.as_db_error().unwrap();
    serde_json::from_value::<Code>(json!(error.detail())).unwrap_or_else(|_| panic!("{error}")).because(error.message())
}

#[async_trait]
impl Endpoint for Sender {
    async fn command(&self, api_key: &str, command: Command, key: Option<&IdempotencyKey>) -> Result<Reply> {
        match command {
            Command::Send { queue, request } if api_key == self.admin_key && key.is_none() => {
                self.send_all(&queue, &request.messages).await
            }
            other => self.store.command(api_key, other, key).await,
        }
    }

    async fn query(&self, api_key: &str, query: Query) -> Result<Reply> {
        self.store.query(api_key, query).await
    }

    async fn create_key(&self, api_key: &str, principal: Name) -> Result<NewKey> {
        self.store.create_key(api_key, principal).await
    }

    async fn shut_down(&self) -> Result<()> {
        self.store.close().await
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(&self.store)
    }
}

fn new_world() -> World {
    World::new(|| Box::new(Application { database: Database::create(), admin_key: String::new() }))
}

macro_rules! topics {
    ($($topic:ident),*) => {$(
        mod $topic {
            erelong_store::$topic!(ignore = "needs PostgreSQL; run scripts/test");
        }
    )*};
}

topics!(expiry, group_edits, groups, keys, order, queues, replace, visibility);
