//! `check` passes whatever the rules leave, and nothing else.

use std::collections::BTreeMap;

use erelong_core::tables::Family;
use erelong_core::{Command, json};
use fastrand::Rng;

use super::Rig;
use super::replicas::step;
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
    let kind = |space, key: &Slice| match (space, key[0]) {
        (Space::Bodies, tag) => (space, tag, key.len()),
        (_, b'R') => (space, b'R', key[1].into()),
        (_, tag) => (space, tag, 0),
    };
    let of_groups = [Family::Group, Family::GroupLine, Family::GroupTotals].map(|family| family as usize);
    let samples: BTreeMap<_, _> =
        rig.rows().into_iter().map(|((space, key), value)| (kind(space, &key), (space, key, value))).collect();
    let is_audited = |(_, tag, family): &(Space, u8, usize)| *tag != b'R' || of_groups.contains(family);
    assert!(samples.keys().filter(|kind| is_audited(kind)).count() >= 14, "{:?}", samples.keys());

    for (kind, (space, key, value)) in samples.into_iter().filter(|(kind, _)| is_audited(kind)) {
        rig.disk.commit([(space, key.clone(), None)]).unwrap();
        assert!(audit(&rig.disk.snapshot()).is_err(), "lost {kind:?}");
        rig.disk.commit([(space, key.clone(), Some(value.clone()))]).unwrap();

        if key.len() > 1 {
            let stray = Slice::from([&key[..], &[1]].concat());
            rig.disk.commit([(space, stray.clone(), Some(value))]).unwrap();
            assert!(audit(&rig.disk.snapshot()).is_err(), "stray {kind:?}");
            rig.disk.commit([(space, stray, None)]).unwrap();
        }
        assert!(audit(&rig.disk.snapshot()).is_ok());
    }
}
