//! `erelong schedule`.

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use erelong_core::{
    Blocked, Command, Error, Group, Interval, Missed, Name, NewMessage, NewSchedule, Overlap, Pause, Payload, Query,
    Schedule, SchedulePage, Time, Timing,
};
use jiff::ZonedDateTime;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::connection::Client;
use super::display::table::Column::{self, Excerpt, Text};
use super::display::{text, time};
use super::list::Pages;
use super::{Connection, output, send, table};

const COLUMNS: [Column; 5] = [Text("SCHEDULE"), Text("QUEUE"), Text("NEXT"), Excerpt("BLOCKED"), Excerpt("RUNS")];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List schedules
    List(Pages),
    /// Show one schedule, with its next runs
    Show(Named),
    /// Create a schedule, or replace all of it
    Set(Box<Set>),
    /// Stop sending until it is resumed
    Pause(Named),
    /// Go on sending, without making up for the pause
    Resume(Named),
    /// Delete a schedule, and leave the messages that it has sent
    Delete(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The schedule's name
    name: Name,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("timing").required(true)))]
struct Set {
    /// The schedule's name
    name: Name,
    /// The queue to send to
    queue: Name,
    /// Any JSON value, such as '{"to": "ada"}'
    #[arg(allow_negative_numbers = true)]
    payload: String,
    /// Five fields, or six with seconds first, such as '30 9 * * MON-FRI'
    #[arg(long, value_name = "LINE", group = "timing")]
    cron: Option<String>,
    /// The zone of the cron line, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC", conflicts_with = "every")]
    time_zone: String,
    /// A fixed interval, such as 5m
    #[arg(long, value_name = "DURATION", group = "timing")]
    every: Option<Interval>,
    /// The interval's first run [default: as before, or one interval from now]
    #[arg(long, value_name = "INSTANT", conflicts_with = "cron")]
    start: Option<Time>,
    /// What to send after downtime
    #[arg(long, value_name = "CHOICE", default_value = "latest")]
    missed: MissedChoice,
    /// What to do while the previous message is pending or leased
    #[arg(long, value_name = "CHOICE", default_value = "allow")]
    overlap: OverlapChoice,
    /// Send nothing until it is resumed
    #[arg(long)]
    paused: bool,
    /// Text that travels beside the payload; repeat the flag for more
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = send::header)]
    headers: Vec<(String, String)>,
    /// The group of its messages, which then run one at a time, in order
    #[arg(long)]
    group: Option<Group>,
    /// Send the payload as plain bytes, not as JSON
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MissedChoice {
    /// The newest missed run
    Latest,
    /// Each missed run
    All,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OverlapChoice {
    /// Send the next all the same
    Allow,
    /// Leave the run out
    Skip,
}

impl Set {
    fn into_command(self) -> Result<Command> {
        let payload = if self.raw { Payload::binary(self.payload) } else { send::json_payload(self.payload)? };
        let mut message = NewMessage::new(payload);
        message.body.headers = send::distinct(&self.headers)?;
        message.body.group = self.group;
        let timing = match self.every {
            Some(interval) => Timing::Every { interval, start: self.start },
            None => Timing::cron_in(self.cron.expect("clap requires a timing"), self.time_zone),
        };
        let schedule = NewSchedule::new(self.queue, message, timing)
            .missed(if self.missed == MissedChoice::All { Missed::All } else { Missed::Latest })
            .overlap(if self.overlap == OverlapChoice::Skip { Overlap::Skip } else { Overlap::Allow })
            .paused(self.paused);
        Ok(Command::PutSchedule { name: self.name, request: schedule.into() })
    }
}

/// Puts the API's advice in this command's words.
fn explain(error: Error) -> anyhow::Error {
    let flags = [("cron:", "--cron:"), ("time_zone:", "--time-zone:"), ("every:", "--every:")];
    let flagged = flags.iter().find_map(|(field, flag)| Some(format!("{flag}{}", error.detail.strip_prefix(field)?)));
    let detail = flagged.unwrap_or(error.detail).replace("`every`", "--every").replace("`time_zone`", "--time-zone");
    anyhow!(detail.replace("list them to see the names", "`erelong schedule list` shows those there are"))
}

pub async fn run(Args { action, connection }: Args) -> Result<()> {
    let (client, json) = (connection.open().await?, connection.json);
    let schedule: Schedule = match action {
        Action::List(pages) => return list(&client, pages, json).await,
        Action::Show(Named { name }) => client.read(Query::Schedule { name }).await,
        Action::Set(set) => client.execute(set.into_command()?).await,
        Action::Pause(Named { name }) => set_paused(&client, name, true).await,
        Action::Resume(Named { name }) => set_paused(&client, name, false).await,
        Action::Delete(Named { name }) => match client.execute::<Schedule>(Command::DeleteSchedule { name }).await {
            Ok(deleted) if !json => return output::line(format!("Deleted the schedule {}.", deleted.name)),
            outcome => outcome,
        },
    }
    .map_err(explain)?;
    if json { output::json(schedule) } else { output::line(describe(&schedule, client.now)) }
}

async fn set_paused(client: &Client, name: Name, paused: bool) -> Result<Schedule, Error> {
    client.execute(Command::PauseSchedule { name, request: Pause { paused } }).await
}

async fn list(client: &Client, pages: Pages, json: bool) -> Result<()> {
    let read = async |paging| {
        let page: SchedulePage = client.read(Query::Schedules(paging)).await?;
        let row = |Schedule { name, definition, next, blocked, .. }: &Schedule| {
            let none = if definition.paused { "paused" } else { "never" };
            [
                name.to_string(),
                definition.queue.to_string(),
                next.first().map_or(none.into(), |&next| time::relative(next, client.now)),
                blocked.map(|reason| reason.to_string()).unwrap_or_default(),
                text::line(&definition.timing.to_string()),
            ]
        };
        Ok((page.schedules.iter().map(row).collect(), page.next.clone(), page.into()))
    };
    pages.print(COLUMNS, json, "There are no schedules.", read).await
}

fn describe(Schedule { name, definition, next, creator, blocked, .. }: &Schedule, now: Time) -> String {
    let NewSchedule { queue, message, timing, missed, overlap, paused, .. } = definition;
    let own_zone = timing.time_zone().and_then(|name| TimeZoneDatabase::bundled().get(name).ok());
    let zones = (own_zone, TimeZone::system());
    let runs: Vec<_> =
        next.iter().map(|&next| format!("{}, {}", local(next, &zones), time::relative(next, now))).collect();
    let headers: Vec<_> =
        message.body.headers.iter().map(|(name, value)| text::line(&format!("{name}={value}"))).collect();
    let blocked = blocked.map(|reason| match reason {
        Blocked::CreatorForbidden => format!("{reason}: give its creator send:{queue}, or set it again"),
        Blocked::QueueFull => format!("{reason}: it goes on once {queue} has room"),
    });
    let fields = [
        ("schedule", Some(name.to_string())),
        ("runs", Some(text::line(&timing.to_string()))),
        ("cron", if let Timing::Cron { line, .. } = timing { Some(text::line(line)) } else { None }),
        ("sends", Some(format!("{} to {queue}", text::payload(&message.body.payload, usize::MAX)))),
        ("headers", (!headers.is_empty()).then(|| headers.join("\n"))),
        ("group", message.body.group.as_ref().map(|group| text::line(group.as_str()))),
        ("missed", (*missed == Missed::All).then(|| "all are made up for".into())),
        ("overlap", (*overlap == Overlap::Skip).then(|| "skips a run while the last is unfinished".into())),
        ("creator", Some(text::line(creator))),
        ("blocked", blocked),
        ("next", if *paused { Some("paused".into()) } else { (!runs.is_empty()).then(|| runs.join("\n")) }),
    ];
    table::fields(fields.into_iter().filter_map(|(label, value)| Some((label, value?))))
}

/// The time in the schedule's own zone, and on this machine if that differs.
fn local(time: Time, (own, here): &(Option<TimeZone>, TimeZone)) -> String {
    let at = |zone: &TimeZone| ZonedDateTime::new(time.into(), zone.clone());
    let (own, here) = (at(own.as_ref().unwrap_or(here)), at(here));
    let shown = own.strftime("%a %Y-%m-%d %H:%M:%S%.f %Z");
    if own.offset() == here.offset() {
        shown.to_string()
    } else {
        format!("{shown} ({} here)", here.strftime("%a %H:%M"))
    }
}
