//! The local store against the contract suite, and what the suite's manual clock cannot show.

mod callers;
mod custom_clock;
mod direct;
mod lifecycle;
mod local;
mod revocation;
mod same_round;
mod system_clock;

#[test]
fn the_manual_shows_the_fixture_that_runs_here() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/custom-stores.md")).unwrap();

    assert!(page.contains(include_str!("local.rs")), "copy local.rs into docs/custom-stores.md");
}
