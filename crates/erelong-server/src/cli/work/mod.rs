//! `erelong work`.

mod environment;
mod process;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use erelong::{CancellationToken, Delivery, Failure, Interval, Name, Payload, Summary};
use indicatif::HumanCount;
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::time::{sleep, timeout};

use self::process::{Ending, GRACE};
use super::display::text;
use super::{Connection, Signals, output};

#[derive(clap::Args)]
#[command(after_help = "\
The command gets the payload on standard input, and ERELONG_QUEUE, ERELONG_MESSAGE_ID, ERELONG_MESSAGE_KEY, \
ERELONG_ATTEMPT, ERELONG_HEADERS (JSON) and ERELONG_HEADER_<NAME> in its environment. Exit status 0 completes the \
message, and any other fails the attempt. Ctrl-C lets running commands finish; a second one ends them.")]
pub struct Args {
    /// The queue
    queue: Name,
    /// Commands to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    concurrency: u16,
    /// Stop when the queue has nothing pending or leased
    #[arg(long)]
    until_empty: bool,
    /// How long a message stays held if this worker dies [default: the queue's lease]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Interval>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    connection: Connection,
}

/// What the commands of one worker share.
struct Shift {
    queue: Name,
    command: Vec<OsString>,
    /// Take no more messages.
    drain: CancellationToken,
    /// End the running commands.
    abort: CancellationToken,
    /// Why no command can work.
    fault: OnceLock<String>,
    /// Only watched, for its reader going away. A plain file cannot be watched, and needs no watching.
    stdout: Option<pipe::Sender>,
}

pub async fn run(Args { queue, concurrency, until_empty, lease, command, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    let signals = Signals::listen()?;
    // The library says through `tracing` when the server is away.
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    if io::stderr().is_terminal() && !until_empty {
        output::note(format!("Waiting for messages in {queue}. Ctrl-C stops."));
    }
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd_unchecked).ok();
    let (drain, abort, fault) = Default::default();
    let shift = Arc::new(Shift { queue, command, drain, abort, fault, stdout });

    let shared = Arc::clone(&shift);
    let mut worker =
        client.erelong.raw_queue(&shift.queue)?.worker(move |delivery| Arc::clone(&shared).handle(delivery));
    worker = worker.concurrency(concurrency.into()).prefetch_max(0).drain_timeout(Duration::MAX);
    if let Some(lease) = lease {
        worker = worker.lease(lease);
    }
    if until_empty {
        worker = worker.until_empty();
    }
    let summary = tokio::select! {
        summary = worker.until(shift.drain.clone().cancelled_owned()).run() => summary?,
        () = shift.obey(signals) => bail!("the server did not take every outcome; those messages will come again"),
    };
    if let Some(fault) = shift.fault.get() {
        return Err(anyhow!("{fault}"));
    }
    report(summary, connection.json)
}

impl Shift {
    async fn handle(self: Arc<Self>, delivery: Delivery<Payload>) -> Result<(), Failure> {
        let give_back = Err(Failure::snooze(Interval::ZERO));
        let Delivery { id, attempts, .. } = delivery;
        let command = environment::command(&self.command, &self.queue, &delivery);
        let stop = async {
            tokio::select! { () = delivery.lease.lost() => {}, () = self.abort.cancelled() => {} }
        };
        let ending = process::run(command, delivery.payload.as_bytes(), stop).await;
        // A payload seldom ends in a line break, so what `cat` prints would run together.
        output::fresh_line();
        match ending {
            Ok(Ending::Succeeded) => Ok(()),
            // A command that cannot print says nothing about its message.
            Ok(Ending::Failed { .. }) if timeout(Duration::from_millis(1), self.stdout_closed()).await.is_ok() => {
                self.drain.cancel();
                give_back
            }
            Ok(Ending::Failed { status, error }) => {
                output::note(format!("erelong: attempt {attempts} of message {id} failed with {status}"));
                Err(Failure::retry(error))
            }
            Ok(Ending::Stopped) => {
                if delivery.lease.is_lost() {
                    output::note(format!("erelong: the lease on message {id} is lost, so its command was ended"));
                }
                give_back
            }
            Err(error) => {
                let program = text::line(&self.command[0].to_string_lossy());
                let fix = "Name a program after --, as in `-- sh -c 'cat >> out'`. No attempt was used.";
                let _ = self.fault.set(format!("cannot run `{program}`: {error}\n{fix}"));
                self.drain.cancel();
                give_back
            }
        }
    }

    async fn stdout_closed(&self) {
        match &self.stdout {
            Some(stdout) => drop(stdout.ready(Interest::ERROR).await),
            None => std::future::pending().await,
        }
    }

    /// Drains on the first signal and ends the commands on the second. Returns if even that does not stop the worker.
    async fn obey(&self, mut signals: Signals) {
        tokio::select! {
            () = signals.next() => output::note("erelong: letting running commands finish; Ctrl-C again ends them"),
            () = self.stdout_closed() => {}
            () = self.drain.cancelled() => {}
        }
        self.drain.cancel();
        signals.next().await;
        self.abort.cancel();
        sleep(2 * GRACE).await;
    }
}

fn report(Summary { completed, failed, lost, .. }: Summary, json: bool) -> Result<()> {
    if json {
        return output::line(serde_json::json!({"completed": completed, "failed": failed, "lost": lost}));
    }
    let mut report = format!("erelong: completed {}", text::count(completed, "message"));
    if failed > 0 {
        report += &format!("; {} failed", text::count(failed, "attempt"));
    }
    if lost > 0 {
        report += &format!("; leases lost: {}", HumanCount(lost));
    }
    output::note(report);
    Ok(())
}
