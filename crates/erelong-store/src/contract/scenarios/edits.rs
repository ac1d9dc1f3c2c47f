//! Rescheduling and cancelling one message, by id or by key.

use crate::contract::prelude::*;

scenarios!(
    fn a_message_moved_later_is_not_leased_at_its_old_time(world: &World) {
        let sent = [world.send(message("ready")), world.send(message("soon").key(key("k")).after(secs(10)))];
        let due = world.advance(secs(1)) + hours(1);

        let moved =
            [world.reschedule(sent[0], Visibility::At(due)), world.reschedule(key("k"), Visibility::After(hours(1)))];

        for (moved, id) in moved.map(Result::unwrap).into_iter().zip(sent) {
            assert_eq!((moved.status, moved.visible_after), (Scheduled, Some(due)));
            assert_eq!(world.show(id), moved);
        }
        world.reopen();
        world.advance(almost(hours(1)));
        assert_eq!(world.lease(9), []);
        world.advance(TICK);
        assert_eq!(ids(&world.lease(9)), sent);
    }

    fn a_message_moved_earlier_is_leased_then_and_not_again(world: &World) {
        let id = world.send(message("later").after(hours(1)));

        world.reschedule(id, Visibility::After(secs(5))).unwrap();
        world.advance(secs(5));
        let leased = world.lease_for(hours(2));

        world.advance(hours(1));
        assert_eq!(world.lease(1), []);
        world.complete(&leased).unwrap();
    }

    fn a_message_moved_away_and_back_is_leased_once(world: &World) {
        let due = world.now() + secs(10);
        let id = world.send(message("work").at(due));

        for time in [due + secs(5), due, due] {
            world.reschedule(id, Visibility::At(time)).unwrap();
        }

        assert_eq!(world.counts(), counts([(Scheduled, 1)]));
        world.advance(secs(20));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
        assert_eq!(ids(&world.lease_all()), [id]);
    }

    fn a_reschedule_keeps_the_attempts(world: &World) {
        let id = world.send(message("work"));
        world.fail(&world.lease_one(), "once").unwrap();

        let moved = world.reschedule(id, Visibility::Immediate).unwrap();

        assert_eq!((moved.status, moved.attempts, moved.visible_after), (Ready, 1, Some(world.now())));
        assert_eq!(world.lease_one().attempts, 2);
    }

    fn only_a_pending_message_is_rescheduled(world: &World) {
        let by_status = world.put_one_of_each();
        let before = world.list(json!({}));

        for status in [Leased, Completed, Dead, Cancelled] {
            assert_eq!(refusal(world.reschedule(by_status[status], Visibility::Immediate)), Code::WrongStatus);
        }

        assert_eq!(world.list(json!({})), before);
    }

    fn a_cancelled_message_is_never_leased(world: &World) {
        let ready = world.send(message("ready"));
        world.send(message("scheduled").key(key("k")).after(secs(10)));
        let now = world.advance(secs(1));

        for cancelled in [world.cancel(ready).unwrap(), world.cancel(key("k")).unwrap()] {
            assert_eq!((cancelled.status, cancelled.finished_at), (Cancelled, Some(now)));
            assert_eq!(world.show(cancelled.id), cancelled);
        }

        world.reopen();
        world.advance(minutes(1));
        assert_eq!(world.lease(9), []);
        assert_eq!(world.counts(), counts([(Cancelled, 2)]));
    }

    fn cancelling_frees_the_key_and_can_be_repeated(world: &World) {
        let id = world.send(message("old").key(key("k")));
        let cancelled = world.cancel(key("k")).unwrap();
        world.advance(secs(1));

        assert_eq!(world.cancel(key("k")), Ok(cancelled.clone()));
        assert_eq!(refusal(world.try_show(key("k"))), Code::NotFound);
        let new = world.send(message("new").key(key("k")));

        assert_eq!(world.cancel(id), Ok(cancelled));
        assert_eq!((world.show(key("k")).id, world.status(new)), (new, Ready));
    }

    fn a_leased_message_is_cancelled_only_by_force(world: &World) {
        let id = world.send(message("work").key(key("k")));
        let leased = world.lease_one();

        assert_eq!(refusal(world.cancel(id)), Code::WrongStatus);
        let cancelled = world.force_cancel(key("k")).unwrap();

        assert_eq!((cancelled.status, cancelled.leased_until), (Cancelled, None));
        assert_eq!(world.complete(&leased), Err(Code::StaleLease));
        world.advance(minutes(1));
        assert_eq!(world.counts(), counts([(Cancelled, 1)]));
        assert_eq!(refusal(world.try_show(key("k"))), Code::NotFound);
    }

    fn not_even_force_cancels_a_completed_or_dead_message(world: &World) {
        for status in [Completed, Dead] {
            let id = world.put(status, message("finished"));

            assert_eq!(refusal(world.cancel(id)), Code::WrongStatus);
            assert_eq!(refusal(world.force_cancel(id)), Code::WrongStatus);
            assert_eq!(world.status(id), status);
        }
    }

    fn a_message_is_not_found_through_another_queue(world: &World) {
        let id = world.send(message("work").key(key("k")));
        world.on("other").send(message("also the first of its queue"));
        let before = world.show(id);

        for queue in [world.on("other"), world.on("missing")] {
            for target in [Target::from(id), key("k").into()] {
                assert_eq!(refusal(queue.try_show(target.clone())), Code::NotFound);
                assert_eq!(refusal(queue.reschedule(target.clone(), Visibility::Immediate)), Code::NotFound);
                assert_eq!(refusal(queue.force_cancel(target)), Code::NotFound);
            }
        }

        assert_eq!(world.show(id), before);
    }
);
