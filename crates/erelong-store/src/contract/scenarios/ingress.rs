//! Messages from a transport are stored once, and those that cannot be accepted are kept dead.

use crate::contract::prelude::*;

fn arrival(id: &str, text: &str) -> NewMessage {
    message(text).key(key(&format!("erelong:ingress:orders:{id}"))).on_conflict(OnConflict::Keep)
}

fn ingest(world: &World, unfit: Unfit, messages: impl IntoIterator<Item = NewMessage>) -> Result<Vec<Sent>> {
    let request = SendRequest { messages: messages.into_iter().collect() };
    world.execute::<SendReply>(Command::Ingest { queue: world.queue(), request, unfit }).map(|reply| reply.messages)
}

/// Only a pump beside the store sends these commands. What a network client must show is that it cannot.
fn is_out_of_reach(world: &World) -> bool {
    if world.is_over_a_network() {
        assert_eq!(ingest(world, burying(), [arrival("a", "text")]).unwrap_err().code, Code::Forbidden);
    }
    world.is_over_a_network()
}

fn burying() -> Unfit {
    Unfit::Bury(Vec::new())
}

scenarios!(
    fn of_a_batch_of_two_with_one_unacceptable_one_is_stored_and_one_is_dead(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        let batch = [arrival("a", "good").after(hours(1)), arrival("b", "bad")];
        let unfit = Unfit::Bury(vec![(1, "no such delay".into())]);
        let first = ingest(world, unfit.clone(), batch.clone()).unwrap();
        world.reopen();
        let again = ingest(world, unfit, batch).unwrap();

        assert!(
            again.iter().zip(&first).all(|(again, first)| again.id == first.id && again.outcome == Outcome::Duplicate)
        );
        assert_eq!(world.counts(), counts([(Scheduled, 1), (Dead, 1)]));
        assert_eq!(world.show(first[1].id).last_error.as_deref(), Some("no such delay"));
        assert_eq!(world.redrive(json!({"all": true})), Ok(1));
    }

    fn a_known_id_with_another_body_is_dead_once_however_often_it_comes(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        let batch = [arrival("a", "first"), arrival("a", "second"), arrival("a", "second"), arrival("a", "first")];
        let sent = ingest(world, burying(), batch).unwrap();
        world.reopen();
        let again = ingest(world, burying(), [arrival("a", "second")]).unwrap();

        assert_eq!([sent[2].id, again[0].id, sent[3].id], [sent[1].id, sent[1].id, sent[0].id]);
        assert_eq!(world.counts(), counts([(Ready, 1), (Dead, 1)]));
        let dead = world.show(sent[1].id);
        assert_eq!((dead.status, dead.payload), (Dead, Some(payload("second"))));
        assert!(dead.last_error.unwrap().contains("another body"));
        assert_eq!(world.show(key("erelong:ingress:orders:a")).payload, Some(payload("first")));
    }

    fn a_delay_past_the_last_instant_is_dead_and_spares_its_batch(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        let sent = ingest(world, burying(), [arrival("a", "far").after(Interval::MAX), arrival("b", "near")]).unwrap();

        assert!(world.show(sent[0].id).last_error.unwrap().contains("9998"));
        assert_eq!(world.counts(), counts([(Ready, 1), (Dead, 1)]));
    }

    fn a_sender_that_can_be_told_is_refused_instead(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        ingest(world, Unfit::Refuse, [arrival("a", "first")]).unwrap();

        assert_eq!(refusal(ingest(world, Unfit::Refuse, [arrival("a", "second")])), Code::KeyConflict);
        assert_eq!(
            refusal(ingest(world, Unfit::Refuse, [arrival("b", "").after(Interval::MAX)])),
            Code::InvalidRequest
        );
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn a_full_queue_takes_a_redelivery_but_nothing_new(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        world.configure(json!({"max_pending": 1}));
        ingest(world, burying(), [arrival("a", "first")]).unwrap();

        assert_eq!(ingest(world, burying(), [arrival("a", "first")]).unwrap()[0].outcome, Outcome::Duplicate);
        assert_eq!(refusal(ingest(world, burying(), [arrival("b", "second")])), Code::QueueFull);
    }

    fn json_keeps_the_white_space_around_it(world: &World) {
        if is_out_of_reach(world) {
            return;
        }
        let body = Payload::verbatim("\t{\"a\": 1}\r\n");
        let sent = ingest(world, burying(), [NewMessage::new(body.clone()).on_conflict(OnConflict::Keep)]).unwrap();
        world.reopen();

        assert!(body.is_json());
        assert_eq!(world.show(sent[0].id).payload, Some(body));
    }
);
