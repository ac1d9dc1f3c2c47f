//! A store under test, behind blocking calls that let a scenario read as a timeline.

mod journals;
mod leases;
mod messages;
mod principals;
mod queues;
mod sagas;
mod schedules;

use std::sync::Arc;
use std::time::Duration;

use erelong_core::{
    ClockMove, ClockReading, Command, Error, IdempotencyKey, Interval, Name, Query, Reply, Result, Time, json,
};
pub use leases::Waiter;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Endpoint, Fixture};

const ADMIN_KEY: &str = "the-admin-key-of-the-contract-suite";

/// Long enough for the longest wait on a very busy machine. It only turns a hang into a failure.
const CALL_TIME_MAX: Duration = Duration::from_secs(180);

/// A store on the manual clock, seen by one caller who works on one queue: at first the admin, on `mail`.
///
/// A method that returns no `Result` panics if the store refuses.
#[derive(Clone)]
pub struct World {
    stage: Arc<Stage>,
    queue: Name,
    api_key: Arc<str>,
    idempotency_key: Option<IdempotencyKey>,
}

type NewFixture = fn() -> Box<dyn Fixture>;

/// What all views of a world share.
struct Stage {
    new_fixture: NewFixture,
    fixture: Mutex<Option<Box<dyn Fixture>>>,
    endpoint: Mutex<Option<Arc<dyn Endpoint>>>,
    runtime: Runtime,
}

impl World {
    /// An empty store in a fixture of its own.
    pub fn new(new_fixture: NewFixture) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.expect("a runtime starts");
        let (fixture, endpoint) = runtime.block_on(async {
            let mut fixture = new_fixture();
            let endpoint = fixture.create(ADMIN_KEY).await;
            (Mutex::new(Some(fixture)), Mutex::new(Some(endpoint)))
        });
        Self {
            stage: Arc::new(Stage { new_fixture, fixture, endpoint, runtime }),
            queue: "mail".parse().expect("a well-formed name"),
            api_key: ADMIN_KEY.into(),
            idempotency_key: None,
        }
    }

    /// Another empty store of the same kind.
    pub fn another(&self) -> Self {
        Self::new(self.stage.new_fixture)
    }

    /// See [`Fixture::model_runs`].
    pub fn model_runs(&self) -> u64 {
        self.stage.fixture.lock().as_ref().expect("the fixture is there").model_runs()
    }

    /// The same store, with calls going to `queue`.
    #[track_caller]
    pub fn on(&self, queue: &str) -> Self {
        Self { queue: queue.parse().expect("a well-formed name"), ..self.clone() }
    }

    /// The same store, called by whoever holds `api_key`.
    pub fn as_holder_of(&self, api_key: &str) -> Self {
        Self { api_key: api_key.into(), ..self.clone() }
    }

    /// The same store, with every command sent under this idempotency key.
    #[track_caller]
    pub fn under(&self, idempotency_key: &str) -> Self {
        Self { idempotency_key: Some(idempotency_key.parse().expect("a well-formed key")), ..self.clone() }
    }

    /// The queue that calls go to.
    pub fn queue(&self) -> Name {
        self.queue.clone()
    }

    /// Applies any command.
    pub fn execute<T: TryFrom<Reply, Error: Into<Error>>>(&self, command: Command) -> Result<T> {
        self.block_on(self.call(command))?.try_into().map_err(Into::into)
    }

    /// Asks any query.
    pub fn read<T: TryFrom<Reply, Error: Into<Error>>>(&self, query: Query) -> Result<T> {
        self.block_on(self.endpoint().query(&self.api_key, query))?.try_into().map_err(Into::into)
    }

    /// Closes the store and opens it again.
    #[track_caller]
    pub fn reopen(&self) {
        let old = self.stage.endpoint.lock().take().expect("the store is open");
        self.block_on(old.shut_down()).expect("the store closes");
        drop(old);
        let new = self.block_on(self.stage.fixture.lock().as_mut().expect("the fixture is there").reopen());
        *self.stage.endpoint.lock() = Some(new);
    }

    /// The store's time.
    #[track_caller]
    pub fn now(&self) -> Time {
        self.read::<ClockReading>(Query::Clock).expect("the clock is read").now
    }

    /// Moves the clock forward, and returns the new time.
    #[track_caller]
    pub fn advance(&self, interval: Interval) -> Time {
        self.execute::<ClockReading>(Command::MoveClock(ClockMove::Advance(interval))).expect("the clock moves").now
    }

    /// Moves the clock either way.
    #[track_caller]
    pub fn set_clock(&self, time: Time) {
        let reading = self.execute::<ClockReading>(Command::MoveClock(ClockMove::Set(time)));
        assert_eq!(reading, Ok(ClockReading { now: time }));
    }

    /// Runs `work(0)` to `work(threads - 1)` at the same time.
    pub fn at_once<T: Send>(&self, threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let start = std::sync::Barrier::new(threads);
        let run = |index| {
            start.wait();
            work(index)
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|index| scope.spawn(move || run(index))).collect();
            running.into_iter().map(|thread| thread.join().expect("no thread panics")).collect()
        })
    }

    fn endpoint(&self) -> Arc<dyn Endpoint> {
        self.stage.endpoint.lock().clone().expect("the store is open")
    }

    /// The future does not hold the stage, whose runtime must not be dropped by one of its own tasks.
    fn call(&self, command: Command) -> impl Future<Output = Result<Reply>> + use<> {
        let (endpoint, api_key, key) = (self.endpoint(), self.api_key.clone(), self.idempotency_key.clone());
        async move { endpoint.command(&api_key, command, key.as_ref()).await }
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let limited = async { tokio::time::timeout(CALL_TIME_MAX, future).await };
        self.stage.runtime.block_on(limited).expect("the store answers")
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let (endpoint, fixture) = (self.endpoint.get_mut().take(), self.fixture.get_mut().take());
        let closed = self.runtime.block_on(async move {
            let closed = match endpoint {
                Some(endpoint) => tokio::time::timeout(CALL_TIME_MAX, endpoint.shut_down()).await,
                None => Ok(Ok(())),
            };
            drop(fixture);
            closed
        });
        if !std::thread::panicking() {
            assert_eq!(closed, Ok(Ok(())), "the store should close");
        }
    }
}

/// Reads a request's body as the HTTP API does.
fn body<T: DeserializeOwned>(value: &Value) -> Result<T> {
    json::parse(value.to_string().as_bytes())
}
