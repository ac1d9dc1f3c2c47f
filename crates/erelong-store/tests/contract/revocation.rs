//! What needs the store's own clock or files to show about losing and regaining rights.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use erelong_core::{
    Caller, Code, Command, Interval, KeyHash, NewMessage, Payload, Purge, Query, QueueInfo, Request, SendRequest, Time,
};
use erelong_store::{Clock, LocalStore, Store, TimeSource};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::direct::{execute, open, principal, send_after, set_grants};

/// A clock that holds up the store's writer for as long as it is locked.
#[derive(Debug, Default)]
struct Gate(Mutex<()>);

impl TimeSource for Gate {
    fn now(&self) -> Time {
        drop(self.0.lock());
        Time::from_micros(1)
    }
}

async fn pending(store: &LocalStore, caller: Caller) -> u64 {
    let reply = store.read(caller, Query::Queue { queue: "mail".parse().unwrap() }).await;
    QueueInfo::try_from(reply.unwrap()).unwrap().counts.pending
}

#[tokio::test]
async fn a_long_purge_stops_at_the_step_after_its_caller_loses_the_grant() {
    let (directory, gate) = (TempDir::new().unwrap(), Arc::new(Gate::default()));
    let store = open(directory.path(), Clock::Custom(gate.clone())).unwrap();
    let janitor = Caller::Key(principal(&store, "janitor", &["manage:mail"]).await);
    for _ in 0..10 {
        let request = SendRequest { messages: vec![NewMessage::new(Payload::binary("work")); 1000] };
        execute(&store, Command::Send { queue: "mail".parse().unwrap(), request }).await.unwrap();
    }
    let purge = Command::Purge { queue: "mail".parse().unwrap(), request: Purge { all: true, ..Purge::default() } };
    let mut purging = store.execute(Request::new(janitor, purge, None).unwrap());
    let mut revoking = pin!(execute(&store, set_grants("janitor", &[])));

    // Both are handed to the writer, in this order, before it can apply either.
    {
        let _held = gate.0.lock();
        let mut context = Context::from_waker(Waker::noop());
        assert!(purging.as_mut().poll(&mut context).is_pending() && revoking.as_mut().poll(&mut context).is_pending());
    }

    revoking.await.unwrap();
    assert_eq!(purging.await.unwrap_err().code, Code::Forbidden);
    assert!((1..10_000).contains(&pending(&store, Caller::Owner).await));
}

#[tokio::test]
async fn replacing_the_admin_key_lets_no_time_pass_in_the_store() {
    let directory = TempDir::new().unwrap();
    let long_ago = || open(directory.path(), Clock::Custom(Arc::new(Gate::default()))).unwrap();
    let store = long_ago();
    let id = send_after(&store, Interval::ZERO).await.unwrap().id;
    execute(&store, Command::Cancel { queue: "mail".parse().unwrap(), target: id.into(), force: false }).await.unwrap();
    drop(store);

    LocalStore::replace_admin_key(directory.path(), KeyHash::of("new")).unwrap();

    let query = Query::Message { queue: "mail".parse().unwrap(), target: id.into() };
    long_ago().read(Caller::with_key("new"), query).await.expect("by the real clock its retention is long over");
}

#[tokio::test]
async fn a_key_never_belongs_to_two_principals() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path(), Clock::Manual).unwrap();
    let key = principal(&store, "shop", &["send:mail"]).await;

    assert_eq!(execute(&store, Command::SetAdminKey(key)).await.unwrap_err().code, Code::InvalidRequest);

    let as_admin = store.read(Caller::Key(key), Query::Principals(Default::default())).await;
    assert_eq!(as_admin.unwrap_err().code, Code::Forbidden);
}
