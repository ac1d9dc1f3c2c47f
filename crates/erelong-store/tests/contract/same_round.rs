//! Commands that get between the steps of a long one. The writer is held at its clock until all are waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use erelong_core::{
    Caller, ClockKind, Command, Count, Interval, LeaseRequest, Leased, NewMessage, Payload, Purge, Query, QueueInfo,
    Redrive, Reply, SendRequest, Settlement, Time,
};
use erelong_store::{Clock, LocalStore, Store, TimeSource};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::direct::{execute, open};

/// A clock that stands still, and keeps whoever reads it waiting while the gate is held.
#[derive(Debug, Default)]
struct Turnstile {
    gate: Mutex<()>,
    waiting: AtomicUsize,
}

impl TimeSource for Turnstile {
    fn now(&self) -> Time {
        self.waiting.fetch_add(1, SeqCst);
        let _gate = self.gate.lock();
        self.waiting.fetch_sub(1, SeqCst);
        Time::from_micros(0)
    }
}

fn send(count: usize) -> Command {
    let messages = vec![NewMessage::new(Payload::binary("work")); count];
    Command::Send { queue: "mail".parse().unwrap(), request: SendRequest { messages } }
}

async fn complete(store: &LocalStore, count: u32) {
    let queue = || "mail".parse().unwrap();
    execute(store, send(count as usize)).await.unwrap();
    let request = LeaseRequest { max: count, ..LeaseRequest::default() };
    let leased = Leased::try_from(execute(store, Command::Lease { queue: queue(), request }).await.unwrap()).unwrap();
    let complete = leased.messages.into_iter().filter_map(|message| message.token).collect();
    let request = Settlement { complete, ..Settlement::default() };
    execute(store, Command::Settle { queue: queue(), request }).await.unwrap();
}

async fn in_one_round(store: &LocalStore, clock: &Turnstile, commands: [Command; 3]) -> Vec<Reply> {
    let mut calls = commands.map(|command| execute(store, command).boxed());
    {
        let (_gate, started) = (clock.gate.lock(), Instant::now());
        // Any command wakes the writer.
        assert!(execute(store, Command::Initialize(ClockKind::Real)).now_or_never().is_none());
        while clock.waiting.load(SeqCst) == 0 {
            assert!(started.elapsed() < Duration::from_secs(60), "the writer reads its clock");
            std::thread::sleep(Duration::from_millis(1));
        }
        calls.iter_mut().for_each(|call| assert!(call.now_or_never().is_none()));
    }
    try_join_all(calls).await.unwrap()
}

/// Has `long` overtaken by its queue's deletion and by a send to a new one. Returns its count, and what is pending.
async fn overtaken(long: Command, batches: usize) -> (u64, u64) {
    let (directory, clock) = (TempDir::new().unwrap(), Arc::new(Turnstile::default()));
    let store = open(directory.path(), Clock::Custom(clock.clone())).unwrap();
    for _ in 0..batches {
        complete(&store, 1000).await;
    }
    let queue = || "mail".parse().unwrap();

    let mut replies = in_one_round(&store, &clock, [long, Command::DeleteQueue { queue: queue() }, send(1)]).await;

    let info = QueueInfo::try_from(store.read(Caller::Owner, Query::Queue { queue: queue() }).await.unwrap()).unwrap();
    (Count::try_from(replies.remove(0)).unwrap().count, info.counts.pending)
}

#[tokio::test]
async fn a_purge_ends_with_its_queue_and_spares_a_new_one_of_that_name() {
    let request = Purge { all: true, ..Purge::default() };

    let (purged, pending) = overtaken(Command::Purge { queue: "mail".parse().unwrap(), request }, 3).await;

    assert!((1..3000).contains(&purged), "{purged}");
    assert_eq!(pending, 1);
}

#[tokio::test]
async fn a_redrive_ends_with_its_queue() {
    // A spread takes a second step, however few it finds.
    let request = Redrive { all: true, spread: Some(Interval::from_secs(60)), ..Redrive::default() };

    assert_eq!(overtaken(Command::Redrive { queue: "mail".parse().unwrap(), request }, 1).await, (0, 1));
}
