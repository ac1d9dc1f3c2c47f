//! `erelong cluster`.

mod trial;

use anyhow::{Result, ensure};
use erelong::{ClusterStatus, NodeStatus};
use erelong_core::Done;

use super::display::text;
use super::table::{self, Column};
use super::{Connection, output, progress};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Put a new node, running on an empty directory, in the place of one that is lost
    Replace {
        /// The id of the node that leaves
        old: u64,
        /// The new node, as its --cluster lists it. Its id is above all others
        #[arg(value_name = "ID=HOST:PORT", value_parser = node)]
        new: (u64, String),
    },
    /// Run three nodes on this machine until Ctrl-C
    Trial(trial::Args),
}

fn node(text: &str) -> Result<(u64, String), &'static str> {
    let node = text.split_once('=').and_then(|(id, address)| Some((id.parse().ok()?, address.to_owned())));
    node.ok_or("write it as in 4=10.0.0.4:7421")
}

pub async fn run(Args { action, connection }: Args) -> Result<()> {
    match action {
        None => show(&connection).await,
        Some(Action::Trial(args)) => trial::run(args).await,
        Some(Action::Replace { old, new: (new, address) }) => {
            let client = connection.open().await?;
            progress::spin("Waiting for the new node to catch up", client.erelong.replace_node(old, new, &address))
                .await?;
            match connection.json {
                true => output::json(Done {}),
                false => output::line(format!("Node {new} has taken the place of node {old}.")),
            }
        }
    }
}

/// Fails after printing if anything needs attention, so that a script can tell.
async fn show(connection: &Connection) -> Result<()> {
    let (_, status) = connection.first_call(async |erelong| erelong.cluster_status().await).await?;
    output::line(if connection.json { text::json(&serde_json::to_string(&status)?) } else { described(&status) })?;
    ensure!(status.leader.is_some(), "node {} knows of no leader; a majority must be up and in touch", status.node);
    let troubles = Vec::from_iter(status.voters.iter().filter_map(|node| match node.problem.as_deref()? {
        problem if node.reachable => Some(format!("node {}: {}", node.id, text::line(problem))),
        _ => Some(format!("node {} is down; start it again, or replace it", node.id)),
    }));
    ensure!(troubles.is_empty(), "{}", troubles.join(". "));
    Ok(())
}

fn described(status: &ClusterStatus) -> String {
    let row = |node: &NodeStatus, role: &str| {
        let role = match () {
            () if !node.reachable => "down",
            () if status.leader == Some(node.id) => "leader",
            () => role,
        };
        [
            node.id.to_string(),
            text::line(&node.address),
            role.to_owned(),
            node.lag.map_or("-".into(), |lag| lag.to_string()),
            node.clock_offset_micros.map_or("-".into(), |micros| format!("{:+}ms", micros / 1000)),
            text::line(node.problem.as_deref().unwrap_or_default()),
        ]
    };
    let voters = status.voters.iter().map(|node| row(node, "follower"));
    let rows = Vec::from_iter(voters.chain(status.learners.iter().map(|node| row(node, "joining"))));
    let columns = [
        Column::Number("NODE"),
        Column::Text("ADDRESS"),
        Column::Text("ROLE"),
        Column::Number("LAG"),
        Column::Number("CLOCK"),
        Column::Excerpt("PROBLEM"),
    ];
    table::rows(columns, &rows)
}
