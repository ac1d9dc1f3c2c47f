//! What a store takes from its machine: threads, waits, the wall clock, connections and syncs of the log.
//!
//! The simulation in `erelong/tests/simulation` stands in for all of it. Without the `simulation` feature
//! [`simulator`] is a constant `None`, and each function here is the one call that it wraps.
//!
//! Code that is simulated measures time with [`tokio::time::Instant`], which a test can pause.

use std::cell::Cell;
use std::io;
use std::pin::{Pin, pin};
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use parking_lot::{Condvar, MutexGuard};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{self, Handle};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

/// One end of a connection.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A simulated machine. Its threads take turns on one real thread, inside one tokio runtime.
pub trait Simulator {
    /// Starts a thread.
    fn spawn(&'static self, work: Box<dyn FnOnce() + Send>);
    /// Lets the others run until `work` is done.
    fn block_on(&'static self, work: Pin<&mut dyn Future<Output = ()>>);
    /// Lets the others run until `deadline`, or until one of them calls [`unpark`](Self::unpark).
    fn park(&'static self, deadline: Instant);
    /// Wakes every parked thread.
    fn unpark(&'static self);
    /// What the machine's clock shows.
    fn wall_clock(&'static self) -> SystemTime;
    /// The connections that others make to this machine.
    fn listen(&'static self) -> UnboundedReceiver<Box<dyn Duplex>>;
    /// Connects to another machine.
    fn connect(&'static self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn Duplex>>>;
    /// Calls `sync` once the disk has got to it, unless the machine crashes first.
    fn sync_later(&'static self, sync: Box<dyn FnOnce() -> io::Result<()> + Send>);
}

thread_local! {
    static SIMULATOR: Cell<Option<&'static dyn Simulator>> = const { Cell::new(None) };
}

/// Says which machine the code on this thread runs on from now on.
#[cfg(feature = "simulation")]
pub fn simulate(machine: Option<&'static dyn Simulator>) {
    SIMULATOR.set(machine);
}

#[inline]
pub(crate) fn simulator() -> Option<&'static dyn Simulator> {
    if cfg!(feature = "simulation") { SIMULATOR.get() } else { None }
}

pub(crate) fn wall_clock() -> SystemTime {
    simulator().map_or_else(SystemTime::now, Simulator::wall_clock)
}

/// A thread with a name.
pub struct Thread(Option<JoinHandle<()>>);

impl Thread {
    /// Starts one.
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let Some(simulator) = simulator() else {
            return thread::Builder::new().name(name.into()).spawn(work).map(Some).map(Self);
        };
        simulator.spawn(Box::new(work));
        Ok(Self(None))
    }

    /// Waits until it has ended.
    pub fn join(self) -> thread::Result<()> {
        self.0.map_or(Ok(()), JoinHandle::join)
    }
}

/// A runtime for the tasks of one [`Thread`].
pub struct Runtime(Option<runtime::Runtime>);

impl Runtime {
    /// It fails only if the system is out of descriptors.
    pub fn new() -> io::Result<Self> {
        let own = || runtime::Builder::new_current_thread().enable_all().build();
        simulator().is_none().then(own).transpose().map(Self)
    }

    /// Runs `work`, and the tasks that it starts, until it is done.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.0 {
            Some(own) => own.block_on(work),
            None => block_on(&Handle::current(), work),
        }
    }
}

/// Waits for `work`, whose timers another thread's `runtime` drives.
pub(crate) fn block_on<T>(runtime: &Handle, work: impl Future<Output = T>) -> T {
    let Some(simulator) = simulator() else { return runtime.block_on(work) };
    let mut output = None;
    simulator.block_on(pin!(async { output = Some(work.await) }));
    output.expect("the work is done")
}

pub(crate) fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> tokio::task::JoinHandle<T> {
    if simulator().is_none() {
        return tokio::task::spawn_blocking(work);
    }
    // How many temporary files fjall names here depends on a race with its own thread, and each takes a random number.
    tokio::spawn(async {
        let (seed, output) = (fastrand::get_seed(), work());
        fastrand::seed(seed);
        output
    })
}

pub(crate) fn sleep(length: Duration) {
    match simulator() {
        Some(simulator) => simulator.block_on(pin!(tokio::time::sleep(length))),
        None => thread::sleep(length),
    }
}

/// A simulated thread looks again only when some [`Signal`] is given, and at the end.
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(crate) fn receive_within<T>(receiver: &Receiver<T>, limit: Duration) -> Option<T> {
    let Some(simulator) = simulator() else { return receiver.recv_timeout(limit).ok() };
    let deadline = Instant::now() + limit;
    loop {
        match receiver.try_recv() {
            Err(_) if Instant::now() < deadline => simulator.park(deadline),
            received => return received.ok(),
        }
    }
}

/// A condition variable for one waiting thread.
#[derive(Default)]
pub(crate) struct Signal(Condvar);

impl Signal {
    pub fn give(&self) {
        match simulator() {
            Some(simulator) => simulator.unpark(),
            None => _ = self.0.notify_one(),
        }
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, holds: impl Fn(&mut T) -> bool, deadline: Instant) {
        let Some(simulator) = simulator() else {
            self.0.wait_while_until(guard, holds, deadline.into_std());
            return;
        };
        while holds(guard) && Instant::now() < deadline {
            MutexGuard::unlocked(guard, || simulator.park(deadline));
        }
    }
}
