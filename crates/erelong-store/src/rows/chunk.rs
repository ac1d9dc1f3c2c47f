//! A chunk: the bodies of neighbouring messages in one row, each as an entry that starts with its length.

use std::str::FromStr;

use bytes::{Buf, BufMut, Bytes};
use erelong_core::{Body, Headers, Payload};

use super::Malformed;

const IS_JSON: u8 = 1;
const HAS_KEY: u8 = 2;
const HAS_HEADERS: u8 = 4;
const HAS_GROUP: u8 = 8;

const MALFORMED: Malformed = Malformed("body");

/// Appends the entry for `body`.
pub fn put_entry(chunk: &mut Vec<u8>, body: &Body) {
    fn put_text(chunk: &mut Vec<u8>, text: &str) {
        chunk.put_u16_le(text.len().try_into().expect("the limits keep keys, groups and headers under 64 KiB"));
        chunk.extend_from_slice(text.as_bytes());
    }

    let start = chunk.len();
    let flag = |bit, is_set| if is_set { bit } else { 0 };
    let flags = flag(IS_JSON, body.payload.is_json())
        | flag(HAS_KEY, body.key.is_some())
        | flag(HAS_HEADERS, !body.headers.is_empty())
        | flag(HAS_GROUP, body.group.is_some());
    chunk.extend_from_slice(&[0, 0, 0, 0, flags]);
    if let Some(key) = &body.key {
        put_text(chunk, key.as_str());
    }
    if let Some(group) = &body.group {
        put_text(chunk, group.as_str());
    }
    if !body.headers.is_empty() {
        chunk.put_u8(body.headers.len().try_into().expect("the limits allow 64 headers"));
        for (name, value) in body.headers.iter() {
            put_text(chunk, name);
            put_text(chunk, value);
        }
    }
    chunk.extend_from_slice(body.payload.as_bytes());
    let length = (chunk.len() - start - 4) as u32;
    chunk[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Splits the first entry, with its length, off `entries`.
pub fn take_entry<'a>(entries: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = u32::from_le_bytes(*entries.first_chunk().ok_or(MALFORMED)?);
    entries.split_off(..4 + length as usize).ok_or(MALFORMED)
}

/// Reads an `entry` that lies within `chunk`. The payload shares the chunk's memory.
pub fn read_entry(chunk: &Bytes, entry: &[u8]) -> Result<Body, Malformed> {
    fn take_text<'a>(rest: &mut &'a [u8]) -> Result<&'a str, Malformed> {
        let length = rest.try_get_u16_le().map_err(|_| MALFORMED)?;
        str::from_utf8(rest.split_off(..usize::from(length)).ok_or(MALFORMED)?).map_err(|_| MALFORMED)
    }

    fn take_parsed<T: FromStr>(rest: &mut &[u8]) -> Result<T, Malformed> {
        take_text(rest)?.parse().map_err(|_| MALFORMED)
    }

    let mut rest = &entry[4..];
    let flags = rest.try_get_u8().map_err(|_| MALFORMED)?;
    let key = (flags & HAS_KEY != 0).then(|| take_parsed(&mut rest)).transpose()?;
    let group = (flags & HAS_GROUP != 0).then(|| take_parsed(&mut rest)).transpose()?;
    let mut headers = Headers::default();
    if flags & HAS_HEADERS != 0 {
        for _ in 0..rest.try_get_u8().map_err(|_| MALFORMED)? {
            headers.insert(take_text(&mut rest)?.into(), take_text(&mut rest)?.into());
        }
    }
    Ok(Body { payload: Payload::from_stored(chunk.slice_ref(rest), flags & IS_JSON != 0), headers, key, group })
}
