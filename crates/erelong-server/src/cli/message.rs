//! `erelong show`, `cancel` and `reschedule`: the commands on one message.

use anyhow::Result;
use erelong_core::{Command, Interval, Key, Message, MessageId, Name, Query, Target, Time, Visibility};

use super::display::{text, time};
use super::{Connection, output, table};

#[derive(clap::Args)]
struct Which {
    /// The queue
    queue: Name,
    /// The message's id
    #[arg(required_unless_present = "key", conflicts_with = "key", value_parser = id)]
    id: Option<MessageId>,
    /// The message's key, instead of its id
    #[arg(long)]
    key: Option<Key>,
}

fn id(text: &str) -> Result<MessageId, &'static str> {
    text.parse().map_err(|_| "it is not an id that `send` or `list` printed; give a key with --key")
}

impl Which {
    fn split(self) -> (Name, Target) {
        (self.queue, self.id.map(Target::Id).or(self.key.map(Target::Key)).expect("clap requires one of them"))
    }
}

/// When a message is due.
#[derive(clap::Args)]
#[group(id = "when", multiple = false)]
pub struct When {
    /// Due after this long, such as 90s, 1h30m or "2 days"
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    after: Option<Interval>,
    /// Due at this instant, such as 2027-01-04T10:00:00Z
    #[arg(long, value_name = "INSTANT")]
    at: Option<Time>,
}

impl When {
    pub fn visibility(&self) -> Result<Visibility> {
        Ok(Visibility::from_fields(self.at, self.after)?)
    }
}

#[derive(clap::Args)]
#[command(override_usage = "erelong show <QUEUE> <ID|--key <KEY>> [OPTIONS]")]
pub struct Show {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.open().await?;
        let (queue, target) = self.which.split();
        let message: Message = client.read(Query::Message { queue, target }).await?;
        if self.connection.json { output::json(message) } else { output::line(describe(&message, client.now)) }
    }
}

fn describe(message: &Message, now: Time) -> String {
    let when = |time: Option<Time>| time.map(|time| time::both(time, now));
    let headers = message.headers.iter().map(|(name, value)| text::line(&format!("{name}={value}")));
    let fields = [
        ("id", Some(message.id.to_string())),
        ("queue", Some(message.queue.to_string())),
        ("status", Some(message.status.to_string())),
        ("key", message.key.as_ref().map(|key| text::line(key.as_str()))),
        ("group", message.group.as_ref().map(|group| text::line(group.as_str()))),
        ("held by", message.held_by.map(|holder| holder.to_string())),
        ("created", when(Some(message.created_at))),
        ("due", when(message.visible_after)),
        ("expires", when(message.expires_at)),
        ("lease ends", when(message.leased_until)),
        ("finished", when(message.finished_at)),
        ("attempts", Some(message.attempts.to_string())),
        ("last error", message.last_error.as_deref().map(text::lines)),
        ("headers", headers.reduce(|all, next| all + "\n" + next.as_str())),
        ("payload", message.payload.as_ref().map(|payload| text::payload(payload, usize::MAX))),
    ];
    table::fields(fields.into_iter().filter_map(|(label, value)| Some((label, value?))))
}

#[derive(clap::Args)]
#[command(override_usage = "erelong cancel <QUEUE> <ID|--key <KEY>> [OPTIONS]")]
pub struct Cancel {
    #[command(flatten)]
    which: Which,
    /// Cancel it even if a worker holds it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Cancel {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.open().await?;
        let (queue, target) = self.which.split();
        let message: Message = client
            .execute(Command::Cancel { queue, target, force: self.force })
            .await
            .map_err(|error| error.code.because(error.detail.replace("`force`", "--force")))?;
        if self.connection.json {
            return output::json(message);
        }
        output::line(format!("Cancelled {} in {}.", message.id, message.queue))
    }
}

#[derive(clap::Args)]
#[command(override_usage = "erelong reschedule <QUEUE> <ID|--key <KEY>> <--after <DURATION>|--at <INSTANT>> [OPTIONS]")]
#[command(mut_group("when", |when| when.required(true)))]
pub struct Reschedule {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    connection: Connection,
}

impl Reschedule {
    pub async fn run(self) -> Result<()> {
        let client = self.connection.open().await?;
        let (queue, target) = self.which.split();
        let request = self.when.visibility()?.into();
        let message: Message = client.execute(Command::Reschedule { queue, target, request }).await?;
        if self.connection.json {
            return output::json(message);
        }
        let due = time::both(message.visible_after.unwrap_or(client.now), client.now);
        output::line(format!("Rescheduled {} in {}, due {due}.", message.id, message.queue))
    }
}
