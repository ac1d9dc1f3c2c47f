//! NATS with JetStream, from the system's packages.

use std::process::Command;

use crate::{Program, Site};

/// A NATS server that keeps its streams in files.
#[derive(Default)]
pub struct Nats {
    /// Flags such as `--user`.
    pub flags: Vec<String>,
    /// A certificate and its key in PEM, with which it speaks only TLS.
    pub tls: Option<(String, String)>,
}

impl Program for Nats {
    const NAME: &str = "nats";
    const READY: &str = "Server is ready";

    fn command(&self, site: &Site) -> Command {
        let mut command = site.command("nats-server");
        // The default is the same as Erelong's limit on a payload, so no test could pass that.
        command.arg("--config").arg(site.write("nats.conf", "max_payload: 2MB\n"));
        command.args(["--addr", "127.0.0.1", "--port", &site.port().to_string(), "--jetstream", "--store_dir"]);
        command.arg(site.folder()).args(&self.flags);
        if let Some((certificate, key)) = &self.tls {
            command.args(["--tls", "--tlscert"]).arg(site.write("certificate.pem", certificate));
            command.arg("--tlskey").arg(site.write("key.pem", key));
        }
        command
    }
}
