//! `erelong backup`, `restore` and `check`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use serde::Serialize;

use super::display::text;
use super::{Connection, Signals, output, progress};
use crate::serve::DEFAULT_DATA;

#[derive(clap::Args)]
pub struct Backup {
    /// Where to save it. An earlier backup there is replaced once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `erelong backup` wrote
    file: PathBuf,
    /// The data directory to make, which must be missing or empty
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Check {
    /// The data directory of a stopped server
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// Verify this backup instead
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    backup: Option<PathBuf>,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.open().await?;
        let mut signals = Signals::listen()?;
        let size = tokio::select! {
            size = client.erelong.backup_with(&self.file, progress::bytes("Saving")) => size?,
            () = signals.next() => bail!("interrupted before the backup was whole"),
        };
        report(self.connection.json, size, format!("Saved {} in {}.", HumanBytes(size.bytes), shown(&self.file)))
    }
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let size = erelong::restore(&self.file, &self.data, progress::bytes("Restoring"))?;
        let (file, data) = (shown(&self.file), shown(&self.data));
        report(self.json, size, format!("Restored {file} into {data}. It accepts the keys that the old store had."))
    }
}

impl Check {
    pub fn run(self) -> Result<()> {
        if let Some(file) = &self.backup {
            let size = erelong::check_backup(file, progress::bytes("Checking"))?;
            return report(self.json, size, format!("{} is a sound backup.", shown(file)));
        }
        let found = erelong::check(&self.data, progress::bytes("Checking"))?;
        let (messages, queues) = (text::count(found.messages, "message"), text::count(found.queues, "queue"));
        report(self.json, found, format!("{} is sound: {messages} in {queues}.", shown(&self.data)))
    }
}

fn report(json: bool, figures: impl Serialize, sentence: String) -> Result<()> {
    output::line(if json { serde_json::to_string(&figures)? } else { sentence })
}

fn shown(path: &Path) -> String {
    text::line(&path.to_string_lossy())
}
