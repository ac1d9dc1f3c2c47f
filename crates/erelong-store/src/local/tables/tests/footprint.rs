//! Rows and work stay in proportion to what is alive.

use erelong_core::rules::Applied;
use erelong_core::{Caller, Command, Count, DeadLetter, Interval, Purge, Request, Selector, Settlement};

use super::{Rig, message};
use crate::local::disk::Space;

fn bytes_in(rig: &mut Rig, wanted: Space) -> usize {
    rig.rows().iter().filter(|((space, _), _)| *space == wanted).map(|(_, value)| value.len()).sum()
}

#[test]
fn a_lease_beside_70_000_future_messages_reads_one_page() {
    let mut rig = Rig::new();
    for batch in 0..70 {
        let later = |index: u64| message(8).after(Interval::from_secs(2_592_000 + batch * 1000 + index));
        rig.send((0..1000).map(later).collect()).unwrap();
    }
    rig.send(vec![message(9).after(Interval::from_secs(2))]).unwrap();
    let mut rig = rig.reopen();
    rig.stamp.now = rig.stamp.now + Interval::from_secs(2);

    assert_eq!(rig.lease(10).messages.len(), 1);
    assert_eq!(rig.tables.source.cached_pages(), 1);
}

#[test]
fn a_message_that_falls_due_alone_rewrites_an_eighth_of_its_page() {
    let mut rig = Rig::new();
    rig.send((1..=64).map(|seconds| message(8).after(Interval::from_secs(seconds))).collect()).unwrap();
    let before = rig.rows();
    rig.stamp.now = rig.stamp.now + Interval::from_secs(1);

    assert_eq!(rig.lease(10).messages.len(), 1);

    let of_pages = Vec::from_iter(rig.rows().into_iter().filter(|((space, _), _)| *space == Space::Pages));
    assert_eq!(of_pages.len(), 9);
    assert_eq!(of_pages.iter().filter(|(key, row)| before[key] != *row).count(), 1);
}

#[test]
fn an_empty_lease_writes_nothing() {
    let mut rig = Rig::new();
    rig.send(vec![message(8).after(Interval::from_secs(60))]).unwrap();
    rig.commit();

    assert!(rig.lease(10).messages.is_empty());
    assert_eq!((rig.tables.source.size(), rig.tables.source.changed_queues().count()), (0, 0));
}

#[test]
fn dead_messages_keep_only_their_own_bodies_and_purging_them_leaves_only_the_queue() {
    let mut rig = Rig::new();
    let keyed = |index: usize| message(256).key(format!("{index:04}").parse().unwrap());
    rig.send((0..1000).map(keyed).collect()).unwrap();
    let mut request = Settlement::default();
    for (index, message) in rig.lease(1000).messages.into_iter().enumerate() {
        match (index % 100, message.token.unwrap()) {
            (0, token) => request.dead_letter.push(DeadLetter { token, error: Some("why".into()) }),
            (_, token) => request.complete.push(token),
        }
    }
    rig.apply(Command::Settle { queue: "q".parse().unwrap(), request }).unwrap();

    rig.stamp.now = rig.stamp.now + Interval::from_secs(24 * 3600);
    rig.upkeep();
    let (entry_bytes, error_bytes) = (5 + 6 + 256, 3);
    assert_eq!(bytes_in(&mut rig, Space::Bodies), 10 * (entry_bytes + error_bytes));

    let request = Purge { all: true, ..Default::default() };
    rig.apply(Command::Purge { queue: "q".parse().unwrap(), request }).unwrap();
    assert!(rig.rows().keys().all(|(space, _)| *space == Space::Records));
}

#[test]
fn purging_one_message_takes_its_bytes_out_of_their_chunk() {
    let mut rig = Rig::new();
    let sent: erelong_core::SendReply = rig.send(vec![message(100); 10]).unwrap().try_into().unwrap();

    let request = Purge { selector: Selector::ids([sent.messages[0].id]), ..Default::default() };
    rig.apply(Command::Purge { queue: "q".parse().unwrap(), request }).unwrap();

    assert_eq!(bytes_in(&mut rig, Space::Bodies), 9 * (5 + 100));
}

#[test]
fn a_purge_of_large_bodies_takes_a_step_for_every_few_mebibytes() {
    let mut rig = Rig::new();
    rig.send(vec![message(1 << 20); 8]).unwrap();
    let purge = Command::Purge { queue: "q".parse().unwrap(), request: Purge { all: true, ..Purge::default() } };
    let purge = Request::new(Caller::Owner, purge, None).unwrap();

    let (mut steps, mut progress) = (1, None);
    let reply = loop {
        match rig.take_step(&purge, progress).unwrap() {
            Applied::Again(next) => (steps, progress) = (steps + 1, Some(next)),
            Applied::Done(reply) => break reply,
            Applied::Leased(_) => unreachable!(),
        }
    };

    assert_eq!((steps, Count::try_from(reply).unwrap().count), (4, 8));
}
