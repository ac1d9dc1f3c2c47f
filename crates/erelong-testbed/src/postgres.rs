//! PostgreSQL, from the system's packages.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Program, Server, Signal, Site, run};

/// Where Debian keeps each version's programs.
const VERSIONS: &str = "/usr/lib/postgresql";

/// A PostgreSQL server. Over TCP it admits any role but the superuser, whatever its password.
#[derive(Default)]
pub struct Postgres {
    /// Settings such as `fsync=off`.
    pub settings: Vec<String>,
    /// A command such as `strace`, which gets the server's command line after these words.
    pub wrapper: Vec<String>,
}

impl Postgres {
    /// A server with these settings and no wrapper.
    pub fn with(settings: impl IntoIterator<Item: ToString>) -> Self {
        Self { settings: settings.into_iter().map(|setting| setting.to_string()).collect(), wrapper: Vec::new() }
    }

    /// The path of one of the newest version's programs, or of those in `ERELONG_POSTGRES_BIN`.
    pub fn tool(name: &str) -> PathBuf {
        static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
            std::env::var_os("ERELONG_POSTGRES_BIN").map(PathBuf::from).unwrap_or_else(|| {
                let names = fs::read_dir(VERSIONS).into_iter().flatten().flatten().map(|entry| entry.file_name());
                let versions = names.filter_map(|name| name.to_str()?.parse::<u32>().ok());
                let folder = |version: &u32| PathBuf::from(format!("{VERSIONS}/{version}/bin"));
                let newest = versions.filter(|version| folder(version).join("initdb").exists()).max();
                folder(&newest.expect("PostgreSQL is not installed; run scripts/test"))
            })
        });
        FOLDER.join(name)
    }
}

impl Program for Postgres {
    const NAME: &str = "postgres";
    const READY: &str = "database system is ready to accept connections";
    const DISMISSAL: Signal = Signal::QUIT;

    fn prepare(&self, site: &Site) {
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        run(site.command(Self::tool("initdb")).args(options).arg("data"));
        let rules = "local all all trust\nhost all postgres all reject\nhost all all 127.0.0.1/32 trust\n";
        site.write("data/pg_hba.conf", rules);
    }

    fn command(&self, site: &Site) -> Command {
        let mut words = self.wrapper.iter().map(PathBuf::from).chain([Self::tool("postgres")]);
        let mut command = site.command(words.next().unwrap());
        command.args(words);
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &site.port().to_string(), "-k"]).arg(site.folder());
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        command
    }
}

impl Server<Postgres> {
    /// Runs statements as the superuser, each in a transaction of its own, and returns the rows as text.
    #[track_caller]
    pub fn sql(&self, database: &str, statements: &[&str]) -> String {
        let mut psql = self.command(Postgres::tool("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-U", "postgres", "-d", database, "-p", &self.port().to_string()]);
        run(psql.arg("-h").arg(self.folder()).args(statements.iter().flat_map(|statement| ["-c", statement])))
    }

    /// Creates a database and, under the same name, an owner without other privileges. Returns the owner's URL.
    pub fn create_database(&self, name: &str) -> String {
        self.sql("postgres", &[&format!("create role {name} login"), &format!("create database {name} owner {name}")]);
        self.url(name, name)
    }

    /// The URL by which `role` reaches `database`.
    pub fn url(&self, role: &str, database: &str) -> String {
        format!("postgres://{role}@127.0.0.1:{}/{database}", self.port())
    }
}

/// The server that the tests of one process share. None of them kills it, so it need not sync.
static SHARED: LazyLock<Server<Postgres>> =
    LazyLock::new(|| Server::start(Postgres::with(["fsync=off", "max_connections=400"])));

/// An empty database on a server that this process's tests share. A test that stops the server starts a
/// [`Server`] of its own instead.
pub struct Database {
    name: String,
    url: String,
}

impl Database {
    /// Creates one, which lasts until this is dropped.
    pub fn create() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self { url: SHARED.create_database(&name), name }
    }

    /// Its name, which is also its owner's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL of its owner, who is no superuser.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The server that it is on.
    pub fn server(&self) -> &'static Server<Postgres> {
        &SHARED
    }

    /// Runs statements in it as the superuser, and returns the rows as text.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        SHARED.sql(&self.name, &[statements])
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            SHARED.sql("postgres", &[&format!("drop database {} with (force)", self.name)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL; run scripts/test"]
    fn a_killed_server_returns_with_its_data_and_leaves_nothing_behind() {
        let mut server = Server::start(Postgres::default());
        server.create_database("shop");
        server.sql("shop", &["create table orders as select 42 as id"]);
        let (folder, address) = (server.folder().to_owned(), ("127.0.0.1", server.port()));

        server.kill();
        assert!(TcpStream::connect(address).is_err());
        server.restart();
        assert_eq!(server.sql("shop", &["select id from orders"]), "42");

        drop(server);
        assert!(!folder.exists());
    }

    #[test]
    #[ignore = "needs PostgreSQL; run scripts/test"]
    fn each_test_gets_an_empty_database() {
        let (first, second) = (Database::create(), Database::create());
        first.sql("create table orders ()");
        assert_eq!(second.sql("select to_regclass('orders') is null"), "t");
    }
}
