//! Nodes whose clocks disagree.

use erelong_core::{Interval, Time};

use super::super::clocks::PeerClock;
use super::*;
use crate::TimeSource;

const HOUR: i64 = 3_600_000_000;

#[derive(Debug)]
struct FiveHoursAhead;

impl TimeSource for FiveHoursAhead {
    fn now(&self) -> Time {
        Clock::System.outside_time() + Interval::from_secs(5 * 3600)
    }
}

#[tokio::test]
async fn nodes_hours_apart_work_and_each_measures_and_reports_it() {
    let (warnings, _capture) = Warnings::capture();
    let one = Node::start(1).await;
    let two = Node::with(2, |options| options.clock = Clock::Custom(Arc::new(FiveHoursAhead))).await;

    one.ask(&two, "").await.unwrap();
    two.ask(&one, "").await.unwrap();

    let is_near = |node: &Node, peer, offset: i64| {
        node.link.clock_offsets().get(&peer).is_some_and(|measured| (measured - offset).abs() < 1_000_000)
    };
    until(|| is_near(&one, 2, 5 * HOUR) && is_near(&two, 1, -5 * HOUR)).await;
    assert_eq!([warnings.count("ahead of this node's"), warnings.count("behind this node's")], [1, 1]);
}

#[test]
fn a_slow_beat_spoils_no_estimate_and_a_quick_one_mends_it() {
    // Their steady clock is an hour ahead, and the wall clocks agree. Their hello took 3 s to be read.
    let (mut ours, mut theirs) = (PeerClock::new(HOUR, 3_000_000), PeerClock::new(0, HOUR));
    let mut exchange = |at: i64, delay: i64| {
        theirs.hear(&ours.beat(at, at), HOUR + at + 10, at + 10);
        let wall_offset = ours.hear(&theirs.beat(HOUR + at + 10, at + 10), at + 10 + delay, at + 10 + delay);
        (ours.theirs(0) - HOUR, wall_offset)
    };

    assert_eq!(exchange(4_000_000, 10), (-10, 0));
    assert_eq!(exchange(5_000_000, 9_000_000), (-10, 0));
}
