//! Random commands, clock moves and reopenings give the same answers as a naive model.

use crate::contract::model;
use crate::contract::prelude::*;

scenarios!(
    fn random_steps_match_a_naive_model(world: &World) {
        for seed in model::seeds(world.model_runs()) {
            model::compare(&world.another(), seed);
        }
    }

    fn random_steps_of_a_schedule_match_a_naive_model(world: &World) {
        for seed in model::seeds(world.model_runs()) {
            model::schedules::compare(world, seed);
        }
    }
);
