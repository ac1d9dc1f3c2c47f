use crate::proxy::Proxy;
use crate::shell::{Running, Shell};
use crate::support::{Server, Signal, wait_until};

const LINES: u64 = 3500;

fn lines(numbers: impl Iterator<Item = u64>) -> String {
    numbers.map(|number| format!("{{\"payload\": {number}}}\n")).collect()
}

/// A send of a file whose second batch is stored, and never answered.
struct Stuck {
    server: Server,
    proxy: Proxy,
    send: String,
}

impl Stuck {
    fn start() -> (Self, Running) {
        let server = Server::manual();
        let proxy = Proxy::start(server.address(), 1);
        server.write("f", lines(1..=LINES));
        let send = format!("exec erelong send mail --url {} --file f", proxy.url);
        let running = server.start_sh(&send);
        wait_until("two batches", || server.count("mail", "pending") == 2000);
        (Self { server, proxy, send }, running)
    }

    fn killed() -> Self {
        let (stuck, running) = Self::start();
        running.signal(Signal::KILL);
        running.finish();
        stuck.proxy.release();
        stuck
    }

    fn send(&self, flags: &str) -> crate::shell::Ran {
        self.server.sh(&format!("{} {flags}", self.send))
    }
}

#[track_caller]
fn assert_each_line_is_stored_once(server: &Server) {
    let payloads: Vec<_> = server.messages("mail").iter().map(|message| message["payload"].as_u64().unwrap()).collect();
    assert!(payloads.iter().copied().eq(1..=LINES), "{} messages", payloads.len());
}

#[test]
fn after_kill_9_resuming_sends_each_line_once() {
    let mut stuck = Stuck::killed();
    stuck.server.restart();
    stuck.send("").fails(&["was interrupted", "up to line 1000", "--resume", "--restart"]);
    stuck.send("--resume").prints(&["Sent 2,500 messages to mail; 1,000 sent earlier."]);
    stuck.send("--resume").prints(&["Sent 0 messages to mail; 3,500 sent earlier."]);
    assert_each_line_is_stored_once(&stuck.server);
}

#[test]
fn hours_after_kill_9_the_user_decides_on_the_batch_in_doubt() {
    let stuck = Stuck::killed();
    stuck.server.sh("erelong clock --advance 2h").ok();
    stuck.send("--resume").fails(&["lines 1001 to 2000 may be", "only an hour", "--in-doubt skip"]);
    stuck.send("--resume --in-doubt skip").prints(&["Sent 1,500 messages"]);
    assert_each_line_is_stored_once(&stuck.server);
}

#[test]
fn a_batch_in_doubt_is_not_repeated_under_another_key_or_after_the_clock_went_back() {
    let stuck = Stuck::killed();
    stuck.server.client().request("PUT", "/v1/principals/other", r#"{"grants": ["send:mail"]}"#).ok();
    let issued = stuck.server.client().post("/v1/principals/other/keys", "{}").ok();
    stuck.server.write("other.key", issued["key"].as_str().unwrap());
    stuck.send("--resume --key-file other.key").fails(&["another API key"]);

    stuck.server.sh("erelong clock --set 2000-01-01T00:00:00Z").ok();
    stuck.send("--resume").fails(&["gone back"]);
    assert_eq!(stuck.server.count("mail", "pending"), 2000);
}

#[test]
fn a_batch_in_doubt_is_sent_on_the_users_word() {
    let stuck = Stuck::killed();
    stuck.server.sh("erelong clock --advance 2h").ok();
    stuck.send("--resume --in-doubt send").prints(&["Sent 2,500 messages"]);
    assert_eq!(stuck.server.count("mail", "pending"), LINES + 1000);
}

#[test]
fn ctrl_c_leaves_nothing_in_doubt_however_long_after() {
    let (stuck, running) = Stuck::start();
    stuck.send("--resume").fails(&["still running"]);
    running.ctrl_c();
    running.wait_for_stderr("Ctrl-C again");
    stuck.proxy.release();
    running.finish().fails(&["all up to line 2000 is stored.", "--resume"]);

    stuck.server.sh("erelong clock --advance '30 days'").ok();
    stuck.send("--resume").prints(&["Sent 1,500 messages"]);
    assert_each_line_is_stored_once(&stuck.server);
}

#[test]
fn a_change_to_what_has_left_is_refused() {
    let stuck = Stuck::killed();
    stuck.send("--resume --after 1h").fails(&["has changed"]);
    for changed in [lines(2..=LINES), lines((1..=LINES).filter(|&number| number != 2000)), lines(1..=10)] {
        stuck.server.write("f", changed);
        stuck.send("--resume").fails(&["has changed", "all up to line 1000 is stored"]);
    }
    stuck.server.write("f", lines(1..=LINES).replace('\n', "\r\n\r\n"));
    stuck.send("--resume").ok();
    assert_each_line_is_stored_once(&stuck.server);
}

#[test]
fn restarting_sends_every_line_again_and_ends_the_old_send() {
    let stuck = Stuck::killed();
    stuck.send("--restart").prints(&["Sent 3,500 messages"]);
    stuck.send("--resume").prints(&["Sent 0 messages"]);
    assert_eq!(stuck.server.count("mail", "pending"), 2000 + LINES);
}

#[test]
fn a_line_that_the_server_refuses_can_be_mended_and_the_rest_resumed() {
    let server = Server::start();
    server.sh("erelong send mail 1 --key taken").ok();
    server.write("f", format!("\n{}{{\"payload\": 0, \"key\": \"taken\"}}", lines(2..LINES)));
    server.sh("erelong send mail --file - <f").fails(&["line 3500: ", "all up to line 3001 is stored"]);

    server.write("f", lines(2..=LINES));
    server.sh("erelong send mail --file - --resume <f").prints(&["Sent 499 messages"]);
    assert_each_line_is_stored_once(&server);
}

#[test]
fn resuming_with_no_record_is_refused() {
    let server = Server::start();
    server.write("f", lines(1..=3));
    server.sh("erelong send mail --file f --resume").fails(&["no send of this file", "leave out --resume"]);
    assert_eq!(server.count("mail", "pending"), 0);
}
