//! A token settles its message until something else takes the message.

use std::collections::HashSet;

use crate::contract::prelude::*;

/// Tries every way of settling, and checks that none does anything.
#[track_caller]
fn assert_stale(world: &World, leased: &Message) {
    let before = world.try_show(leased.id);
    assert_eq!(world.complete(leased), Err(Code::StaleLease));
    assert_stale_but_for_completing(world, leased);
    assert_eq!(world.try_show(leased.id), before);
}

#[track_caller]
fn assert_stale_but_for_completing(world: &World, leased: &Message) {
    assert_eq!(world.fail(leased, "too late"), Err(Code::StaleLease));
    assert_eq!(world.extend(leased, hours(1)), Err(Code::StaleLease));
    assert_eq!(world.release(leased), Err(Code::StaleLease));
    assert_eq!(world.dead_letter(leased, "too late"), Err(Code::StaleLease));
}

/// Sends a message, leases it and lets the lease lapse.
fn lapsed(world: &World) -> Message {
    world.send(message("slow").key(key("k")));
    let leased = world.lease_for(secs(10));
    world.advance(secs(10));
    leased
}

scenarios!(
    fn a_late_worker_cannot_settle_a_message_leased_again(world: &World) {
        let late = lapsed(world);

        let current = world.lease_one();

        assert_eq!((current.id, current.attempts), (late.id, 2));
        assert_stale(world, &late);
        world.complete(&current).unwrap();
        assert_stale(world, &late);
    }

    fn a_late_worker_may_settle_a_message_that_nobody_else_took(world: &World) {
        let sent = world.send_all(numbered(5));
        let late = world.lease(5);
        let now = world.advance(hours(1));
        world.reopen();

        world.complete(&late[0]).unwrap();
        world.fail(&late[1], "slow").unwrap();
        world.extend(&late[2], minutes(1)).unwrap();
        world.release(&late[3]).unwrap();
        world.dead_letter(&late[4], "slow").unwrap();

        let shown: Vec<_> = world.list(json!({})).iter().map(|message| (message.status, message.attempts)).collect();
        assert_eq!(shown, [(Completed, 1), (Scheduled, 1), (Leased, 1), (Ready, 0), (Dead, 1)]);
        assert_eq!(world.show(sent[2]).leased_until, Some(now + minutes(1)));
        assert_eq!(ids(&world.lease(5)), [sent[3]]);
    }

    fn a_reschedule_makes_a_lapsed_token_stale(world: &World) {
        let late = lapsed(world);

        world.reschedule(late.id, Visibility::Immediate).unwrap();

        assert_stale(world, &late);
    }

    fn a_replacement_makes_a_lapsed_token_stale(world: &World) {
        let late = lapsed(world);

        assert_eq!(world.send(message("new").key(key("k")).on_conflict(OnConflict::Replace)), late.id);

        assert_stale(world, &late);
    }

    fn a_cancellation_makes_a_lapsed_token_stale(world: &World) {
        let late = lapsed(world);

        world.cancel(late.id).unwrap();

        assert_stale(world, &late);
    }

    fn a_purge_makes_a_lapsed_token_stale(world: &World) {
        let late = lapsed(world);

        assert_eq!(world.purge(json!({"all": true})), Ok(1));

        assert_stale(world, &late);
    }

    fn a_token_stays_stale_when_its_dead_message_is_redriven(world: &World) {
        world.configure(json!({"max_attempts": 1}));
        let late = lapsed(world);
        assert_stale(world, &late);

        world.redrive(json!({"all": true})).unwrap();
        assert_stale(world, &late);

        assert_eq!(world.lease_one().attempts, late.attempts);
        assert_stale(world, &late);
    }

    fn failing_releasing_and_giving_up_each_use_up_a_token(world: &World) {
        world.send_all(numbered(3));
        let leased = world.lease(3);

        world.fail(&leased[0], "once").unwrap();
        world.release(&leased[1]).unwrap();
        world.dead_letter(&leased[2], "once").unwrap();

        leased.iter().for_each(|leased| assert_stale(world, leased));
        // The same message, instant and attempt must still give another token.
        assert_eq!(world.lease_one().id, leased[1].id);
        assert_stale(world, &leased[1]);
    }

    fn only_a_repeated_completion_is_not_stale_on_a_completed_message(world: &World) {
        let id = world.send(message("work"));
        let leased = world.lease_one();
        world.complete(&leased).unwrap();
        let done = world.show(id);
        world.advance(minutes(5));
        world.reopen();

        assert_eq!(world.complete(&leased), Ok(()));
        assert_stale_but_for_completing(world, &leased);

        assert_eq!(world.show(id), done);
        assert_eq!(world.counts(), counts([(Completed, 1)]));
    }

    fn a_settlement_applies_its_lists_in_order(world: &World) {
        let sent = world.send_all(numbered(2));
        let [first, second] = [(); 2].map(|()| token(&world.lease_one()));

        let stale = world.settle(json!({
            "dead_letter": [{"token": second}],
            "extend": [{"token": second, "lease": "1h"}],
            "fail": [{"token": first}],
            "complete": [first, first],
        }));

        assert_eq!(stale, Ok(vec![first]));
        assert_eq!([world.status(sent[0]), world.status(sent[1])], [Completed, Dead]);
    }

    fn text_that_was_never_issued_is_stale_and_the_rest_is_applied(world: &World) {
        let never_issued = ["", "nonsense", "AAAAAAAAAAAAAAAAAAAA", "____________________", "é\n\0"];
        let stale = never_issued.map(|text| text.parse::<Token>().unwrap()).to_vec();
        assert_eq!(world.settle(json!({"complete": never_issued})), Ok(stale.clone()));
        assert_eq!(refusal(world.info()), Code::NotFound);

        let id = world.send(message("work"));
        let tokens = [stale.clone(), vec![token(&world.lease_one())]].concat();

        assert_eq!(world.settle(json!({"complete": tokens})), Ok(stale));
        assert_eq!(world.status(id), Completed);
    }

    fn a_token_with_any_character_changed_is_stale(world: &World) {
        world.send_all(numbered(64));
        let text = token(&world.lease(64)[0]).to_string();

        for (index, original) in text.char_indices() {
            let others = ('A'..='Z').chain('a'..='z').chain('0'..='9').filter(|other| *other != original);
            let altered: Vec<_> =
                others.map(|other| format!("{}{other}{}", &text[..index], &text[index + 1..])).collect();
            assert_eq!(world.settle(json!({"complete": altered})).unwrap().len(), altered.len());
        }

        assert_eq!(world.counts(), counts([(Leased, 64)]));
    }

    fn a_token_settles_nothing_in_another_queue(world: &World) {
        let other = world.on("other");
        let [ours, theirs] = [world, &other].map(|queue| {
            queue.send(message("work"));
            queue.lease_one()
        });

        assert_stale(&other, &ours);

        assert_eq!((world.status(ours.id), other.status(theirs.id)), (Leased, Leased));
    }

    fn a_token_is_not_issued_again_by_a_like_store(world: &World) {
        let twin = world.another();
        twin.set_clock(world.now());

        let [ours, theirs] = [world, &twin].map(|store| {
            store.send(message("work"));
            token(&store.lease_one())
        });

        assert_ne!(ours, theirs);
    }

    fn ids_tokens_and_cursors_are_distinct_and_safe_in_a_url(world: &World) {
        world.send_all(numbered(200));
        let leased = world.lease(200);
        let cursor = world.page(&Selector::default(), Paging::default()).unwrap().next;

        let texts = leased.iter().flat_map(|leased| [leased.id.to_string(), token(leased).to_string()]);
        let texts: HashSet<_> = texts.chain(cursor).collect();

        assert_eq!(texts.len(), 401);
        for text in texts {
            assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)), "{text}");
        }
    }
);
