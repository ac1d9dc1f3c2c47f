//! Calls to a local store as its owner, for tests that choose their own clock.

use std::path::Path;

use erelong_core::{
    Caller, Command, Grants, Interval, KeyHash, LeaseRequest, Leased, Message, NewMessage, Payload, PrincipalChange,
    Reply, Request, Result, SendReply, SendRequest, Sent,
};
use erelong_store::{Clock, LocalOptions, LocalStore, OpenError, Store, create_key};

pub fn open(directory: &Path, clock: Clock) -> Result<LocalStore, OpenError> {
    LocalStore::open(directory, LocalOptions { clock, ..LocalOptions::default() })
}

pub async fn execute(store: &LocalStore, command: Command) -> Result<Reply> {
    store.execute(Request::new(Caller::Owner, command, None)?).await
}

pub async fn send_after(store: &LocalStore, delay: Interval) -> Result<Sent> {
    let request = SendRequest { messages: vec![NewMessage::new(Payload::binary("work")).after(delay)] };
    let reply: SendReply = execute(store, Command::Send { queue: "mail".parse()?, request }).await?.try_into()?;
    Ok(reply.messages[0])
}

/// Leases one message for `length`.
pub async fn lease(store: &LocalStore, length: Interval, wait: Interval) -> Result<Option<Message>> {
    let request = LeaseRequest { max: 1, lease: Some(length), wait };
    let mut reply: Leased = execute(store, Command::Lease { queue: "mail".parse()?, request }).await?.try_into()?;
    Ok(reply.messages.pop())
}

/// Leases the message that should wake a waiter long before its wait is over.
pub async fn wait_for_one(store: &LocalStore, length: Interval) -> Message {
    let waiting = lease(store, length, Interval::from_secs(60));
    let woken = tokio::time::timeout(std::time::Duration::from_secs(30), waiting).await;
    woken.expect("the lease is woken").unwrap().expect("it has a message")
}

pub fn set_grants(name: &str, grants: &[&str]) -> Command {
    let grants = grants.iter().map(|grant| grant.parse().unwrap()).collect();
    Command::Principal { name: name.parse().unwrap(), change: PrincipalChange::Put(Grants { grants }) }
}

/// Makes a principal with one key.
pub async fn principal(store: &LocalStore, name: &str, grants: &[&str]) -> KeyHash {
    execute(store, set_grants(name, grants)).await.unwrap();
    KeyHash::of(create_key(store, Caller::Owner, name.parse().unwrap()).await.unwrap().key)
}
