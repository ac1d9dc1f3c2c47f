//! `erelong queues`.

use std::str::FromStr;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use erelong_core::{
    BackoffChange, Command, Counts, Interval, Name, Query, QueueInfo, QueueKind, QueuePage, Rate, SettingsChange,
};
use indicatif::HumanCount;

use super::connection::Client;
use super::display::table::Column::{self, Number, Text};
use super::list::Pages;
use super::{Connection, output, table};

const COLUMNS: [Column; 8] = [
    Text("QUEUE"),
    Text("KIND"),
    Number("SCHEDULED"),
    Number("READY"),
    Number("LEASED"),
    Number("COMPLETED"),
    Number("DEAD"),
    Number("CANCELLED"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The queue to show, change or delete [default: list them]
    #[arg(conflicts_with = "Pages")]
    queue: Option<Name>,
    /// Delete the queue, which must have no pending, leased or dead messages
    #[arg(long, requires = "queue", conflicts_with_all = ["Changes", "Pages"])]
    delete: bool,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[group(requires = "queue", conflicts_with = "Pages")]
#[command(next_help_heading = "Settings to change (\"default\" restores one)")]
struct Changes {
    /// Whether its messages are to be handled here or published elsewhere
    #[arg(long, value_parser = kind())]
    kind: Option<Setting<QueueKind>>,
    /// How long a worker holds a message
    #[arg(long, value_name = "DURATION")]
    lease: Option<Setting<Interval>>,
    /// How many attempts a message gets before it is dead
    #[arg(long, value_name = "N")]
    max_attempts: Option<Setting<u32>>,
    /// The wait after the first failure
    #[arg(long, value_name = "DURATION")]
    backoff_initial: Option<Setting<Interval>>,
    /// The longest wait after a failure
    #[arg(long, value_name = "DURATION")]
    backoff_max: Option<Setting<Interval>>,
    /// What each further failure multiplies the wait by
    #[arg(long, value_name = "NUMBER", value_parser = finite)]
    backoff_factor: Option<Setting<f64>>,
    /// The fraction by which a wait varies at random
    #[arg(long, value_name = "NUMBER", value_parser = finite)]
    backoff_jitter: Option<Setting<f64>>,
    /// How long completed and cancelled messages are kept
    #[arg(long, value_name = "DURATION")]
    keep_finished: Option<Setting<Interval>>,
    /// How many pending messages make it refuse sends
    #[arg(long, value_name = "N")]
    max_pending: Option<Setting<u64>>,
    /// How many messages may be leased at once; 0 pauses the queue
    #[arg(long, value_name = "N")]
    max_leased: Option<Setting<u64>>,
    /// How many may be leased in how long, such as 100/1m
    #[arg(long, value_name = "N/DURATION", value_parser = rate)]
    rate: Option<Setting<Rate>>,
}

/// A value, or none for the default.
#[derive(Clone, Copy)]
struct Setting<T>(Option<T>);

impl<T: FromStr> FromStr for Setting<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Ok(Self(if text == "default" { None } else { Some(text.parse()?) }))
    }
}

/// JSON would carry an infinity as `null`, which restores the default.
fn finite(text: &str) -> Result<Setting<f64>, &'static str> {
    let setting = text.parse::<Setting<f64>>().ok();
    setting.filter(|setting| setting.0.is_none_or(f64::is_finite)).ok_or("write a number, such as 0.5")
}

fn rate(text: &str) -> Result<Setting<Rate>> {
    const FORM: &str = "write it as N/DURATION, such as 100/1m";
    if text == "default" {
        return Ok(Setting(None));
    }
    let (limit, per) = text.split_once('/').context(FORM)?;
    Ok(Setting(Some(Rate { limit: limit.parse().context(FORM)?, per: per.parse().context(FORM)? })))
}

fn kind() -> impl TypedValueParser<Value = Setting<QueueKind>> {
    PossibleValuesParser::new(["inbox", "outbox", "default"])
        .map(|name| Setting([QueueKind::Inbox, QueueKind::Outbox].into_iter().find(|&kind| kind_name(kind) == name)))
}

