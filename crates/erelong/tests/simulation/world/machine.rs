//! A machine is a tokio runtime on a paused clock, which runs only when it is given a turn. Its threads are coroutines.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use erelong_store::host::{self, Duplex, Simulator};
use futures_util::future::BoxFuture;
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinHandle;
use tokio::time::{Instant, advance, timeout_at};

use super::disk::Disk;
use super::time::{self, START, duration};
use super::{NodeId, World, network};
use crate::history::{MS, Micros};

const STACK_WORDS: usize = 1 << 19;
/// Puts a steady clock well past the real one, from which nodes count what they tell each other.
const UPTIME: Duration = Duration::from_secs(3600);

thread_local! {
    static RUNNING: Cell<Option<NodeId>> = const { Cell::new(None) };
    /// Wakes the task of the coroutine that runs.
    static WAKER: RefCell<Waker> = RefCell::new(Waker::noop().clone());
}

pub fn running_node() -> Option<NodeId> {
    RUNNING.get()
}

pub struct Machine {
    runtime: Runtime,
    origin: Instant,
    /// The clients' machine has none.
    pub host: Option<&'static Host>,
}

/// A machine as a node sees it.
pub struct Host {
    world: &'static World,
    node: NodeId,
    unparked: Notify,
    pub(super) disk: Disk,
}

impl Machine {
    pub fn boot(node: Option<(&'static World, NodeId)>) -> Self {
        let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let origin = runtime.block_on(async {
            advance(UPTIME).await;
            Instant::now()
        });
        let host = node.map(|(world, node)| Host { world, node, unparked: Notify::new(), disk: Disk::default() });
        let machine = Self { runtime, origin, host: host.map(|host| &*Box::leak(Box::new(host))) };
        machine.run_until(time::now());
        machine
    }

    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        self.runtime.spawn(task)
    }

    /// Gives it a turn. If it missed some, it finds that their time has passed, as a stopped process does.
    pub fn run_until(&self, until: Micros) {
        let from = time::now();
        self.enter(|| {
            self.runtime.block_on(async {
                if time::now() < from {
                    advance(duration(from - time::now())).await;
                }
                tokio::time::sleep_until(self.origin + duration(until - START)).await;
            });
        });
    }

    /// Calls `look` between turns, with this machine's clocks.
    pub fn look<T>(&self, look: impl FnOnce() -> T) -> T {
        let _runtime = self.runtime.enter();
        self.enter(look)
    }

    fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let switch_to = |origin, host: Option<&'static Host>| {
            time::set_origin(origin);
            RUNNING.set(host.map(|host| host.node));
            host::simulate(host.map(|host| host as &dyn Simulator));
        };
        switch_to(Some(self.origin), self.host);
        let output = work();
        switch_to(None, None);
        output
    }
}

impl Host {
    fn sync_time(&self) -> Micros {
        fastrand::i64(self.world.slow_disks.lock().get(&self.node).map_or(0..=3 * MS, |&max| max / 2..=max))
    }
}

impl Simulator for Host {
    fn spawn(&'static self, work: Box<dyn FnOnce() + Send>) {
        let mut thread = generator::Gn::<()>::new_opt(STACK_WORDS, work);
        tokio::spawn(poll_fn(move |context| {
            WAKER.set(context.waker().clone());
            thread.resume();
            if thread.is_done() { Poll::Ready(()) } else { Poll::Pending }
        }));
    }

    fn block_on(&'static self, mut work: Pin<&mut dyn Future<Output = ()>>) {
        let waker = WAKER.with_borrow(Waker::clone);
        while work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            #[expect(deprecated, reason = "the other way needs a handle passed down through all of the store")]
            generator::yield_with(());
        }
    }

    /// A thread is sometimes slow to wake, which also stands for the time that its commit takes.
    fn park(&'static self, deadline: Instant) {
        self.block_on(std::pin::pin!(async {
            _ = timeout_at(deadline, self.unparked.notified()).await;
            match fastrand::u8(..32) {
                0 => time::sleep(self.sync_time()).await,
                1..8 => time::sleep(fastrand::i64(0..=3 * MS)).await,
                _ => {}
            }
        }));
    }

    fn unpark(&'static self) {
        self.unparked.notify_waiters();
    }

    fn wall_clock(&'static self) -> SystemTime {
        SystemTime::UNIX_EPOCH + duration(self.world.clock(self.node))
    }

    fn listen(&'static self) -> UnboundedReceiver<Box<dyn Duplex>> {
        self.world.network.lock().listen(self.node)
    }

    fn connect(&'static self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn Duplex>>> {
        Box::pin(network::connect(self.world, self.node, address.parse().expect("an address is a node's id")))
    }

    fn sync_later(&'static self, sync: Box<dyn FnOnce() -> io::Result<()> + Send>) {
        self.disk.sync_after(self.sync_time(), sync);
    }
}
