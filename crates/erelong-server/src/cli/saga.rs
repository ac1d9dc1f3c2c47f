//! `erelong saga`.

use anyhow::{Result, anyhow, ensure};
use erelong_core::{
    BlockedFilter, Command, Group, Name, NewMessage, Payload, Query, Saga, SagaFilter, SagaId, SagaPage, SagaPhase,
    SagaWrite, Time, Timeout, Visibility,
};

use super::connection::Client;
use super::display::table::Column::{self, Excerpt, Number, Text};
use super::display::{text, time};
use super::list::Pages;
use super::message::When;
use super::{Connection, output, send, table};

const COLUMNS: [Column; 6] =
    [Text("SAGA"), Text("PHASE"), Number("REVISION"), Text("DEADLINE"), Excerpt("BLOCKED"), Excerpt("STATE")];
const EXCERPT_BYTES_MAX: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List sagas
    List {
        /// Only those that are waiting, completed, cancelled or timed_out
        #[arg(long)]
        phase: Option<SagaPhase>,
        /// Only those whose timeout is held up, or with a value: false, creator_forbidden or queue_full
        #[arg(long, value_name = "REASON", num_args = 0..=1, default_missing_value = "true")]
        blocked: Option<BlockedFilter>,
        #[command(flatten)]
        pages: Pages,
    },
    /// Show one saga
    Show {
        /// The saga's id
        id: SagaId,
    },
    /// Start a saga
    Start {
        /// An id that no saga has
        id: SagaId,
        #[command(flatten)]
        state: StateArg,
        #[command(flatten)]
        timeout: TimeoutArgs,
    },
    /// Change a waiting saga's state or timeout
    Step {
        #[command(flatten)]
        change: Change,
        /// Leave it waiting with no deadline
        #[arg(long, conflicts_with = "timeout")]
        no_timeout: bool,
        #[command(flatten)]
        timeout: TimeoutArgs,
    },
    /// Finish a saga as completed, so that it does not time out
    Complete(Change),
    /// Finish a saga as cancelled, so that it does not time out
    Cancel(Change),
    /// Erase a saga in any phase, without sending its timeout
    Delete {
        /// The saga's id
        id: SagaId,
    },
}

#[derive(clap::Args)]
struct StateArg {
    /// Its state: any JSON value
    #[arg(long, value_name = "JSON", value_parser = json_value, allow_negative_numbers = true)]
    state: Option<Payload>,
}

#[derive(clap::Args)]
struct Change {
    /// The saga's id
    id: SagaId,
    /// Fail unless it is at this revision [default: the one it is at now]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    revision: Option<u64>,
    #[command(flatten)]
    state: StateArg,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Timeout")]
struct TimeoutArgs {
    /// The queue to send a message to at the deadline, which --after or --at gives
    #[arg(long, value_name = "QUEUE", requires = "when")]
    timeout: Option<Name>,
    #[command(flatten)]
    when: When,
    /// That message's payload: any JSON value [default: null]
    #[arg(long, value_name = "JSON", value_parser = json_value, allow_negative_numbers = true, requires = "timeout")]
    payload: Option<Payload>,
    /// Text that travels beside the payload; repeat the flag for more
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = send::header, requires = "timeout")]
    headers: Vec<(String, String)>,
    /// That message's group
    #[arg(long, requires = "timeout")]
    group: Option<Group>,
    /// Leave the saga waiting once the message is sent, instead of timed out
    #[arg(long, requires = "timeout")]
    not_final: bool,
}

fn json_value(text: &str) -> Result<Payload, &'static str> {
    Payload::json(text.to_owned())
        .map_err(|_| r#"it is not JSON; keep the shell from removing its quotes, as in '{"paid": true}' or '"new"'"#)
}

impl TimeoutArgs {
    fn into_timeout(self) -> Result<Option<Timeout>> {
        let visibility = self.when.visibility()?;
        let Some(queue) = self.timeout else {
            ensure!(visibility == Visibility::Immediate, "a deadline needs a queue to send to; add --timeout QUEUE");
            return Ok(None);
        };
        let mut message = NewMessage::new(self.payload.map_or_else(|| Payload::encode(&()), Ok)?);
        message.visibility = visibility;
        message.body.group = self.group;
        message.body.headers = send::distinct(&self.headers)?;
        Ok(Some(Timeout { queue, message, is_final: !self.not_final }))
    }
}

