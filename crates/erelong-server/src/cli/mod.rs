//! The command line. Each command parses, calls the library and prints; none holds a rule.

mod backup;
mod bulk;
mod clock;
mod cluster;
mod connection;
mod display;
mod list;
mod mcp;
mod message;
mod principal;
mod queues;
mod saga;
mod schedule;
mod selector;
mod send;
mod work;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use erelong_core::Error;

pub use self::connection::{Connection, Endpoint};
use self::display::text;
pub use self::display::{output, progress, table};
pub use crate::signals::Signals;
use crate::{bench, serve};

const FIRST_STEPS: &str = r#"First steps:
  erelong serve                                  Start a server, and in another terminal:
  erelong send mail '{"to": "ada"}' --after 10s  Send a message that is due in ten seconds
  erelong work mail -- cat                       Print each message when it is due"#;

/// A durable engine for messages that are due later
#[derive(Parser)]
#[command(name = "erelong", version, max_term_width = 120, after_help = FIRST_STEPS)]
enum Cli {
    /// Run a server
    Serve(serve::Args),
    /// Send a message, or a file of them
    Send(send::Args),
    /// Run a command for each message of a queue
    Work(work::Args),
    /// List queues, or show, change or delete one
    Queues(queues::Args),
    /// List a queue's messages
    List(list::Args),
    /// Show one message
    Show(message::Show),
    /// Cancel a message
    Cancel(message::Cancel),
    /// Give a pending message a new time
    Reschedule(message::Reschedule),
    /// Start dead messages again
    Redrive(bulk::Redrive),
    /// Remove messages for good
    Purge(bulk::Purge),
    /// Start, step, show or list sagas
    Saga(saga::Args),
    /// Send a message again and again, by a cron line or an interval
    Schedule(schedule::Args),
    /// Manage who may call the server, and their keys
    Principal(principal::Args),
    /// Read the store's clock, or move a manual one
    Clock(clock::Args),
    /// See how a cluster is, replace a node, or start one for a trial
    Cluster(cluster::Args),
    /// Save the whole store in one file, while it serves
    Backup(backup::Backup),
    /// Make a new data directory from a backup
    Restore(backup::Restore),
    /// Verify a stopped store or a backup, and change nothing
    Check(backup::Check),
    /// Measure speed, and check every delivery
    Bench(bench::Args),
    /// Offer messages, sagas and schedules to an MCP client, over standard input and output
    Mcp(mcp::Args),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell to print it for
        shell: Shell,
    },
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap quotes a refused argument as it is.
        Err(error) if env::args_os().any(|arg| arg.to_string_lossy().contains(text::is_unsafe)) => {
            output::note(text::lines(error.to_string().trim_end()));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    match cli.run() {
        Err(error) if !error.is::<output::Closed>() => {
            output::note(format!("error: {}", text::lines(&format!("{error:#}"))));
            if error.downcast_ref::<Error>().is_some_and(|error| error.detail.contains("no queue named")) {
                output::note("`erelong queues` lists those there are.");
            }
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

impl Cli {
    fn run(self) -> Result<()> {
        match self {
            Self::Serve(args) => serve::run(args),
            Self::Send(args) => block_on(send::run(args)),
            Self::Work(args) => block_on(work::run(args)),
            Self::Queues(args) => block_on(queues::run(args)),
            Self::List(args) => block_on(list::run(args)),
            Self::Show(args) => block_on(args.run()),
            Self::Cancel(args) => block_on(args.run()),
            Self::Reschedule(args) => block_on(args.run()),
            Self::Redrive(args) => block_on(args.run()),
            Self::Purge(args) => block_on(args.run()),
            Self::Saga(args) => block_on(saga::run(args)),
            Self::Schedule(args) => block_on(schedule::run(args)),
            Self::Principal(args) => block_on(principal::run(args)),
            Self::Clock(args) => block_on(clock::run(args)),
            Self::Cluster(args) => block_on(cluster::run(args)),
            Self::Backup(args) => block_on(args.run()),
            Self::Restore(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Bench(args) => block_on(bench::run(args)),
            Self::Mcp(args) => block_on(mcp::run(args)),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "erelong", &mut script);
                output::bytes(&script)
            }
        }
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_every_command_are_consistent() {
        Cli::command().debug_assert();
    }
}
