//! Who may issue each kind of request, written from the manual and not from the engine's own table.

use erelong_core::journal::{Content, ETag, Fence, JournalCommand, JournalQuery};
use erelong_core::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The principals that hold grants on `mail`, `order-1` or `daily`: the queue, saga and schedule of every request here.
pub const PRINCIPALS: &[(&str, &[&str])] = &[
    ("sender", &["send:mail"]),
    ("editor", &["edit:mail"]),
    ("worker", &["lease:mail"]),
    ("reader", &["read:mail"]),
    ("manager", &["manage:mail"]),
    ("stepper", &["saga:order-1"]),
    ("replacer", &["send:m*", "edit:m*"]),
    ("inspector", &["manage:m*", "read:m*"]),
    ("starter", &["saga:order-*", "send:m*"]),
    ("planner", &["schedule:daily", "send:mail"]),
    ("mighty", &["send:*", "edit:*", "lease:*", "read:*", "manage:*", "saga:*", "schedule:*", "metrics"]),
    ("ops", &["admin"]),
    ("idle", &[]),
    ("aside", &["schedule:*", "metrics", "saga:mail", "send:order-1"]),
    (
        "elsewhere",
        &["send:mai", "edit:mail2", "lease:Mail", "read:mail.*", "manage:x*", "saga:order-", "schedule:dail"],
    ),
];

const SEND: &str = "sender replacer starter planner mighty ops owner";
const REPLACE: &str = "replacer mighty ops owner";
const EDIT: &str = "editor replacer mighty ops owner";
const LEASE: &str = "worker mighty ops owner";
const READ: &str = "reader inspector mighty ops owner";
const MANAGE: &str = "manager inspector mighty ops owner";
const INSPECT: &str = "inspector mighty ops owner";
const SEE: &str = "sender editor worker reader manager replacer inspector starter planner mighty ops owner";
const STEP: &str = "stepper starter mighty ops owner";
const START: &str = "starter mighty ops owner";
const PLAN: &str = "planner mighty ops owner";
const SCHEDULE: &str = "planner mighty ops aside owner";
const ADMIN: &str = "ops owner";
const KNOWN: &str = "sender editor worker reader manager stepper replacer inspector starter planner mighty ops idle aside elsewhere owner";

/// Lists requests with the callers who may issue them. It does not compile until every kind of request has a row.
macro_rules! rows {
    ($($kind:pat => [$($request:expr => $allowed:expr),+ $(,)?])*) => {{
        let rows = vec![$($(($request, $allowed, stringify!($kind)),)+)*];
        let checked = rows.into_iter().map(|(request, allowed, listed_under)| {
            assert_eq!(match &request { $($kind => stringify!($kind),)* }, listed_under);
            (request, allowed)
        });
        checked.collect()
    }};
}

pub fn value<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_str(&json.to_string()).unwrap()
}

pub fn mail() -> Name {
    "mail".parse().unwrap()
}

pub fn order() -> SagaId {
    "order-1".parse().unwrap()
}

fn daily() -> Name {
    "daily".parse().unwrap()
}

pub fn put_schedule() -> Command {
    Command::PutSchedule { name: daily(), request: value(json!({"queue": "mail", "payload": 1, "every": "24h"})) }
}

fn target() -> Target {
    Target::Key("k".parse().unwrap())
}

