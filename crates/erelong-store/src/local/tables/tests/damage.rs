//! A row that cannot be decoded is reported and harms no other. That of a saga or schedule can be got rid of.

use bytes::Bytes;
use erelong_core::tables::{Family, ReadTables, RecordKey, Tables};
use erelong_core::{
    Blocked, Caller, Chore, Code, Command, Firing, Paging, Query, Request, SagaFilter, SagaPage, json, rules,
};
use serde_json::json;

use super::sagas::{SECOND, timeout};
use super::{Rig, message, run};
use crate::local::format::keys;

impl Rig {
    fn spoil(&mut self, key: &RecordKey, value: Option<&[u8]>) {
        run(self.tables.set_record(key, value)).unwrap();
        self.tables.source.keep();
    }

    /// The first record of `family`.
    fn first_of(&mut self, family: Family) -> (RecordKey, Bytes) {
        let (from, before) = (RecordKey::new(family, &[]), RecordKey::new(family, &[&[0xFF; 9]]));
        run(self.tables.records(&from..&before, 1)).unwrap().remove(0)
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

#[test]
fn a_list_that_meets_a_damaged_id_says_so() {
    let mut rig = Rig::new();
    rig.spoil(&RecordKey::new(Family::Saga, &[b"\0not UTF-8 \xC0"]), Some(&[]));
    rig.spoil(&RecordKey::new(Family::Schedule, &[b"not a name"]), Some(&[]));

    let sagas = Query::Sagas { filter: SagaFilter::default(), paging: Paging::default() };
    for list in [sagas, Query::Schedules(Paging::default())] {
        assert_eq!(rig.ask(list), Err(Code::Unavailable.because("a stored id cannot be read; restore a backup")));
    }
}

#[test]
fn a_repeat_whose_receipt_is_damaged_is_not_applied_again() {
    let mut rig = Rig::new();
    rig.send(vec![message(1)]).unwrap();
    let purge = Command::Purge { queue: "q".parse().unwrap(), request: json::parse(br#"{"all": true}"#).unwrap() };
    let purge = Request::new(Caller::Owner, purge, Some(&"once".parse().unwrap())).unwrap();
    rig.finish(&purge, None).unwrap();
    rig.send(vec![message(1)]).unwrap();
    let (key, receipt) = rig.first_of(Family::Receipt);

    // It ends with the reply's JSON.
    let cut = &receipt[..receipt.len() - 1];
    for (damaged, code) in [(&[cut, b"?"].concat()[..], Code::UnknownOutcome), (cut, Code::Unavailable)] {
        rig.spoil(&key, Some(damaged));
        assert_eq!(rig.finish(&purge, None).unwrap_err().code, code);
    }
    assert_eq!(rig.lease(10).messages.len(), 1);
}

#[test]
fn lost_and_unreadable_entries_of_the_blocked_index_hold_up_neither_other_sagas_nor_upkeep() {
    let mut rig = Rig::new();
    let cap = |json: &[u8]| Command::Configure { queue: "q".parse().unwrap(), request: json::parse(json).unwrap() };
    rig.apply(cap(br#"{"max_pending": 1}"#)).unwrap();
    rig.send(vec![message(1)]).unwrap();
    for id in ["lost", "sound"] {
        rig.step(id, json!({"revision": 0, "timeout": timeout(id)})).unwrap();
    }
    rig.stamp.now = rig.stamp.now + SECOND;
    assert_eq!(rig.expire(), [Firing::Blocked(Blocked::QueueFull); 2]);
    let (lost, entry) = rig.first_of(Family::Blocked);
    rig.spoil(&lost, None);
    rig.spoil(&RecordKey::new(Family::Blocked, &[lost.parts(), b"\xC0"]), Some(&entry));
    rig.spoil(&RecordKey::timed(Family::Recheck, rig.stamp.now, b"no cause"), Some(&[]));

    rig.apply(cap(br#"{"max_pending": 3}"#)).unwrap();
    (0..2).for_each(|_| drop(rig.apply(Command::Upkeep(Chore::Blocked)).unwrap()));

    assert_eq!(rig.tables.source.timeline_start(Family::Recheck), Ok(None));
    assert_eq!(rig.expire(), [Firing::TimedOut]);
    assert!(!rig.saga_rows().contains(&(Family::Blocked as u8)));
    rig.send(vec![message(1)]).expect("no room is kept for the saga whose entry was lost");
}

#[test]
fn tables_that_fail_in_the_middle_of_a_commit_blame_no_operation_and_keep_none() {
    let mut rig = Rig::new();
    rig.send(vec![message(1)]).unwrap();
    rig.commit();
    let page = keys::page(1, 0);
    rig.disk.commit([(page.space, page.key, Some([0xFF].into()))]).unwrap();
    let mut rig = rig.reopen();
    let before = rig.rows();

    let operations =
        br#"{"operations": [{"saga": {"id": "a", "revision": 0}}, {"send": {"queue": "q", "payload": 1}}]}"#;
    let commit = Request::new(Caller::Owner, Command::Commit(json::parse(operations).unwrap()), None).unwrap();
    let error = run(rules::apply(&mut rig.tables, rig.stamp, &commit, None)).unwrap_err();

    let failure = rig.tables.failure.take().expect("the store is told to stop");
    assert_eq!(error, Code::Unavailable.because(format!("the store cannot read its files: {failure}")));
    assert!(rig.tables.source.is_changed_by_command());
    rig.tables.source.take_back();
    assert_eq!(rig.rows(), before);
}
