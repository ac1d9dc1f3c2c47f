//! Leases that get to due messages before upkeep does, which on the manual clock never happens.

use erelong_core::{Command, Interval, MessageId, SendReply};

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
