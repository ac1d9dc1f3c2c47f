//! `erelong send`.

mod file;
mod lines;
mod record;
mod resume;
mod spool;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use erelong_core::{
    Code, Command, Group, Headers, Interval, Key, Name, NewMessage, OnConflict, Outcome, Payload, SendReply,
    SendRequest, Time,
};

use self::lines::Defaults;
use super::display::time;
use super::message::When;
use super::{Connection, output};

#[derive(clap::Args)]
#[command(
    override_usage = "erelong send <QUEUE> <PAYLOAD> [OPTIONS]\n       erelong send <QUEUE> --file <FILE> [OPTIONS]"
)]
pub struct Args {
    /// The queue, which its first send creates
    queue: Name,
    /// Any JSON value, such as '{"to": "ada"}'
    #[arg(required_unless_present = "file", conflicts_with = "FileArgs", allow_negative_numbers = true)]
    payload: Option<String>,
    #[command(flatten)]
    when: When,
    /// Makes the message unique in its queue, and names it for `show`, `cancel` and `reschedule`
    #[arg(long, conflicts_with = "file")]
    key: Option<Key>,
    /// What to do if the key is taken [default: error]
    #[arg(long, value_name = "CHOICE", requires = "key", conflicts_with = "file")]
    on_conflict: Option<Conflict>,
    /// Runs it one at a time, and in order, with the others of this group
    #[arg(long)]
    group: Option<Group>,
    /// Dead at this instant, unless a worker has it then or has finished it
    #[arg(long, value_name = "INSTANT")]
    expires_at: Option<Time>,
    /// The same, this long from now
    // A file's send may be resumed, and must then be the same send.
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["expires_at", "file"], allow_hyphen_values = true)]
    expires_in: Option<Interval>,
    /// Text that travels beside the payload; repeat the flag for more
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// Send the payload as plain bytes, not as JSON
    #[arg(long, conflicts_with = "file")]
    raw: bool,
    #[command(flatten)]
    many: FileArgs,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many messages")]
struct FileArgs {
    /// JSON Lines of objects such as {"payload": 1, "after": "5m"}, or - for standard input. Lines without their own
    /// take --after, --at, --group, --expires-at and --header
    #[arg(long)]
    file: Option<PathBuf>,
    /// Go on with an interrupted send of the file, sending no line twice
    #[arg(long, requires = "file")]
    resume: bool,
    /// What to do with lines that the server can no longer say it has
    #[arg(long, value_name = "CHOICE", requires = "resume")]
    in_doubt: Option<resume::InDoubt>,
    /// Send every line, although an interrupted send has stored some
    #[arg(long, requires = "file", conflicts_with_all = ["resume", "in_doubt"])]
    restart: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Conflict {
    /// Refuse another payload, and ignore the same one
    Error,
    /// Keep the stored message
    Keep,
    /// Give a pending message this payload, headers and time
    Replace,
}

pub fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The headers of repeated `--header` flags.
pub fn distinct(given: &[(String, String)]) -> Result<Headers> {
    let mut headers = Headers::default();
    for (name, value) in given {
        ensure!(headers.insert(name.clone(), value.clone()).is_none(), "--header {name} is given twice");
    }
    Ok(headers)
}

pub async fn run(args: Args) -> Result<()> {
    let defaults = Defaults {
        visibility: args.when.visibility()?,
        headers: distinct(&args.headers)?,
        group: args.group.clone(),
        expires_at: args.expires_at,
    };
    match &args.many.file {
        Some(path) => file::send(path, &defaults, &args).await,
        None => send_one(&defaults, args).await,
    }
}

async fn send_one(defaults: &Defaults, args: Args) -> Result<()> {
    let text = args.payload.expect("clap requires a payload or a file");
    let mut message = NewMessage::new(if args.raw { Payload::binary(text) } else { json_payload(text)? });
    defaults.fill(&mut message);
    message.body.key = args.key;
    message.on_conflict = match args.on_conflict {
        None | Some(Conflict::Error) => OnConflict::Error,
        Some(Conflict::Keep) => OnConflict::Keep,
        Some(Conflict::Replace) => OnConflict::Replace,
    };
    message.check()?;

    let (client, queue) = (args.connection.open().await?, args.queue);
    if let Some(life) = args.expires_in {
        message.expires_at = Some(client.now.checked_add(life).map_err(|error| error.in_field("--expires-in"))?);
    }
    let command = Command::Send { queue: queue.clone(), request: SendRequest { messages: vec![message] } };
    let reply: SendReply = client.execute(command).await.map_err(|error| match file::split_index(&error) {
        (_, detail) if error.code == Code::KeyConflict => anyhow!(detail.replace("on_conflict", "--on-conflict")),
        (_, detail) => anyhow!(detail.to_owned()),
    })?;
    if args.connection.json {
        return output::json(reply);
    }
    let sent = reply.messages.first().context("the server's reply names no message")?;
    let due = sent.visible_after.map(|due| format!(", due {}", time::both(due, client.now))).unwrap_or_default();
    output::line(match sent.outcome {
        Outcome::Created => format!("Sent {} to {queue}{due}.", sent.id),
        Outcome::Replaced => format!("Replaced {} in {queue}{due}.", sent.id),
        Outcome::Duplicate => format!("Nothing new: {} in {queue} has this key already{due}.", sent.id),
    })
}

pub fn json_payload(text: String) -> Result<Payload> {
    let fix = if text == "-" || std::path::Path::new(&text).is_file() {
        "To send a file of messages, use --file."
    } else {
        r#"Keep the shell from removing its quotes, as in '{"to": "ada"}' or '"hello"', or add --raw for plain text."#
    };
    Payload::json(text).map_err(|error| anyhow!("{error}\n{fix}"))
}
