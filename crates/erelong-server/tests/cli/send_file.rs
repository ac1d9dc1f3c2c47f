use serde_json::json;

use crate::shell::{Shell, assert_inert};
use crate::support::Server;

const TWO: &str = "{\"payload\": \"é日😀\"}\r\n\r\n \t\r\n{\"payload\": 2, \"key\": \"k\"}";

#[test]
fn files_saved_on_windows_give_the_same_messages() {
    let server = Server::start();
    let marked = format!("\u{feff}{TWO}");
    server.write("plain", TWO);
    server.write("marked", &marked);
    server.write("utf16le", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    server.write("utf16be", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    for name in ["plain", "marked", "utf16le", "utf16be"] {
        server.sh(&format!("erelong send {name} --file {name}")).prints(&["Sent 2 messages"]);
        server.sh(&format!("cat {name} | erelong send piped-{name} --file -")).prints(&["Sent 2 messages"]);
        for messages in [server.messages(name), server.messages(&format!("piped-{name}"))] {
            assert_eq!(json!([messages[0]["payload"], messages[1]["payload"]]), json!(["é日😀", 2]), "{name}");
        }
    }
}

#[test]
fn half_a_character_in_utf_16_is_refused_with_its_line() {
    let server = Server::start();
    let bytes = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let start = bytes(&format!("\u{feff}{}{{\"payload\": \"", "{\"payload\": \"😀\u{fffd}\"}\n".repeat(1000)));
    let end = bytes("\"}");
    for rest in [[&[0x3D, 0xD8][..], &end], [&[0x00, 0xDE], &end], [&end, b"\n"]] {
        server.write("mail.jsonl", [start.clone(), rest.concat()].concat());
        server.sh("erelong send mail --file mail.jsonl").fails(&[
            "line 1001: ",
            "half a character",
            "Nothing was sent.",
        ]);
    }
}

#[test]
fn a_fault_anywhere_names_its_line_and_nothing_is_sent() {
    let server = Server::start();
    let too_large = format!(r#"{{"payload": "{}"}}"#, "x".repeat(1 << 20));
    let faults: [(&[u8], &str); 8] = [
        (br#"{"payload": 1, "after": "30"}"#, "has no unit"),
        (br#"{"payload": 1, "after": null}"#, "after: "),
        (br#"{"to": "ada"}"#, "Each line is one object"),
        (br#"{"payload": 1"#, "not valid JSON"),
        (b"{\"payload\": \"caf\xe9\"}", "must be UTF-8"),
        (br#"{"payload": 2, "key": "k"}"#, "line 1 has the key \"k\" too"),
        (br#"{"\u001b[2J": 1}"#, "unknown field"),
        (too_large.as_bytes(), "over the limit"),
    ];
    let good = format!("\u{feff}{{\"payload\": 1, \"key\": \"k\"}}\n\n{}", "{\"payload\": 1}\n".repeat(1500));
    for (line, cause) in faults {
        server.write("mail.jsonl", [good.as_bytes(), line].concat());
        let refused = server.sh("erelong send mail --file mail.jsonl");
        assert_inert(&refused.stderr);
        refused.fails(&["mail.jsonl: line 1503: ", cause, "Nothing was sent."]);
    }
    server.sh("head -c 17000000 /dev/zero | erelong send mail --file -").fails(&["line 1: it is over 16 MiB"]);
    server.sh("erelong send mail --file missing").fails(&["cannot read missing"]);
    assert_eq!(server.count("mail", "pending"), 0);
}

#[test]
fn flags_fill_in_for_lines_without_their_own_or_are_refused() {
    let server = Server::manual();
    server.write("f", "{\"payload\": 1}\n{\"payload\": 2, \"after\": \"0s\", \"headers\": {\"a\": \"own\"}}\n");
    server.sh("erelong send mail --file f --after 1h --header a=1 --header b=2").ok();

    let messages = server.messages("mail");
    assert_eq!(json!([messages[0]["status"], messages[1]["status"]]), json!(["scheduled", "ready"]));
    assert_eq!(messages[0]["headers"], json!({"a": "1", "b": "2"}));
    assert_eq!(messages[1]["headers"], json!({"a": "own", "b": "2"}));
    for flag in ["--key k", "--on-conflict keep", "--raw", "1", "--in-doubt skip"] {
        server.sh(&format!("erelong send mail --file f {flag}")).fails(&["error"]);
    }
}

#[test]
fn a_file_larger_than_a_request_goes_in_order() {
    let server = Server::start();
    let line = |number| format!("{{\"payload\": \"{}\", \"key\": \"{number}\"}}\n", "x".repeat(1_000_000));
    server.write("f", (0..18).map(line).collect::<String>());
    server.sh("erelong send mail --file f").prints(&["Sent 18 messages"]);

    let keys: Vec<_> = server.messages("mail").iter().map(|message| message["key"].clone()).collect();
    assert_eq!(keys, (0..18).map(|number| number.to_string()).collect::<Vec<_>>());
}

#[test]
fn sending_a_file_again_on_purpose_sends_it_again() {
    let server = Server::start();
    server.write("f", TWO);
    server.sh("erelong send mail --file f").prints(&["Sent 2 messages to mail."]);
    server.sh("erelong send mail --file f").prints(&["Sent 1 message to mail; 1 already there by key."]);
    server.sh("erelong send mail --file /dev/null").prints(&["Sent 0 messages"]);
    assert_eq!(server.count("mail", "pending"), 3);
}

#[test]
fn a_reader_that_leaves_does_not_cut_the_send_short() {
    let server = Server::start();
    server.write("f", "{\"payload\": 1}\n".repeat(5000));
    let ran = server.sh("erelong send mail --file f --json | head -c 12");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), (r#"{"messages":"#, ""));
    assert_eq!(server.count("mail", "pending"), 5000);
}
