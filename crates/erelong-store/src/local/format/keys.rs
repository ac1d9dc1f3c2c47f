//! Where each row lives. Numbers are big-endian, so that keys sort as they do.

use erelong_core::tables::{Family, RecordKey, Timer};
use erelong_core::{Key, Name, QueueId, Seq, Time};

use crate::local::disk::{Slice, Space};
use crate::rows::page::{PARTS, PageNumber};
use crate::rows::shelf::Shelf;

/// A row's keyspace and key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub space: Space,
    pub key: Slice,
}

/// The rows from one key up to, but not including, another.
#[derive(Clone, Debug)]
pub struct Span {
    pub space: Space,
    pub from: Slice,
    pub before: Slice,
}

/// fjall keeps keys up to this long without allocating.
const INLINE_BYTES: usize = 20;

fn address(space: Space, parts: &[&[u8]]) -> Address {
    let length = parts.iter().map(|part| part.len()).sum();
    if length > INLINE_BYTES {
        return Address { space, key: parts.concat().into() };
    }
    let (mut buffer, mut end) = ([0; INLINE_BYTES], 0);
    for part in parts {
        buffer[end..end + part.len()].copy_from_slice(part);
        end += part.len();
    }
    Address { space, key: Slice::new(&buffer[..length]) }
}

impl Address {
    /// This row and the later ones that share the first `prefix_bytes` of its key.
    fn onward(self, prefix_bytes: usize) -> Span {
        // No prefix ends in 0xFF: the last byte of each is a tag, a status, a timer or a family.
        let mut before = self.key[..prefix_bytes].to_vec();
        before[prefix_bytes - 1] += 1;
        Span { space: self.space, from: self.key, before: before.into() }
    }
}

pub fn chunk(queue: QueueId, first: Seq) -> Address {
    address(Space::Bodies, &[&queue.to_be_bytes(), &first.to_be_bytes()])
}

pub fn error_text(queue: QueueId, seq: Seq) -> Address {
    address(Space::Bodies, &[&queue.to_be_bytes(), &seq.to_be_bytes(), b"e"])
}

pub fn page(queue: QueueId, page: PageNumber) -> Address {
    address(Space::Pages, &[&queue.to_be_bytes(), &page.to_be_bytes()])
}

/// The page that `key` is the first row of.
pub fn page_at(key: &[u8]) -> Option<(QueueId, PageNumber)> {
    let (queue, page) = key.split_first_chunk()?;
    Some((QueueId::from_be_bytes(*queue), PageNumber::from_be_bytes(page.try_into().ok()?)))
}

pub fn page_part(queue: QueueId, page: PageNumber, part: usize) -> Address {
    address(Space::Pages, &[&queue.to_be_bytes(), &page.to_be_bytes(), &[part as u8]])
}

pub fn page_parts(queue: QueueId, page: PageNumber) -> Span {
    Span { space: Space::Pages, from: page_part(queue, page, 0).key, before: page_part(queue, page, PARTS).key }
}

/// Queue ids stay below this, so that the rows of message keys, which have no tag, sort before all records.
pub const QUEUE_ID_END: QueueId = 1 << 30;

pub fn key_holder(queue: QueueId, key: &Key) -> Address {
    address(Space::Keys, &[&queue.to_be_bytes(), key.as_str().as_bytes()])
}

/// How many pages one row of a status set covers, a bit each.
pub const SET_PAGES: u64 = u128::BITS as u64;

/// The row whose bits say which pages near `page` hold a message on `shelf`.
pub fn status_set(queue: QueueId, shelf: Shelf, page: PageNumber) -> Address {
    address(Space::Index, &[b"s", &queue.to_be_bytes(), &[shelf as u8], &(page / SET_PAGES).to_be_bytes()])
}

pub fn status_sets_from(queue: QueueId, shelf: Shelf, page: PageNumber) -> Span {
    status_set(queue, shelf, page).onward(6)
}

/// The first page that a row of a status set covers.
pub fn first_page_of_set(key: &[u8]) -> PageNumber {
    number(&key[6..]) * SET_PAGES
}

/// The row that says `time` is the earliest `timer` on `page`.
pub fn timer(queue: QueueId, timer: Timer, time: Time, page: PageNumber) -> Address {
    let tag = [b"vlfx"[timer as usize]];
    address(Space::Index, &[&tag, &queue.to_be_bytes(), &time.to_sorted_bytes(), &page.to_be_bytes()[1..]])
}

pub fn timers_from(queue: QueueId, kind: Timer, time: Time) -> Span {
    let mut before = timer(queue, kind, time, 0).key[..5].to_vec();
    before.extend([0xFF; 8]);
    Span { space: Space::Index, from: timer(queue, kind, time, 0).key, before: before.into() }
}

pub fn time_and_page_of_timer(key: &[u8]) -> (Time, PageNumber) {
    let both = u128::from_be_bytes(*key.last_chunk().expect("a timer's key ends with 15 bytes of time and page"));
    (Time::from_sorted_bytes(((both >> 56) as u64).to_be_bytes()), both as u64 & (u64::MAX >> 8))
}

pub fn queue_definition(queue: QueueId) -> Address {
    address(Space::Records, &[b"d", &queue.to_be_bytes()])
}

pub fn queue_definitions() -> Span {
    queue_definition(0).onward(1)
}

pub fn queue_tally(queue: QueueId) -> Address {
    address(Space::Records, &[b"t", &queue.to_be_bytes()])
}

pub fn queue_name(name: &Name) -> Address {
    address(Space::Records, &[b"n", name.as_str().as_bytes()])
}

pub fn queue_names_from(name: Option<&Name>) -> Span {
    name.map_or_else(|| address(Space::Records, &[b"n"]), queue_name).onward(1)
}

pub fn last_queue_id() -> Address {
    address(Space::Records, &[b"c"])
}

/// In a cluster, the last log entry that the rows hold. One node alone ignores it.
pub fn log_place() -> Address {
    address(Space::Records, &[b"a"])
}

pub fn record(key: &RecordKey) -> Address {
    let space = match key.family() {
        family if family.is_timeline() => Space::Index,
        family if family.is_scattered() => Space::Keys,
        _ => Space::Records,
    };
    address(space, &[b"R", key.as_bytes()])
}

pub fn records_of(family: Family) -> Span {
    record(&RecordKey::new(family, &[])).onward(2)
}

pub fn record_key(family: Family, key: &[u8]) -> RecordKey {
    RecordKey::new(family, &[&key[2..]])
}

/// Reads a big-endian number of up to eight bytes.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
