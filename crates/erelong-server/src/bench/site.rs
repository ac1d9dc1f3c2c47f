//! Where a benchmark runs: the store, and its queues there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use erelong::{Erelong, RemoteOptions};
use erelong_core::limits::BATCH_MAX;
use erelong_core::{
    Code, Command, MessagePage, Name, Paging, Purge, Query, QueueInfo, Selector, SettingsChange, Status,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;

use super::figures::Figures;
use super::machine::{self, Process};
use super::server::Server;
use super::traffic::StoreClock;
use crate::cli::{Connection, Endpoint};

/// Calls in flight while queues are made, counted and removed.
const CHORES_AT_ONCE: usize = 64;

/// A store under test.
pub struct Site {
    pub erelong: Erelong,
    pub clock: StoreClock,
    pub queues: Vec<Name>,
    /// What removes anything else that the run may leave in a store that outlasts it.
    pub removals: Vec<Command>,
    place: Place,
    folder: TempDir,
}

enum Place {
    Embedded,
    Child(Server),
    Remote(Endpoint),
    /// The library in this process, on a database that others may be using.
    Postgres,
}

impl Site {
    /// Only `--url` chooses a running server: `ERELONG_URL` may well name one that is in production.
    pub async fn open(
        connection: &Connection,
        postgres: Option<&str>,
        parent: Option<&Path>,
        own_server: bool,
    ) -> Result<Self> {
        let folder = machine::scratch_folder(parent)?;
        let data = data_in(&folder);
        let (erelong, place) = if connection.url.is_some() {
            ensure!(!own_server, "this workload kills its server, so it starts its own; leave out --url");
            let client = connection.open().await?;
            (client.erelong, Place::Remote(client.endpoint))
        } else if let Some(url) = postgres {
            ensure!(!own_server, "this workload kills its server, so it starts its own; leave out --postgres");
            (Erelong::postgres(url).await?, Place::Postgres)
        } else if own_server {
            let server = Server::start(&data).await?;
            (Erelong::connect(&server.url, &server.key)?, Place::Child(server))
        } else {
            (Erelong::open(&data).await?, Place::Embedded)
        };
        let clock = match place {
            Place::Remote(_) | Place::Postgres => StoreClock::of(&erelong).await?,
            Place::Embedded | Place::Child(_) => StoreClock::default(),
        };
        Ok(Self { erelong, clock, queues: Vec::new(), removals: Vec::new(), place, folder })
    }

    pub fn description(&self) -> &str {
        match &self.place {
            Place::Embedded => "embedded",
            Place::Child(_) => "http",
            Place::Postgres => "postgres",
            Place::Remote(endpoint) => &endpoint.url,
        }
    }

    /// Whether the store outlasts the benchmark.
    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Remote(_) | Place::Postgres)
    }

    pub fn sync_time(&self) -> Result<Duration> {
        machine::sync_time(self.folder.path()).context("cannot time a sync")
    }

    /// Makes the benchmark's queues, under names that no one else has.
    pub async fn create_queues(&mut self, count: u32, settings: SettingsChange) -> Result<()> {
        let run = getrandom::u64()?;
        self.queues = (0..count).map(|index| format!("bench-{run:016x}-{index}").parse()).collect::<Result<_, _>>()?;
        self.for_each_queue(async |queue| {
            Ok(self.erelong.execute(Command::Configure { queue, request: settings }, None).await.map(drop)?)
        })
        .await?;
        Ok(())
    }

    /// Fails unless the queues hold this many pending and dead messages, and no leased ones.
    pub async fn expect_left(&self, pending: u64, dead: u64) -> Result<()> {
        let counts = self.for_each_queue(async |queue| {
            Ok(QueueInfo::try_from(self.erelong.read(Query::Queue { queue }).await?)?.counts)
        });
        let add = |sum: (u64, u64, u64), next: &erelong_core::Counts| {
            (sum.0 + next.pending, sum.1 + next.leased, sum.2 + next.dead)
        };
        let (found, expected) = (counts.await?.iter().fold((0, 0, 0), add), (pending, 0, dead));
        ensure!(found == expected, "the pending, leased and dead messages number {found:?}, not {expected:?}");
        Ok(())
    }

    /// The store's process, if it is on this machine.
    pub fn process(&self) -> Option<Process> {
        match &self.place {
            Place::Embedded => Some(Process::this()),
            Place::Child(server) => server.process(),
            Place::Remote(_) | Place::Postgres => None,
        }
    }

    /// Adds the store's memory and disk use, if it is on this machine.
    pub fn add_footprint(&self, figures: &mut Figures) {
        let Some(process) = self.process() else { return };
        figures.bytes("memory_bytes", process.memory_bytes()).bytes("peak_memory_bytes", process.peak_memory_bytes());
        figures.bytes("disk_bytes", Some(machine::disk_bytes(&data_in(&self.folder))));
    }

    /// The processor time used so far by each process of the benchmark, under the name of its figure.
    pub fn cpu_times(&self) -> Vec<(&'static str, Duration)> {
        let processes = match &self.place {
            Place::Embedded | Place::Postgres => vec![("cpu_s", Some(Process::this()))],
            _ => vec![("client_cpu_s", Some(Process::this())), ("server_cpu_s", self.process())],
        };
        processes.into_iter().filter_map(|(name, process)| Some((name, process?.cpu_time()?))).collect()
    }

    /// Adds the processor time used since `before` was read, which shows whether client or server was the limit.
    pub fn add_cpu_since(&self, before: &[(&str, Duration)], figures: &mut Figures) {
        for ((name, now), (_, before)) in self.cpu_times().into_iter().zip(before) {
            figures.seconds(name, now.saturating_sub(*before));
        }
    }

    /// The server, if calls go through one.
    pub fn endpoint(&self) -> Option<Endpoint> {
        match &self.place {
            Place::Embedded | Place::Postgres => None,
            Place::Child(server) => Some(Endpoint::new(&server.url, &server.key)),
            Place::Remote(endpoint) => Some(endpoint.clone()),
        }
    }

    /// A place for a file that goes when the benchmark ends.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// From now on, each send is a request of its own.
    pub fn stop_joining_sends(&mut self) -> Result<()> {
        let endpoint = self.endpoint().context("--no-join is about HTTP requests; add --http or --url")?;
        self.erelong = endpoint.connect(RemoteOptions { join_sends: false, ..RemoteOptions::default() })?;
        Ok(())
    }

    /// Closes the benchmark's own store, or kills its server.
    pub async fn stop(&mut self) -> Result<()> {
        match &mut self.place {
            Place::Embedded => Ok(self.erelong.close().await?),
            Place::Child(server) => server.kill().await,
            Place::Remote(_) | Place::Postgres => bail!("only a store of the benchmark's own is stopped"),
        }
    }

    /// Starts again what [`stop`](Self::stop) ended.
    pub async fn start(&mut self) -> Result<()> {
        let data = data_in(&self.folder);
        self.erelong = match &mut self.place {
            Place::Child(server) => {
                *server = Server::start(&data).await?;
                Erelong::connect(&server.url, &server.key)?
            }
            _ => Erelong::open(&data).await?,
        };
        Ok(())
    }

    /// Leaves nothing behind.
    pub async fn close(mut self) -> Result<()> {
        if self.is_remote() {
            let removals = stream::iter(&self.removals).map(|command| self.erelong.execute(command.clone(), None));
            let outcomes = removals.buffered(CHORES_AT_ONCE).map(|outcome| match outcome {
                Err(error) if error.code != Code::NotFound => Err(error),
                _ => Ok(()),
            });
            outcomes.try_collect::<()>().await.context("cannot remove the sagas and schedules named bench-…")?;
            let removed = self.for_each_queue(async |queue| self.remove(queue).await).await;
            removed.context("cannot remove the queues named bench-…; purge and delete them")?;
        } else {
            self.stop().await?;
        }
        self.folder.close().context("cannot remove the temporary store")
    }

    /// A run that was cut short leaves leased messages, which no purge removes, and calls that are still on their way.
    async fn remove(&self, queue: Name) -> Result<()> {
        let execute = async |command| self.erelong.execute(command, None).await;
        loop {
            let request = Purge { all: true, ..Purge::default() };
            let deleted = match execute(Command::Purge { queue: queue.clone(), request }).await {
                Ok(_) => execute(Command::DeleteQueue { queue: queue.clone() }).await,
                refused => refused,
            };
            match deleted {
                Err(error) if error.code == Code::WrongStatus => {}
                Err(error) if error.code != Code::NotFound => return Err(error.into()),
                _ => return Ok(()),
            }
            let paging = Paging { limit: BATCH_MAX as u32, cursor: None };
            let leased = Query::Messages { queue: queue.clone(), selector: Selector::status(Status::Leased), paging };
            for message in MessagePage::try_from(self.erelong.read(leased).await?)?.messages {
                execute(Command::Cancel { queue: queue.clone(), target: message.id.into(), force: true }).await?;
            }
        }
    }

    async fn for_each_queue<T>(&self, chore: impl AsyncFn(Name) -> Result<T>) -> Result<Vec<T>> {
        stream::iter(&self.queues).map(|queue| chore(queue.clone())).buffered(CHORES_AT_ONCE).try_collect().await
    }
}

fn data_in(folder: &TempDir) -> PathBuf {
    folder.path().join("data")
}
