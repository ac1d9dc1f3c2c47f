//! A call on its way from a client to a node and back, and its repeats.

use std::fmt::{Debug, Display};
use std::sync::Arc;

use erelong::{Code, Command, IdempotencyKey, Query, Reply, Result};
use tokio_util::task::AbortOnDropHandle;

use crate::history::{Call, MS, Micros, Outcome, Repeat, Span};
use crate::story;
use crate::world::node::Process;
use crate::world::{NODES, NodeId, World, time};

pub fn any_node() -> NodeId {
    fastrand::choice(NODES).unwrap()
}

/// One try. The client goes away if it runs out of `patience`, which drops the call at the node.
pub async fn ask<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    world: &World,
    node: NodeId,
    patience: Micros,
    call: impl FnOnce(Arc<Process>) -> F + Send + 'static,
) -> Result<T> {
    let process = world.processes.lock().get(&node).cloned();
    let Some(process) = process else {
        time::sleep(MS).await;
        return Err(Code::Unavailable.because("the node is down"));
    };
    let (arrives_at, there) = (time::now() + fastrand::i64(1..=3 * MS), Arc::clone(&process));
    let served = AbortOnDropHandle::new(process.runtime.spawn(async move {
        time::sleep_until(arrives_at).await;
        call(there).await
    }));
    let unknown = |cause| Err(Code::UnknownOutcome.because(cause));
    // Clients have the first turn, so a reply reaches them after it was made.
    tokio::select! {
        biased;
        reply = served => if fastrand::f64() < *world.reply_loss.lock() { unknown("the reply was lost") } else { reply.unwrap() },
        () = process.ended.cancelled() => unknown("the node died"),
        () = time::sleep(patience) => unknown("no reply came in time"),
    }
}

/// Some clients give up early, and some sit out a change of leader.
fn patience() -> Micros {
    fastrand::i64(100 * MS..if fastrand::bool() { 600 * MS } else { 4000 * MS })
}

fn told<T>(what: impl Display, node: NodeId, reply: Result<T>, show: impl FnOnce(&T) -> String) -> Result<T> {
    let said = reply.as_ref().map_or_else(|error| format!("{:?}: {}", error.code, error.detail), show);
    story::tell(format_args!("{what} at {node} -> {said}"));
    reply
}

fn brief(reply: &Reply) -> String {
    match reply {
        Reply::Leased(leased) => {
            let leases = leased.messages.iter().map(|it| (it.id, it.attempts, it.token.as_ref().unwrap().to_string()));
            format!("{:?}", Vec::from_iter(leases))
        }
        Reply::Sent(sent) => format!("{:?}", Vec::from_iter(sent.messages.iter().map(|it| it.id))),
        Reply::Settled(settled) => format!("{} stale", settled.stale.len()),
        _ => "done".into(),
    }
}

pub async fn read<T: TryFrom<Reply, Error: Debug>>(world: &World, what: &str, query: Query) -> Result<T> {
    let node = any_node();
    let reply = ask(world, node, patience(), async move |process| process.erelong.read(query).await).await;
    told(what, node, reply, brief).map(|reply| reply.try_into().unwrap())
}

/// One try at any node. A lease is given its wait on top of the usual patience.
pub async fn try_once(world: &World, what: &str, command: Command, key: Option<IdempotencyKey>) -> Result<Reply> {
    let wait = if let Command::Lease { request, .. } = &command { request.wait.as_micros() as Micros } else { 0 };
    let (node, patience) = (any_node(), patience() + wait);
    let reply = ask(world, node, patience, async move |process| process.erelong.execute(command, key).await).await;
    told(what, node, reply, brief)
}

/// A write under the idempotency key `name`, or now and then under none. It may be given up, or repeated after it worked.
pub async fn write(world: &World, name: &str, command: Command) -> Call<Reply> {
    let key = (fastrand::u8(..8) > 0).then(|| name.parse().unwrap());
    let (from, mut outcome) = (time::now(), Outcome::Refused);
    for _ in 0..if key.is_some() { fastrand::u8(1..=6) } else { 1 } {
        match try_once(world, name, command.clone(), key.clone()).await {
            Ok(reply) => {
                outcome = Outcome::Acknowledged(reply);
                break;
            }
            Err(error) if error.code == Code::UnknownOutcome => outcome = Outcome::Unknown,
            Err(error) if error.code.is_transient() => {}
            Err(error) => {
                let lost_a_race = [Code::StaleLease, Code::RevisionConflict, Code::SagaFinished, Code::NotFound];
                let is_overdue = error.detail.contains("the deadline is not after");
                assert!(is_overdue || lost_a_race.contains(&error.code), "{name} was refused: {error}");
                break;
            }
        }
        time::sleep(fastrand::i64(0..100 * MS)).await;
    }
    let span = Span { from, to: time::now() };
    if let Outcome::Acknowledged(first) = &outcome
        && key.is_some()
        && fastrand::u8(..10) == 0
    {
        let again = try_once(world, name, command, key).await;
        if !again.as_ref().is_err_and(|error| error.code.is_transient()) {
            let (first, again) = (format!("{:?}", Result::<_>::Ok(first)), format!("{again:?}"));
            world.history.lock().repeats.push(Repeat { key: name.into(), first, again });
        }
    }
    Call { span, outcome }
}

/// Looks until it finds. The run fails if that takes too long.
pub async fn eventually<T, F: Future<Output = Option<T>>>(
    world: &World,
    awaited: &'static str,
    mut look: impl FnMut() -> F,
) -> T {
    loop {
        if let Some(found) = look().await {
            return found;
        }
        *world.awaited.lock() = awaited;
        time::sleep(100 * MS).await;
    }
}
