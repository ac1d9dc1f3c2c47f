//! The rows of sagas: how many a step touches, and that none is left behind.

use erelong_core::tables::Family;
use erelong_core::{
    Actor, Blocked, Caller, Chore, Code, Command, DuePage, Fired, Firing, Interval, KeyHash, Name, PrincipalChange,
    Query, Request, SweepCursor, Time, json, rules,
};
use serde_json::{Value, json};

use super::{Applied, Rig, message, run};

pub(super) const SECOND: Interval = Interval::from_secs(1);

pub(super) fn timeout(payload: &str) -> Value {
    json!({"queue": "q", "after": "1s", "payload": payload})
}

impl Rig {
    pub(super) fn step(&mut self, id: &str, write: Value) -> erelong_core::Result<()> {
        let request = json::parse(write.to_string().as_bytes())?;
        self.apply(Command::WriteSaga { id: id.parse()?, request }).map(drop)
    }

    pub(super) fn apply_as(&mut self, caller: Caller, command: Command) -> erelong_core::Reply {
        self.stamp.seed += 1;
        let request = Request::new(caller, command, None).unwrap();
        let applied = run(rules::apply(&mut self.tables, self.stamp, &request, None));
        self.tables.source.keep();
        if let Ok(Applied::Done(reply)) = applied { reply } else { panic!("{applied:?}") }
    }

    pub(super) fn due(&mut self) -> DuePage {
        let query = Query::Due { cursor: SweepCursor::starting_at(Time::MIN), limit: 1000 };
        run(rules::read(&mut self.tables, self.stamp.now, &Caller::Sweep, &query)).unwrap().try_into().unwrap()
    }

    pub(super) fn expire(&mut self) -> Vec<Firing> {
        let due = self.due().due;
        let creator = due.first().map_or(Actor::OWNER, |job| job.creator);
        Fired::try_from(self.apply_as(Caller::Creator(creator), Command::ExpireSagas(due))).unwrap().outcomes
    }

    /// Runs `chore` for as long as its timeline has something due.
    pub(super) fn work_off(&mut self, family: Family, chore: Chore) {
        while self.tables.source.timeline_start(family).unwrap().is_some_and(|due| due <= self.stamp.now) {
            self.apply(Command::Upkeep(chore)).unwrap();
        }
    }

    /// The family of each row that belongs to sagas.
    pub(super) fn saga_rows(&mut self) -> Vec<u8> {
        let families = self.rows().into_keys().filter(|(_, key)| key[0] == b'R').map(|(_, key)| key[1]);
        families.filter(|family| (16..32).contains(family)).collect()
    }
}

#[test]
fn a_step_does_not_rewrite_the_large_parts_that_it_keeps() {
    let mut rig = Rig::new();
    let large = "x".repeat(500_000);
    rig.step("order", json!({"revision": 0, "state": large, "timeout": timeout(&large)})).unwrap();
    rig.commit();
    rig.step("order", json!({"revision": 1})).unwrap();
    assert!(rig.tables.source.size() < 200, "{} bytes", rig.tables.source.size());
}

