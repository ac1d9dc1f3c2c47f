//! Input far past each limit is refused with a short reason, in little memory and processor time.

use serde_json::json;

use crate::memory::Watermark;
use crate::support::Server;

/// Large enough to show a cost that grows faster than the input, and small enough for an unoptimized build.
const BYTES: usize = 2 << 20;

/// Each is a method, a path, a body, and what is repeated in the place of its `…`. A `#` there counts up.
const CASES: &[(&str, &str, &str, &str)] = &[
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": …}]}"#, "["),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": […0]}]}"#, "0,"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload_base64": "…"}]}"#, "AAAA"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "headers": {…"": ""}}]}"#, r##""#":"","##),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "headers": {"a": "…"}}]}"#, "x"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "key": "…"}]}"#, "x"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "group": "…"}]}"#, "x"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "after": "…s"}]}"#, "9"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "at": "2040-01-01T00:00:00.…Z"}]}"#, "9"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "on_conflict": "…"}]}"#, "x"),
    ("POST", "queues/q/messages", r#"{"messages": [{"payload": 1, "…": 1}]}"#, "x"),
    ("POST", "queues/q/messages", r#"{"messages": "…"}"#, "x"),
    ("POST", "queues/q/ingress", "…", "x"),
    ("POST", "queues/q/lease", r#"{"max": …}"#, "9"),
    ("POST", "queues/q/settle", r#"{"fail": […{"token": ""}]}"#, r#"{"token":""},"#),
    ("POST", "queues/q/settle", r#"{"extend": […{}]}"#, r#"{"token":"","lease":"1s"},"#),
    ("POST", "queues/q/settle", r#"{"release": […{"token": ""}]}"#, r#"{"token":""},"#),
    ("POST", "queues/q/settle", r#"{"dead_letter": […{"token": ""}]}"#, r#"{"token":""},"#),
    ("POST", "queues/q/redrive", r#"{"ids": […""]}"#, r#""","#),
    ("PATCH", "queues/q", r#"{"backoff": {"factor": …}}"#, "9"),
    ("POST", "sagas/s", r#"{"revision": 0, "state": […0]}"#, "0,"),
    ("POST", "sagas/s", r#"{"revision": 0, "timeout": {"queue": "q", "after": "1s", "payload": […0]}}"#, "0,"),
    ("POST", "sagas/s", r#"{"revision": 0, "timeout": {"queue": "…", "after": "1s", "payload": 1}}"#, "x"),
    ("POST", "commit", r#"{"operations": […{}]}"#, r#"{"send":{"queue":"q","payload":1}},"#),
    ("POST", "commit", r#"{"operations": [{"send": {"queue": "q", "payload": 1, …"": 1}}]}"#, r##""#":0,"##),
    ("POST", "commit", r#"{"operations": [{"saga": {"id": "…", "revision": 0}}]}"#, "x"),
    ("PUT", "schedules/s", r#"{"queue": "q", "payload": 1, "cron": "…1 * * * *"}"#, "1,"),
    ("PUT", "schedules/s", r#"{"queue": "q", "payload": 1, "cron": "@daily", "time_zone": "…"}"#, "x"),
    ("PUT", "schedules/s", r#"{"queue": "q", "payload": […0], "every": "1h"}"#, "0,"),
    ("PUT", "principals/p", r#"{"grants": […"admin"]}"#, r##""send:#","##),
    ("PUT", "principals/p", r#"{"grants": ["send:…"]}"#, "x"),
];

fn swollen(body: &str, unit: &str) -> String {
    let count = BYTES / unit.len();
    let filling = match unit.split_once('#') {
        Some((before, after)) => (0..count / 2).map(|number| format!("{before}{number}{after}")).collect(),
        None => unit.repeat(count),
    };
    body.replace('…', &filling)
}

#[test]
fn input_far_past_each_limit_is_refused_briefly_under_caps_on_memory_and_time() {
    // Processor time, unlike the time of day, does not depend on how busy the machine is.
    let caps = ["sh", "-c", r#"ulimit -t 30 && ulimit -d 2000000 && exec "$@""#, "sh"];
    let mut server = Server::launch().manual_clock().wrapper(caps).start();
    let (client, mut faults) = (server.client(), Vec::new());

    for &(method, path, body, unit) in CASES {
        let memory = Watermark::on(&mut server);
        let reply = client.request(method, &format!("/v1/{path}"), swollen(body, unit));
        let (status, bytes, mebibytes) = (reply.status, reply.body.len(), memory.rise_in_mebibytes());
        if !matches!(status, 400 | 413) || bytes > 2000 || mebibytes > (12 * BYTES) >> 20 {
            faults.push(format!("{path} {body}: {status} of {bytes} bytes, in {mebibytes} MiB"));
        }
    }
    let long = "9".repeat(30_000);
    for query in ["messages?cursor=", "messages?limit=", "messages?due_from=", "forecast?steps=", "keys/"] {
        let reply = client.get(&format!("/v1/queues/q/{query}{long}"));
        if reply.status != 400 || reply.body.len() > 2000 {
            faults.push(format!("{query}: {} of {} bytes", reply.status, reply.body.len()));
        }
    }

    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(client.get("/v1/queues").ok(), json!({"queues": []}));
}
