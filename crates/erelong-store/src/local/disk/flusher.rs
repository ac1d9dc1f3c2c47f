//! The thread that writes full memtables to tables, and the brake that keeps the writer behind it.
//!
//! fjall's one worker would keep flushes waiting behind compactions. Its own brake sleeps for
//! 100 ms at a time, and for ever once that worker has failed, so ours always engages first.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fjall::AbstractTree;

use super::engine::Engine;
use super::task::Task;
use super::{DiskError, Space, options};

/// fjall's brake engages at 4 sealed memtables, and at 20 runs in the first level.
const SEALED_MAX: usize = 2;
const RUNS_MAX: usize = 16;

pub(super) struct Flusher {
    limits: [u64; Space::ALL.len()],
    orders: Arc<Orders>,
    task: Task<()>,
}

#[derive(Default)]
struct Orders {
    flush_all: AtomicBool,
    stop: AtomicBool,
}

impl Flusher {
    /// `memtable_bytes_max` lowers the sizes in the options, for a small disk.
    pub fn start(engine: &Arc<Engine>, memtable_bytes_max: u64) -> io::Result<Self> {
        let limits = Space::ALL.map(|space| options::memtable_bytes(space).min(memtable_bytes_max));
        let orders = Arc::new(Orders::default());
        let (engine, shared) = (Arc::clone(engine), Arc::clone(&orders));
        let task = Task::spawn("erelong-flush", move || {
            while !shared.stop.load(Ordering::Acquire) {
                let all = shared.flush_all.swap(false, Ordering::AcqRel);
                for space in Space::ALL {
                    if all || engine.memtable_bytes(space) >= limits[space as usize] {
                        engine.flush(space)?;
                    }
                }
                thread::park();
            }
            Ok(())
        })?;
        Ok(Self { limits, orders, task })
    }

    /// Has the next round flush every space, so that a sealed journal can go.
    pub fn flush_all_next(&self) {
        self.orders.flush_all.store(true, Ordering::Release);
    }

    pub fn wake(&self) {
        self.task.wake();
    }

    pub fn wake_if_needed(&self, engine: &Engine) {
        if Space::ALL.into_iter().any(|space| engine.memtable_bytes(space) >= self.limits[space as usize]) {
            self.wake();
        }
    }

    pub fn check(&mut self) -> Result<(), DiskError> {
        self.task.outcome().unwrap_or(Ok(()))
    }

    /// Whether the brake will soon engage, since new bodies have outgrown their memtable while a flush goes on.
    pub fn is_behind(&self, engine: &Engine) -> bool {
        engine.memtable_bytes(Space::Bodies) >= self.limits[Space::Bodies as usize] * 5 / 4
    }

    /// Waits until flushes and compactions have caught up, or can no longer do so.
    pub fn brake(&mut self, engine: &Engine) -> Result<(), DiskError> {
        self.check()?;
        for space in Space::ALL {
            let tree = &engine.keyspace(space).tree;
            loop {
                let is_unmerged = tree.l0_run_count() > RUNS_MAX;
                let is_unflushed = engine.memtable_bytes(space) >= 2 * self.limits[space as usize]
                    || tree.sealed_memtable_count() > SEALED_MAX;
                if !(is_unmerged || is_unflushed) || engine.is_poisoned() {
                    break;
                }
                self.check()?;
                self.wake();
                if is_unmerged {
                    engine.compact(space)?;
                }
                thread::sleep(Duration::from_micros(500));
            }
        }
        Ok(())
    }
}

impl Drop for Flusher {
    fn drop(&mut self) {
        self.orders.stop.store(true, Ordering::Release);
        self.wake();
    }
}
