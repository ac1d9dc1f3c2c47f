//! Commands: as JSON, as a cluster's log holds them, and as jobs in a shard's journal.

use erelong::Command;
use erelong_core::{Caller, Request};

use crate::{Target, samples};

const COMMANDS: &str = include_str!("commands.jsonl");

fn checked(json: &[u8]) -> Option<Request> {
    Request::new(Caller::Owner, serde_json::from_slice::<Command>(json).ok()?, "once".parse().ok().as_ref()).ok()
}

fn packed(request: &Request) -> Vec<u8> {
    let mut bytes = Vec::new();
    request.pack(&mut bytes);
    bytes
}

/// A replica must apply the very command that its leader did.
pub fn command() -> Target {
    Target::new(COMMANDS.lines(), |json| {
        let Some(request) = checked(json).and_then(|request| request.repacked().ok()) else { return false };
        assert_eq!(Request::unpack(&packed(&request).into()).unwrap().command(), request.command());
        true
    })
}

pub fn packed_request() -> Target {
    let seeds = COMMANDS.lines().map(|json| packed(&checked(json.as_bytes()).expect(json)));
    Target::new(seeds, |bytes| Request::unpack(&bytes.to_vec().into()).is_ok())
}

pub fn round() -> Target {
    // An entry that holds a round is the byte 1, the round's length as a varint, and the round.
    let log = samples::raft_log();
    let entries = samples::log_values(&log).filter_map(|value| value.strip_prefix(&[1]));
    let rounds = entries.filter_map(|entry| entry.get(entry.iter().position(|byte| *byte < 0x80)? + 1..));
    Target::new(rounds.filter(|round| (8..2000).contains(&round.len())), erelong::fuzz::round)
}

pub fn job_entries() -> Target {
    let job = |retries: &[u8]| [&[5], retries, &[7; 24], b"\0\0\x06saga-9\x01\0\x01\0"].concat();
    let [schedule, remove, retry, snapshot] = [0, 1, 2, 3].map(|kind| vec![1, kind, 1]);
    let seeds = [
        [schedule, job(&[0]), retry.clone(), vec![5], remove, vec![5]].concat(),
        // Its count of retries is as high as it goes.
        [snapshot, job(b"\xff\xff\xff\xff\x0f"), retry, vec![5]].concat(),
    ];
    Target::new(seeds, erelong::fuzz::job_entries)
}
