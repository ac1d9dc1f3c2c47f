//! The config file.

use serde_json::json;

use crate::support::Server;

#[test]
fn a_fault_in_the_file_is_named_with_its_line_and_fix() {
    for (fault, hints) in [
        ("lisen = '127.0.0.1:1'", ["lisen", "`listen`"]),
        ("listen = '7420'", ["listen", "HOST:PORT"]),
        ("clock = 'fast'", ["clock", "`manual`"]),
        ("cache_mib = '1GB'", ["cache_mib", "a whole number"]),
        ("log.level = 'loud'", ["log.level", "`debug`"]),
        ("limits.connections = 0", ["limits.connections", "from 1"]),
        ("limits.buffer_mib = 1", ["limits.buffer_mib", "from 16"]),
        ("limits.idle_timeout = 30", ["limits.idle_timeout", "unit"]),
        ("limits.stop_timeout = '0s'", ["limits.stop_timeout", "1ms to 24h"]),
        ("limits.speed = 1", ["speed", "`connections`"]),
        ("tls = { certificate = 'a.pem' }", ["tls", "`key`"]),
        ("data = unquoted", ["not valid TOML", "quote"]),
    ] {
        let error = Server::launch().config(format!("# Settings\r\n\r\n{fault}\r\n")).refused();
        assert!(error.contains("erelong.toml, line 3: "), "{error}");
        assert!(hints.iter().all(|hint| error.contains(hint)), "{error}");
    }
}

#[test]
fn a_cache_that_is_too_small_for_the_cores_is_raised_and_causes_no_warning() {
    let log = Server::launch().config("cache_mib = 1").start().stderr();
    assert!(!log.contains("shard"), "{log}");
}

#[test]
fn a_secret_put_in_the_file_by_mistake_is_not_repeated() {
    let error = Server::launch().config("admin_key = 'hunter2'").refused();
    assert!(error.contains("admin_key") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_missing_file_is_named() {
    assert!(Server::launch().args(["--config", "absent.toml"]).refused().contains("absent.toml"));
}

#[test]
fn a_file_saved_on_windows_is_read() {
    let text = "\u{feff}data = 'dätä'\r\n\r\nclock = 'manual'\r\n";
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let server = Server::launch().env("ERELONG_ADMIN_KEY", "key").config(bytes).start();
        assert!(server.folder().join("dätä").is_dir());
        server.client().post("/v1/clock", json!({"advance": "1s"})).ok();
    }
}

#[test]
fn flags_win_over_the_file() {
    let file = "data = 'from-file'\nlisten = '127.0.0.1:1'\nclock = 'system'";
    let server = Server::launch().config(file).data("from-flag").manual_clock().start();

    assert_ne!(server.address().port(), 1);
    assert!(server.folder().join("from-flag").exists() && !server.folder().join("from-file").exists());
    server.client().post("/v1/clock", json!({"advance": "1s"})).ok();
}

#[test]
fn paths_in_the_file_start_from_its_folder() {
    let server = Server::launch().file("etc/e.toml", "data = 'store'").args(["--config", "etc/e.toml"]).start();
    assert!(server.folder().join("etc/store/admin.key").exists());
}
