//! The examples in the manual.

use serde_json::Value;

use crate::support::Server;
use crate::tls::certificate;

const API: &str = include_str!("../../../../docs/api.md");
const CONFIGURATION: &str = include_str!("../../../../docs/configuration.md");

/// The language and text of each fenced block.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Whether `actual` is what the page shows, where `"…"` stands for any string.
fn looks_like(shown: &Value, actual: &Value) -> bool {
    match (shown, actual) {
        (Value::String(shown), Value::String(_)) if shown == "…" => true,
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(shown, actual)| looks_like(shown, actual))
        }
        (Value::Object(shown), Value::Object(actual)) => {
            shown.keys().eq(actual.keys()) && shown.iter().all(|(name, shown)| looks_like(shown, &actual[name]))
        }
        _ => shown == actual,
    }
}

#[test]
fn the_api_examples_run_in_order_and_print_what_the_page_shows() {
    const END: &str = "--- end of example ---";
    let server = Server::manual();
    let blocks: Vec<_> = blocks(API).collect();
    let script: String = blocks
        .iter()
        .map(|&(language, text)| format!("{}echo '{END}'\n", if language == "sh" { text } else { "" }))
        .collect();
    let script = script.replace("http://127.0.0.1:7420", &server.url());

    let output = server.command("sh").env("no_proxy", "*").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut compared = 0;
    for (printed, &(language, shown)) in printed.split(END).zip(&blocks[1..]) {
        if language == "json" {
            let [shown, actual] = [shown, printed].map(|text| serde_json::from_str(text).expect(text));
            assert!(looks_like(&shown, &actual), "the page shows {shown}\nbut the server said {actual}");
            compared += 1;
        } else {
            assert_eq!(printed.trim(), "", "the page does not show this reply");
        }
    }
    assert!(compared >= 10);
}

#[test]
fn the_config_example_starts_a_server() {
    let (_, example) = blocks(CONFIGURATION).find(|(language, _)| *language == "toml").unwrap();
    let (certificate, key) = certificate();
    let launch = Server::launch().file("tls/chain.pem", certificate).file("tls/key.pem", key);
    assert!(launch.config(example).start().stdout().contains("listening on https://"));
}
