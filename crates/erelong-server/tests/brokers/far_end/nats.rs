//! Just enough of the NATS protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Letter, NOT_UTF8, new_name};
use crate::support::PATIENCE;

const ID: &str = "Nats-Msg-Id";

pub struct Session {
    stream: BufReader<TcpStream>,
    inbox: String,
}

impl Session {
    pub fn open(port: u16) -> Self {
        Self::open_as(port, "")
    }

    /// As the user with this bearer token.
    pub fn open_as(port: u16, jwt: &str) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut session = Self { stream: BufReader::new(stream), inbox: format!("_INBOX.{}", new_name()) };
        let options = json!({"verbose": false, "headers": true, "no_responders": true, "jwt": jwt});
        session.write(format!("CONNECT {options}\r\nSUB {} 1\r\n", session.inbox).as_bytes());
        session
    }

    /// A stream that keeps each message until it is acknowledged, and a consumer that soon delivers it again.
    pub fn create_work_queue(&mut self, name: &str) {
        self.create_stream(name, "workqueue");
    }

    /// A stream with this retention, and a consumer of the same name that soon delivers a message again.
    pub fn create_stream(&mut self, name: &str, retention: &str) {
        self.api(&format!("STREAM.CREATE.{name}"), json!({"name": name, "retention": retention}));
        let config = json!({"durable_name": name, "ack_policy": "explicit", "ack_wait": 2_000_000_000});
        self.api(&format!("CONSUMER.DURABLE.CREATE.{name}.{name}"), json!({"stream_name": name, "config": config}));
    }

    #[track_caller]
    pub fn api(&mut self, call: &str, request: Value) -> Value {
        self.request(&format!("$JS.API.{call}"), "", request.to_string().as_bytes());
        self.answer()
    }

    pub fn publish(&mut self, subject: &str, letters: impl IntoIterator<Item = Letter>) {
        let mut count = 0;
        for Letter { id, headers, body, .. } in letters {
            let text = |value: &Value| value.as_str().or(value["bytes"].as_str()).map_or(value.to_string(), Into::into);
            let lines = headers.as_object().unwrap().iter().map(|(name, value)| format!("{name}: {}\r\n", text(value)));
            self.request(subject, &String::from_iter(lines.chain(id.map(|id| format!("{ID}: {id}\r\n")))), &body);
            count += 1;
        }
        (0..count).for_each(|_| drop(self.answer()));
    }

    /// Publishes a message with `block` where its headers belong.
    pub fn publish_block(&mut self, subject: &str, block: &str) {
        self.request_with_block(subject, block, b"1");
        self.answer();
    }

    /// Takes what the consumer of this stream, which has the same name, has for it now.
    pub fn take_all(&mut self, name: &str) -> Vec<Letter> {
        let mut letters = Vec::new();
        for _ in 0..self.api(&format!("CONSUMER.INFO.{name}.{name}"), json!({}))["num_pending"].as_u64().unwrap() {
            self.request(&format!("$JS.API.CONSUMER.MSG.NEXT.{name}.{name}"), "", b"1");
            let (letter, reply) = self.receive();
            self.request(&reply, "", b"+ACK");
            self.receive();
            letters.push(letter);
        }
        letters
    }

    fn request(&mut self, subject: &str, header_lines: &str, body: &[u8]) {
        let block = if header_lines.is_empty() { String::new() } else { format!("NATS/1.0\r\n{header_lines}\r\n") };
        self.request_with_block(subject, &block, body);
    }

    fn request_with_block(&mut self, subject: &str, block: &str, body: &[u8]) {
        let block = Vec::from_iter(block.split(NOT_UTF8).map(str::as_bytes)).join(&0xff);
        let head = match (&self.inbox, block.len()) {
            (inbox, 0) => format!("PUB {subject} {inbox} {}\r\n", body.len()),
            (inbox, length) => format!("HPUB {subject} {inbox} {length} {}\r\n", length + body.len()),
        };
        self.write(&[head.as_bytes(), &block, body, b"\r\n"].concat());
    }

    fn write(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    #[track_caller]
    fn answer(&mut self) -> Value {
        let answer: Value = serde_json::from_slice(&self.receive().0.body).expect("JetStream answers");
        assert!(answer["error"].is_null(), "{answer}");
        answer
    }

    /// The next message, and the subject to answer it on.
    fn receive(&mut self) -> (Letter, String) {
        let mut line = String::new();
        while !line.starts_with("MSG") && !line.starts_with("HMSG") {
            line.clear();
            assert!(self.stream.read_line(&mut line).unwrap() > 0 && !line.starts_with("-ERR"), "NATS said {line:?}");
            if line.starts_with("PING") {
                self.write(b"PONG\r\n");
            }
        }
        let mut words: Vec<_> = line.split_whitespace().collect();
        let length: usize = words.pop().unwrap().parse().unwrap();
        let header_length = if words[0] == "HMSG" { words.pop().unwrap().parse().unwrap() } else { 0 };
        let mut bytes = vec![0; length + 2];
        self.stream.read_exact(&mut bytes).unwrap();

        let lines = str::from_utf8(&bytes[..header_length]).unwrap().lines();
        let mut headers: Value = lines.filter_map(|line| line.split_once(": ")).collect();
        let id = headers.as_object_mut().unwrap().remove(ID).map(|id| id.as_str().unwrap().into());
        let letter = Letter { id, headers, body: bytes[header_length..length].into(), properties: json!({}) };
        (letter, words.get(3).copied().unwrap_or_default().into())
    }
}
