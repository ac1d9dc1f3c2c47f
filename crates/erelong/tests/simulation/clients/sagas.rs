//! Sagas whose steps race with each other and with their deadlines.

use erelong::{Command, SagaPhase, SagaWrite, Timeout};
use futures_util::future::join_all;

use super::calls::write;
use super::{message, payload, queue, some_time};
use crate::history::{MS, Micros, Outcome, SagaStep};
use crate::world::{World, time};

const DEADLINE_MAX: Micros = 600 * MS;

pub async fn run(world: &'static World, number: u32) {
    let saga = &format!("saga-{number}");
    step(world, saga, 0, 0).await;
    join_all((1..=fastrand::u8(..=2)).map(|rival| async move {
        time::sleep(fastrand::i64(0..DEADLINE_MAX * 2 / 3)).await;
        step(world, saga, 1, rival).await;
    }))
    .await;
}

async fn step(world: &World, saga: &str, revision: u64, number: u8) {
    let name = format!("{saga}.{number}");
    let deadline = (revision == 0 || fastrand::bool()).then(|| some_time(world, DEADLINE_MAX));
    let request = SagaWrite {
        revision,
        phase: if deadline.is_some() { SagaPhase::Waiting } else { SagaPhase::Completed },
        state: Some(payload(&name)),
        timeout: deadline.map(|due| Some(Timeout::new(queue(), message(&name, due)))),
    };
    let call = write(world, &name, Command::WriteSaga { id: saga.parse().unwrap(), request }).await;
    let call = call.map(|_| Outcome::Acknowledged(()));
    world.history.lock().steps.push(SagaStep { saga: saga.into(), revision, name, deadline, call });
}
