//! Serving from a PostgreSQL database.

use std::convert::Infallible;
use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use anyhow::{Context, Result};
use erelong::postgres::{PostgresOptions, SCHEMA};
use erelong::{ClockKind, Erelong};
use serde::Deserialize;

use super::Within;
use super::config::{ClockChoice, Config};

#[derive(Debug, clap::Args)]
#[group(id = "postgres-flags")]
#[command(next_help_heading = "PostgreSQL")]
pub struct Flags {
    /// Keep everything in this database, in the schema erelong
    #[arg(long, value_name = "URL", env = "ERELONG_POSTGRES", hide_env_values = true)]
    postgres: Option<Url>,
    /// Print the SQL that creates that schema, and exit
    #[arg(long)]
    pub print_schema: bool,
}

/// A database's URL. It may hold a password, so it is never shown.
#[derive(Clone, Deserialize)]
pub struct Url(pub String);

impl FromStr for Url {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Url(..)")
    }
}

/// The `[postgres]` table of the config file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Postgres {
    url: Option<Url>,
    connections: Option<Within<3, 1000>>,
}

impl Postgres {
    pub fn merge(flags: Flags, file: Option<Self>) -> Option<Self> {
        match flags.postgres {
            Some(url) => Some(Self { url: Some(url), ..file.unwrap_or_default() }),
            None => file,
        }
    }

    pub async fn open(&self, config: &Config) -> Result<Erelong> {
        let url = self.url.as_ref().context("postgres.url is missing; give it, --postgres or ERELONG_POSTGRES")?;
        let clock = if config.clock == ClockChoice::Manual { ClockKind::Manual } else { ClockKind::Real };
        let connections = self.connections.map_or(PostgresOptions::default().connections, |it| it.0);
        Ok(Erelong::postgres_with(&url.0, PostgresOptions { clock, connections, may_lead: true }).await?)
    }
}

pub fn print_schema() -> Result<()> {
    write!(io::stdout(), "begin;\n\n{SCHEMA}\ncommit;\n").context("cannot print the schema")
}
