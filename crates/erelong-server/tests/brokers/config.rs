//! Faults in `[[ingress]]` and `[[outbox]]`.

use crate::support::Server;

#[test]
fn a_fault_stops_the_start_with_its_fix_and_shows_no_secret() {
    const URL: &str = "url = 'amqp://shop:hunter2@127.0.0.1:1'";
    const HOOK: &str = "url = 'http://127.0.0.1:1/hunter2'";
    for (table, settings, hint) in [
        ("ingress", "".into(), "exactly one source"),
        ("ingress", format!("amqp = {{ {URL} }}"), "`queue`"),
        ("ingress", format!("amqp = {{ {URL}, queue = 'q', prefech = 1 }}"), "prefech"),
        ("ingress", "amqp = 'amqp://shop:hunter2@127.0.0.1:1'".into(), "a table with `url`"),
        ("ingress", "amqp = { url = 'shop:hunter2@127.0.0.1:1', queue = 'q' }".into(), "amqp://HOST:PORT"),
        ("ingress", "amqp = { url = 'amqp://shop:1/hunter2@127.0.0.1:1', queue = 'q' }".into(), "percent-encode"),
        ("ingress", "amqp = { url_env = 'amqp://shop:hunter2@127.0.0.1:1', queue = 'q' }".into(), "not its value"),
        ("ingress", format!("amqp = {{ {URL}, queue = 'q', tls.ca = 'ca.pem' }}"), "use amqps://"),
        ("ingress", format!("nats = {{ {URL}, stream = 's', consumer = 'c' }}"), "nats://HOST:PORT"),
        ("ingress", "nats = { url = 'nats://127.0.0.1:1', stream = 'a.b', consumer = 'c' }".into(), "nats.stream"),
        ("outbox", format!("amqp = {{ {URL}, exchange = '' }}\nwebhook = {{ {HOOK} }}"), "exactly one destination"),
        ("outbox", format!("amqp = {{ {URL}, exchange = '{}' }}", "x".repeat(256)), "255 bytes"),
        ("outbox", "nats = { url = 'nats://127.0.0.1:1', subject = 'a.*' }".into(), "no wildcard"),
        ("outbox", "nats = { url = 'tls://127.0.0.1:1', subject = 'a', tls.ca = 'absent.pem' }".into(), "absent.pem"),
        ("outbox", "nats = { url = 'nats://127.0.0.1:1', subject = 'a', credentials = 'bad.creds' }".into(), ".creds"),
        ("outbox", format!("webhook = {{ {HOOK}, secret_env = 'ABSENT' }}"), "ABSENT is not set"),
        ("outbox", format!("webhook = {{ {HOOK}, secret_env = 'whsec_hunter2' }}"), "not its value"),
        ("outbox", format!("webhook = {{ {HOOK}, secret_env = 'MALFORMED' }}"), "not base64"),
        ("outbox", format!("webhook = {{ {HOOK} }}\nconcurrency = 0"), "from 1"),
    ] {
        let launch = Server::launch().env("MALFORMED", "hunter2!").file("bad.creds", "hunter2");
        let error = launch.config(format!("[[{table}]]\nqueue = 'q'\n{settings}")).refused();
        assert!(
            error.contains(&format!("{table}[0]")) && error.contains(hint) && !error.contains("hunter2"),
            "{error}"
        );
    }
}
