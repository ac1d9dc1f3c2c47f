//! Leases that get to due messages before upkeep does, which on the manual clock never happens.

use erelong_core::rules::Applied;
use erelong_core::{Caller, Command, Interval, LeaseRequest, Leased, MessageId, Request, SendReply};

use super::{Rig, message};

fn ids(rig: &mut Rig, max: u32) -> Vec<MessageId> {
    rig.lease(max).messages.iter().map(|message| message.id).collect()
}

#[test]
fn due_messages_are_leased_in_creation_order_however_many_pages_are_overdue() {
    for max in [1, 7, 1000] {
        let (mut rig, mut rng, mut due) = (Rig::new(), fastrand::Rng::with_seed(max.into()), Vec::new());
        for _ in 0..20 {
            let delays: Vec<_> = (0..1000).map(|_| rng.u64(1..=2000)).collect();
            let messages = delays.iter().map(|&seconds| message(1).after(Interval::from_secs(seconds)));
            let sent: SendReply = rig.send(messages.collect()).unwrap().try_into().unwrap();
            due.extend(sent.messages.iter().zip(delays).filter(|(_, seconds)| *seconds <= 20).map(|(sent, _)| sent.id));
        }
        rig.stamp.now = rig.stamp.now + Interval::from_secs(20);

        for expected in due.chunks(max as usize) {
            assert_eq!(ids(&mut rig, max), expected);
        }
        assert_eq!(ids(&mut rig, max), []);
    }
}

#[test]
fn a_lease_that_ran_out_is_taken_over_unless_it_was_the_last() {
    let mut rig = Rig::new();
    let request = erelong_core::json::parse(br#"{"max_attempts": 2, "lease": "1s"}"#).unwrap();
    rig.apply(Command::Configure { queue: "q".parse().unwrap(), request }).unwrap();
    let sent: SendReply = rig.send(vec![message(1); 2]).unwrap().try_into().unwrap();

    for expected in [0, 0, 1] {
        assert_eq!(ids(&mut rig, 1), [sent.messages[expected].id]);
        rig.stamp.now = rig.stamp.now + Interval::from_secs(1);
    }
}

#[test]
fn a_lease_of_several_steps_lets_no_message_pass_one_of_its_group_that_fell_due_meanwhile() {
    let mut rig = Rig::new();
    let start = rig.stamp.now;
    let at = |seconds| start + Interval::from_secs(seconds);
    let grouped = || message(1).group("g".parse().unwrap());
    // These only keep upkeep busy, at each of the lease's steps.
    for seconds in [1, 2] {
        for _ in 0..20 {
            rig.send(vec![message(1).at(at(10)).expires_at(at(seconds)); 1000]).unwrap();
        }
    }
    let first = SendReply::try_from(rig.send(vec![grouped().at(at(3))]).unwrap()).unwrap().messages[0].id;

    rig.stamp.now = at(1);
    let lease = Command::Lease { queue: "q".parse().unwrap(), request: LeaseRequest::default() };
    let lease = Request::new(Caller::Owner, lease, None).unwrap();
    let Ok(Applied::Again(progress)) = rig.take_step(&lease, None) else { panic!("one step was enough") };
    rig.stamp.now = at(3);
    rig.send(vec![grouped()]).unwrap();

    let leased = Leased::try_from(rig.finish(&lease, Some(progress)).unwrap()).unwrap();
    assert_eq!(leased.messages[0].id, first);
}
