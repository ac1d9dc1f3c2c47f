//! `erelong redrive` and `purge`: the commands on every message that a selector matches.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use erelong_core::{Command, Count, Interval, Name, Selector};

use super::connection::Client;
use super::display::text;
use super::selector::SelectorArgs;
use super::{Connection, output, progress};

#[derive(clap::Args)]
struct Scope {
    /// The queue
    queue: Name,
    /// Go without a selector
    #[arg(long)]
    all: bool,
    /// Only count the messages
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selector: SelectorArgs,
    #[command(flatten)]
    connection: Connection,
}

fn selector_of(args: SelectorArgs, all: bool, client: &Client) -> Result<Selector> {
    let selector = args.at(client.now);
    ensure!(all || selector != Selector::default(), "say which messages, as with --status or --error, or give --all");
    Ok(selector)
}

#[derive(clap::Args)]
pub struct Redrive {
    /// Make them due evenly over this long, instead of at once
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    spread: Option<Interval>,
    #[command(flatten)]
    scope: Scope,
}

impl Redrive {
    pub async fn run(self) -> Result<()> {
        let Scope { queue, all, dry_run, selector, connection } = self.scope;
        let client = connection.open().await?;
        let selector = selector_of(selector, all, &client)?;
        let request = erelong_core::Redrive { selector, all, dry_run, spread: self.spread };
        let redriving = client.execute(Command::Redrive { queue: queue.clone(), request });
        let reply: Count = progress::spin(if dry_run { "Counting" } else { "Redriving" }, redriving).await?;
        if connection.json {
            return output::json(reply);
        }
        let verb = if dry_run { "Would redrive" } else { "Redrove" };
        let spread = self.spread.map(|spread| format!(", due over {spread}")).unwrap_or_default();
        output::line(format!("{verb} {} in {queue}{spread}.", text::count(reply.count, "dead message")))
    }
}

#[derive(clap::Args)]
pub struct Purge {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Purge {
    pub async fn run(self) -> Result<()> {
        let Scope { queue, all, dry_run, selector, connection } = self.scope;
        let client = connection.open().await?;
        let selector = selector_of(selector, all, &client)?;
        let purge = async |dry_run| {
            let request = erelong_core::Purge { selector: selector.clone(), all, dry_run };
            let purging = client.execute::<Count>(Command::Purge { queue: queue.clone(), request });
            progress::spin(if dry_run { "Counting" } else { "Purging" }, purging).await
        };

        let reply = if dry_run || self.yes {
            purge(dry_run).await?
        } else {
            let counted = purge(true).await?;
            let what = format!("{} from {queue}", text::count(counted.count, "message"));
            let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
            ensure!(can_ask, "this would purge {what}, and there is no terminal to ask on; add --yes to go ahead");
            if counted.count == 0 {
                counted
            } else {
                ensure!(confirm(&format!("Purge {what}? This cannot be undone."))?, "nothing was purged");
                purge(false).await?
            }
        };
        if connection.json {
            return output::json(reply);
        }
        let verb = if dry_run { "Would purge" } else { "Purged" };
        output::line(format!("{verb} {} from {queue}.", text::count(reply.count, "message")))
    }
}

fn confirm(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
