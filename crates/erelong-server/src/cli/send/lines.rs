//! Reading messages from JSON Lines.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, ensure};
use erelong_core::limits::REQUEST_BYTES_MAX;
use erelong_core::{Error, Group, Headers, NewMessage, Time, Visibility, json};
use sha2::{Digest, Sha256};

/// What the flags give to each message that has none of its own.
pub struct Defaults {
    pub visibility: Visibility,
    pub headers: Headers,
    pub group: Option<Group>,
    pub expires_at: Option<Time>,
}

impl Defaults {
    pub fn fill(&self, message: &mut NewMessage) {
        if message.visibility == Visibility::Immediate {
            message.visibility = self.visibility;
        }
        message.body.group = message.body.group.take().or_else(|| self.group.clone());
        message.expires_at = message.expires_at.or(self.expires_at);
        for (name, value) in self.headers.iter() {
            message.body.headers.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// The lines of a file that are not blank, one at a time.
pub struct Lines<'a, R> {
    source: R,
    defaults: &'a Defaults,
    text: Vec<u8>,
    digest: Sha256,
    /// The line that was read last, counted from 1.
    pub number: u64,
    /// How many messages have been read.
    pub messages: u64,
}

impl<'a, R: BufRead> Lines<'a, R> {
    pub fn new(source: R, defaults: &'a Defaults) -> Self {
        let Defaults { visibility, headers, group, expires_at } = defaults;
        let flags = serde_json::json!([visibility.to_fields(), headers, group, expires_at]);
        let digest = Sha256::new_with_prefix(flags.to_string());
        Self { source, defaults, text: Vec::new(), digest, number: 0, messages: 0 }
    }

    /// Moves to the next message, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.text.clear();
            let mut bounded = self.source.by_ref().take(REQUEST_BYTES_MAX as u64 + 1);
            let read = bounded.read_until(b'\n', &mut self.text);
            if read.with_context(|| format!("line {}: cannot read it", self.number + 1))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            let fits = self.text.len() <= REQUEST_BYTES_MAX;
            ensure!(fits, "line {}: it is over 16 MiB; put each message on a line of its own", self.number);
            if !self.text().is_empty() {
                self.digest.update(self.text.trim_ascii());
                self.digest.update(b"\n");
                self.messages += 1;
                return Ok(true);
            }
        }
    }

    /// The current line, without the white space around it.
    pub fn text(&self) -> &[u8] {
        self.text.trim_ascii()
    }

    /// The current line's message, checked as the server will check it.
    pub fn message(&self) -> Result<NewMessage> {
        let read = || {
            let mut message = json::parse(self.text.trim_ascii_end())?;
            self.defaults.fill(&mut message);
            message.check().map(|()| message)
        };
        read().map_err(|Error { detail, .. }| {
            let is_misshapen = ["unknown field", "`payload` is missing", "expected a JSON object", "not valid JSON"];
            let hint = r#"Each line is one object, such as {"payload": {"to": "ada"}, "after": "5m"}."#;
            let hint = if is_misshapen.iter().any(|sign| detail.contains(sign)) { hint } else { "" };
            anyhow!("line {}: {}\n{hint}", self.number, detail.replace(" at line 1 column ", " at column "))
        })
    }

    /// Stands for the flags and the messages so far, whatever the file's encoding, line ends and blank lines.
    pub fn digest(&self) -> String {
        hex(&self.digest.clone().finalize())
    }
}

/// The first 128 bits of a hash.
pub fn hex(hash: &[u8]) -> String {
    hash[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
