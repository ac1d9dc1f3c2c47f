//! RabbitMQ, from the system's packages.

use std::process::Command;

use crate::site::run;
use crate::{BrokerTls, Program, Server, Site};

/// The one on the `PATH` is a wrapper that insists on the system's own user and folders.
const SERVER: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";
const CONTROL: &str = "/usr/lib/rabbitmq/bin/rabbitmqctl";

/// One RabbitMQ node with the user `guest`. It takes seconds to start, so tests that do not stop it should share one.
#[derive(Default)]
pub struct RabbitMq {
    /// With this its second port speaks TLS.
    pub tls: Option<BrokerTls>,
    /// More lines for its config file.
    pub config: String,
}

impl Server<RabbitMq> {
    /// Runs `rabbitmqctl` on it.
    #[track_caller]
    pub fn control(&self, arguments: &[&str]) {
        run(erlang(self, CONTROL).args(arguments));
    }
}

/// A command whose Erlang node stays on loopback, and uses the site's name server.
fn erlang(site: &Site, program: &str) -> Command {
    let mut command = site.command(program);
    command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", site.ports()[3].to_string());
    command.env("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}");
    command.env("RABBITMQ_NODENAME", "rabbit@localhost");
    command.env("RABBITMQ_CONF_ENV_FILE", site.write("rabbitmq-env.conf", ""));
    command
}

impl Program for RabbitMq {
    const NAME: &str = "rabbitmq";
    const READY: &str = "Server startup complete";
    const PORTS: usize = 4;

    fn command(&self, site: &Site) -> Command {
        let &[plain, secure, distribution, names] = site.ports() else { unreachable!() };
        let mut config = format!("listeners.tcp.1 = 127.0.0.1:{plain}\ndistribution.listener.interface = 127.0.0.1\n");
        if let Some(tls) = &self.tls {
            config += &format!("listeners.ssl.1 = 127.0.0.1:{secure}\n");
            config += "ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true\n";
            for (setting, file) in ["certfile", "keyfile", "cacertfile"].into_iter().zip(tls.write(site)) {
                config += &format!("ssl_options.{setting} = {}\n", file.display());
            }
        }

        // Erlang would leave a name server of its own running, on every interface.
        let script = format!("epmd -address 127.0.0.1 -port {names} & exec {SERVER}");
        let mut command = erlang(site, "sh");
        command.args(["-c", &script]);
        command.env("RABBITMQ_DIST_PORT", distribution.to_string());
        command.env("RABBITMQ_CONFIG_FILE", site.write("rabbitmq.conf", config + &self.config));
        command.env("RABBITMQ_ENABLED_PLUGINS_FILE", site.write("enabled_plugins", "[].\n"));
        command.env("RABBITMQ_MNESIA_BASE", site.folder()).env("RABBITMQ_LOG_BASE", site.folder());
        command.env("RABBITMQ_LOGS", "-").env("RABBITMQ_SCHEDULER_BIND_TYPE", "u");
        command
    }
}
