//! After the faults, all that the cluster owes must come, with no help but a worker's.

use erelong::{Command, MessagePage, Paging, Query, SagaFilter, SagaPage, SagaPhase, Selector};
use futures_util::future::join_all;

use super::calls::{ask, eventually, read};
use super::messages::{lease, settle, stored};
use super::{insist, queue};
use crate::history::{Deed, MS, Stored, StoredSaga};
use crate::story;
use crate::world::{NODES, World, time};

const ALL: Paging = Paging { limit: 1000, cursor: None };

pub async fn finish(world: &'static World) {
    // The clocks are now as far on as any has been, so the last beat is owed, unless it came before the put.
    let owed = {
        let now = world.clock(1);
        let history = world.history.lock();
        let schedule = history.schedule.as_ref().unwrap();
        now - schedule.every.min(time::now() - schedule.put.to)
    };
    eventually(world, "the schedule to catch up", || async {
        messages(world).await?.iter().any(|message| message.occurrence >= Some(owed)).then_some(())
    })
    .await;
    insist(world, "the end of the schedule", Command::DeleteSchedule { name: queue() }).await;

    let sagas = eventually(world, "sagas to time out", || finished_sagas(world)).await;
    let messages = eventually(world, "messages to be delivered", || complete_all(world)).await;
    eventually(world, "the nodes to apply the same entries", || compare_rows(world)).await;
    let mut history = world.history.lock();
    (history.sagas, history.messages) = (sagas, messages);
}

async fn messages(world: &World) -> Option<Vec<Stored>> {
    let query = Query::Messages { queue: queue(), selector: Selector::default(), paging: ALL };
    let MessagePage { messages, next } = read(world, "list messages", query).await.ok()?;
    assert_eq!(next, None, "one page holds all messages");
    Some(messages.iter().map(stored).collect())
}

async fn finished_sagas(world: &World) -> Option<Vec<StoredSaga>> {
    let query = Query::Sagas { filter: SagaFilter::default(), paging: ALL };
    let SagaPage { sagas, .. } = read(world, "list sagas", query).await.ok()?;
    let finished = sagas.into_iter().map(|saga| {
        (saga.phase != SagaPhase::Waiting).then(|| StoredSaga {
            id: saga.id.to_string(),
            revision: saga.revision,
            state: saga.state.decode().unwrap(),
            has_timed_out: saga.phase == SagaPhase::TimedOut,
        })
    });
    finished.collect()
}

async fn complete_all(world: &World) -> Option<Vec<Stored>> {
    while let held = lease(world, 100, 500 * MS, 0).await
        && !held.is_empty()
    {
        settle(world, &held, Deed::Complete).await;
    }
    messages(world).await.filter(|messages| messages.iter().all(|message| message.is_completed))
}

async fn compare_rows(world: &World) -> Option<()> {
    let asked = NODES.map(|node| ask(world, node, 1000 * MS, async move |process| process.store.state_hash().await));
    let hashes = join_all(asked).await.into_iter().collect::<Result<Vec<_>, _>>().ok()?;
    story::tell(format_args!("rows: {hashes:x?}"));
    hashes.iter().all(|hash| hash.applied == hashes[0].applied).then(|| {
        assert!(
            hashes.iter().all(|hash| *hash == hashes[0]),
            "the nodes applied the same entries, and their rows differ"
        );
    })
}
