//! The store in a PostgreSQL database, and the transactions that calls can [join](crate::Call::within).

use std::sync::Arc;

use erelong_store::postgres::{Joining, PostgresStore};
pub use erelong_store::postgres::{PostgresOptions, SCHEMA};
use tokio_postgres::types::Type;

use crate::{Erelong, OpenError};

impl Erelong {
    /// Opens the store in the database at `url`, creating its schema if need be. Any number of handles and servers
    /// can share one database.
    pub async fn postgres(url: impl AsRef<str>) -> Result<Self, OpenError> {
        Self::postgres_with(url, PostgresOptions::default()).await
    }

    /// Like [`postgres`](Self::postgres), with options.
    pub async fn postgres_with(url: impl AsRef<str>, options: PostgresOptions) -> Result<Self, OpenError> {
        let store = Arc::new(PostgresStore::open(url.as_ref(), options).await?);
        let mut erelong = Self::started_on(store.clone()).await?;
        erelong.postgres = Some(store);
        Ok(erelong)
    }

    /// The URL that [`postgres`](Self::postgres) opened, without its password and parameters.
    pub fn database(&self) -> Option<&str> {
        self.postgres.as_deref().map(PostgresStore::location)
    }
}

/// An application's own transaction, on the store's database.
///
/// It is implemented for a reference to a transaction or client of tokio-postgres and, with the feature `sqlx`, for a
/// mutable reference to a transaction or connection of sqlx.
pub trait Transaction: Send {
    /// The driver's error.
    type Error: std::error::Error;

    /// Runs a statement that takes two texts and returns one.
    fn query(
        self,
        sql: &'static str,
        arguments: [String; 2],
    ) -> impl Future<Output = Result<String, Self::Error>> + Send;
}

pub(crate) async fn run(transaction: impl Transaction, joining: Joining) -> crate::Result<String> {
    transaction.query(Joining::SQL, joining.arguments).await.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        crate::Code::Unavailable
            .because(format!("the transaction has failed ({cause}); roll it back, and run it again"))
    })
}

impl Transaction for &tokio_postgres::Client {
    type Error = tokio_postgres::Error;

    async fn query(self, sql: &'static str, [first, second]: [String; 2]) -> Result<String, Self::Error> {
        self.query_typed_one(sql, &[(&first, Type::TEXT), (&second, Type::TEXT)]).await?.try_get(0)
    }
}

impl Transaction for &tokio_postgres::Transaction<'_> {
    type Error = tokio_postgres::Error;

    async fn query(self, sql: &'static str, arguments: [String; 2]) -> Result<String, Self::Error> {
        Transaction::query(self.client(), sql, arguments).await
    }
}

#[cfg(feature = "sqlx")]
impl Transaction for &mut sqlx::PgConnection {
    type Error = sqlx::Error;

    async fn query(self, sql: &'static str, [first, second]: [String; 2]) -> Result<String, Self::Error> {
        sqlx::query_scalar(sql).bind(first).bind(second).fetch_one(self).await
    }
}

#[cfg(feature = "sqlx")]
impl Transaction for &mut sqlx::PgTransaction<'_> {
    type Error = sqlx::Error;

    async fn query(self, sql: &'static str, arguments: [String; 2]) -> Result<String, Self::Error> {
        Transaction::query(&mut **self, sql, arguments).await
    }
}
