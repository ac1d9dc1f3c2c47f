//! A record of a saga or schedule that cannot be decoded harms no other, and can be got rid of.

use erelong_core::tables::{Family, RecordKey, Tables};
use erelong_core::{Caller, Command, Firing, Paging, Query, Reply, Result, SagaFilter, SagaPage, json, rules};
use serde_json::json;

use super::sagas::{SECOND, timeout};
use super::{Rig, run};

impl Rig {
    fn spoil(&mut self, key: &RecordKey, value: Option<&[u8]>) {
        run(self.tables.set_record(key, value)).unwrap();
        self.tables.source.keep();
    }

    fn ask(&mut self, query: Query) -> Result<Reply> {
        run(rules::read(&mut self.tables, self.stamp.now, &Caller::Owner, &query))
    }
}

#[test]
fn undecodable_entries_are_reported_and_mended_while_the_others_expire() {
    let mut rig = Rig::new();
    for id in ["a", "b", "c"] {
        rig.step(id, json!({"revision": 0, "timeout": timeout(id)})).unwrap();
    }
    rig.stamp.now = rig.stamp.now + SECOND;
    rig.spoil(&RecordKey::timed(Family::Due, rig.stamp.now, b"b"), Some(&[0xFF]));
    rig.spoil(&RecordKey::timed(Family::Due, rig.stamp.now, b"b\xFF"), Some(&[1, 0]));

    let unreadable = rig.due().unreadable;
    assert_eq!(unreadable.iter().map(|key| &key.id[..]).collect::<Vec<_>>(), [&b"b"[..], b"b\xFF"]);
    assert_eq!(rig.expire(), [Firing::TimedOut; 2]);

    rig.apply_as(Caller::Sweep, Command::MendDue(unreadable));
    assert_eq!(rig.expire(), [Firing::TimedOut]);
    assert_eq!(rig.tables.source.timeline_start(Family::Due), Ok(None));
    assert_eq!(rig.lease(10).messages.len(), 3);
}

#[test]
fn an_entry_whose_saga_is_lost_or_damaged_is_swept_only_once() {
    let mut rig = Rig::new();
    for id in ["damaged", "lost", "partly lost", "sound"] {
        rig.step(id, json!({"revision": 0, "timeout": timeout(&id.repeat(200))})).unwrap();
    }
    rig.stamp.now = rig.stamp.now + SECOND;
    rig.spoil(&RecordKey::new(Family::Saga, &[b"\0damaged"]), Some(&[0xFF]));
    rig.spoil(&RecordKey::new(Family::Saga, &[b"\0lost"]), None);
    rig.spoil(&RecordKey::new(Family::Part, &[b"partly lost\0\x01"]), None);

    assert_eq!(rig.expire(), [Firing::Unreadable, Firing::Unchanged, Firing::Unreadable, Firing::TimedOut]);
    assert_eq!(rig.tables.source.timeline_start(Family::Due), Ok(None));
}

#[test]
fn a_damaged_saga_is_listed_at_revision_zero_and_can_be_deleted() {
    let (mut rig, ids) = (Rig::new(), ["damaged", "partly lost", "sound"]);
    for id in ids {
        rig.step(id, json!({"revision": 0, "state": id.repeat(200), "timeout": timeout(&id.repeat(200))})).unwrap();
    }
    rig.spoil(&RecordKey::new(Family::Saga, &[b"\0damaged"]), Some(&[0xFF]));
    rig.spoil(&RecordKey::new(Family::Part, &[b"partly lost\0\0"]), None);

    let list = rig.ask(Query::Sagas { filter: SagaFilter::default(), paging: Paging::default() });
    let sagas = SagaPage::try_from(list.unwrap()).unwrap().sagas;
    assert_eq!(Vec::from_iter(sagas.iter().map(|saga| saga.revision)), [0, 0, 1]);
    assert!(sagas[2].state.as_bytes().starts_with(b"\"sound"));
    assert!(rig.ask(Query::Saga { id: ids[0].parse().unwrap() }).unwrap_err().detail.contains("delete it"));

    for id in ids {
        rig.apply(Command::DeleteSaga { id: id.parse().unwrap() }).unwrap();
    }
    rig.stamp.now = rig.stamp.now + SECOND;
    assert_eq!(rig.expire(), [Firing::Unchanged]);
    assert_eq!(rig.saga_rows(), [0; 0]);
}

#[test]
fn a_damaged_schedule_is_named_and_can_be_put_again() {
    let mut rig = Rig::new();
    rig.spoil(&RecordKey::new(Family::Schedule, &[b"tick"]), Some(&[0xFF]));
    assert!(rig.ask(Query::Schedules(Paging::default())).unwrap_err().detail.starts_with("schedule tick cannot"));

    let request = json::parse(br#"{"queue": "q", "payload": 1, "every": "1m"}"#).unwrap();
    rig.apply(Command::PutSchedule { name: "tick".parse().unwrap(), request }).unwrap();

    assert_eq!(run(rules::audit(&mut rig.tables)), Ok(()));
}
