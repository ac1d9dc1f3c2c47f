//! Absorbing what applications did in their own transactions, by running it through the rules.

use bytes::Bytes;
use erelong_core::rules::{self, Applied, Stamp};
use erelong_core::tables::ReadTables;
use erelong_core::{
    Caller, Command, CommitRequest, Name, NewMessage, OnConflict, Operation, Payload, QueueId, Request, Result, Seq,
    Settlement, Target, Time, Token,
};
use tokio_postgres::Row;

use super::round::Round;
use crate::postgres::call::Call;
use crate::postgres::duties::set_aside;
use crate::postgres::fault::Fault;
use crate::postgres::tables::{Cell, Mode};

/// A row of `erelong.arrivals`.
struct Arrival {
    seq: Seq,
    queue: QueueId,
    called_at: Time,
    /// The message that it creates, replaces or completes.
    target: Seq,
    deed: Deed,
}

enum Deed {
    /// Its key, if it has one, is already stored as its own.
    Create(NewMessage),
    Replace(NewMessage),
    /// The key's holder was leased or finished, and the caller was told of a new message.
    Supersede(NewMessage),
    Complete(Token),
}

impl Arrival {
    fn read(row: &Row) -> Option<Self> {
        let time = |column: &str| row.get::<_, Option<i64>>(column).map(Time::from_micros);
        let text = |column: &str| row.get::<_, Option<&str>>(column);
        let message = || {
            let payload = Bytes::copy_from_slice(row.get::<_, Option<&[u8]>>("payload")?);
            let mut message = NewMessage::new(Payload::from_stored(payload, row.get::<_, Option<bool>>("is_json")?));
            message.body.key = text("key").map(str::parse).transpose().ok()?;
            message.body.group = text("group_name").map(str::parse).transpose().ok()?;
            message.body.headers = text("headers").map(serde_json::from_str).transpose().ok()?.unwrap_or_default();
            message.body.check().ok()?;
            message.expires_at = time("expires_at");
            Some(time("visible_after").into_iter().fold(message, NewMessage::at).on_conflict(OnConflict::Replace))
        };
        let deed = match text("kind")? {
            "create" => Deed::Create(message()?),
            "replace" => Deed::Replace(message()?),
            "supersede" => Deed::Supersede(message()?),
            "complete" => Deed::Complete(text("token")?.parse().ok()?),
            _ => return None,
        };
        let [seq, target] = ["seq", "target"].map(|column| row.get::<_, i64>(column) as Seq);
        Some(Self { seq, queue: row.get::<_, i32>("queue") as QueueId, called_at: time("called_at")?, target, deed })
    }
}

