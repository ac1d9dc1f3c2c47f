//! Runs a store beside a naive model of the interface. The model calls none of the rules.

mod answer;
mod dice;
mod entry;
mod generator;
mod naive;
mod queue;
pub mod schedules;

use std::collections::VecDeque;
use std::ops::Range;

use answer::{Answer, View};
use erelong_core::{
    ClockMove, Command, CommitRequest, Interval, Name, Operation, Reply, Selector, Status, StatusFilter, Time, Token,
};
use generator::{Generator, Step};
use naive::Model;

use super::World;

const SEEDS_VARIABLE: &str = "ERELONG_MODEL_SEEDS";
const STEPS: usize = 600;
const STEPS_BETWEEN_AUDITS: usize = 50;
const STEPS_SHOWN: usize = 25;

/// The seeds that the environment asks for, as `7` or `0..500`, or else the first `runs`.
pub fn seeds(runs: u64) -> Range<u64> {
    let Some(text) = std::env::var_os(SEEDS_VARIABLE) else { return 0..runs };
    let read = || match text.to_str()?.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => text.to_str()?.parse().ok().map(|seed: u64| seed..seed.saturating_add(1)),
    };
    let seeds = read().filter(|seeds| !seeds.is_empty());
    seeds.unwrap_or_else(|| panic!("{SEEDS_VARIABLE} is {text:?}; give one seed, as in 7, or a range, as in 0..500"))
}

/// Takes the steps of `seed` on an empty store, and panics at the first difference.
pub fn compare(world: &World, seed: u64) {
    // A fixed start, so that a seed repeats exactly.
    let start: Time = "2030-01-01T00:00:00Z".parse().expect("a well-formed instant");
    world.set_clock(start);
    let mut run = Run { world, seed, model: Model::new(start), taken: 0, last_steps: VecDeque::new() };
    let mut generator = Generator::new(seed);

    for number in 1..=STEPS {
        for step in generator.next_steps(&run.model) {
            run.take(step);
        }
        if number.is_multiple_of(STEPS_BETWEEN_AUDITS) {
            run.audit();
        }
    }
    run.take(Step::Reopen);
    run.audit();
}

struct Run<'a> {
    world: &'a World,
    seed: u64,
    model: Model,
    taken: usize,
    last_steps: VecDeque<(Time, Step)>,
}

impl Run<'_> {
    fn take(&mut self, step: Step) {
        self.taken += 1;
        self.last_steps.push_back((self.model.now, step.clone()));
        self.last_steps.retain_back(STEPS_SHOWN);

        match step {
            Step::Command(command, idempotency_key) => self.command(command, idempotency_key),
            Step::Show(queue, target) => {
                let shown = self.world.on(queue.as_str()).try_show(target.clone());
                Answer::of(&shown.map(Reply::from)).assert_is(&self.model.show(&queue, &target));
            }
            Step::List(queue, selector, limit) => {
                let pages = self.world.on(queue.as_str()).pages(&selector, limit);
                let listed = pages.map(|pages| Answer::Messages(pages.iter().flatten().map(View::of).collect()));
                listed
                    .unwrap_or_else(|error| Answer::Refused(error.code))
                    .assert_is(&self.model.list(&queue, &selector));
            }
            Step::Count => {
                let queues = self.world.queues(2).into_iter().map(|queue| (queue.name, queue.settings, queue.counts));
                assert_eq!(queues.collect::<Vec<_>>(), self.model.queues(), "the store is on the left");
            }
            Step::Reopen => self.world.reopen(),
        }
    }

    fn command(&mut self, command: Command, idempotency_key: Option<String>) {
        let caller = idempotency_key.as_ref().map_or_else(|| self.world.clone(), |key| self.world.under(key));
        if self.taken.is_multiple_of(3) {
            self.try_in_doomed_commit(&command);
        }
        let answer = Answer::of(&caller.execute(command.clone()));
        answer.assert_is(&self.model.apply(&command, idempotency_key, &answer));

        // A shorter retention may take a store a moment, and a move of the clock waits for that.
        if matches!(command, Command::Configure { .. }) {
            self.command(Command::MoveClock(ClockMove::Advance(Interval::ZERO)), None);
        }
    }

    /// Does what `command` would do in a commit that then fails. The model is not told, so any trace is a difference.
    fn try_in_doomed_commit(&self, command: &Command) {
        let complete = |queue: &Name, token: &Token| Operation::Complete { queue: queue.clone(), token: token.clone() };
        let mut operations = match command.clone() {
            Command::Send { queue, request } => {
                request.messages.into_iter().map(|message| Operation::Send { queue: queue.clone(), message }).collect()
            }
            Command::Settle { queue, request } => {
                request.complete.iter().map(|token| complete(&queue, token)).collect()
            }
            Command::Cancel { queue, target, force } => {
                vec![Operation::Cancel { queue, target, force, if_pending: true }]
            }
            _ => return,
        };
        let Ok(stale) = "stale".parse();
        operations.push(complete(&self.world.queue(), &stale));
        self.world.execute::<Reply>(Command::Commit(CommitRequest { operations })).expect_err("a stale token fails it");
    }

    /// Compares all that can be read. It leaves the last steps as they were, since they caused any difference.
    fn audit(&mut self) {
        let (taken, last_steps) = (self.taken, self.last_steps.clone());
        let statuses = Status::ALL.map(StatusFilter::Is).map(Selector::status);
        let mut reads = vec![Step::Count];
        for (queue, ..) in self.model.queues() {
            let selectors = statuses.iter().cloned().chain([Selector::default()]);
            reads.extend(selectors.map(|selector| Step::List(queue.clone(), selector, 1000)));
        }
        for read in reads {
            self.take(read);
            (self.taken, self.last_steps) = (taken, last_steps.clone());
        }
    }
}

/// Reports here, so that a panic anywhere below names its seed.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let Self { seed, taken, .. } = *self;
        eprintln!("Seed {seed} failed at step {taken}. The last steps were:");
        for (time, step) in &self.last_steps {
            eprintln!("  {time} {step}");
        }
        eprintln!("Repeat it with: {SEEDS_VARIABLE}={seed} cargo test random_steps_match_a_naive_model");
    }
}
