//! Seeded senders and workers that keep going, whatever is done to the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::history::Outcome;
use crate::recorder::{Due, Recorder};
use crate::support::wait_until;

/// Seeds from `ERELONG_SEED`, or else from 1. A failed test shows the line that repeats it.
pub fn seeded() -> Rng {
    let seed = std::env::var("ERELONG_SEED").map_or(1, |seed| seed.parse().expect("ERELONG_SEED is a number"));
    let test = thread::current().name().unwrap_or_default().to_owned();
    match test.strip_prefix("power_cuts::") {
        Some(test) => println!("repeat with: ERELONG_SEED={seed} scripts/test-power-cuts {test}"),
        None => println!("repeat with: ERELONG_SEED={seed} scripts/test {test}"),
    }
    Rng::with_seed(seed)
}

/// Runs on the real clock until it is dropped.
pub struct Load {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    is_stopped: AtomicBool,
    sends: AtomicUsize,
    completions: AtomicUsize,
}

impl Load {
    /// Two senders and two workers for each recorder, with up to `send_bytes` in a send.
    pub fn start(recorders: &[&Recorder], random: &mut Rng, send_bytes: usize) -> Self {
        let shared = Arc::<Shared>::default();
        let mut threads = Vec::new();
        for (&recorder, is_sender) in
            recorders.iter().flat_map(|one| [true, true, false, false].map(|role| (one, role)))
        {
            let (recorder, shared, mut random) = (recorder.clone(), Arc::clone(&shared), random.fork());
            threads.push(thread::spawn(move || match is_sender {
                true => send(&recorder, &shared, &mut random, send_bytes),
                false => work(&recorder, &shared, &mut random),
            }));
        }
        Self { shared, threads }
    }

    /// Waits until this many more sends, and at least one more completion, are acknowledged.
    #[track_caller]
    pub fn wait_for_progress(&self, sends: usize) {
        let read = || [&self.shared.sends, &self.shared.completions].map(|count| count.load(Ordering::Relaxed));
        let [sent, completed] = read();
        wait_until("the load to make progress", || {
            assert!(!self.threads.iter().any(JoinHandle::is_finished), "a client failed");
            let [sent_now, completed_now] = read();
            sent_now >= sent + sends && completed_now > completed
        });
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
        let failures = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        assert!(failures == 0 || thread::panicking(), "a client failed");
    }
}

impl Shared {
    /// Pauses, so that a server that is down is not met with a busy loop.
    fn goes_on(&self) -> bool {
        thread::sleep(Duration::from_millis(2));
        !self.is_stopped.load(Ordering::Relaxed)
    }
}

/// Half of the sends are repeated under one idempotency key until they are acknowledged.
fn send(recorder: &Recorder, shared: &Shared, random: &mut Rng, send_bytes: usize) {
    while shared.goes_on() {
        let delay = SignedDuration::from_millis(random.i64(1..400));
        let due = [Due::Now, Due::At(Timestamp::now() + delay), Due::After(delay, Timestamp::now())][random.usize(..3)];
        let count = random.usize(2..10);
        let draft = recorder.draft(count, random.usize(..=send_bytes / count), due);
        let repeats = random.bool();
        let keyed = recorder.through(recorder.client.with_header("Idempotency-Key", &random.u128(..).to_string()));
        loop {
            if let Outcome::Acknowledged(_) = if repeats { &keyed } else { recorder }.try_send(&draft) {
                shared.sends.fetch_add(1, Ordering::Relaxed);
                break;
            }
            if !(repeats && shared.goes_on()) {
                break;
            }
        }
    }
}

/// Sits on some of its leases until they have run out, and then completes them anyway.
fn work(recorder: &Recorder, shared: &Shared, random: &mut Rng) {
    let mut neglected = Vec::new();
    while shared.goes_on() {
        let length = SignedDuration::from_millis(random.i64(20..300));
        let Outcome::Acknowledged(mut deliveries) = recorder.try_lease(random.usize(1..30), length, "20ms") else {
            continue;
        };
        if random.u8(..8) == 0 {
            neglected.append(&mut deliveries);
        } else if random.u8(..20) == 0 {
            deliveries.extend(neglected.drain(..neglected.len().min(500)));
        }
        if !deliveries.is_empty()
            && let Outcome::Acknowledged(count) = recorder.complete(&deliveries)
        {
            shared.completions.fetch_add(count, Ordering::Relaxed);
        }
    }
}
