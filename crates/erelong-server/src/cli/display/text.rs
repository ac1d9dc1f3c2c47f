//! Users' text, made safe for a terminal.

use std::fmt::Write;

use erelong_core::Payload;
use indicatif::HumanCount;

/// Whether a terminal might act on it: a control character, a line separator or a change of direction.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with what a terminal might act on written as JSON escapes.
pub fn line(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => safe.extend(character.escape_default()),
            _ if is_unsafe(character) => write!(safe, "\\u{:04x}", u32::from(character)).expect("a String grows"),
            _ => safe.push(character),
        }
    }
    safe
}

/// As [`line`], but line breaks stay.
pub fn lines(text: &str) -> String {
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// JSON text with the same value, on one line. Tabs and line breaks can only be between its tokens.
pub fn json(json: &str) -> String {
    line(&json.replace(['\n', '\r', '\t'], " "))
}

/// A payload on one line, cut after `bytes_max` bytes.
pub fn payload(payload: &Payload, bytes_max: usize) -> String {
    let bytes = payload.as_bytes();
    match str::from_utf8(bytes) {
        Ok(text) => cut(text, bytes_max, if payload.is_json() { json } else { line }),
        Err(_) => format!("({} of binary data)", count(bytes.len() as u64, "byte")),
    }
}

/// The start of `text`, made safe by `escape`, with an ellipsis if there is more.
pub fn cut(text: &str, bytes_max: usize, escape: fn(&str) -> String) -> String {
    let start = &text[..text.floor_char_boundary(bytes_max)];
    escape(start) + if start.len() < text.len() { "…" } else { "" }
}

/// "1 message", "1,200 messages".
pub fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_acts_on_is_left() {
        assert_eq!(line("\x1b[2J\r\n\u{9b}\u{7f}\u{202e}é日"), r"\u001b[2J\r\n\u009b\u007f\u202eé日");
        assert_eq!(lines("a\x07\r\nb"), "a\\u0007\nb");
    }

    #[test]
    fn escaped_json_keeps_its_value() {
        let original = "{\r\n\t\"a\": \"\u{9b}\u{202e}\\n\"}";
        let value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert!(!json(original).contains(is_unsafe));
        assert_eq!(value(&json(original)), value(original));
    }

    #[test]
    fn a_payload_is_cut_between_characters() {
        assert_eq!(payload(&Payload::json(r#""日本語""#).unwrap(), 6), "\"日…");
        assert_eq!(payload(&Payload::binary(&b"\xff\x00"[..]), 6), "(2 bytes of binary data)");
    }
}
