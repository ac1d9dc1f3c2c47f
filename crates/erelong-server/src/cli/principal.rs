//! `erelong principal`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use erelong::Erelong;
use erelong_core::{Grant, Name, PrincipalInfo};

use super::display::table::Column::{self, Number, Text};
use super::display::text;
use super::list::Pages;
use super::{Connection, output, table};
use crate::serve::{DEFAULT_DATA, admin_key};

const COLUMNS: [Column; 3] = [Text("PRINCIPAL"), Number("KEYS"), Text("GRANTS")];

const GRANTS: &str = "Grants:
  send:QUEUE     Send messages
  edit:QUEUE     Reschedule, cancel and replace messages
  lease:QUEUE    Lease and settle messages
  read:QUEUE     Show and list messages
  manage:QUEUE   Change settings, redrive, purge and delete
  saga:ID        Read and write sagas
  schedule:NAME  Read, set and delete schedules
  metrics        Read /metrics
  admin          Everything, including this command
A name or id may end in *, as in 'send:orders.*'. No grant but admin implies another.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Remote(RemoteAction),
    /// Replace a lost admin key, in the data directory of a stopped server or of a cluster's node
    ResetAdmin {
        /// The data directory
        #[arg(long, value_name = "DIR", default_value = DEFAULT_DATA)]
        data: PathBuf,
        /// Replace it in this database instead, whose servers may be running; the key file still goes in --data
        #[arg(long, value_name = "URL")]
        postgres: Option<String>,
    },
}

#[derive(clap::Subcommand)]
enum RemoteAction {
    /// List the principals
    List(Pages),
    /// Show a principal's grants and the ids of its keys
    Show {
        /// The principal
        name: Name,
    },
    /// Create a principal, or replace all of its grants
    #[command(after_help = GRANTS)]
    Set {
        /// The principal
        name: Name,
        /// Everything it may do
        #[arg(value_name = "GRANT", required_unless_present = "no_grants")]
        grants: Vec<Grant>,
        /// Leave it with no grants
        #[arg(long, conflicts_with = "grants")]
        no_grants: bool,
    },
    /// Delete a principal and revoke its keys
    Delete {
        /// The principal
        name: Name,
    },
    /// Make a key for a principal and print it, the only time it is shown
    CreateKey {
        /// The principal
        name: Name,
    },
    /// Revoke one of a principal's keys
    RevokeKey {
        /// The principal
        name: Name,
        /// The key's id, as `show` lists it
        id: Name,
    },
}

pub async fn run(Args { action, connection }: Args) -> Result<()> {
    match action {
        Action::Remote(action) => action.run(&connection.open().await?.erelong, connection.json).await,
        Action::ResetAdmin { data, postgres } => reset_admin(&data, postgres.as_deref(), &connection).await,
    }
}

impl RemoteAction {
    async fn run(self, erelong: &Erelong, json: bool) -> Result<()> {
        let (info, summary) = match self {
            Self::List(pages) => return list(erelong, pages, json).await,
            Self::CreateKey { name } => return create_key(erelong, &name, json).await,
            Self::Show { name } => (erelong.principal(name)?.info().await?, None),
            Self::Set { name, grants, .. } => (erelong.principal(name)?.set_grants(grants).await?, None),
            Self::Delete { name } => {
                (erelong.principal(&name)?.delete().await?, Some(format!("Deleted the principal {name}.")))
            }
            Self::RevokeKey { name, id } => {
                (erelong.principal(&name)?.revoke_key(&id).await?, Some(format!("Revoked the key {id} of {name}.")))
            }
        };
        if json { output::json(info) } else { output::line(summary.unwrap_or_else(|| describe(&info))) }
    }
}

async fn list(erelong: &Erelong, pages: Pages, json: bool) -> Result<()> {
    let row = |info: &PrincipalInfo| [info.name.to_string(), info.keys.len().to_string(), joined(&info.grants, " ")];
    let read = async |paging| {
        let page = erelong.principals(paging).await?;
        Ok((page.principals.iter().map(row).collect(), page.next.clone(), page.into()))
    };
    pages.print(COLUMNS, json, "No principals.", read).await
}

/// Standard output gets the key alone, so that it can go straight to a key file.
async fn create_key(erelong: &Erelong, name: &Name, json: bool) -> Result<()> {
    let new = erelong.principal(name)?.create_key().await?;
    let id = new.id.clone();
    let printed = if json { output::json(new) } else { output::line(text::line(&new.key)) };
    // A closed pipe is a failure here, unlike elsewhere: nobody has the key.
    if let Err(cause) = printed {
        bail!("{cause:#}; revoke the unseen key with `erelong principal revoke-key {name} {id}`");
    }
    if !json {
        output::note(format!("Made the key {id} for {name}. Keep it now: it cannot be shown again."));
    }
    Ok(())
}

async fn reset_admin(data: &Path, postgres: Option<&str>, connection: &Connection) -> Result<()> {
    ensure!(
        connection.url.is_none(),
        "reset-admin calls no server; stop the server, and name its directory with --data"
    );
    let admin_key::Replaced { file, awaits_start } = admin_key::replace(data, postgres).await?;
    let file = file.to_string_lossy();
    if connection.json {
        return output::line(text::json(
            &serde_json::json!({"key_file": file, "awaits_start": awaits_start}).to_string(),
        ));
    }
    let file = text::line(&file);
    output::line(match awaits_start {
        true => format!("Restart this node. Then the new key of admin is in {file}, and its other keys are revoked."),
        false => format!("The new key of admin is in {file}. Its other keys are revoked."),
    })
}

fn describe(info: &PrincipalInfo) -> String {
    let keys = joined(info.keys.iter().map(|key| &key.id), "\n");
    table::fields([("principal", info.name.to_string()), ("grants", joined(&info.grants, "\n")), ("keys", keys)])
}

fn joined(items: impl IntoIterator<Item: AsRef<str>>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| text::line(item.as_ref())).collect();
    if items.is_empty() { "none".into() } else { items.join(separator) }
}
