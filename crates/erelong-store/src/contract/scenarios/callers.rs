//! Every request needs a key that the store knows.

use crate::contract::prelude::*;

scenarios!(
    fn an_unknown_key_reads_and_changes_nothing(world: &World) {
        let id = world.under("once").send(message("secret"));
        let leased = world.lease_one();
        let (before, now) = (world.info(), world.now());
        world.reopen();

        for stranger in [world.as_holder_of("a-wrong-key"), world.as_holder_of("a-wrong-key").on("missing")] {
            let codes = [
                refusal(stranger.try_send([message("new")])),
                refusal(stranger.under("once").try_send([message("secret")])),
                refusal(stranger.try_lease(json!({"wait": "60s"}))),
                refusal(stranger.complete(&leased).map_err(|code| code.because("refused"))),
                refusal(stranger.try_show(id)),
                refusal(stranger.pages(&Selector::default(), 10)),
                refusal(stranger.reschedule(id, Visibility::Immediate)),
                refusal(stranger.force_cancel(id)),
                refusal(stranger.redrive(json!({"all": true}))),
                refusal(stranger.purge(json!({"all": true}))),
                refusal(stranger.try_configure(json!({"max_attempts": 1}))),
                refusal(stranger.info()),
                refusal(stranger.delete_queue()),
                refusal(stranger.read::<Reply>(Query::Queues(Paging::default()))),
                refusal(stranger.read::<Reply>(Query::Clock)),
                refusal(stranger.execute::<Reply>(Command::MoveClock(ClockMove::Advance(TICK)))),
            ];
            assert_eq!(codes, [Code::Unauthenticated; 16]);
        }

        assert_eq!((world.queues(10), world.now()), (vec![before.unwrap()], now));
    }
);
