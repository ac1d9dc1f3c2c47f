//! Reads, each from one snapshot.

use std::time::Duration;

use erelong_core::tables::Family;
use erelong_core::{Caller, Chore, Query, Reply, Result, Time, rules};
use tokio::sync::oneshot;

use super::call::Call;
use super::connection::Connection;
use super::duties::{first_of, time_of};
use super::fault::Fault;
use super::job::{Errand, Mail};
use super::schema::Moment;
use super::site::Site;
use super::tables::{Draft, Halt, SqlTables};

impl Site {
    pub async fn answer(&self, caller: Caller, query: Query) -> Result<Result<Reply>, Fault> {
        if !matches!(query, Query::Authenticate) {
            return self.read(async |tables, now| rules::read(tables, now, &caller, &query).await).await;
        }
        // This comes before each large request, and its one statement needs no transaction.
        let authenticate = async |connection: &Connection| {
            let mut tables = SqlTables::new(connection, Draft::default(), None);
            let reply = rules::read(&mut tables, Time::MIN, &caller, &query).await;
            if let Some(Halt::Failed(fault)) = tables.halt { Err(fault) } else { Ok(reply) }
        };
        self.pool.run(authenticate).await
    }

    /// If `read` meets a queue with arrivals or chores, it is run again once the writer has seen to those.
    pub async fn read<T>(&self, read: impl AsyncFn(&mut SqlTables<'_>, Time) -> Result<T>) -> Result<Result<T>, Fault> {
        let attempt = async |connection: &Connection| self.read_once(connection, &read).await;
        let (answer, errand) = self.pool.run(&attempt).await?;
        if errand.is_empty() {
            return Ok(answer);
        }
        let (sender, done) = oneshot::channel();
        _ = self.shared.mail.send(Mail::Errand(errand, Some(sender)));
        done.await.map_err(|_| Fault::Failed("the queue could not be brought up to date".into()))?;
        Ok(self.pool.run(&attempt).await?.0)
    }

    async fn read_once<T>(
        &self,
        connection: &Connection,
        read: &impl AsyncFn(&mut SqlTables<'_>, Time) -> Result<T>,
    ) -> Result<(Result<T>, Errand), Fault> {
        let opening = [
            Call::statement("begin isolation level repeatable read read only"),
            // A frozen server must not keep an old snapshot.
            Call::statement("set local idle_in_transaction_session_timeout = '20s'"),
            Moment::call(),
        ];
        let now = Moment::read(&connection.all(&opening).await?[2], &self.store_id)?.now;
        let mut tables = SqlTables::new(connection, Draft::default(), None);
        let answer = read(&mut tables, now).await;
        if let Some(Halt::Failed(fault)) = tables.halt {
            return Err(fault);
        }
        connection.commit(Vec::new()).await?;

        let behind = tables.draft.stocks.into_values().filter(|stock| stock.needs_upkeep(now));
        let chores = behind.map(|stock| (Chore::Queue(stock.queue.id), Some(stock.queue.name))).collect();
        Ok((answer, Errand { arrivals: tables.draft.awaited.into_iter().collect(), chores }))
    }

    /// The first time in the due index if it has come, or else how long until it does by itself.
    pub async fn first_due(&self) -> Result<Result<Time, Duration>, Fault> {
        let results = self.pool.run(async |it| it.all(&[first_of(Family::Due), Moment::call()]).await).await?;
        let moment = Moment::read(&results[1], &self.store_id)?;
        Ok(match time_of(&results[0]) {
            Some(first) if first <= moment.now => Ok(first),
            Some(first) if !moment.is_manual => Err(first.since(moment.now).into()),
            _ => Err(Duration::MAX),
        })
    }
}
