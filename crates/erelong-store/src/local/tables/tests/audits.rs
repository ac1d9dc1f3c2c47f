//! `check` passes whatever the rules leave, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use erelong_core::journal::{Content, Header, JournalCommand};
use erelong_core::tables::Family;
use erelong_core::{Caller, Command, Interval, KeyHash, json};
use fastrand::Rng;
use serde_json::json;

use super::replicas::step;
use super::{Rig, message};
use crate::local::check::audit;
use crate::local::disk::{Slice, Space};

/// A store after random commands, which was audited on the way.
fn lived_in(seed: u64, steps: usize) -> Rig {
    let (mut rig, mut rng, mut tokens) = (Rig::new(), Rng::with_seed(seed), Vec::new());
    let request = json::parse(br#"{"keep_finished": "1m", "max_attempts": 2}"#).unwrap();
    rig.apply(Command::Configure { queue: "q".parse().unwrap(), request }).unwrap();
    for index in 1..=steps {
        step(&mut rig, &mut rng, &mut tokens);
        if index % 20 == 0 {
            let rows = rig.rows().len() as u64;
            assert_eq!(audit(&rig.disk.snapshot()).map(|found| found.rows), Ok(rows), "seed {seed}, step {index}");
        }
    }
    rig
}

#[test]
fn rows_that_the_rules_left_agree() {
    (0..3).for_each(|seed| drop(lived_in(seed, 160)));
}

#[test]
fn a_lost_or_stray_row_of_any_kind_is_found() {
    let mut rig = lived_in(0, 60);
    rig.send(vec![message(8).group("long".parse().unwrap()); 100]).unwrap();
    let kind = |space, key: &Slice| match (space, key[0]) {
        (Space::Bodies | Space::Pages, tag) => (space, tag, key.len()),
        (_, b'R') => (space, b'R', key[1].into()),
        (_, tag) => (space, tag, 0),
    };
    let of_groups = [Family::Group, Family::GroupLine, Family::GroupTotals].map(|family| family as usize);
    let samples: BTreeMap<_, _> =
        rig.rows().into_iter().map(|((space, key), value)| (kind(space, &key), (space, key, value))).collect();
    let is_audited = |(_, tag, family): &(Space, u8, usize)| *tag != b'R' || of_groups.contains(family);
    assert!(samples.keys().filter(|kind| is_audited(kind)).count() >= 15, "{:?}", samples.keys());

    for (kind, (space, key, value)) in samples.into_iter().filter(|(kind, _)| is_audited(kind)) {
        assert!(is_noticed(&mut rig, space, &key, None), "lost {kind:?}");
        assert!(key.len() == 1 || is_noticed(&mut rig, space, &beside(&key), Some(value)), "stray {kind:?}");
    }
}

#[test]
fn a_lost_or_stray_record_of_a_saga_a_principal_or_a_journal_is_found() {
    let mut rig = Rig::new();
    let request = json::parse(br#"{"max_pending": 1}"#).unwrap();
    rig.apply(Command::Configure { queue: "q".parse().unwrap(), request }).unwrap();
    for (id, after) in [("timed out", "1s"), ("blocked", "2s"), ("waiting", "1h")] {
        let timeout = json!({"queue": "q", "after": after, "payload": "x".repeat(1000)});
        rig.step(id, json!({"revision": 0, "state": "y".repeat(1000), "timeout": timeout})).unwrap();
    }
    rig.stamp.now = rig.stamp.now + Interval::from_secs(2);
    rig.expire();
    rig.apply(Command::SetAdminKey(KeyHash::of("key"))).unwrap();
    rig.apply(Command::Journal(JournalCommand::BootstrapIdentity)).unwrap();
    let create = JournalCommand::Create { name: "j".into(), properties: Default::default() };
    let Header { name, fence, .. } = rig.apply_as(Caller::Journal, Command::Journal(create)).try_into().unwrap();
    let append = JournalCommand::Append { name, fence, content: Content(vec![7; 1500].into()) };
    rig.apply_as(Caller::Journal, Command::Journal(append));

    let is_audited = |key: &Slice| key[0] == b'R' && ![Family::Store as u8, Family::Removed as u8].contains(&key[1]);
    let records = Vec::from_iter(rig.rows().into_iter().filter(|((_, key), _)| is_audited(key)));
    let families = BTreeSet::from_iter(records.iter().map(|((_, key), _)| key[1]));
    assert_eq!(Vec::from_iter(families), [2, 5, 6, 7, 16, 17, 18, 19, 20, 22, 32, 33, 34, 35]);
    for ((space, key), value) in records {
        assert!(is_noticed(&mut rig, space, &key, None), "lost {key:?}");
        // Nothing reads beside the only record of a family, and a saga that is listed twice is removed once.
        let is_harmless = key.len() == 2 || key[1] == Family::SagaRemoval as u8;
        assert!(is_harmless || is_noticed(&mut rig, space, &beside(&key), Some(value)), "stray {key:?}");
    }
}

fn beside(key: &Slice) -> Slice {
    [&key[..], &[1]].concat().into()
}

/// Whether the audit fails with one row changed, which is then put back.
fn is_noticed(rig: &mut Rig, space: Space, key: &Slice, value: Option<Slice>) -> bool {
    assert_eq!(audit(&rig.disk.snapshot()).err(), None);
    let old = rig.disk.snapshot().get(space, key).unwrap();
    rig.disk.commit([(space, key.clone(), value)]).unwrap();
    let is_noticed = audit(&rig.disk.snapshot()).is_err();
    rig.disk.commit([(space, key.clone(), old)]).unwrap();
    is_noticed
}