pub fn commands(creator: Actor, fence: Fence) -> Vec<(Command, &'static str)> {
    use {Command as C, JournalCommand as J, PrincipalChange as P};

    let send = |message| C::Send { queue: mail(), request: value(json!({"messages": [{"payload": 1}, message]})) };
    let redrive = |selector| C::Redrive { queue: mail(), request: value(selector) };
    let purge = |selector| C::Purge { queue: mail(), request: value(selector) };
    let principal = |change| C::Principal { name: "subject".parse().unwrap(), change };
    let saga = |write| C::WriteSaga { id: order(), request: value(write) };
    let commit = |operations| C::Commit(value(json!({"operations": operations})));
    let timeout = json!({"queue": "mail", "after": "1h", "payload": 1});
    let due = |creator| Due {
        subject: Subject::Saga(order()),
        revision: 1,
        deadline: Time::from_micros(0),
        creator,
        time_zone: None,
    };
    let (name, content) = (|| "jobs".to_owned(), || Content("entry".into()));
    let step = json!({"saga": {"id": "order-1", "revision": 1, "phase": "waiting"}});
    let plain_send = json!({"send": {"queue": "mail", "payload": 1}});

    rows! {
        C::Send { .. } => [
            send(json!({"payload": 2})) => SEND,
            send(json!({"payload": 2, "key": "k", "on_conflict": "keep"})) => SEND,
            send(json!({"payload": 2, "key": "k", "on_conflict": "replace"})) => REPLACE,
        ]
        C::Ingest { .. } => [
            C::Ingest { queue: mail(), request: SendRequest { messages: Vec::new() }, unfit: Unfit::Refuse } => SEND
        ]
        C::Lease { .. } => [C::Lease { queue: mail(), request: LeaseRequest::default() } => LEASE]
        C::Settle { .. } => [C::Settle { queue: mail(), request: value(json!({"complete": ["token"]})) } => LEASE]
        C::Reschedule { .. } => [
            C::Reschedule { queue: mail(), target: target(), request: value(json!({"after": "1h"})) } => EDIT,
        ]
        C::Cancel { .. } => [C::Cancel { queue: mail(), target: target(), force: true } => EDIT]
        C::Redrive { .. } => [
            redrive(json!({"all": true})) => MANAGE,
            redrive(json!({"error": "a"})) => INSPECT,
            redrive(json!({"header": "a:b"})) => INSPECT,
        ]
        C::Purge { .. } => [
            purge(json!({"all": true})) => MANAGE,
            purge(json!({"error": "a"})) => INSPECT,
            purge(json!({"header": "a:b"})) => INSPECT,
        ]
        C::Configure { .. } => [C::Configure { queue: mail(), request: value(json!({"lease": "1m"})) } => MANAGE]
        C::DeleteQueue { .. } => [C::DeleteQueue { queue: mail() } => MANAGE]
        C::Principal { change: P::Put(_), .. } => [principal(P::Put(value(json!({"grants": ["admin"]})))) => ADMIN]
        C::Principal { change: P::AddKey(_), .. } => [principal(P::AddKey(KeyHash::of("added"))) => ADMIN]
        C::Principal { change: P::RevokeKey(_), .. } => [principal(P::RevokeKey("id".parse().unwrap())) => ADMIN]
        C::Principal { change: P::Delete, .. } => [principal(P::Delete) => ADMIN]
        C::MoveClock(_) => [C::MoveClock(ClockMove::Advance(Interval::from_secs(1))) => ADMIN]
        C::Initialize(_) => [C::Initialize(ClockKind::Manual) => "owner"]
        C::SetAdminKey(_) => [C::SetAdminKey(KeyHash::of("replaced")) => "owner"]
        C::Upkeep(_) => [C::Upkeep(Chore::Receipts) => "upkeep", C::Upkeep(Chore::Blocked) => "upkeep"]
        C::WriteSaga { .. } => [
            saga(json!({"revision": 1, "phase": "waiting", "state": 1})) => STEP,
            saga(json!({"revision": 1, "phase": "waiting", "timeout": timeout})) => START,
        ]
        C::DeleteSaga { .. } => [C::DeleteSaga { id: order() } => STEP]
        C::Commit(_) => [
            commit(json!([{"complete": {"queue": "mail", "token": "token"}}])) => LEASE,
            commit(json!([plain_send])) => SEND,
            commit(json!([{"send": {"queue": "mail", "payload": 1, "key": "k", "on_conflict": "replace"}}])) => REPLACE,
            commit(json!([{"cancel": {"queue": "mail", "key": "k", "if_pending": true}}])) => EDIT,
            commit(json!([step])) => STEP,
            commit(json!([{"saga": {"id": "order-1", "revision": 1, "phase": "waiting", "timeout": timeout}}])) => START,
            commit(json!([plain_send, step])) => START,
        ]
        C::ExpireSagas(_) => [
            C::ExpireSagas(vec![due(creator)]) => "creator",
            C::ExpireSagas(vec![due(creator), due(value(json!(1000)))]) => "",
        ]
        C::PutSchedule { .. } => [put_schedule() => PLAN]
        C::PauseSchedule { .. } => [C::PauseSchedule { name: daily(), request: value(json!({"paused": true})) } => SCHEDULE]
        C::DeleteSchedule { .. } => [C::DeleteSchedule { name: daily() } => SCHEDULE]
        C::SendOccurrences(_) => [
            C::SendOccurrences(vec![due(creator)]) => "creator",
            C::SendOccurrences(vec![due(creator), due(value(json!(1000)))]) => "",
        ]
        C::MendDue(_) => [C::MendDue(Vec::new()) => "sweep"]
        C::Journal(J::BootstrapIdentity) => [C::Journal(J::BootstrapIdentity) => ADMIN]
        C::Journal(J::Create { .. }) => [C::Journal(J::Create { name: "new".into(), properties: [].into() }) => "journal"]
        C::Journal(J::UpdateMetadata { .. }) => [
            C::Journal(J::UpdateMetadata { name: name(), etag: None, changes: value(json!({"a": "b"})) }) => "journal",
        ]
        C::Journal(J::Append { .. }) => [C::Journal(J::Append { name: name(), fence, content: content() }) => "journal"]
        C::Journal(J::Replace { .. }) => [C::Journal(J::Replace { name: name(), fence, content: content() }) => "journal"]
        C::Journal(J::Delete { .. }) => [C::Journal(J::Delete { name: name(), fence }) => "journal"]
    }
}

