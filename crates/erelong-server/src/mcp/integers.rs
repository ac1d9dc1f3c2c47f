//! Whole numbers of more than 64 bits.
//!
//! The protocol's library reads one as a float, and its digits are gone. So each is replaced by a mark beforehand, and
//! a call whose arguments have the mark is refused.

use serde_json::Value;

const MARK: &str = "erelong:too-long";

/// The JSON `text`, with an object that holds only the mark in place of each such number.
pub fn mark_long_integers(mut text: &[u8]) -> Vec<u8> {
    let mut marked = Vec::with_capacity(text.len());
    while let Some(token) = text.split_off(..token_length(text)).filter(|token| !token.is_empty()) {
        if is_long_integer(token) {
            marked.extend_from_slice(format!(r#"{{"{MARK}":true}}"#).as_bytes());
        } else {
            marked.extend_from_slice(token);
        }
    }
    marked
}

/// The length of the string or number at the start of `text`, or else of one byte.
fn token_length(text: &[u8]) -> usize {
    match text {
        [] => 0,
        [b'"', ..] => {
            let mut end = 1;
            while let Some(&byte) = text.get(end).filter(|&&byte| byte != b'"') {
                end += if byte == b'\\' { 2 } else { 1 };
            }
            text.len().min(end + 1)
        }
        [b'-' | b'0'..=b'9', ..] => text.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count(),
        _ => 1,
    }
}

fn is_long_integer(token: &[u8]) -> bool {
    let digits = token.strip_prefix(b"-").unwrap_or(token);
    let fits = |number: &str| number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) && !str::from_utf8(token).is_ok_and(fits)
}

pub(super) fn has_mark(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.contains_key(MARK) || fields.values().any(has_mark),
        _ => false,
    }
}
