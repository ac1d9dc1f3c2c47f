//! Every kind of command and query, tried as every kind of caller.

mod table;

use std::fmt::Debug;

use erelong_core::journal::{Found, Header, JournalCommand, JournalQuery};
use erelong_core::*;
use erelong_store::{Clock, LocalStore, Store};
use serde_json::json;
use tempfile::TempDir;

use self::table::{PRINCIPALS, mail, order, value};
use crate::direct::{execute, open, principal, set_grants};

/// A store with a caller of each kind.
struct Cast {
    store: LocalStore,
    callers: Vec<(&'static str, Caller)>,
    /// The number of `ops`: not even an admin's saga lends its job any other right.
    creator: Actor,
    journal: Header,
    _directory: TempDir,
}

impl Cast {
    async fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let store = open(directory.path(), Clock::Manual).unwrap();
        let mut callers = Vec::new();
        for &(name, grants) in PRINCIPALS {
            callers.push((name, Caller::Key(principal(&store, name, grants).await)));
        }
        let deleted = Caller::Key(principal(&store, "deleted", &["admin"]).await);
        let delete = Command::Principal { name: "deleted".parse().unwrap(), change: PrincipalChange::Delete };
        execute(&store, delete).await.unwrap();

        let creator = number_of(&store, callers.iter().find(|(name, _)| *name == "ops").unwrap().1).await;
        callers.extend([("unknown", Caller::with_key("unknown")), ("deleted", deleted)]);
        let engine = [Caller::Owner, Caller::Upkeep, Caller::Journal, Caller::Sweep, Caller::Creator(creator)];
        callers.extend(engine.map(|caller| match caller {
            Caller::Key(_) => unreachable!("keys are listed above"),
            Caller::Owner => ("owner", caller),
            Caller::Upkeep => ("upkeep", caller),
            Caller::Journal => ("journal", caller),
            Caller::Sweep => ("sweep", caller),
            Caller::Creator(_) => ("creator", caller),
        }));

        execute(&store, Command::Journal(JournalCommand::BootstrapIdentity)).await.unwrap();
        let create = Command::Journal(JournalCommand::Create { name: "jobs".into(), properties: [].into() });
        store.execute(Request::new(Caller::Journal, create, None).unwrap()).await.unwrap();
        let header = store.read(Caller::Journal, Query::Journal(JournalQuery::Header { name: "jobs".into() })).await;
        let journal = Found::try_from(header.unwrap()).unwrap().0.unwrap();
        Self { store, callers, creator, journal, _directory: directory }
    }

    /// Puts back what the table's requests act on.
    async fn furnish(&self) {
        let message = json!({"payload": 0, "key": "k", "on_conflict": "replace"});
        _ = execute(&self.store, Command::DeleteSaga { id: order() }).await;
        for command in [
            Command::Send { queue: mail(), request: value(json!({"messages": [message]})) },
            Command::WriteSaga { id: order(), request: value(json!({"revision": 0, "phase": "waiting"})) },
            table::put_schedule(),
            set_grants("subject", &[]),
        ] {
            execute(&self.store, command).await.unwrap();
        }
    }

    /// Everything that can be read.
    async fn state(&self) -> Vec<Result<Reply>> {
        let mut state = Vec::new();
        for (query, allowed) in table::queries(self.journal.fence, self.journal.etag) {
            let reader = self.callers.iter().rfind(|(name, _)| is_among(name, allowed)).unwrap().1;
            state.push(self.store.read(reader, query).await);
        }
        state
    }

    /// The callers who are not `allowed` go first, and must change nothing.
    async fn try_as_everyone(&self, request: &impl Debug, allowed: &str, issue: impl AsyncFn(Caller) -> Result<Reply>) {
        let (admitted, refused): (Vec<_>, Vec<_>) = self.callers.iter().partition(|(name, _)| is_among(name, allowed));
        assert_eq!(admitted.len(), allowed.split_whitespace().count(), "{allowed} names an unknown caller");
        self.furnish().await;
        let before = self.state().await;

        for &(name, caller) in refused {
            // A key is not even looked up for what no key may do.
            let is_stranger = is_among(name, "unknown deleted") && is_among("ops", allowed);
            let expected = if is_stranger { Code::Unauthenticated } else { Code::Forbidden };
            assert_eq!(issue(caller).await.map_err(|error| error.code), Err(expected), "{name}: {request:?}");
        }
        assert_eq!(self.state().await, before, "{request:?}");

        for &(name, caller) in admitted {
            if let Err(error) = issue(caller).await {
                assert!(!matches!(error.code.status(), 401 | 403 | 500..), "{name}: {request:?}: {error}");
            }
        }
    }
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

/// Only the sweep learns a principal's number, from a saga that is due.
async fn number_of(store: &LocalStore, caller: Caller) -> Actor {
    let write = json!({"revision": 0, "phase": "waiting", "timeout": {"queue": "other", "after": "1s", "payload": 0}});
    let start = Command::WriteSaga { id: "due".parse().unwrap(), request: value(write) };
    store.execute(Request::new(caller, start, None).unwrap()).await.unwrap();
    execute(store, Command::MoveClock(ClockMove::Advance(Interval::from_secs(1)))).await.unwrap();
    let due = store.read(Caller::Sweep, Query::Due { cursor: SweepCursor::starting_at(Time::MIN), limit: 1 }).await;
    DuePage::try_from(due.unwrap()).unwrap().due[0].creator
}

#[tokio::test]
async fn each_command_is_open_to_exactly_the_callers_in_the_table() {
    let cast = Cast::new().await;

    for (command, allowed) in table::commands(cast.creator, cast.journal.fence) {
        let issue = async |caller| cast.store.execute(Request::new(caller, command.clone(), None).unwrap()).await;
        cast.try_as_everyone(&command, allowed, issue).await;
    }
}

#[tokio::test]
async fn each_query_is_open_to_exactly_the_callers_in_the_table() {
    let cast = Cast::new().await;

    for (query, allowed) in table::queries(cast.journal.fence, cast.journal.etag) {
        cast.try_as_everyone(&query, allowed, async |caller| cast.store.read(caller, query.clone()).await).await;
    }
}
