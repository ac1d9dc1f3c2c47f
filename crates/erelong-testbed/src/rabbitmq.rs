//! RabbitMQ, from the system's packages.

use std::process::Command;

use crate::{Program, Site};

/// The one on the `PATH` is a wrapper that insists on the system's own user and folders.
const SERVER: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

/// One RabbitMQ node with the user `guest`. It takes seconds to start, so tests that do not stop it should share one.
#[derive(Default)]
pub struct RabbitMq {
    /// A certificate and its key in PEM, with which its second port speaks TLS.
    pub tls: Option<(String, String)>,
}

impl Program for RabbitMq {
    const NAME: &str = "rabbitmq";
    const READY: &str = "Server startup complete";
    const PORTS: usize = 4;

    fn command(&self, site: &Site) -> Command {
        let &[plain, secure, distribution, names] = site.ports() else { unreachable!() };
        let mut config = format!("listeners.tcp.1 = 127.0.0.1:{plain}\ndistribution.listener.interface = 127.0.0.1\n");
        if let Some((certificate, key)) = &self.tls {
            let (certificate, key) = (site.write("certificate.pem", certificate), site.write("key.pem", key));
            let (certificate, key) = (certificate.display(), key.display());
            config += &format!("listeners.ssl.1 = 127.0.0.1:{secure}\nssl_options.verify = verify_none\n");
            config += &format!("ssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n");
        }

        // Erlang would leave a name server of its own running, on every interface.
        let script = format!("epmd -address 127.0.0.1 -port {names} & exec {SERVER}");
        let mut command = site.command("sh");
        command.args(["-c", &script]);
        command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", names.to_string());
        command.env("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}");
        command.env("RABBITMQ_NODENAME", "rabbit@localhost").env("RABBITMQ_DIST_PORT", distribution.to_string());
        command.env("RABBITMQ_CONFIG_FILE", site.write("rabbitmq.conf", config));
        command.env("RABBITMQ_CONF_ENV_FILE", site.write("rabbitmq-env.conf", ""));
        command.env("RABBITMQ_ENABLED_PLUGINS_FILE", site.write("enabled_plugins", "[].\n"));
        command.env("RABBITMQ_MNESIA_BASE", site.folder()).env("RABBITMQ_LOG_BASE", site.folder());
        command.env("RABBITMQ_LOGS", "-").env("RABBITMQ_SCHEDULER_BIND_TYPE", "u");
        command
    }
}
