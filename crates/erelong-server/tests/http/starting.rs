//! The first lines, the logs, and starts that fail.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Server, wait_until};

#[test]
fn the_first_lines_work_as_printed_from_any_folder() {
    let server = Server::launch().data("it's my $data").start();
    let stdout = server.stdout();
    assert!(stdout.contains(&format!("listening on {}\n", server.url())), "{stdout}");
    assert!(stdout.contains("key is in it's my $data/admin.key\n"), "{stdout}");

    let commands: Vec<_> = stdout.lines().filter(|line| line.starts_with("  ")).collect();
    let mut shell = server.command("sh");
    shell.env_remove("ERELONG_URL").env_remove("ERELONG_KEY").current_dir("/");
    let output = shell.args(["-ec", &commands.join("\n")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#"{"hello": "world"}"#), "{output:?}");
    assert_eq!(server.client().get("/v1/queues/demo").ok()["counts"]["completed"], 1);
}

#[test]
fn a_port_in_use_is_named_and_no_data_directory_is_made() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let mut server = Server::launch().listen(address).spawn();

    assert!(!server.wait().success());
    let error = server.stderr();
    assert!(error.contains(&address.to_string()) && error.contains("--listen"), "{error}");
    assert!(!server.data().exists());
}

#[test]
fn only_a_server_beyond_loopback_warns_of_plain_text() {
    assert!(!Server::start().stderr().contains("without TLS"));
    assert!(Server::launch().listen("0.0.0.0:0").start().stop_and_read_log().contains("without TLS"));
}

#[test]
fn logs_can_be_json_and_say_nothing_of_requests_by_default() {
    let mut server = Server::launch().config("log.format = 'json'").start();
    server.wait_for_log("started");
    let before = server.stderr();
    server.client().send(json!({"payload": 1}));
    server.client().get("/nowhere");
    assert_eq!(server.stderr(), before);

    let lines: Vec<Value> =
        server.stop_and_read_log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let started = lines.iter().find(|line| line["message"] == "started").unwrap();
    assert_eq!([&started["level"], &started["address"]], ["INFO", &server.address().to_string()]);
}

#[test]
fn the_variable_sets_the_log_level_over_the_file() {
    let launch = Server::launch().config("log.level = 'off'");
    assert_eq!(launch.clone().start().stop_and_read_log(), "");
    assert!(launch.clone().env("ERELONG_LOG", "INFO").start().stop_and_read_log().contains("stopped"));
    assert!(launch.env("ERELONG_LOG", "loud").refused().contains("ERELONG_LOG"));
}

#[test]
fn a_server_whose_output_is_closed_still_serves_and_stops_cleanly() {
    let mut server = Server::start();
    server.kill();
    // Both outputs go to a pipe whose only reader has gone.
    let close_output = r#"mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; exec "$@" >&4 2>&4"#;
    server.launch = Server::launch().wrapper(["sh", "-ec", close_output, "sh"]).env("ERELONG_LOG", "debug");
    wait_until("the server to start", || {
        // Another test may have had the port for a moment.
        if server.exited().is_some() {
            server.respawn();
        }
        server.client().try_request("GET", "/v1/clock", "").is_ok_and(|reply| reply.status == 200)
    });

    server.client().get("/nowhere").problem(404, "not_found");
    assert_eq!(server.stop_and_read_log(), "");
}

impl Server {
    fn stop_and_read_log(&mut self) -> String {
        assert!(self.stop().success());
        self.stderr()
    }
}
