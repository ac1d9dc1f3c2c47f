//! Messages and sagas through the library's client, starting at each server, all written down for the checker.
//!
//! The clients have every address and much patience, so no call may fail whatever is done to the servers. They keep a
//! manual clock moving. Receipts last an hour, so a test must move the clock by less.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use erelong::{Code, Erelong, Error, Message, Result, Settlement};
use fastrand::Rng;
use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::history::{Completion, Delivery, Outcome, SagaCompletion, SagaHistory, SagaStart, Send};
use crate::load::seeded;
use crate::plumbing::call;
use crate::recorder::Recorder;
use crate::saga_audit::{TIMEOUTS, audit};
use crate::support::{Client, wait_until};

const QUEUE: &str = "traffic";

/// Servers that share one store.
pub trait Servers {
    /// Between them they ask every server first.
    fn library_clients(&self) -> [Erelong; 3];

    /// One for each server.
    fn http_clients(&self) -> Vec<Client>;

    fn has_manual_clock(&self) -> bool {
        false
    }
}

pub struct Traffic {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    recorder: Recorder,
    sagas: Mutex<SagaHistory>,
    names: AtomicUsize,
    /// The sends, completions and starts of sagas that each client has had acknowledged.
    progress: [[AtomicUsize; 3]; 3],
    expects_a_full_disk: AtomicBool,
    is_stopped: AtomicBool,
}

impl Traffic {
    /// Returns once it flows.
    pub fn start(servers: &impl Servers) -> Self {
        let (sagas, names, progress, expects_a_full_disk, is_stopped) = Default::default();
        let recorder = Recorder::new(servers.http_clients().remove(0), QUEUE);
        let shared = Arc::new(Shared { recorder, sagas, names, progress, expects_a_full_disk, is_stopped });
        let clients = servers.library_clients();
        let (mut random, theirs, has_manual_clock) = (seeded(), shared.clone(), servers.has_manual_clock());
        let thread = thread::spawn(move || {
            let shared = &*theirs;
            let ticking = shared.tick(has_manual_clock.then_some(&clients[2]));
            let calling =
                join_all(clients.iter().zip(&shared.progress).map(|(client, [sends, completions, starts])| {
                    let sending = shared.send(client, random.fork(), sends);
                    let working = shared.work(client, random.fork(), completions);
                    let starting = shared.start_sagas(client, random.fork(), starts);
                    async { tokio::join!(sending, working, starting) }
                }));
            call(async { tokio::join!(ticking, calling) });
            if has_manual_clock {
                call(clients[2].advance_clock(Duration::from_secs(1))).expect("a move past every deadline");
            }
        });
        let traffic = Self { shared, thread: Some(thread) };
        traffic.wait_for_progress();
        traffic
    }

    /// Waits until every client has had calls of each kind acknowledged that it began after this.
    #[track_caller]
    pub fn wait_for_progress(&self) {
        let read = || Vec::from_iter(self.shared.progress.as_flattened().iter().map(|count| count.load(Relaxed)));
        let before = read();
        wait_until("the traffic to make progress", || {
            assert!(!self.thread.as_ref().unwrap().is_finished(), "a call failed");
            read().iter().zip(&before).all(|(now, before)| *now > before + 1)
        });
    }

    /// Sees the traffic flow once more, stops it, and holds its history against what each server shows.
    #[track_caller]
    pub fn check(self, servers: &impl Servers) {
        self.check_through(servers.http_clients());
    }

    #[track_caller]
    pub fn check_through(self, nodes: impl IntoIterator<Item = Client>) {
        self.wait_for_progress();
        let shared = self.shared.clone();
        drop(self);
        for node in nodes {
            audit(&node, &shared.sagas.lock()).assert_sound();
            shared.recorder.through(node).verdict().assert_sound();
        }
    }

    /// Tells the checker that the leases so far may have been cut short.
    pub fn note_that_the_clock_went_back(&self) {
        self.wait_for_progress();
        self.shared.recorder.history().deliveries.iter_mut().for_each(|lease| lease.leased_until = Timestamp::MIN);
    }

    pub fn expect_a_full_disk(&self) {
        self.shared.expects_a_full_disk.store(true, Relaxed);
    }

    /// Has the checker judge a message that `send` sends another way. It gets the queue and the JSON payload, and
    /// returns the id.
    pub fn include_send(&self, due: Timestamp, send: impl FnOnce(&str, &str) -> String) -> String {
        let name = self.shared.new_name();
        let id = send(QUEUE, &format!("{name:?}"));
        let outcome = Outcome::Acknowledged(vec![id.clone()]);
        self.shared.recorder.history().sends.push(Send { payloads: vec![name], due, outcome });
        id
    }

    #[track_caller]
    pub fn wait_for_delivery(&self, id: &str) {
        wait_until("a delivery", || self.shared.recorder.history().deliveries.iter().any(|lease| lease.id == id));
    }

    /// Has the checker judge a saga that the test started itself.
    pub fn include_saga(&self, id: &str, deadline: Timestamp) {
        self.shared.sagas.lock().starts.push(SagaStart { id: id.into(), outcome: Outcome::Acknowledged(deadline) });
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Relaxed);
        if !thread::panicking() {
            self.thread.take().unwrap().join().expect("no call failed");
        }
    }
}

