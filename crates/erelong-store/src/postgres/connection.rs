//! One connection, on which calls are sent together.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::poll;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::config::LoadBalanceHosts;
use tokio_postgres::{AsyncMessage, Client, Config, Row};

use super::address::Address;
use super::call::Call;
use super::fault::Fault;

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
/// Far beyond the longest wait for a lock. It only finds a database that has hung or vanished.
const REPLY_TIME_MAX: Duration = Duration::from_secs(30);

/// Dropping it closes the socket at once, which ends any open transaction.
pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
}

impl Connection {
    /// `bell` is told of each notification.
    pub async fn open(address: &Address, bell: Option<Arc<Notify>>) -> Result<Self, Fault> {
        let mut hosts: Vec<_> = address.hosts.iter().collect();
        if hosts[0].get_load_balance_hosts() == LoadBalanceHosts::Random {
            fastrand::shuffle(&mut hosts);
        }
        let last = hosts.pop().expect("an address has a host");
        for host in hosts {
            let patience = host.get_connect_timeout().map_or(CONNECT_TIME_MAX, |&time| time.min(CONNECT_TIME_MAX));
            if let Ok(connection) = Self::to_host(address, host, patience, bell.clone()).await {
                return Ok(connection);
            }
        }
        Self::to_host(address, last, CONNECT_TIME_MAX, bell).await
    }

    async fn to_host(
        address: &Address,
        host: &Config,
        patience: Duration,
        bell: Option<Arc<Notify>>,
    ) -> Result<Self, Fault> {
        let connecting = timeout(patience, host.connect(address.tls.clone()));
        let (client, mut socket) = connecting.await.map_err(|_| silence(patience))??;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let (AsyncMessage::Notification(_), Some(bell)) = (message, &bell) {
                    bell.notify_one();
                }
            }
        });
        Ok(Self { client, driver: driver.abort_handle() })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Runs several statements that take no arguments.
    pub async fn script(&self, sql: &str) -> Result<(), Fault> {
        Ok(timeout(REPLY_TIME_MAX, self.client.batch_execute(sql)).await.map_err(|_| silence(REPLY_TIME_MAX))??)
    }

    pub async fn one(&self, call: Call) -> Result<Vec<Row>, Fault> {
        Ok(self.all(&[call]).await?.remove(0))
    }

    /// Makes the calls in one round trip, and returns the rows of each.
    pub async fn all(&self, calls: &[Call]) -> Result<Vec<Vec<Row>>, Fault> {
        self.pipeline(calls, false).await
    }

    /// The same, and commits in that round trip too.
    pub async fn commit(&self, mut calls: Vec<Call>) -> Result<Vec<Vec<Row>>, Fault> {
        calls.push(Call::statement("commit"));
        self.pipeline(&calls, true).await
    }

    async fn pipeline(&self, calls: &[Call], last_commits: bool) -> Result<Vec<Vec<Row>>, Fault> {
        let arguments: Vec<_> = calls.iter().map(Call::arguments).collect();
        let mut replies = Vec::with_capacity(calls.len());
        for (call, arguments) in calls.iter().zip(&arguments) {
            // The first poll sends it. If that fails, the commit must not follow.
            let mut reply = Box::pin(self.client.query_typed(&call.sql, arguments));
            match poll!(&mut reply) {
                Poll::Pending => replies.push(reply),
                Poll::Ready(Err(error)) => return Err(error.into()),
                Poll::Ready(Ok(_)) => unreachable!("the connection's driver runs on this thread"),
            }
        }
        let unknown = |fault: Fault| if last_commits { Fault::Unknown(fault.to_string()) } else { fault };
        let receive = async {
            let (mut results, mut first_fault) = (Vec::with_capacity(calls.len()), None);
            for (index, reply) in replies.into_iter().enumerate() {
                match reply.await {
                    Ok(rows) => results.push(rows),
                    // A refusal before the commit turns that into a rollback.
                    Err(error) if is_refusal(&error) && index + 1 < calls.len() => {
                        first_fault.get_or_insert(error.into());
                    }
                    Err(error) => return Err(first_fault.unwrap_or_else(|| unknown(error.into()))),
                }
            }
            first_fault.map_or(Ok(results), Err)
        };
        timeout(REPLY_TIME_MAX, receive).await.map_err(|_| unknown(silence(REPLY_TIME_MAX)))?
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

/// Class 08 is how a pooler reports a broken connection, behind which the database may have gone on to commit.
fn is_refusal(error: &tokio_postgres::Error) -> bool {
    error.code().is_some_and(|code| !code.code().starts_with("08"))
}

fn silence(time: Duration) -> Fault {
    Fault::Failed(format!("no answer within {} seconds", time.as_secs()))
}
