//! Creating the schema, and knowing it again.

use erelong_core::Time;
use tokio_postgres::Row;

use super::call::Call;
use super::connection::Connection;
use super::fault::Fault;

/// The SQL that creates the schema `erelong`, for an administrator who would rather run it than let a store do so.
/// Run it in one transaction, as the role that the store connects with.
pub const SCHEMA: &str = concat!(
    include_str!("sql/tables.sql"),
    "\n",
    include_str!("sql/decoding.sql"),
    "\n",
    include_str!("sql/reading.sql"),
    "\n",
    include_str!("sql/locking.sql"),
    "\n",
    include_str!("sql/writing.sql"),
    "\n",
    include_str!("sql/checking.sql"),
    "\n",
    include_str!("sql/arriving.sql"),
    "\n",
    include_str!("sql/sending.sql"),
    "\n",
    include_str!("sql/view.sql"),
    "\n",
    include_str!("sql/settings.sql"),
);

/// What `sql/tables.sql` writes, and the only values that this release reads.
const FORMAT: [(&str, i64); 2] = [("format epoch", 1), ("reader contract", 1)];
const VERSION_MIN: i32 = 15;

/// Creates the schema unless it is there, checks it before anything is changed, and returns the store's id.
pub(super) async fn establish(connection: &Connection) -> Result<String, Fault> {
    let look = "select current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'), \
        exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = 'erelong'), \
        exists (select from pg_tables where schemaname = 'erelong' and tablename = 'store'), \
        coalesce(has_schema_privilege(to_regnamespace('erelong')::oid, 'create'), \
            has_database_privilege(current_database(), 'create'))";
    // Of several servers that start at once, the others wait here and then find the schema.
    let opening = [
        "begin isolation level read committed",
        "set local idle_in_transaction_session_timeout = '20s'",
        "select pg_advisory_xact_lock(1701995884, 5)",
        look,
    ];
    let found = connection.all(&opening.map(Call::statement)).await?.remove(3).remove(0);
    let (version, encoding, has_tables, has_store, may_create): (i32, &str, bool, bool, bool) =
        (found.get(0), found.get(1), found.get(2), found.get(3), found.get(4));
    if version < VERSION_MIN {
        return Err(Fault::Fatal(format!("it is PostgreSQL {version}; use {VERSION_MIN} or later")));
    }
    if encoding != "UTF8" {
        return Err(Fault::Fatal(format!("its encoding is {encoding}; use a database whose encoding is UTF8")));
    }
    if !has_tables && !may_create {
        let detail = "the role may not create the schema erelong; let it, or have an administrator run what \
            `erelong serve --print-schema` prints";
        return Err(Fault::Fatal(detail.into()));
    } else if !has_tables {
        connection
            .script(SCHEMA)
            .await
            .map_err(|fault| Fault::Failed(format!("creating the schema failed: {fault}")))?;
    } else if !has_store {
        return Err(foreign());
    }

    // As JSON, since another format may have other columns.
    let rows = connection.commit(vec![Call::statement("select to_json(s)::text from erelong.store s")]).await?;
    let [row] = &rows[0][..] else { return Err(foreign()) };
    let identity: serde_json::Value = serde_json::from_str(row.get(0)).map_err(|_| foreign())?;
    if identity["magic"] != "erelong" {
        return Err(foreign());
    }
    check_format(["format_epoch", "reader_contract"].map(|field| identity[field].as_i64().unwrap_or(0)))?;
    let id = identity["id"].as_str().ok_or_else(foreign)?;
    let is_behind = "select exists (select from erelong.queues q where (select last_value from erelong.numbers) < \
        (select 64 * max(p.page) from erelong.pages p where p.queue = q.id))";
    if connection.one(Call::statement(is_behind)).await?[0].get(0) { Err(numbers_behind()) } else { Ok(id.into()) }
}

/// Going on would give new messages the places of stored ones.
pub(super) fn numbers_behind() -> Fault {
    let detail = "the sequence erelong.numbers is behind the stored messages, as after logical replication; \
        use setval to give it the value that it has in the old database";
    Fault::Fatal(detail.into())
}

fn foreign() -> Fault {
    Fault::Fatal("its schema erelong is not an Erelong store; use another database, or rename that schema".into())
}

fn check_format(found: [i64; 2]) -> Result<(), Fault> {
    match FORMAT.into_iter().zip(found).find(|((_, known), found)| found != known) {
        None => Ok(()),
        Some(((field, known), found)) => Err(Fault::Fatal(format!(
            "the store has {field} {found}, but this release reads only {field} {known}; run the release that wrote it"
        ))),
    }
}

/// The store's row and clock, which every transaction reads first.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub now: Time,
    pub is_manual: bool,
    /// It changes whenever a principal, a key or the manual time does.
    pub access: i64,
}

impl Moment {
    pub fn call() -> Call {
        Call::function("read_store")
    }

    /// Fails if the schema has been converted or replaced since the store was opened.
    pub fn read(rows: &[Row], store_id: &str) -> Result<Self, Fault> {
        let row = &rows[0];
        check_format([0, 1].map(|column| row.get::<_, i32>(column).into()))?;
        if row.get::<_, &str>(2) != store_id {
            return Err(Fault::Fatal("the database now holds another store; restart to use that one".into()));
        }
        Ok(Self { access: row.get(3), is_manual: row.get(4), now: Time::from_micros(row.get(5)) })
    }
}