impl Change {
    async fn apply(self, client: &Client, phase: SagaPhase, timeout: Option<Option<Timeout>>) -> Result<Saga> {
        let Self { id, revision, state: StateArg { state } } = self;
        let revision = match revision {
            Some(revision) => revision,
            None => client.read::<Saga>(Query::Saga { id: id.clone() }).await.map_err(explain)?.revision,
        };
        let request = SagaWrite { revision, phase, state, timeout };
        client.execute(Command::WriteSaga { id, request }).await.map_err(explain)
    }
}

/// Puts the API's advice in this command's words.
fn explain(error: erelong_core::Error) -> anyhow::Error {
    anyhow!(error.detail.replace("revision 0 starts one", "`erelong saga start` starts one"))
}

pub async fn run(Args { action, connection }: Args) -> Result<()> {
    let (client, json) = (connection.open().await?, connection.json);
    let saga: Saga = match action {
        Action::List { phase, blocked, pages } => {
            return list(&client, SagaFilter { phase, blocked }, pages, json).await;
        }
        Action::Show { id } => client.read(Query::Saga { id }).await.map_err(explain)?,
        Action::Start { id, state: StateArg { state }, timeout } => {
            let request = SagaWrite { state, timeout: Some(timeout.into_timeout()?), ..SagaWrite::default() };
            client.execute(Command::WriteSaga { id, request }).await?
        }
        Action::Step { change, no_timeout, timeout } => {
            let timeout = timeout.into_timeout()?.map(Some).or(no_timeout.then_some(None));
            change.apply(&client, SagaPhase::Waiting, timeout).await?
        }
        Action::Complete(change) => change.apply(&client, SagaPhase::Completed, None).await?,
        Action::Cancel(change) => change.apply(&client, SagaPhase::Cancelled, None).await?,
        Action::Delete { id } => {
            let saga: Saga = client.execute(Command::DeleteSaga { id }).await.map_err(explain)?;
            if !json {
                return output::line(format!("Deleted the saga {}.", text::line(saga.id.as_str())));
            }
            saga
        }
    };
    if json { output::json(saga) } else { output::line(describe(&saga, client.now)) }
}

async fn list(client: &Client, filter: SagaFilter, pages: Pages, json: bool) -> Result<()> {
    let row = |saga: &Saga| {
        [
            text::line(saga.id.as_str()),
            saga.phase.to_string(),
            saga.revision.to_string(),
            saga.deadline.map_or("none".into(), |deadline| time::relative(deadline, client.now)),
            saga.blocked.map(|reason| reason.to_string()).unwrap_or_default(),
            text::payload(&saga.state, EXCERPT_BYTES_MAX),
        ]
    };
    let read = async |paging| {
        let page: SagaPage = client.read(Query::Sagas { filter, paging }).await?;
        Ok((page.sagas.iter().map(row).collect(), page.next.clone(), page.into()))
    };
    pages.print(COLUMNS, json, "No sagas match.", read).await
}

fn describe(saga: &Saga, now: Time) -> String {
    let timeout = |timeout: &Timeout| {
        let payload = text::payload(&timeout.message.body.payload, usize::MAX);
        format!("sends {payload} to {}{}", timeout.queue, if timeout.is_final { "" } else { ", and goes on waiting" })
    };
    let fields = [
        ("saga", Some(text::line(saga.id.as_str()))),
        ("phase", Some(saga.phase.to_string())),
        ("revision", Some(saga.revision.to_string())),
        ("creator", Some(text::line(&saga.creator))),
        ("deadline", saga.deadline.map(|deadline| time::both(deadline, now))),
        ("timeout", saga.timeout.as_ref().map(timeout)),
        ("blocked", saga.blocked.map(|reason| reason.to_string())),
        ("state", Some(text::payload(&saga.state, usize::MAX))),
    ];
    table::fields(fields.into_iter().filter_map(|(label, value)| Some((label, value?))))
}
