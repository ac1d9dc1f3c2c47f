//! NATS with JetStream, from the system's packages.

use std::process::Command;

use crate::{BrokerTls, Program, Site};

/// A NATS server that keeps its streams in files.
#[derive(Default)]
pub struct Nats {
    /// Flags such as `--user`.
    pub flags: Vec<String>,
    /// More lines for its config file.
    pub config: String,
    /// With this it speaks only TLS.
    pub tls: Option<BrokerTls>,
}

impl Program for Nats {
    const NAME: &str = "nats";
    const READY: &str = "Server is ready";

    fn command(&self, site: &Site) -> Command {
        let mut command = site.command("nats-server");
        // The default is the same as Erelong's limit on a payload, so no test could pass that.
        command.arg("--config").arg(site.write("nats.conf", format!("max_payload: 2MB\n{}", self.config)));
        command.args(["--addr", "127.0.0.1", "--port", &site.port().to_string(), "--jetstream", "--store_dir"]);
        command.arg(site.folder()).args(&self.flags);
        if let Some([certificate, key, clients_ca]) = self.tls.as_ref().map(|tls| tls.write(site)) {
            command.args(["--tlsverify", "--tlscert"]).arg(certificate).arg("--tlskey").arg(key);
            command.arg("--tlscacert").arg(clients_ca);
        }
        command
    }
}