fn kind_name(kind: QueueKind) -> &'static str {
    match kind {
        QueueKind::Inbox => "inbox",
        QueueKind::Outbox => "outbox",
    }
}

impl Changes {
    fn request(&self) -> SettingsChange {
        fn change<T>(setting: Option<Setting<T>>) -> Option<Option<T>> {
            setting.map(|setting| setting.0)
        }
        let backoff = BackoffChange {
            initial: change(self.backoff_initial),
            max: change(self.backoff_max),
            factor: change(self.backoff_factor),
            jitter: change(self.backoff_jitter),
        };
        SettingsChange {
            kind: change(self.kind),
            lease: change(self.lease),
            max_attempts: change(self.max_attempts),
            backoff: (backoff != BackoffChange::default()).then_some(Some(backoff)),
            keep_finished: change(self.keep_finished),
            max_pending: change(self.max_pending),
            max_leased: change(self.max_leased),
            rate: change(self.rate),
        }
    }
}

pub async fn run(Args { queue, delete, pages, changes, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    let Some(queue) = queue else { return list(&client, pages, connection.json).await };
    let request = changes.request();
    let info: QueueInfo = if delete {
        client.execute(Command::DeleteQueue { queue }).await?
    } else if request == SettingsChange::default() {
        client.read(Query::Queue { queue }).await?
    } else {
        client.execute(Command::Configure { queue, request }).await?
    };
    if connection.json {
        output::json(info)
    } else if delete {
        output::line(format!("Deleted the queue {}.", info.name))
    } else {
        output::line(describe(&info))
    }
}

async fn list(client: &Client, pages: Pages, json: bool) -> Result<()> {
    let read = async |paging| {
        let page: QueuePage = client.read(Query::Queues(paging)).await?;
        Ok((page.queues.iter().map(row).collect(), page.next.clone(), page.into()))
    };
    pages.print(COLUMNS, json, "No queues. The first `erelong send` to a queue creates it.", read).await
}

fn row(QueueInfo { name, settings, counts, .. }: &QueueInfo) -> [String; 8] {
    let Counts { scheduled, ready, leased, completed, dead, cancelled, .. } = *counts;
    let [scheduled, ready, leased, completed, dead, cancelled] =
        [scheduled, ready, leased, completed, dead, cancelled].map(|count| HumanCount(count).to_string());
    [name.to_string(), kind_name(settings.kind).to_owned(), scheduled, ready, leased, completed, dead, cancelled]
}

fn describe(info: &QueueInfo) -> String {
    let [name, kind, scheduled, ready, leased, completed, dead, cancelled] = row(info);
    let (settings, backoff) = (info.settings, info.settings.backoff);
    let held = if info.counts.held > 0 { format!(" ({} held)", HumanCount(info.counts.held)) } else { String::new() };
    let or_no_limit = |limit: Option<String>| limit.unwrap_or_else(|| "no limit".to_owned());
    let paused = if settings.max_leased == Some(0) { " (paused)" } else { "" };
    let counts = format!(
        "{scheduled} scheduled, {ready} ready{held}, {leased} leased, {completed} completed, \
         {dead} dead, {cancelled} cancelled"
    );
    let growth = format!("factor {}, jitter {}", backoff.factor, backoff.jitter);
    table::fields([
        ("queue", name),
        ("messages", counts),
        ("kind", kind),
        ("lease", settings.lease.to_string()),
        ("max attempts", settings.max_attempts.to_string()),
        ("backoff", format!("initial {}, max {}, {growth}", backoff.initial, backoff.max)),
        ("keep finished", settings.keep_finished.to_string()),
        ("max pending", or_no_limit(settings.max_pending.map(|max| HumanCount(max).to_string()))),
        ("max leased", or_no_limit(settings.max_leased.map(|max| format!("{}{paused}", HumanCount(max))))),
        ("rate", or_no_limit(settings.rate.map(|rate| format!("{} per {}", HumanCount(rate.limit), rate.per)))),
    ])
}
