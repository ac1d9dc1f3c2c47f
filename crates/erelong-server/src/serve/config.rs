//! The server's settings: defaults, then the config file, then flags.

use std::fs::File;
use std::io::read_to_string;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use erelong_core::Interval;
use erelong_store::{Clock, LocalOptions};
use serde::Deserialize;

use super::Args;
use super::bounded::{Timeout, Within};
use super::cluster::Cluster;
use super::logging::Log;
use super::network::{self, Address};
use super::postgres::Postgres;
use super::tls::Tls;
use crate::brokers::{Ingress, Outbox};
use crate::{http, text_file};

pub const DEFAULT_DATA: &str = "erelong-data";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    data: Option<PathBuf>,
    pub listen: Address,
    pub clock: ClockChoice,
    cache_mib: Option<Within<1, 1_048_576>>,
    pub tls: Option<Tls>,
    pub cluster: Option<Cluster>,
    pub postgres: Option<Postgres>,
    pub log: Log,
    pub limits: Limits,
    pub metrics: crate::telemetry::Settings,
    pub ingress: Vec<Ingress>,
    pub outbox: Vec<Outbox>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [limits] table")]
pub struct Limits {
    pub connections: Within<1, 1_000_000>,
    /// At least the largest request, or that could never be sent.
    pub buffer_mib: Within<16, 1_048_576>,
    pub client_timeout: Timeout,
    pub idle_timeout: Timeout,
    pub stop_timeout: Timeout,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: Within(10_000),
            buffer_mib: Within(128),
            client_timeout: Timeout(Interval::from_secs(30)),
            // Longer than the minute for which load balancers tend to keep a connection.
            idle_timeout: Timeout(Interval::from_secs(75)),
            // Shorter than the ten seconds after which Docker kills.
            stop_timeout: Timeout(Interval::from_secs(8)),
        }
    }
}

impl Limits {
    /// As many connections as the process can have files for, and the rest as they were given.
    pub fn for_http(&self) -> http::Limits {
        http::Limits {
            connections: network::make_room_for(self.connections.0),
            buffer_bytes: self.buffer_mib.0 << 20,
            client_timeout: self.client_timeout.into(),
            idle_timeout: self.idle_timeout.into(),
        }
    }
}

impl Config {
    pub fn load(args: Args) -> Result<Self> {
        let file = args.config.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        let config = Self {
            data: args.data.or(file.data),
            listen: args.listen.unwrap_or(file.listen),
            clock: args.clock.unwrap_or(file.clock),
            cluster: Cluster::merge(args.cluster, file.cluster),
            postgres: Postgres::merge(args.postgres, file.postgres),
            ..file
        };
        ensure!(
            config.postgres.is_none() || config.cluster.is_none(),
            "PostgreSQL and a cluster are different stores; to run several servers, give each only the same database"
        );
        Ok(config)
    }

    /// The data directory.
    pub fn data(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(DEFAULT_DATA))
    }

    /// How to open the store in that directory.
    pub fn local_options(&self) -> LocalOptions {
        let cache_bytes = self.cache_mib.map_or(LocalOptions::default().cache_bytes, |mib| (mib.0 as u64) << 20);
        LocalOptions { clock: self.clock.into(), cache_bytes }
    }

    fn read(path: &Path) -> Result<Self> {
        let text = File::open(path)
            .and_then(text_file::decoded)
            .and_then(read_to_string)
            .with_context(|| format!("--config: give a TOML file; cannot read {path:?}"))?;
        let mut config = Self::parse(&text).map_err(|fault| anyhow!("{}, {fault}", path.display()))?;

        // The file means the same wherever the server is started.
        let folder = path.parent().unwrap_or(path);
        let tls_files = config.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
        let ingress_files = config.ingress.iter_mut().flat_map(Ingress::paths);
        let files = tls_files.chain(ingress_files).chain(config.outbox.iter_mut().flat_map(Outbox::paths));
        for relative in files.chain(&mut config.data).chain(config.cluster.iter_mut().flat_map(Cluster::paths)) {
            *relative = folder.join(&*relative);
        }
        Ok(config)
    }

    /// The parser's own report quotes the line, which may hold a secret that was put here by mistake.
    fn parse(text: &str) -> Result<Self, String> {
        let located = |cause: &toml::de::Error, subject: &str| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start)];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            // So may a URL that was given where a table belongs.
            let message = cause.message().split_once("string \"").filter(|(_, rest)| rest.contains("://"));
            let message = message.and_then(|(start, rest)| Some(format!("{start}a URL{}", rest.rsplit_once('"')?.1)));
            format!("line {line}: {subject}: {}", message.as_deref().unwrap_or(cause.message()))
        };
        let document = toml::Deserializer::parse(text).map_err(|cause| located(&cause, "not valid TOML"))?;
        serde_path_to_error::deserialize(document).map_err(|cause| located(cause.inner(), &cause.path().to_string()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ClockChoice {
    /// This machine's clock
    #[default]
    System,
    /// For tests: time moves only when told to, through POST /v1/clock
    Manual,
}

impl From<ClockChoice> for Clock {
    fn from(choice: ClockChoice) -> Self {
        match choice {
            ClockChoice::System => Self::System,
            ClockChoice::Manual => Self::Manual,
        }
    }
}
