//! The handle on PostgreSQL, and calls that join the application's own transaction.

use std::time::Duration;

use erelong::postgres::PostgresOptions;
use erelong::{ClockKind, Code, Erelong, Message, OnConflict, Outcome, Queue, QueueKind, SagaPhase, Status};
use erelong_testbed::Database;
use tokio_postgres::{Client, IsolationLevel, NoTls};

#[cfg(feature = "sqlx")]
#[path = "../../examples/outbox.rs"]
#[expect(dead_code, reason = "only its `main` reads the environment")]
mod outbox;

const GUIDE: &str = include_str!("../../../../docs/postgres.md");
const LEASE: Duration = Duration::from_secs(30);

struct Shop {
    erelong: Erelong,
    mail: Queue<String>,
    database: Database,
}

impl Shop {
    async fn open() -> Self {
        let (database, options) =
            (Database::create(), PostgresOptions { clock: ClockKind::Manual, ..Default::default() });
        let erelong = Erelong::postgres_with(database.url(), options).await.unwrap();
        Self { mail: erelong.queue("mail").unwrap(), erelong, database }
    }

    async fn connect(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(self.database.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    async fn lease(&self) -> Vec<Message> {
        self.mail.lease(9).await.unwrap()
    }

    async fn leased_message(&self) -> Message {
        self.mail.send(&"work".into()).await.unwrap();
        self.lease().await.remove(0)
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_deferred_inbox_or_outbox_message_is_stored_by_the_commit_and_handled_when_due() {
    let shop = Shop::open().await;
    let mut client = shop.connect().await;
    for kind in [QueueKind::Inbox, QueueKind::Outbox] {
        shop.mail.configure().kind(kind).await.unwrap();
        let abandoned = client.transaction().await.unwrap();
        shop.mail.send(&"never".into()).within(&abandoned).await.unwrap();
        abandoned.rollback().await.unwrap();
        let transaction = client.transaction().await.unwrap();
        let send = shop.mail.send(&"later".into()).after(Duration::from_secs(600)).header("trace", "a\0b");
        let sent = send.within(&transaction).await.unwrap();
        assert_eq!(shop.mail.get(sent.id).await.unwrap_err().code, Code::NotFound);
        transaction.commit().await.unwrap();

        shop.erelong.advance_clock(Duration::from_secs(599)).await.unwrap();
        assert_eq!(shop.lease().await, []);
        let now = shop.erelong.advance_clock(Duration::from_secs(1)).await.unwrap();

        let [leased] = &shop.lease().await[..] else { panic!("one message is due") };
        assert_eq!((leased.id, sent.visible_after, &*leased.headers["trace"]), (sent.id, Some(now), "a\0b"));
        shop.mail.complete(leased).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_refused_call_stores_none_of_its_messages_and_leaves_the_transaction_usable() {
    let shop = Shop::open().await;
    let mut client = shop.connect().await;
    let first = shop.mail.send(&"first".into()).key("k").await.unwrap();
    let transaction = client.transaction().await.unwrap();

    let both =
        shop.erelong.commit().and(shop.mail.send(&"innocent".into())).and(shop.mail.send(&"other".into()).key("k"));
    let refusal = both.within(&transaction).await.unwrap_err();
    assert!(refusal.code == Code::KeyConflict && refusal.detail.starts_with("operations[1]"), "{refusal}");

    let replace = shop.mail.send(&"second".into()).key("k").on_conflict(OnConflict::Replace);
    let replaced = replace.within(&transaction).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!((replaced.id, replaced.outcome), (first.id, Outcome::Replaced));
    let payloads: Vec<_> = shop.lease().await.iter().map(|it| shop.mail.payload(it).unwrap()).collect();
    assert_eq!(payloads, ["second"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_completion_takes_effect_with_its_transaction_and_only_once() {
    let shop = Shop::open().await;
    let (mut client, leased) = (shop.connect().await, shop.leased_message().await);
    let abandoned = client.transaction().await.unwrap();
    shop.mail.complete(&leased).within(&abandoned).await.unwrap();
    abandoned.rollback().await.unwrap();
    assert_eq!(shop.mail.get(leased.id).await.unwrap().status, Status::Leased);

    let transaction = client.transaction().await.unwrap();
    shop.mail.complete(&leased).within(&transaction).await.unwrap();
    assert_eq!(shop.mail.complete(&leased).within(&transaction).await.unwrap_err().code, Code::StaleLease);
    // Its neighbour on the same page is not held up.
    shop.mail.complete(&shop.leased_message().await).await.unwrap();
    transaction.commit().await.unwrap();

    shop.erelong.advance_clock(LEASE).await.unwrap();
    assert_eq!((shop.lease().await, shop.mail.info().await.unwrap().counts.completed), (vec![], 2));
    assert_eq!(shop.mail.complete(&leased).within(&client).await.unwrap_err().code, Code::StaleLease);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_transaction_whose_message_was_leased_again_cannot_commit() {
    let shop = Shop::open().await;
    let mut client = shop.connect().await;
    client.batch_execute("create table effects ()").await.unwrap();
    for isolation in [IsolationLevel::ReadCommitted, IsolationLevel::RepeatableRead] {
        let slow = shop.leased_message().await;
        let transaction = client.build_transaction().isolation_level(isolation).start().await.unwrap();
        transaction.batch_execute("insert into effects default values").await.unwrap();
        shop.mail.complete(&slow).within(&transaction).await.unwrap();

        shop.erelong.advance_clock(LEASE).await.unwrap();
        let again = shop.lease().await.remove(0);

        assert!(transaction.commit().await.is_err());
        assert_eq!(shop.database.sql("select count(*) from effects"), "0");
        shop.mail.complete(&again).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_transaction_on_another_database_or_a_handle_on_another_store_is_refused() {
    let (shop, other, directory) = (Shop::open().await, Shop::open().await, tempfile::tempdir().unwrap());
    let (client, local) = (other.connect().await, Erelong::open(&directory).await.unwrap());

    for queue in [shop.mail.clone(), local.queue("mail").unwrap()] {
        assert_eq!(queue.send(&"lost".into()).within(&client).await.unwrap_err().code, Code::InvalidRequest);
    }
    assert_eq!(other.lease().await, []);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn a_saga_that_one_handle_starts_is_timed_out_once_by_the_one_that_leads() {
    let shop = Shop::open().await;
    let options = PostgresOptions { clock: ClockKind::Manual, may_lead: false, ..Default::default() };
    let follower = Erelong::postgres_with(shop.database.url(), options).await.unwrap();
    let (orders, mail) = (follower.sagas::<u32>(), follower.queue::<String>("mail").unwrap());
    orders.start("order-42", &1).timeout(mail.timeout(&"too late".into()).unwrap().after(LEASE)).await.unwrap();

    follower.advance_clock(LEASE).await.unwrap();

    assert_eq!(orders.get("order-42").await.unwrap().phase, SagaPhase::TimedOut);
    assert_eq!(shop.lease().await.len(), 1);
}

fn blocks(language: &str) -> Vec<&'static str> {
    GUIDE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn the_guide_s_sql_runs() {
    let shop = Shop::open().await;
    shop.database.sql("create role app; create role analyst; create table orders (id bigint)");

    blocks("sql").into_iter().for_each(|block| drop(shop.database.sql(block)));

    assert_eq!(shop.mail.info().await.unwrap().counts.scheduled, 1);
}

#[cfg(feature = "sqlx")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; run scripts/test"]
async fn the_outbox_example_runs_and_is_what_the_guide_shows() {
    let database = Database::create();

    outbox::run(database.url()).await.unwrap();

    assert_eq!(database.sql("select reminded from orders"), "1");
    for line in blocks("rust").into_iter().flat_map(str::lines) {
        assert!(include_str!("../../examples/outbox.rs").contains(line), "{line}");
    }
}
