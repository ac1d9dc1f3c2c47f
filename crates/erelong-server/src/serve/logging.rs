//! Structured logs on standard error.

use std::env;
use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The `[log]` table of the config file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [log] table")]
pub struct Log {
    level: Level,
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Level {
    Off,
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn start(log: &Log) -> Result<()> {
    let level = match env::var_os("ERELONG_LOG").filter(|text| !text.is_empty()) {
        None => log.level,
        Some(text) => Level::from_str(&text.to_string_lossy(), true)
            .map_err(|_| anyhow!("ERELONG_LOG: {text:?} is not a level; use off, error, warn, info, debug or trace"))?,
    };
    let (ours, libraries) = match level {
        Level::Off => (LevelFilter::OFF, LevelFilter::OFF),
        Level::Error => (LevelFilter::ERROR, LevelFilter::ERROR),
        Level::Warn => (LevelFilter::WARN, LevelFilter::WARN),
        Level::Info => (LevelFilter::INFO, LevelFilter::WARN),
        Level::Debug => (LevelFilter::DEBUG, LevelFilter::WARN),
        Level::Trace => (LevelFilter::TRACE, LevelFilter::DEBUG),
    };
    // By default a failed write is reported with `eprintln!`, which panics when standard error is closed.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match log.format {
        Format::Json => lines.json().flatten_event(true).boxed(),
        Format::Text if io::stderr().is_terminal() => lines.with_target(false).boxed(),
        Format::Text => lines.with_target(false).with_ansi(false).boxed(),
    };
    // openraft warns of every call that a dead node misses. The store logs what comes of them.
    let raft = if ours >= LevelFilter::DEBUG { libraries } else { libraries.min(LevelFilter::ERROR) };
    // So does lapin of every try at a connection.
    let amqp = if ours >= LevelFilter::DEBUG { libraries } else { LevelFilter::OFF };
    let targets = Targets::new()
        .with_target("lapin", amqp)
        .with_target("erelong", ours)
        .with_target("openraft", raft)
        .with_default(libraries);
    Ok(tracing_subscriber::registry().with(lines).with(targets).try_init()?)
}