impl Shared {
    async fn goes_on(&self, random: &mut Rng) -> bool {
        sleep(Duration::from_millis(random.u64(20..160))).await;
        !self.is_stopped.load(Relaxed)
    }

    async fn tick(&self, client: Option<&Erelong>) {
        const TICK: Duration = Duration::from_millis(200);
        while let Some(client) = client.filter(|_| !self.is_stopped.load(Relaxed)) {
            client.advance_clock(TICK).await.expect("a move of the clock");
            sleep(TICK).await;
        }
    }

    /// Repeats a call that was refused for lack of room, if the test expects that.
    async fn despite_a_full_disk<T, C: IntoFuture<Output = Result<T>>>(&self, call: impl Fn() -> C) -> Result<T> {
        loop {
            match call().await {
                Err(Error { code: Code::StorageFull | Code::UnknownOutcome, .. })
                    if self.expects_a_full_disk.load(Relaxed) =>
                {
                    sleep(Duration::from_millis(50)).await
                }
                outcome => return outcome,
            }
        }
    }

    /// In the form that the recorder reads back.
    fn new_name(&self) -> String {
        format!("traffic {} of 0;", self.names.fetch_add(1, Relaxed))
    }

    async fn send(&self, client: &Erelong, mut random: Rng, acknowledged: &AtomicUsize) {
        let queue = client.queue::<String>(QUEUE).unwrap();
        while self.goes_on(&mut random).await {
            let payloads = Vec::from_iter((0..random.usize(1..6)).map(|_| self.new_name()));
            let due =
                Timestamp::from(client.now().await.expect("a reading")) + Duration::from_millis(random.u64(..300));
            let send = || queue.send_batch(&payloads).at(due).idempotency_key(&payloads[0]);
            let sent = self.despite_a_full_disk(send).await.expect("a send");
            let outcome = Outcome::Acknowledged(sent.iter().map(|sent| sent.id.to_string()).collect());
            self.recorder.history().sends.push(Send { payloads, due, outcome });
            acknowledged.fetch_add(1, Relaxed);
        }
    }

    /// Sits on some of its leases until they have run out, and then completes them anyway.
    async fn work(&self, client: &Erelong, mut random: Rng, acknowledged: &AtomicUsize) {
        let (queue, mut neglected) = (client.queue::<String>(QUEUE).unwrap(), Vec::new());
        while self.goes_on(&mut random).await {
            let length = Duration::from_millis(random.u64(20..400));
            let lease = queue.lease(random.u32(1..12)).hold_for(length).wait(Duration::from_millis(200));
            let messages = lease.await.expect("a lease");
            let delivery = |message: &Message| {
                let leased_until = Timestamp::from(message.leased_until.unwrap());
                Delivery {
                    id: message.id.to_string(),
                    payload: queue.payload(message).unwrap(),
                    token: message.token.as_ref().unwrap().to_string(),
                    attempt: message.attempts.into(),
                    leased_at: leased_until - length,
                    leased_until,
                }
            };
            self.recorder.history().deliveries.extend(messages.iter().map(delivery));

            let mut complete = Vec::from_iter(messages.into_iter().filter_map(|message| message.token));
            match random.u8(..10) {
                0 => neglected.append(&mut complete),
                1 => complete.append(&mut neglected),
                _ => {}
            }
            if !complete.is_empty() {
                let settlement = Settlement { complete: complete.clone(), ..Settlement::default() };
                let stale = queue.settle(settlement).await.expect("a settlement").stale;
                self.recorder.history().completions.extend(complete.iter().map(|token| Completion {
                    token: token.to_string(),
                    outcome: if stale.contains(token) { Outcome::Refused } else { Outcome::Acknowledged(()) },
                }));
                acknowledged.fetch_add(1, Relaxed);
            }
        }
    }

    /// Races half of its sagas' deadlines with a completion.
    async fn start_sagas(&self, client: &Erelong, mut random: Rng, acknowledged: &AtomicUsize) {
        let (sagas, timeouts) = (client.sagas::<()>(), client.queue::<()>(TIMEOUTS).unwrap());
        while self.goes_on(&mut random).await {
            let (id, races) = (self.new_name(), random.bool());
            let delay = Duration::from_millis(random.u64(1..if races { 200 } else { 800 }));
            let start = || sagas.start(&id, &()).timeout(timeouts.timeout(&()).unwrap().after(delay));
            let saga = self.despite_a_full_disk(|| start().idempotency_key(&id)).await;
            let outcome = Outcome::Acknowledged(saga.expect("a start").deadline.unwrap().into());
            self.sagas.lock().starts.push(SagaStart { id: id.clone(), outcome });
            acknowledged.fetch_add(1, Relaxed);

            if races && self.goes_on(&mut random).await {
                let outcome = match sagas.step(&id, 1).complete().await {
                    Ok(_) => Outcome::Acknowledged(()),
                    Err(error) if error.code == Code::SagaFinished => Outcome::Refused,
                    Err(error) => panic!("a completion failed: {error}"),
                };
                self.sagas.lock().completions.push(SagaCompletion { id, outcome });
            }
        }
    }
}
