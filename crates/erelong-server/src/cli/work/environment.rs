//! What a command is told about its message.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use erelong::{Delivery, Headers, Name, Payload};
use tokio::process::Command;

const HEADER_PREFIX: &str = "ERELONG_HEADER_";
/// Secrets, and what a worker that runs inside another's command would otherwise pass on.
const NOT_INHERITED: [&str; 6] = [
    "ERELONG_KEY",
    "ERELONG_ADMIN_KEY",
    "ERELONG_CLUSTER_SECRET",
    "ERELONG_POSTGRES",
    "ERELONG_MESSAGE_KEY",
    "ERELONG_GROUP",
];

/// `words`, to be run for `delivery`. No text of a message ever becomes an argument.
pub fn command(words: &[OsString], queue: &Name, delivery: &Delivery<Payload>) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| NOT_INHERITED.contains(&name) || name.starts_with(HEADER_PREFIX)) {
            command.env_remove(name);
        }
    }
    command
        .env("ERELONG_QUEUE", queue.as_str())
        .env("ERELONG_MESSAGE_ID", delivery.id.to_string())
        .env("ERELONG_ATTEMPT", delivery.attempts.to_string())
        .envs(delivery.key.as_ref().map(|key| ("ERELONG_MESSAGE_KEY", key.as_str())))
        .envs(delivery.group.as_ref().map(|group| ("ERELONG_GROUP", group.as_str())))
        .env("ERELONG_HEADERS", serde_json::to_string(&delivery.headers).expect("headers are text"))
        .envs(header_variables(&delivery.headers));
    command
}

/// A variable for each header, unless its value has a NUL or another header would get the same name.
fn header_variables(headers: &Headers) -> impl Iterator<Item = (String, &str)> {
    let mut variables = BTreeMap::new();
    for (name, value) in headers.iter() {
        let name = name.replace(|next: char| !next.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
        let value = Some(value.as_str()).filter(|value| !value.contains('\0'));
        variables.entry(format!("{HEADER_PREFIX}{name}")).and_modify(|shared| *shared = None).or_insert(value);
    }
    variables.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
