//! Schedules beside a model that walks through time second by second.
//!
//! Each has a queue and a creator of its own, since the order in which several get the same room is not promised.

use erelong_core::{Blocked, Code, Interval, Time};
use serde_json::{Value, json};

use crate::contract::World;

const STEPS: usize = 60;

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Beat {
    /// A cron line that names every multiple of this.
    Cron(i64),
    Every(i64, Option<i64>),
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    beat: Beat,
    all: bool,
    skip: bool,
    paused: bool,
}

#[derive(Debug)]
enum Step {
    Put(Plan),
    Delete,
    Move(i64),
    Work,
    MaySend(bool),
    Cap(Option<usize>),
    Reopen,
}

#[derive(Default)]
struct Model {
    now: i64,
    plan: Option<Plan>,
    /// The last second that it has dealt with.
    done: i64,
    previous: Option<i64>,
    blocked: Option<Blocked>,
    sent: Vec<i64>,
    /// How many of those are completed.
    worked: usize,
    leased: usize,
    is_forbidden: bool,
    cap: Option<usize>,
}

fn time(second: i64) -> Time {
    Time::from_micros(second * 1_000_000)
}

impl Plan {
    fn runs_at(&self, second: i64) -> bool {
        match self.beat {
            Beat::Cron(period) => second % period == 0,
            Beat::Every(period, start) => start.is_some_and(|start| second >= start && (second - start) % period == 0),
        }
    }

    fn fields(&self) -> Value {
        let mut fields = match self.beat {
            Beat::Cron(20) => json!({"cron": "*/20 * * * * *"}),
            Beat::Cron(_) => json!({"cron": "* * * * *", "time_zone": "Asia/Kathmandu"}),
            Beat::Every(period, None) => json!({"every": format!("{period}s")}),
            Beat::Every(period, Some(start)) => json!({"every": format!("{period}s"), "start": time(start)}),
        };
        fields["missed"] = json!(if self.all { "all" } else { "latest" });
        fields["overlap"] = json!(if self.skip { "skip" } else { "allow" });
        fields["paused"] = json!(self.paused);
        fields
    }
}

impl Model {
    fn put(&mut self, mut plan: Plan) {
        if let Beat::Every(period, None) = plan.beat {
            let kept = self.plan.map(|old| old.beat).filter(|old| matches!(*old, Beat::Every(was, _) if was == period));
            plan.beat = kept.unwrap_or(Beat::Every(period, Some(self.now + period)));
        }
        if !self.plan.is_some_and(|old| old.beat == plan.beat && !old.paused && !plan.paused) {
            let starts_now = matches!(plan.beat, Beat::Every(_, start) if start == Some(self.now));
            (self.done, self.blocked) = (self.now - i64::from(starts_now), None);
        }
        self.plan = Some(plan);
    }

    fn obstacle(&self, reason: Blocked) -> Option<Blocked> {
        let is_there = match reason {
            Blocked::CreatorForbidden => self.is_forbidden,
            Blocked::QueueFull => self.cap.is_some_and(|cap| self.sent.len() - self.worked - self.leased >= cap),
        };
        is_there.then_some(reason)
    }

    fn catch_up(&mut self) {
        self.blocked = self.blocked.and_then(|reason| self.obstacle(reason));
        let Some(plan) = self.plan.filter(|plan| !plan.paused && self.blocked.is_none()) else { return };
        let owed: Vec<_> = (self.done + 1..=self.now).filter(|&second| plan.runs_at(second)).collect();
        for &second in &owed[if plan.all { 0 } else { owed.len().saturating_sub(1) }..] {
            let is_in_the_way = self.previous.is_some_and(|previous| self.sent[self.worked..].contains(&previous));
            if !(plan.skip && is_in_the_way) {
                self.blocked = self.obstacle(Blocked::CreatorForbidden).or(self.obstacle(Blocked::QueueFull));
                if self.blocked.is_some() {
                    return;
                }
                self.sent.extend((!self.sent.contains(&second)).then_some(second));
                self.previous = Some(second);
            }
            self.done = second;
            if plan.skip {
                self.done = self.now;
                return;
            }
        }
    }

