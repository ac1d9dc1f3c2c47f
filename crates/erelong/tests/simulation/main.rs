//! Three nodes and their clients on one thread and on simulated time, under faults that follow from a seed.
//! `docs/testing.md` describes it.

mod checker;
mod clients;
mod failover;
mod faults;
mod history;
mod run;
mod seeds;
mod story;
mod world;

use std::process::Command;

use crate::seeds::{FAILOVERS, STORMS};

#[test]
#[ignore = "needs faketime; run scripts/test"]
fn every_seed_keeps_the_promises() {
    seeds::run_all(&STORMS);
}

#[test]
#[ignore = "needs faketime; run scripts/test"]
fn writes_resume_within_two_seconds_of_losing_the_leader() {
    seeds::run_all(&FAILOVERS);
}

#[test]
#[ignore = "needs faketime; run scripts/test"]
fn a_seed_tells_the_same_story_twice() {
    let [first, again, other] = [1, 1, 2].map(|seed| seeds::run_one(&STORMS, seed).story);

    assert!(first.lines().count() > 30, "{first}");
    assert_eq!(first.lines().zip(again.lines()).find(|(first, again)| first != again), None);
    assert!(first == again && first != other);
}

#[test]
fn the_planted_bugs_still_fit_the_code() {
    let mut patch = Command::new("patch");
    patch.args(["--dry-run", "--force", "--strip=1", "--input=crates/erelong/tests/simulation/planted.patch"]);
    let output = patch.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).output().expect("patch is installed");

    assert!(output.status.success(), "mend planted.patch:\n{}", String::from_utf8_lossy(&output.stdout));
}