#[test]
fn room_that_a_released_saga_cannot_use_goes_to_the_next_in_the_same_commit() {
    let mut rig = Rig::new();
    let (clerk, key) = ("clerk".parse::<Name>().unwrap(), KeyHash::of("key"));
    let change = |change| Command::Principal { name: clerk.clone(), change };
    let grants = json::parse(br#"{"grants": ["saga:*", "send:q"]}"#).unwrap();
    rig.apply(change(PrincipalChange::Put(grants))).unwrap();
    rig.apply(change(PrincipalChange::AddKey(key))).unwrap();
    let cap = json::parse(br#"{"max_pending": 1}"#).unwrap();
    rig.apply(Command::Configure { queue: "q".parse().unwrap(), request: cap }).unwrap();
    rig.send(vec![message(1)]).unwrap();
    for id in ["a", "b"] {
        let request = json::parse(json!({"revision": 0, "timeout": timeout(id)}).to_string().as_bytes()).unwrap();
        rig.apply_as(Caller::Key(key), Command::WriteSaga { id: id.parse().unwrap(), request });
    }
    rig.stamp.now = rig.stamp.now + SECOND;
    assert_eq!(rig.expire(), [Firing::Blocked(Blocked::QueueFull); 2]);
    rig.lease(1);
    rig.work_off(Family::Recheck, Chore::Blocked);

    rig.apply(change(PrincipalChange::Delete)).unwrap();

    for _ in ["a", "b"] {
        assert_eq!(rig.expire(), [Firing::Blocked(Blocked::CreatorForbidden)]);
    }
}

#[test]
fn a_creator_that_regains_its_right_and_is_deleted_before_upkeep_releases_nothing() {
    let (mut rig, key) = (Rig::new(), KeyHash::of("key"));
    let change = |change| Command::Principal { name: "clerk".parse().unwrap(), change };
    let grant = |grants: &[&str]| {
        change(PrincipalChange::Put(json::parse(json!({"grants": grants}).to_string().as_bytes()).unwrap()))
    };
    rig.apply(grant(&["saga:*", "send:q"])).unwrap();
    rig.apply(change(PrincipalChange::AddKey(key))).unwrap();
    let request = json::parse(json!({"revision": 0, "timeout": timeout("late")}).to_string().as_bytes()).unwrap();
    rig.apply_as(Caller::Key(key), Command::WriteSaga { id: "order".parse().unwrap(), request });
    rig.apply(grant(&[])).unwrap();
    rig.work_off(Family::Recheck, Chore::Blocked);
    rig.stamp.now = rig.stamp.now + SECOND;
    assert_eq!(rig.expire(), [Firing::Blocked(Blocked::CreatorForbidden)]);

    rig.apply(grant(&["send:q"])).unwrap();
    rig.apply(change(PrincipalChange::Delete)).unwrap();
    assert!(rig.saga_rows().contains(&(Family::Recheck as u8)));
    rig.apply(Command::Upkeep(Chore::Blocked)).unwrap();

    assert_eq!(rig.saga_rows(), [Family::Saga as u8, Family::Blocked as u8]);
    assert_eq!(run(rules::audit(&mut rig.tables)), Ok(()));
}

#[test]
fn on_a_full_disk_sagas_can_finish_and_expire_but_not_grow() {
    let command = |write: Value| Command::WriteSaga {
        id: "order".parse().unwrap(),
        request: json::parse(write.to_string().as_bytes()).unwrap(),
    };
    for write in
        [json!({"revision": 0}), json!({"revision": 1, "state": 1}), json!({"revision": 1, "timeout": timeout("")})]
    {
        assert!(command(write).new_bytes() > 0);
    }
    assert_eq!(command(json!({"revision": 1, "phase": "completed"})).new_bytes(), 0);

    let mut rig = Rig::new();
    rig.step("order", json!({"revision": 0, "timeout": timeout("late")})).unwrap();
    rig.stamp.now = rig.stamp.now + SECOND;
    assert_eq!(Command::ExpireSagas(rig.due().due).new_bytes(), 0);
}

#[test]
fn whatever_sagas_go_through_they_send_once_and_leave_no_row_behind() {
    for seed in 1..=4_u64 {
        let mut rig = Rig::new();
        let mut state = seed;
        let mut roll = |sides: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % sides
        };
        let cap = json::parse(br#"{"max_pending": 2, "lease": "12h"}"#).unwrap();
        rig.apply(Command::Configure { queue: "q".parse().unwrap(), request: cap }).unwrap();
        let (mut expired, mut leased, mut blocked) = (0, 0, 0);
        let mut sweep = |rig: &mut Rig| {
            let outcomes = rig.expire();
            expired += outcomes.iter().filter(|it| matches!(it, Firing::TimedOut | Firing::Stepped)).count();
            blocked += outcomes.iter().filter(|it| matches!(it, Firing::Blocked(_))).count();
        };
        for turn in 0..1500 {
            if turn % 25 == 0 {
                assert_eq!(run(rules::audit(&mut rig.tables)), Ok(()), "seed {seed}, turn {turn}");
            }
            let id = roll(12).to_string();
            let text = "x".repeat([1, 1000][roll(2) as usize]);
            let mut write = match roll(14) {
                0 => json!({"phase": "completed"}),
                1 => json!({"timeout": null}),
                2 => json!({"state": text}),
                3..=6 => json!({"timeout": {"queue": "q", "after": "1s", "payload": text, "final": roll(3) == 0}}),
                other => {
                    match other {
                        7 | 8 => _ = rig.apply(Command::DeleteSaga { id: id.parse().unwrap() }),
                        9 => leased += rig.lease(1).messages.len(),
                        10 => rig.work_off(Family::Recheck, Chore::Blocked),
                        11 => sweep(&mut rig),
                        _ => rig.stamp.now = rig.stamp.now + SECOND,
                    }
                    continue;
                }
            };
            for revision in 0..1500 {
                write["revision"] = json!(revision);
                if !rig.step(&id, write.clone()).is_err_and(|error| error.code == Code::RevisionConflict) {
                    break;
                }
            }
        }

        rig.stamp.now = rig.stamp.now + SECOND;
        for _ in 0..12 {
            rig.work_off(Family::Recheck, Chore::Blocked);
            sweep(&mut rig);
            leased += rig.lease(2).messages.len();
        }
        assert!(blocked > 10 && expired == leased, "seed {seed}: {blocked} blocked, {expired} expired, {leased} sent");
        let indexes = [Family::Due, Family::Blocked, Family::Waitlist].map(|family| family as u8);
        assert!(!rig.saga_rows().iter().any(|family| indexes.contains(family)), "seed {seed} strands a saga");

        (0..12).for_each(|id| _ = rig.apply(Command::DeleteSaga { id: id.to_string().parse().unwrap() }));
        rig.stamp.now = rig.stamp.now + erelong_core::limits::SAGA_LIFE;
        rig.work_off(Family::SagaRemoval, Chore::FinishedSagas);
        assert_eq!(rig.saga_rows(), [0; 0], "seed {seed}");
    }
}
