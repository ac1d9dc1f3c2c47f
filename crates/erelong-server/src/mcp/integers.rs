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
    // A leading zero is not JSON, and a mark in its place would hide that.
    matches!(digits, [b'1'..=b'9', ..])
        && digits.iter().all(u8::is_ascii_digit)
        && !str::from_utf8(token).is_ok_and(fits)
}

pub(super) fn has_mark(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.contains_key(MARK) || fields.values().any(has_mark),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::value::RawValue;
    use serde_json::{from_slice, from_str, json};

    use super::*;
    use crate::mutation::mutated;

    const SOUND: &[u8] = br#"{"fit": [18446744073709551615, -9223372036854775808, 0.10000000000000000000001, 1e+2],
        "\"18446744073709551616\\": [18446744073709551616, {"a": -9223372036854775809}, "100000000000000000000"]}"#;

    /// What marking should make of `raw`, with serde_json to say where each value starts and ends.
    fn expected(raw: &RawValue) -> Option<Value> {
        let text = raw.get();
        if text.starts_with('[') {
            from_str::<Vec<_>>(text).ok()?.into_iter().map(expected).collect()
        } else if text.starts_with('{') {
            let fields = from_str::<BTreeMap<String, _>>(text).ok()?;
            fields.into_iter().map(|(name, raw)| Some((name, expected(raw)?))).collect()
        } else if text.parse::<i128>().is_ok_and(|number| number < i64::MIN.into() || number > u64::MAX.into()) {
            Some(json!({MARK: true}))
        } else {
            from_str(text).ok()
        }
    }

    #[test]
    fn whatever_the_text_holds_only_its_long_integers_change() {
        let (mut random, mut valid) = (fastrand::Rng::with_seed(6), 0);
        for _ in 0..3000 {
            let text = mutated(&mut random, SOUND, br#""\-.e, 0019"#);

            let marked = from_slice::<Value>(&mark_long_integers(&text)).ok();

            assert_eq!(marked, from_slice(&text).ok().and_then(expected), "{}", text.escape_ascii());
            if let Some(marked) = marked {
                assert_eq!(has_mark(&marked), marked.to_string().contains(MARK), "{marked}");
                valid += 1;
            }
        }
        assert!((500..2500).contains(&valid), "{valid} of the texts are JSON");
    }
}
