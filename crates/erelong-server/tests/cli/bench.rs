use std::fs;

use serde_json::{Value, json};

use crate::shell::{Shell, has_all};
use crate::support::{Server, wait_until};

/// Runs a workload on a temporary store, and checks that it leaves nothing behind.
#[track_caller]
fn bench(server: &Server, args: &str) -> Vec<Value> {
    let run = |lead| server.sh(&format!("erelong bench {} --data scratch --json", args.replace("LEAD", lead)));
    // `LEAD` stands for the shortest lead in which this machine sends the messages.
    let in_time = ["2s", "8s"].into_iter().map(run).find(|ran| !ran.stderr.contains("longer --lead"));
    let printed = in_time.unwrap_or_else(|| run("40s")).ok();
    assert_eq!(fs::read_dir(server.folder().join("scratch")).unwrap().count(), 0);
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_measured(figures: &Value, names: &[&str]) {
    for name in names {
        assert!(figures[name].as_f64().is_some_and(|value| value > 0.0), "{name} in {figures}");
    }
}

fn queues(server: &Server) -> Value {
    server.client().get("/v1/queues").ok()["queues"].take()
}

#[test]
fn the_default_is_a_cycle_on_a_store_of_its_own_whatever_the_environment_names() {
    let mut server = Server::start();
    server.stop();
    server.sh("erelong bench --messages 1000").prints(&["embedded", "sync ", "cycle ", "/s"]);
}

#[test]
fn a_cycle_takes_every_shape() {
    let server = Server::start();
    let shapes = [
        "--messages 200 --payload-bytes 20 --batch 1 --lease-batch 7",
        "--messages 17 --payload-bytes 1048576 --batch 1000",
        "--messages 1001 --queues 50 --keys --fail-every 10 --delay-up-to 50ms",
        "--messages 1001 --queues 3 --fail-every 10 --worker",
        "--messages 1001 --groups 100 --fail-every 10",
        "--messages 1001 --http",
    ];
    for shape in shapes {
        assert_measured(&bench(&server, &format!("cycle {shape}"))[0], &["cycle_per_s", "disk_bytes"]);
    }
}

#[test]
fn single_sends_are_measured_joined_or_not() {
    let server = Server::start();
    for flags in ["", "--http", "--http --no-join"] {
        let figures = &bench(&server, &format!("single --messages 300 {flags}"))[0];
        assert_measured(figures, &["send_per_s", "latency_p99_ms"]);
    }
}

#[test]
fn lateness_is_measured_for_messages_due_in_turn() {
    assert_measured(
        &bench(&Server::start(), "lateness --messages 50 --lead LEAD --over 100ms")[0],
        &["lateness_p99_ms"],
    );
}

#[test]
fn sagas_are_measured_with_one_deadline_or_many_and_beside_blocked_ones() {
    let server = Server::start();
    for flags in ["--sagas 1001", "--sagas 50 --over 100ms --blocked 30 --http"] {
        let figures = &bench(&server, &format!("sagas {flags} --lead LEAD"))[0];
        assert_measured(figures, &["timed_out_per_s", "lateness_p99_ms"]);
    }
    server.sh("erelong bench sagas --sagas 10 --lead 0s").fails(&["longer --lead"]);
}

#[test]
fn schedules_are_measured_idle_and_when_all_are_due() {
    let server = Server::start();
    let figures = &bench(&server, "schedules --schedules 50 --idle 100ms --lead LEAD")[0];
    assert_measured(figures, &["sent_per_s", "lateness_max_ms"]);
    assert!(figures["idle_cpu_s"].is_number());
    server.sh("erelong bench schedules --schedules 10 --lead 0s").fails(&["longer --lead"]);
}

#[test]
fn timers_are_measured_only_if_all_were_set_in_time() {
    let server = Server::start();
    assert_measured(&bench(&server, "timers --messages 200 --lead LEAD")[0], &["fired_per_s"]);
    server.sh("erelong bench timers --messages 200 --lead 0s").fails(&["longer --lead"]);
}

#[test]
fn a_backlog_can_wait_in_held_groups() {
    let args =
        "backlog --messages 3000 --held-groups 7 --cycle-messages 500 --lateness-messages 5 --lead LEAD --over 10ms";
    assert_measured(&bench(&Server::start(), args)[0], &["held_groups", "cycle_per_s"]);
}

#[test]
fn a_backlog_is_measured_through_a_crash() {
    let args = "backlog --messages 3000 --cycle-messages 500 --lateness-messages 50 --lead LEAD --over 100ms";
    let figures = &bench(&Server::start(), args)[0];
    assert_measured(figures, &["load_per_s", "disk_bytes", "cycle_per_s", "lateness_p99_ms", "restart_s"]);
    #[cfg(target_os = "linux")]
    assert_measured(figures, &["memory_bytes", "peak_memory_bytes"]);
}

#[test]
fn a_steady_run_reports_as_it_goes_and_keeps_its_rate() {
    let lines =
        bench(&Server::start(), "steady --duration 5s --rate 100 --batch 10 --dead-every 10 --report-every 50ms");
    assert_measured(&lines[0], &["at_s", "disk_bytes"]);
    let [messages, dead] = ["messages", "dead"].map(|name| lines.last().unwrap()[name].as_u64().unwrap());
    assert!((1..=500).contains(&messages) && dead == messages / 10, "{messages} messages, {dead} dead");
}

#[test]
fn every_operation_is_timed_and_none_leaves_anything_on_a_running_server() {
    let server = Server::start();
    let own = bench(&server, "operations --messages 200");
    let remote = server.sh(r#"erelong bench operations --messages 200 --url "$ERELONG_URL" --json"#).ok();
    let remote: Vec<Value> = remote.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    for (lines, operation) in [(&own, "search"), (&own, "backup"), (&own, "purge"), (&remote, "scrape")] {
        let line = lines.iter().find(|line| line["operation"] == operation).expect(operation);
        assert_measured(line, &["count", "took_ms", "others_late_ms"]);
    }
    assert!(own.iter().any(|line| line["operation"] == "start"));
    for list in ["queues", "sagas", "schedules"] {
        assert_eq!(server.client().get(&format!("/v1/{list}")).ok()[list], json!([]));
    }
}

#[test]
fn on_a_running_server_it_removes_its_queues_and_touches_no_other() {
    let server = Server::start();
    server.sh("erelong send mail 1").ok();
    let before = queues(&server);
    server.sh(r#"erelong bench --url "$ERELONG_URL" --messages 500 --queues 3"#).prints(&["cycle "]);
    assert_eq!(queues(&server), before);

    let running = server.start_sh(r#"exec erelong bench steady --url "$ERELONG_URL" --batch 10 --report-every 1h"#);
    wait_until("the run", || queues(&server)[0]["counts"]["completed"].as_u64() > Some(200));
    running.ctrl_c();
    running.finish().fails(&["interrupted"]);
    assert_eq!(queues(&server), before);
}

#[test]
fn a_message_that_should_not_arrive_fails_the_run() {
    let server = Server::start();
    let running = server.start_sh(r#"exec erelong bench steady --url "$ERELONG_URL" --rate 100 --batch 1"#);
    wait_until("the run", || queues(&server)[0]["counts"]["completed"].as_u64() > Some(10));
    let path = format!("/v1/queues/{}/messages", queues(&server)[0]["name"].as_str().unwrap());
    server.client().post(&path, json!({"messages": [{"payload": "stray"}]})).ok();

    let ran = running.finish();
    assert_eq!(ran.status.code(), Some(1));
    has_all(&ran.stderr, &["was not expected", "stray"]);
    assert_eq!(queues(&server), json!([]));
}

#[test]
fn options_that_would_have_no_effect_are_refused() {
    let server = Server::manual();
    server.sh("erelong bench --messages 5 single").fails(&["after its name"]);
    server.sh("erelong bench single --no-join").fails(&["--http"]);
    server.sh(r#"erelong bench backlog --url "$ERELONG_URL""#).fails(&["leave out --url"]);
    server.sh(r#"erelong bench --data d cycle --url "$ERELONG_URL""#).fails(&["--data"]);
    server.sh(r#"erelong bench --url "$ERELONG_URL""#).fails(&["clock stands still"]);
}
