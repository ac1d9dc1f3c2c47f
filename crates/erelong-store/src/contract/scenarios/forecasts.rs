//! What falls due when.

use crate::contract::prelude::*;

const HOURLY: Horizon = Horizon { from: None, step: hours(1), steps: 3 };

fn forecast(world: &World, horizon: Horizon) -> Result<Forecast> {
    world.read(Query::Forecast { queue: world.queue(), horizon })
}

fn due_in(delay: Interval, count: usize) -> impl Iterator<Item = NewMessage> {
    numbered(count).map(move |message| message.after(delay))
}

scenarios!(
    fn a_forecast_counts_each_scheduled_message_in_the_step_that_holds_its_time(world: &World) {
        let now = world.now();
        world.put_one_of_each();
        world.send_all([TICK, almost(hours(1)), almost(hours(3)), hours(3)].map(|delay| message("m").after(delay)));

        let expected = Forecast { from: now, earlier: 0, due: vec![2, 1, 1], later: 1, sampled: None };
        assert_eq!(forecast(world, HOURLY), Ok(expected));

        let from = now + hours(1);
        let expected = Forecast { from, earlier: 2, due: vec![1, 1, 1], later: 0, sampled: None };
        assert_eq!(forecast(world, Horizon { from: Some(from), ..HOURLY }), Ok(expected));

        world.advance(hours(1));
        assert_eq!(forecast(world, HOURLY).unwrap().due, [0, 1, 1]);
    }

    fn a_forecast_is_exact_up_to_4096_messages_and_then_says_that_it_is_sampled(world: &World) {
        world.send_all(due_in(minutes(30), 4095).chain(due_in(minutes(90), 1)));
        let exact = forecast(world, HOURLY).unwrap();
        assert_eq!((exact.due, exact.sampled), (vec![4095, 1, 0], None));

        // A stretch of other messages, and a straggler beyond it, must not skew the sample.
        world.send_all(due_in(minutes(90), 1999).chain(numbered(6000)).chain(due_in(minutes(150), 1)));
        let estimate = forecast(world, HOURLY).unwrap();
        assert!(estimate.sampled.is_some_and(|read| (1000..=4096).contains(&read)), "{estimate:?}");
        assert_eq!(estimate.due.iter().sum::<u64>(), 6096);
        for (estimated, actual) in estimate.due.iter().zip([4095, 2000, 1]) {
            assert!(estimated.abs_diff(actual) < 100, "{estimate:?}");
        }
    }

    fn a_forecast_needs_the_right_to_read_and_steps_that_make_sense(world: &World) {
        let sender = world.as_principal("sender", &["send:mail"]);
        assert_eq!(refusal(forecast(&sender, HOURLY)), Code::Forbidden);
        assert_eq!(refusal(forecast(world, HOURLY)), Code::NotFound);

        world.configure(json!({}));
        assert_eq!(forecast(&world.as_principal("reader", &["read:mail"]), HOURLY).unwrap().due, [0, 0, 0]);
        for (step, steps) in [(Interval::ZERO, 1), (TICK, 0), (TICK, 1001)] {
            assert_eq!(refusal(forecast(world, Horizon { from: None, step, steps })), Code::InvalidRequest);
        }
    }
);