impl Round<'_> {
    /// Takes one step through a queue's arrivals, and returns whether more wait.
    pub async fn absorb(&mut self, name: &Name) -> Result<bool, Fault> {
        let mut rows = self.tables.connection.one(Call::function("take_arrivals").with(name.to_string())).await?;
        let rest = rows.pop_if(|row| row.get::<_, Option<&str>>("name").is_none());
        let has_more = rest.is_some();
        self.replacing.extend(rest.filter(|rest| rest.get::<_, Option<&str>>("kind").is_some()).map(|_| name.clone()));
        let Some(mut arrivals) = rows.iter().map(Arrival::read).collect::<Option<Vec<_>>>() else {
            let unreadable = rows.iter().filter(|row| Arrival::read(row).is_none()).map(|row| row.get("seq")).collect();
            self.tables.connection.one(Call::statement("rollback")).await?;
            set_aside(self.tables.connection, name.as_str(), Some(unreadable)).await?;
            return Err(Fault::Failed("an arrival was set aside".into()));
        };
        arrivals.sort_unstable_by_key(|arrival| arrival.seq);

        self.tables.draft.awaited.remove(name);
        self.store(name, arrivals).await.map_err(|error| self.tables.fault(&error))?;
        self.tables.draft.awaited.extend(has_more.then(|| name.clone()));
        // These are bounded by their own step, and must not crowd the round's jobs out.
        self.tables.draft.bytes = 0;
        Ok(has_more)
    }

    async fn store(&mut self, name: &Name, arrivals: Vec<Arrival>) -> Result<()> {
        let mut has_read_ahead = false;
        for (index, arrival) in arrivals.iter().enumerate() {
            self.tables.mode = Mode { absorbs: Some(arrival.seq), ..Mode::default() };
            let queue = self.tables.draft.stock_named(name).map(|stock| stock.queue.id);
            if let Some(queue) = queue.filter(|_| !has_read_ahead) {
                self.read_ahead(queue, &arrivals[index..]).await?;
                has_read_ahead = true;
            }
            match &arrival.deed {
                Deed::Create(message) => self.create(name, arrival, message).await?,
                Deed::Replace(message) => self.replace(name, arrival, message).await?,
                Deed::Supersede(message) => {
                    // If the holder has come back from its lease meanwhile, it is cancelled rather than retried.
                    let cancel = |key| Operation::Cancel {
                        queue: name.clone(),
                        target: Target::Key(key),
                        force: false,
                        if_pending: true,
                    };
                    let operations = message.body.key.clone().map(cancel).into_iter().collect();
                    self.run(self.moment.now, Command::Commit(CommitRequest { operations })).await?;
                    self.replace(name, arrival, message).await?;
                }
                Deed::Complete(token) => {
                    // The commit checked that the token was good, and no round has come since.
                    let request = Settlement { complete: vec![token.clone()], ..Settlement::default() };
                    self.run(arrival.called_at, Command::Settle { queue: name.clone(), request }).await?;
                }
            }
        }
        Ok(())
    }

    /// Reads in two round trips what the arrivals would otherwise each ask for.
    async fn read_ahead(&mut self, queue: QueueId, arrivals: &[Arrival]) -> Result<()> {
        let keys = arrivals.iter().filter_map(|arrival| match &arrival.deed {
            Deed::Replace(message) | Deed::Supersede(message) => message.body.key.as_ref(),
            Deed::Create(_) | Deed::Complete(_) => None,
        });
        let holders = self.tables.key_holders(queue, &keys.collect::<Vec<_>>()).await?;
        let mut seqs: Vec<_> = arrivals.iter().map(|it| it.target).chain(holders.into_iter().flatten()).collect();
        seqs.sort_unstable();
        seqs.dedup();
        self.tables.rows(queue, &seqs).await.map(drop)
    }

    async fn create(&mut self, name: &Name, arrival: &Arrival, message: &NewMessage) -> Result<()> {
        let cell = message.body.key.clone().map(|key| Cell::Key(arrival.queue, key));
        // The rules must find the key free, and what they then write is there already.
        self.tables.draft.known.extend(cell.clone().map(|cell| (cell, None)));
        self.admit(arrival.called_at, name, message).await?;
        let draft = &mut self.tables.draft;
        draft.known.extend(cell.and_then(|cell| draft.written.remove_entry(&cell)));
        Ok(())
    }

    /// It happens now, since the holder may have been leased after the call.
    async fn replace(&mut self, name: &Name, arrival: &Arrival, message: &NewMessage) -> Result<()> {
        self.tables.draft.absorbed_keys.extend(message.body.key.clone().map(|key| Cell::Key(arrival.queue, key)));
        self.admit(self.moment.now, name, message).await
    }

    async fn admit(&mut self, now: Time, name: &Name, message: &NewMessage) -> Result<()> {
        let stamp = Stamp { now, ..self.stamp() };
        let sent = rules::admit(&mut self.tables, stamp, name, message).await.map(Applied::from);
        self.end_command(&sent);
        sent.map(drop)
    }

    async fn run(&mut self, now: Time, command: Command) -> Result<()> {
        let stamp = Stamp { now, ..self.stamp() };
        self.tables.draft.activity.begin(now, &command);
        let applied = rules::apply(&mut self.tables, stamp, &Request::new(Caller::Owner, command, None)?, None).await;
        self.end_command(&applied);
        applied.map(drop)
    }
}
