//! Reading `/metrics`, and who may.

use crate::docs::blocks;
use crate::principals::holder;
use crate::support::{BINARY, Client, Server, wait_for};

pub const MANUAL: &str = include_str!("../../../../../docs/monitoring.md");
pub const COUNTERS: [&str; 5] = ["leases_acquired", "succeeded", "failed", "dead_lettered", "lease_lost"];

/// The text of one scrape, or of several one after another.
pub struct Scrape(pub String);

impl Client {
    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        let response = self.get("/metrics");
        let expected = (200, Some("text/plain; version=0.0.4; charset=utf-8"));
        assert_eq!((response.status, response.header("content-type")), expected, "{response:?}");
        Scrape(response.text().into())
    }
}

impl Scrape {
    /// What Prometheus would hold for these processes, once all are ready and one leads.
    #[track_caller]
    pub fn of_all(processes: &[Client]) -> Self {
        wait_for("a scrape with one leader", || {
            let all = Self(processes.iter().map(|client| format!("{}\n", client.get("/metrics").text())).collect());
            let [leaders, ready] = ["cluster_leader", "store_ready"].map(|it| all.values(&format!("erelong_{it}")));
            (leaders.iter().sum::<f64>() == 1.0 && ready == vec![1.0; processes.len()]).then_some(all)
        })
    }

    /// The values of the series that `selector` picks: a name, then any `LABEL=VALUE`, with spaces between.
    pub fn values(&self, selector: &str) -> Vec<f64> {
        let (name, wanted) = selector.split_once(' ').unwrap_or((selector, ""));
        let picked = self.0.lines().filter_map(|line| {
            let (labels, value) =
                line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' ']))?.rsplit_once(' ')?;
            let labels = labels.replace(['{', '}', '"'], "");
            let has_all = wanted.split_whitespace().all(|wanted| labels.split(',').any(|label| label == wanted));
            has_all.then(|| value.parse().unwrap())
        });
        picked.collect()
    }

    /// The value of the one series that `selector` picks.
    #[track_caller]
    pub fn value(&self, selector: &str) -> f64 {
        let values = self.values(selector);
        assert_eq!(values.len(), 1, "{selector} in\n{}", self.0.get(..20_000).unwrap_or(&self.0));
        values[0]
    }

    /// The [`COUNTERS`] of the inbox `q`, each summed over its series.
    #[track_caller]
    pub fn counters(&self) -> [u64; 5] {
        COUNTERS.map(|name| {
            let values = self.values(&format!("erelong_inbox_processor_{name}_total queue=q"));
            assert!(!values.is_empty(), "{name} is missing from\n{}", self.0);
            values.iter().sum::<f64>() as u64
        })
    }

    /// The name of each metric.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    }
}

#[test]
fn a_scrape_needs_the_metrics_grant_and_that_grant_opens_nothing_else() {
    let server = Server::start();
    server.client().send(r#"{"payload": 1}"#);

    Client::new(server.address()).get("/metrics").problem(401, "unauthenticated");
    let refusal = holder(&server, &["read:*", "manage:*"]).get("/metrics").problem(403, "forbidden");
    assert!(refusal.contains(r#"the grant "metrics""#), "{refusal}");

    let watcher = holder(&server, &["metrics"]);
    assert_eq!(watcher.scrape().value("erelong_inbox_queue_depth queue=q erelong_inbox_status=pending"), 1.0);
    watcher.get("/v1/queues/q").problem(403, "forbidden");
    watcher.get("/metrics?queue=q").problem(400, "invalid_request");
}

#[test]
fn the_commands_in_the_manual_give_a_scrape() {
    let (_, script) = blocks(MANUAL).find(|(language, _)| *language == "sh").unwrap();
    let server = Server::start();
    let script = format!("erelong() {{ '{BINARY}' \"$@\"; }}\n{script}");

    let output = server.command("sh").env("no_proxy", "*").args(["-ec", &script]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(Scrape(String::from_utf8(output.stdout).unwrap()).value("erelong_store_ready"), 1.0);
}

#[test]
fn a_prefix_that_prometheus_would_respell_stops_the_server() {
    for prefix in ["", "lite.bus", "9lives", "lite__bus"] {
        let refusal = Server::launch().config(format!("[metrics]\nprefix = {prefix:?}")).refused();
        assert!(refusal.contains("line 2: metrics.prefix: ") && refusal.contains("lower-case letters"), "{refusal}");
    }
}
