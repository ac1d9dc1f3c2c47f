//! Where a forecast takes its sample.

use erelong_core::{Forecast, Horizon, Interval, Query};

use super::{Rig, message};

#[test]
fn the_last_probe_of_a_sample_stands_for_all_that_is_left() {
    let mut rig = Rig::new();
    let due_in = |minutes: u64| message(1).after(Interval::from_secs(60 * minutes));
    // Each of the 256 probes reads 16 messages of its 20.
    (0..6).for_each(|_| drop(rig.send(vec![due_in(30); 850]).unwrap()));
    rig.send(vec![due_in(90); 20]).unwrap();

    let horizon = Horizon { from: None, step: Interval::from_secs(3600), steps: 2 };
    let forecast = Forecast::try_from(rig.ask(Query::Forecast { queue: "q".parse().unwrap(), horizon }).unwrap());

    let expected = Forecast { from: rig.stamp.now, earlier: 0, due: vec![5100, 20], later: 0, sampled: Some(4096) };
    assert_eq!(forecast.unwrap(), expected);
}