pub fn queries(fence: Fence, etag: ETag) -> Vec<(Query, &'static str)> {
    use {JournalQuery as J, Query as Q};

    let (paging, name) = (Paging::default, || "jobs".to_owned());
    rows! {
        Q::Message { .. } => [Q::Message { queue: mail(), target: target() } => READ]
        Q::Messages { .. } => [Q::Messages { queue: mail(), selector: Selector::default(), paging: paging() } => READ]
        Q::Queue { .. } => [Q::Queue { queue: mail() } => SEE]
        Q::Queues(_) => [Q::Queues(paging()) => KNOWN]
        Q::Overview { .. } => [Q::Overview { prefix: None, paging: paging() } => KNOWN]
        Q::Forecast { .. } => [Q::Forecast { queue: mail(), horizon: Horizon::default() } => READ]
        Q::Whoami => [Q::Whoami => KNOWN]
        Q::Principal { .. } => [Q::Principal { name: "idle".parse().unwrap() } => ADMIN]
        Q::Principals(_) => [Q::Principals(paging()) => ADMIN]
        Q::Clock => [Q::Clock => KNOWN]
        Q::Authenticate => [Q::Authenticate => KNOWN]
        Q::AuthorizeAdmin => [Q::AuthorizeAdmin => ADMIN]
        Q::AuthorizeMetrics => [Q::AuthorizeMetrics => "mighty ops aside owner"]
        Q::BlockedSchedules(_) => [Q::BlockedSchedules(Blocked::QueueFull) => "owner"]
        Q::BlockedSagas(_) => [Q::BlockedSagas(Blocked::QueueFull) => "owner"]
        Q::HasAdminKey => [Q::HasAdminKey => "owner"]
        Q::Saga { .. } => [Q::Saga { id: order() } => STEP]
        Q::Sagas { .. } => [Q::Sagas { filter: SagaFilter::default(), paging: paging() } => KNOWN]
        Q::Schedule { .. } => [Q::Schedule { name: daily() } => SCHEDULE]
        Q::Schedules(_) => [Q::Schedules(paging()) => KNOWN]
        Q::Due { .. } => [Q::Due { cursor: SweepCursor::starting_at(Time::MIN), limit: 1 } => "sweep"]
        Q::Journal(J::Header { .. }) => [Q::Journal(J::Header { name: name() }) => "journal"]
        Q::Journal(J::Page { .. }) => [Q::Journal(J::Page { name: name(), fence, etag, offset: 0, bytes: 1 }) => "journal"]
        Q::Journal(J::Catalog) => [Q::Journal(J::Catalog) => "journal"]
    }
}
