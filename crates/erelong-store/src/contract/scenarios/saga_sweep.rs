//! What the sweep finds, and what its jobs may do.

use Firing::{Postponed, TimedOut, Unchanged};

use crate::contract::prelude::*;

fn names(page: &DuePage) -> Vec<&str> {
    page.due.iter().map(|saga| saga.subject.as_str()).collect()
}

scenarios!(
    fn a_job_changes_nothing_before_the_deadline_or_after_its_work(world: &World) {
        world.with_sweep(|| {
            let started = world.start_saga("order", hours(1));
            let deadline = world.advance(hours(1));
            let job = world.due();
            world.set_clock(deadline.saturating_sub(TICK));
            assert_eq!((world.due(), world.expire(&job)), (vec![], vec![Unchanged]));
            assert_eq!(world.saga("order"), started);

            world.advance(TICK);
            assert_eq!(world.expire(&job), [TimedOut]);
            assert_eq!((world.due(), world.expire(&job)), (vec![], vec![Unchanged]));
            assert_eq!(world.counts().pending, 1);
        });
    }

    fn two_jobs_for_one_saga_send_one_message(world: &World) {
        world.with_sweep(|| {
            world.start_saga("order", secs(1));
            world.advance(secs(1));
            let twice = [world.due(), world.due()].concat();
            let outcomes = world.at_once(4, |_| world.expire(&twice)).concat();
            assert_eq!(outcomes.iter().filter(|&&outcome| outcome != Unchanged).collect::<Vec<_>>(), [&TimedOut]);
            assert_eq!(world.counts().pending, 1);
        });
    }

    fn a_job_whose_saga_has_moved_on_sends_nothing(world: &World) {
        world.with_sweep(|| {
            for id in ["cancelled", "deleted", "recreated", "stepped", "untouched"] {
                world.start_saga(id, secs(1));
            }
            world.advance(secs(1));
            let jobs = world.due();
            world.write_saga("cancelled", json!({"revision": 1, "phase": "cancelled"})).unwrap();
            world.delete_saga("deleted").unwrap();
            world.delete_saga("recreated").unwrap();
            world.start_saga("recreated", hours(1));
            world.write_saga("stepped", json!({"revision": 1, "state": 1})).unwrap();

            assert_eq!(world.expire(&jobs), [Unchanged, Unchanged, Unchanged, Unchanged, TimedOut]);
            assert_eq!(world.lease_one().payload, Some(payload("untouched")));
            assert_eq!(world.due(), [Due { revision: 2, ..jobs[3].clone() }]);
        });
    }

    fn steps_cannot_outrun_a_due_timeout_for_ever(world: &World) {
        world.with_sweep(|| {
            let step = |id, revision| world.write_saga(id, json!({"revision": revision, "state": revision}));
            let ids = ["busy", "extended", "paid"];
            for id in ids {
                world.start_saga(id, secs(1));
                (1..10).for_each(|revision| drop(step(id, revision).unwrap()));
            }
            world.advance(secs(1));
            for id in ids {
                (10..13).for_each(|revision| drop(step(id, revision).unwrap()));
                assert_eq!(refusal(step(id, 13)), Code::RevisionConflict);
            }

            world.write_saga("paid", json!({"revision": 13, "phase": "completed"})).unwrap();
            world.write_saga("extended", json!({"revision": 13, "timeout": world.timeout("later", secs(1))})).unwrap();
            step("extended", 14).unwrap();
            assert_eq!(world.expire(&world.due()), [TimedOut]);
            assert_eq!(world.lease_one().headers["saga-revision"], "13");
        });
    }

    fn rights_are_checked_when_a_job_runs_and_not_when_it_is_made(world: &World) {
        world.with_sweep(|| {
            world.as_principal("shop", &["saga:*", "send:mail"]).start_saga("order", secs(1));
            world.start_saga("later", secs(2));
            world.advance(secs(1));
            let job = world.due();
            world.delete_principal("shop").unwrap();
            assert_eq!(world.expire(&job), [Firing::Blocked(Blocked::CreatorForbidden)]);
            assert_eq!((world.due(), world.expire(&job)), (vec![], vec![Unchanged]));

            world.pass(secs(1));
            assert_eq!(world.lease_one().payload, Some(payload("later")));
        });
    }

    fn a_job_cannot_borrow_another_creators_rights(world: &World) {
        world.with_sweep(|| {
            world.start_saga("admins", secs(1));
            world.as_principal("shop", &["saga:*", "send:mail"]).start_saga("shops", secs(1));
            world.set_grants("shop", &[]).unwrap();
            world.advance(secs(1));
            let [admins, shops] = world.due().try_into().unwrap();

            let expire = Command::ExpireSagas(vec![admins.clone(), shops.clone()]);
            for caller in [Caller::Creator(admins.creator), Caller::Owner, Caller::Sweep, Caller::Upkeep] {
                assert_eq!(refusal(world.execute_as(caller, expire.clone())), Code::Forbidden);
            }
            assert_eq!(world.expire(&[Due { creator: admins.creator, ..shops.clone() }]), [Unchanged]);
            assert_eq!((world.due(), world.queues(10)), (vec![admins, shops], vec![]));
        });
    }

    fn a_key_that_appears_after_the_first_page_waits_for_the_next_sweep(world: &World) {
        world.with_sweep(|| {
            for (id, delay) in [("c", 1), ("a", 2), ("b", 2)] {
                world.start_saga(id, secs(delay));
            }
            let until = world.advance(secs(2));
            let first = world.due_page(SweepCursor::starting_at(Time::MIN), 2);
            assert_eq!((names(&first), first.until), (vec!["c", "a"], until));

            world.start_saga("late", TICK);
            world.advance(hours(1));
            let second = world.due_page(first.next.unwrap(), 2);
            assert_eq!((names(&second), &second.next), (vec!["b"], &None));
            assert_eq!(names(&world.due_page(SweepCursor::starting_at(until), 10)), ["a", "b", "late"]);
        });
    }

    fn large_messages_are_spread_over_several_commits(world: &World) {
        world.with_sweep(|| {
            let large = "x".repeat(limits::PAYLOAD_BYTES_MAX - 2);
            for id in ["a", "b", "c", "d", "e", "f"] {
                world.write_saga(id, json!({"revision": 0, "timeout": world.timeout(&large, secs(1))})).unwrap();
            }
            world.advance(secs(1));
            assert_eq!(world.expire(&world.due()), [TimedOut, TimedOut, TimedOut, TimedOut, Postponed, Postponed]);
            assert_eq!(world.expire(&world.due()), [TimedOut; 2]);
            assert!(world.lease_all().into_iter().map(|sent| sent.payload).eq(vec![Some(payload(&large)); 6]));
        });
    }

    fn a_commit_that_is_taken_back_leaves_the_due_index_as_it_was(world: &World) {
        world.with_sweep(|| {
            world.start_saga("order", secs(2));
            let doomed = json!([
                {"saga": {"id": "order", "revision": 1, "phase": "completed"}},
                {"saga": {"id": "new", "revision": 0, "timeout": world.timeout("new", secs(1))}},
                {"complete": {"queue": "mail", "token": "stale"}},
            ]);
            assert_eq!(refusal(world.commit(doomed)), Code::StaleLease);
            world.advance(days(31));
            assert_eq!(world.expire(&world.due()), [TimedOut]);
            assert_eq!(world.lease_one().payload, Some(payload("order")));
        });
    }
);
