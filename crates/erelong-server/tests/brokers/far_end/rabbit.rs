//! pika, in a Python process of its own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Letter;

pub struct Pika(Mutex<Child>);

impl Pika {
    pub fn start(port: u16) -> Self {
        // The system's own Python is the one that sees the system's packages.
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-c", include_str!("rabbit.py"), &port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(Mutex::new(python.spawn().expect("Python is installed; run scripts/test")))
    }

    /// Calls a function of the script, or else a method of a channel.
    #[track_caller]
    pub fn call(&self, name: &str, arguments: Value) -> Value {
        let mut python = self.0.lock();
        python.stdin.as_ref().unwrap().write_all(format!("{}\n", json!([name, arguments])).as_bytes()).unwrap();
        let mut line = String::new();
        BufReader::new(python.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("pika answers; if it is missing, run scripts/test")
    }

    pub fn publish(&self, exchange: &str, routing_key: &str, letters: impl IntoIterator<Item = Letter>) {
        let letters = Vec::from_iter(letters.into_iter().map(|Letter { id, headers, body, properties }| {
            json!({"id": id, "headers": headers, "body": BASE64_STANDARD.encode(body), "properties": properties})
        }));
        self.call("publish", json!({"exchange": exchange, "routing_key": routing_key, "letters": letters}));
    }

    pub fn take_all(&self, queue: &str) -> Vec<Letter> {
        let letter = |taken: &Value| Letter {
            id: taken["id"].as_str().map(Into::into),
            headers: taken["headers"].clone(),
            body: BASE64_STANDARD.decode(taken["body"].as_str().unwrap()).unwrap(),
            properties: taken["properties"].clone(),
        };
        self.call("take_all", json!({"queue": queue})).as_array().unwrap().iter().map(letter).collect()
    }
}

impl Drop for Pika {
    fn drop(&mut self) {
        let python = self.0.get_mut();
        let _ = python.kill();
        let _ = python.wait();
    }
}
