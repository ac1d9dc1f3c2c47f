//! A message is never leased at or after its `expires_at`.

use crate::contract::prelude::*;

fn death(world: &World, id: MessageId) -> Option<Time> {
    let shown = world.show(id);
    assert_eq!((shown.status, shown.last_error.as_deref()), (Dead, Some("expired")));
    shown.finished_at
}

scenarios!(
    fn a_message_can_be_leased_until_the_instant_it_expires(world: &World) {
        let expiry = world.now() + minutes(1);
        let sent = world.send_all(numbered(2).map(|message| message.expires_at(expiry)));
        world.reopen();

        world.advance(almost(minutes(1)));
        assert_eq!(world.lease_one().expires_at, Some(expiry));
        world.advance(TICK);

        assert_eq!(world.lease(10), []);
        assert_eq!(death(world, sent[1]), Some(expiry));
        assert_eq!(world.counts(), counts([(Leased, 1), (Dead, 1)]));
    }

    fn one_that_expires_before_it_is_due_or_sent_is_never_leased(world: &World) {
        let now = world.now();
        let past = world.send(message("past").expires_at(now.saturating_sub(hours(1))));
        let future = world.send(message("future").after(hours(2)).expires_at(now + hours(1)));
        assert_eq!(death(world, past), Some(now));

        world.advance(hours(1));
        assert_eq!(world.counts(), counts([(Dead, 2)]));
        world.advance(hours(1));

        assert_eq!((world.lease(10), death(world, future)), (vec![], Some(now + hours(1))));
    }

    fn a_lease_may_outlast_the_expiry_but_is_the_last(world: &World) {
        let start = world.now();
        let sent = world.send_all(numbered(4).map(|message| message.expires_at(start + secs(1))));
        let leased = world.lease(4);
        let now = world.advance(secs(5));

        world.extend(&leased[0], secs(10)).unwrap();
        world.complete(&leased[0]).unwrap();
        world.fail(&leased[1], "too slow").unwrap();
        world.release(&leased[2]).unwrap();
        world.advance(hours(1));

        assert_eq!(world.status(sent[0]), Completed);
        assert_eq!([1, 2, 3].map(|index| death(world, sent[index])), [now, now, start + secs(30)].map(Some));
        assert_eq!(world.complete(&leased[3]), Err(Code::StaleLease));
    }

    fn messages_expire_behind_a_holder(world: &World) {
        let expiry = world.now() + secs(10);
        world.send(in_group("g"));
        let doomed = world.send_all(vec![in_group("g").expires_at(expiry); 100]);
        let last = world.send(in_group("g"));
        let holder = world.lease_one();

        world.advance(secs(10));

        assert_eq!((world.counts().dead, world.counts().held), (100, 1));
        assert_eq!(death(world, doomed[99]), Some(expiry));
        world.complete(&holder).unwrap();
        assert_eq!(world.drain_one_by_one(), [last]);
    }

    fn a_holder_that_expires_while_it_waits_for_a_retry_frees_its_group(world: &World) {
        let sent = world.send_all([in_group("g").expires_at(world.now() + secs(10)), in_group("g")]);
        world.settle(json!({"fail": [{"token": token(&world.lease_one()), "after": "1h"}]})).unwrap();
        let waiter = world.wait();

        let now = world.advance(secs(10));

        assert_eq!((waiter.message().id, death(world, sent[0])), (sent[1], Some(now)));
    }

    fn a_redrive_clears_the_expiry(world: &World) {
        let id = world.send(message("stale").expires_at(world.now()));

        assert_eq!(world.redrive(json!({"error": "expired"})), Ok(1));

        let leased = world.lease_one();
        assert_eq!((leased.id, leased.expires_at), (id, None));
    }

    fn a_replacement_brings_its_own_expiry_and_a_reschedule_keeps_it(world: &World) {
        let start = world.now();
        let keyed = |life| message("work").key(key("k")).on_conflict(OnConflict::Replace).expires_at(start + life);
        let id = world.send(keyed(secs(1)));

        world.send(keyed(minutes(1)));
        world.advance(secs(1));
        assert_eq!(world.reschedule(id, Visibility::After(hours(1))).unwrap().status, Scheduled);
        world.advance(hours(1));

        assert_eq!(death(world, id), Some(start + minutes(1)));
    }

    fn expired_messages_hide_no_later_one_and_make_room(world: &World) {
        let expiry = world.now() + secs(1);
        world.configure(json!({"max_pending": 3001}));
        world.send_all(numbered(3000).map(|message| message.expires_at(expiry)));
        let kept = world.send(message("kept"));

        world.advance(secs(1));

        let added = world.send(message("added"));
        assert_eq!(ids(&world.lease(2)), [kept, added]);
    }
);