    fn next(&self, plan: Plan) -> Vec<Time> {
        let seconds = (self.now.max(self.done + 1)..).filter(|&second| plan.runs_at(second));
        seconds.take(if plan.paused { 0 } else { 5 }).map(time).collect()
    }

    fn draw(&self, rng: &mut fastrand::Rng) -> Step {
        let roll = rng.u32(0..40);
        match roll {
            _ if roll < 7 || self.plan.is_none() && !self.is_forbidden => {
                let start = self.now + 10 * rng.i64(-4..3);
                let beats = [Beat::Cron(20), Beat::Cron(60), Beat::Every(30, None), Beat::Every(20, Some(start))];
                let beat = self.plan.filter(|_| rng.bool()).map_or(beats[rng.usize(0..4)], |old| old.beat);
                Step::Put(Plan { beat, all: rng.bool(), skip: rng.u32(0..4) == 0, paused: rng.u32(0..6) == 0 })
            }
            ..24 => Step::Move(rng.choice([1, 9, 10, 20, 30, 60, 170, -50]).expect("there is a choice")),
            24..31 => Step::Work,
            31..35 => Step::MaySend(rng.u32(0..3) > 0),
            35..38 => Step::Cap(rng.bool().then(|| rng.usize(1..4))),
            38 => Step::Delete,
            _ => Step::Reopen,
        }
    }
}

/// Takes the steps of `seed` under names of its own, and panics at the first difference.
pub fn compare(world: &World, seed: u64) {
    let name = &format!("seed-{seed}");
    let (world, mut rng, mut steps) = (world.on(name), fastrand::Rng::with_seed(seed), Vec::new());
    let creator = world.as_principal(name, &["schedule:*", "send:*"]);
    let mut model = Model { now: 1_893_456_000, ..Model::default() };
    world.set_clock(time(model.now));

    for _ in 0..STEPS {
        match *steps.push_mut(model.draw(&mut rng)) {
            Step::Put(plan) => {
                let refusal = creator.try_put_schedule(name, plan.fields()).err().map(|error| error.code);
                assert_eq!(refusal, model.is_forbidden.then_some(Code::Forbidden));
                if refusal.is_none() {
                    model.put(plan);
                }
            }
            Step::Delete => {
                assert_eq!(creator.delete_schedule(name).is_ok(), model.plan.take().is_some());
                (model.previous, model.blocked) = (None, None);
            }
            Step::Move(seconds) => {
                model.now += seconds;
                world.set_clock(time(model.now));
            }
            Step::Work => {
                if let Some(leased) = (model.worked < model.sent.len()).then(|| world.lease_one()) {
                    // The lease makes room, but the message is still in the way of `skip`.
                    model.leased = 1;
                    world.pass(Interval::ZERO);
                    model.catch_up();
                    world.complete(&leased).expect("the token holds");
                    (model.leased, model.worked) = (0, model.worked + 1);
                }
            }
            Step::MaySend(may) => {
                world.set_grants(name, &["schedule:*", "send:*"][..1 + usize::from(may)]).expect("the grants are set");
                model.is_forbidden = !may;
            }
            Step::Cap(cap) => {
                world.configure(json!({"max_pending": cap}));
                model.cap = cap;
            }
            Step::Reopen => world.reopen(),
        }
        world.pass(Interval::ZERO);
        model.catch_up();

        let shown = world.try_schedule(name).ok().map(|schedule| (schedule.next, schedule.blocked));
        let sent: Vec<_> = model.sent.iter().copied().map(time).collect();
        let expected = (model.plan.map(|plan| (model.next(plan), model.blocked)), sent);
        assert_eq!((shown, world.occurrences()), expected, "the store is on the left; seed {seed} took {steps:?}");
    }
    _ = world.delete_schedule(name);
}
