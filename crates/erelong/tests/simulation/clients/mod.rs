//! The clients. They write down what they ask and are told, and judge none of it.

mod calls;
mod ending;
mod messages;
mod sagas;

use erelong::{
    Command, Interval, Missed, Name, NewMessage, NewSchedule, Payload, SendRequest, SettingsChange, Time, Timing,
};
use tokio::time::Sleep;
use tokio_util::task::TaskTracker;

use self::calls::{any_node, ask, eventually, try_once};
use crate::history::{Due, MS, Micros, Schedule, Span};
use crate::world::{NodeId, World, time};

/// Everything goes to one queue, so workers also meet timeouts and occurrences.
fn queue() -> Name {
    "work".parse().unwrap()
}

/// What the clients share.
struct Crowd {
    world: &'static World,
    calm_at: Micros,
    tasks: TaskTracker,
}

/// Works until the faults are over, and then finishes all that is left.
pub async fn run(world: &'static World, calm_at: Micros, has_long_jumps: bool) {
    let crowd = &*Box::leak(Box::new(Crowd { world, calm_at, tasks: TaskTracker::new() }));
    let request = SettingsChange { max_attempts: Some(Some(1000)), ..SettingsChange::default() };
    insist(world, "the queue", Command::Configure { queue: queue(), request }).await;

    crowd.tasks.spawn(put_schedule(world, !has_long_jumps));
    crowd.keep_starting(2000 * MS, sagas::run);
    crowd.keep_starting(500 * MS, messages::send);
    crowd.keep_starting(600 * MS, messages::read);
    for _ in 0..2 {
        crowd.tasks.spawn(messages::work(crowd));
    }
    crowd.tasks.close();
    *world.awaited.lock() = "calls to end";
    crowd.tasks.wait().await;
    ending::finish(world).await;
}

/// Sends for ever, so that a fault meets rounds under way.
pub async fn keep_sending(world: &'static World) {
    for number in 1..=u32::MAX {
        tokio::spawn(messages::send(world, number));
        time::sleep(fastrand::i64(0..200 * MS)).await;
    }
}

/// Repeats a send at one node until it is acknowledged, and waits for each reply as long as the node takes.
pub async fn write_through(world: &'static World, node: NodeId) {
    let command = Command::Send { queue: queue(), request: SendRequest { messages: vec![message("probe", Due::Now)] } };
    eventually(world, "a write", || async {
        let (command, key) = (command.clone(), format!("probe-{node}").parse().ok());
        ask(world, node, 60_000 * MS, async move |process| process.erelong.execute(command, key).await).await.ok()
    })
    .await;
}

impl Crowd {
    /// Sleeps, but not into the calm.
    fn pause(&self, length: Micros) -> Sleep {
        time::sleep_until(self.calm_at.min(time::now() + length))
    }

    fn is_over(&self) -> bool {
        time::now() >= self.calm_at
    }

    /// Starts a client every so often, whether or not those before it are stuck, and one just before some faults.
    fn keep_starting<F>(&'static self, mean_pause: Micros, client: fn(&'static World, u32) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.tasks.spawn(async move {
            for number in (1..).take_while(|_| !self.is_over()) {
                self.tasks.spawn(client(self.world, number));

                tokio::select! {
                    () = self.pause(fastrand::i64(0..2 * mean_pause)) => {}
                    () = self.world.rush.notified() => {}
                }
            }
        });
    }
}

/// Repeats a write until it works.
async fn insist(world: &World, name: &'static str, command: Command) {
    let key = name.replace(' ', "-");
    eventually(world, name, || async { try_once(world, name, command.clone(), key.parse().ok()).await.ok() }).await;
}

async fn put_schedule(world: &'static World, makes_up: bool) {
    let (from, every) = (time::now(), fastrand::i64(600 * MS..1000 * MS));
    let start = world.clock(any_node()) + fastrand::i64(0..every);
    let schedule = NewSchedule::new(queue(), message("beat", Due::Now), Timing::every_from(interval(every), at(start)));
    let request = Box::new(schedule.missed(if makes_up { Missed::All } else { Missed::Latest }));
    insist(world, "the schedule", Command::PutSchedule { name: queue(), request }).await;
    world.history.lock().schedule = Some(Schedule { start, every, makes_up, put: Span { from, to: time::now() } });
}

/// Some time within `longest`, as a delay or by the clock of some node.
fn some_time(world: &World, longest: Micros) -> Due {
    let delay = fastrand::i64(1..longest);
    if fastrand::bool() { Due::After(delay) } else { Due::At(world.clock(any_node()) + delay) }
}

fn message(text: &str, due: Due) -> NewMessage {
    let message = NewMessage::new(payload(text));
    match due {
        Due::Now => message,
        Due::At(instant) => message.at(at(instant)),
        Due::After(delay) => message.after(interval(delay)),
    }
}

fn payload(text: &str) -> Payload {
    Payload::encode(text).unwrap()
}

fn interval(length: Micros) -> Interval {
    Interval::from_micros(length as u64)
}

fn at(instant: Micros) -> Time {
    Time::from_micros(instant)
}
