//! One process at a time sweeps.

use erelong_core::{Caller, Code, Command, Request};
use erelong_store::Store;
use erelong_store::postgres::PostgresStore;
use erelong_testbed::Database;

use crate::rig::open;

async fn sweep(store: &PostgresStore) -> Result<(), Code> {
    let request = Request::new(Caller::Sweep, Command::MendDue(Vec::new()), None).unwrap();
    store.execute(request).await.map(drop).map_err(|error| error.code)
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn only_the_leader_may_sweep_and_another_follows_when_it_closes() {
    let database = Database::create();
    let (first, second) = (open(database.url()).await, open(database.url()).await);
    let term = first.leadership().await.unwrap().unwrap();
    assert_eq!(second.leadership().await, Ok(None));
    assert_eq!((sweep(&first).await, sweep(&second).await), (Ok(()), Err(Code::Unavailable)));

    first.close().await.unwrap();

    second.leadership_changed(None).await;
    assert_ne!(second.leadership().await.unwrap().unwrap(), term);
    assert_eq!(sweep(&second).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_leader_that_was_replaced_is_fenced_and_leads_anew_once_the_other_s_lease_has_run_out() {
    let database = Database::create();
    let store = open(database.url()).await;
    let term = store.leadership().await.unwrap();

    // Another process, which renews its lease for a while and then dies.
    let other = "create function keep() returns trigger language plpgsql as 'begin return null; end'; \
        update erelong.leader set holder = 7, term = term + 1, until = 'epoch'; \
        create trigger keep before update on erelong.leader for each row execute function keep()";
    database.sql(other);
    assert_eq!(sweep(&store).await, Err(Code::Unavailable));
    store.leadership_changed(term).await;
    database.sql("drop trigger keep on erelong.leader");

    store.leadership_changed(None).await;
    assert_ne!(store.leadership().await.unwrap(), term);
    assert_eq!(sweep(&store).await, Ok(()));
}
