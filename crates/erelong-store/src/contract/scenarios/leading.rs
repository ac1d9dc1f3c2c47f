//! What a store tells the engine: whether it leads, and when a saga is due.

use std::time::Duration;

use crate::contract::prelude::*;

fn start_saga(world: &World, id: &str, after: Interval) -> Time {
    let write = json!({"revision": 0, "timeout": {"queue": "mail", "after": after, "payload": null}});
    let request = erelong_core::json::parse(write.to_string().as_bytes()).unwrap();
    world.execute::<Saga>(Command::WriteSaga { id: id.parse().unwrap(), request }).unwrap().deadline.unwrap()
}

scenarios!(
    fn a_term_lasts_until_the_store_is_opened_again(world: &World) {
        world.with_journal(|_| {
            let term = || world.on_store(async |store| store.leadership().await).unwrap().expect("the store leads");
            let first = term();
            assert_eq!(term(), first);

            world.reopen();

            assert_ne!(term(), first);
            world.on_store(async |store| store.leadership_changed(Some(first)).await);
        });
    }

    fn the_first_saga_is_due_at_its_deadline_and_wakes_who_waits(world: &World) {
        world.with_journal(|_| {
            let first_due = |wait| world.on_store(async |store| store.first_due(wait).await).unwrap();
            start_saga(world, "erased", secs(1));
            let deadline = start_saga(world, "first", secs(2));
            start_saga(world, "second", secs(3));
            world.execute::<Saga>(Command::DeleteSaga { id: "erased".parse().unwrap() }).unwrap();
            world.advance(almost(secs(2)));
            assert_eq!([Duration::ZERO, Duration::from_millis(5)].map(first_due), [None; 2]);

            let seen = world.at_once(2, |role| match role {
                0 => first_due(Duration::MAX),
                _ => Some(world.advance(TICK)),
            });
            assert_eq!(seen, [Some(deadline); 2]);

            world.advance(secs(5));
            world.reopen();
            assert_eq!(first_due(Duration::ZERO), Some(deadline));
            world.set_clock(deadline.saturating_sub(TICK));
            assert_eq!(first_due(Duration::ZERO), None);
        });
    }
);
