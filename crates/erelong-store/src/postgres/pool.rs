//! The connections that reads share. They are opened when needed, and one that fails is not used again.

use std::cell::RefCell;

use tokio::sync::Semaphore;

use super::address::Address;
use super::connection::Connection;
use super::fault::Fault;

pub(super) struct Pool {
    pub address: Address,
    idle: RefCell<Vec<Connection>>,
    turns: Semaphore,
}

impl Pool {
    pub fn new(address: Address, size: usize) -> Self {
        Self { address, idle: RefCell::default(), turns: Semaphore::new(size) }
    }

    /// Does work that is safe to repeat, and that leaves no transaction open unless it fails.
    pub async fn run<T>(&self, work: impl AsyncFn(&Connection) -> Result<T, Fault>) -> Result<T, Fault> {
        let _turn = self.turns.acquire().await;
        let idle = self.idle.borrow_mut().pop();
        if let Some(connection) = idle.filter(|connection| !connection.is_closed()) {
            match work(&connection).await {
                // It may have died while it was idle.
                Err(Fault::Failed(_) | Fault::Unknown(_)) => {}
                outcome => return outcome.inspect(|_| self.idle.borrow_mut().push(connection)),
            }
        }
        let connection = Connection::open(&self.address, None).await?;
        let outcome = work(&connection).await.inspect(|_| self.idle.borrow_mut().push(connection));
        outcome.map_err(|fault| if let Fault::Unknown(cause) = fault { Fault::Failed(cause) } else { fault })
    }
}
