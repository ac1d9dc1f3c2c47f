//! PgBouncer, from the system's packages.

use std::process::Command;

use crate::{Postgres, Program, Server, Site};

/// A PgBouncer in transaction mode, in front of one database.
pub struct PgBouncer {
    port: u16,
    database: String,
}

impl PgBouncer {
    /// For a database from [`Server::create_database`]. Every client acts as its owner.
    pub fn before(postgres: &Server<Postgres>, database: &str) -> Self {
        Self { port: postgres.port(), database: database.into() }
    }
}

impl Program for PgBouncer {
    const NAME: &str = "pgbouncer";
    const READY: &str = "process up";

    fn command(&self, site: &Site) -> Command {
        let Self { port, database } = self;
        // Clients outnumber the connections and take them in turn, so whatever relies on a session fails.
        let settings = format!(
            "[databases]\n\
             {database} = host=127.0.0.1 port={port} user={database}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {}\n\
             unix_socket_dir =\n\
             auth_type = any\n\
             pool_mode = transaction\n\
             default_pool_size = 4\n\
             server_round_robin = 1\n",
            site.port()
        );
        let mut command = site.command("pgbouncer");
        command.arg(site.write("pgbouncer.ini", settings));
        command
    }
}

impl Server<PgBouncer> {
    /// The URL that reaches the database through it.
    pub fn url(&self) -> String {
        format!("postgres://{0}@127.0.0.1:{1}/{0}", self.program.database, self.port())
    }
}
