//! Standard output carries results. Standard error carries everything else.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use erelong_core::Reply;

use super::text;

/// Whatever read standard output has seen enough, as `head` does. That is no failure.
#[derive(Debug)]
pub struct Closed;

impl Display for Closed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("standard output is closed")
    }
}

impl std::error::Error for Closed {}

/// Prints a result exactly.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => result.context("cannot write to standard output"),
    }
}

/// Prints a result and ends the line. Users' text in it must have passed through [`text`].
pub fn line(line: impl Display) -> Result<()> {
    bytes(format!("{line}\n").as_bytes())
}

/// Prints a reply as the HTTP API returns it.
pub fn json(reply: impl Into<Reply>) -> Result<()> {
    let mut json = Vec::new();
    reply.into().write_json(&mut json)?;
    if io::stdout().is_terminal() {
        return line(text::json(&String::from_utf8_lossy(&json)));
    }
    json.push(b'\n');
    bytes(&json)
}

/// On a terminal, moves to a new line unless the cursor is at the start of one.
pub fn fresh_line() {
    // A full line of spaces wraps only if something came before it.
    if let Some(width) = comfy_table::Table::new().width() {
        let _ = bytes(format!("{:1$}\r", "", width.into()).as_bytes());
    }
}

/// Tells the user something that is not a result. If no one is listening, the work goes on.
pub fn note(note: impl Display) {
    let _ = io::stderr().write_all(format!("{note}\n").as_bytes());
}
