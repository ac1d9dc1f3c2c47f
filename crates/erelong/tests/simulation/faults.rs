//! Which faults strike when. All of that is drawn before the run starts, but for which node then leads.

use std::collections::BTreeMap;

use erelong_store::cluster::ClusterOptions;

use crate::history::{MS, Micros};
use crate::run::TURN;
use crate::story;
use crate::world::node::Node;
use crate::world::time::{self, START};
use crate::world::{NODES, NodeId, World};

const ELECTION_TIMEOUT: Micros = 500 * MS;
/// How long a few faults go on. It is whole turns, so that no step of a fault comes after the calm.
const STORM: Micros = 225 * TURN;
/// With the calm the clocks move on by this much, which spares the wait for the last deadlines.
const LEAP: Micros = 1000 * MS;

pub struct Plan {
    pub skew: [Micros; 3],
    log_bytes: u64,
    /// Whether clocks jump by minutes rather than by seconds.
    pub has_long_jumps: bool,
    pub calm_at: Micros,
    events: Vec<(Micros, Event)>,
}

enum Event {
    Rush,
    /// A fault for the leader if `true` and there is one, or else for the node. It lasts until the time given.
    Fault(Fault, bool, NodeId, Micros),
    Step(Step),
    Calm,
}

#[derive(Clone, Copy)]
pub enum Fault {
    Isolation,
    Deafness,
    Muteness,
    /// Two nodes cannot talk, but both can with the third.
    BrokenLink,
    Flapping,
    BadNetwork,
    Resets,
    LostReplies,
    /// The others notice at once.
    Kill,
    /// The others hear only silence.
    PowerCut,
    /// Two nodes or all three.
    Blackout,
    Restart,
    Pause,
    SlowDisk,
    /// One clock, and then back.
    ClockJump(Micros),
    /// All clocks, for good.
    TimeJump(Micros),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Cut(NodeId, NodeId),
    Mend(NodeId, NodeId),
    Network(Micros, f64),
    Reset(NodeId),
    LoseReplies(f64),
    Crash(NodeId),
    Stop(NodeId),
    Start(NodeId),
    Pause(NodeId),
    Resume(NodeId),
    Disk(NodeId, Option<Micros>),
    Jump(NodeId, Micros),
}

impl Plan {
    /// Each seed has only some kinds of fault, so that rare mixtures of them come up often.
    pub fn draw() -> Self {
        use Fault::*;
        let (has_bad_clocks, has_long_jumps) = (fastrand::bool(), fastrand::u8(..4) == 0);
        let jump_max = if has_long_jumps { 120_000 * MS } else { 1500 * MS };
        let mut kinds = vec![Isolation, Deafness, Muteness, BrokenLink, Flapping, BadNetwork, Resets, LostReplies];
        kinds.extend([Kill, PowerCut, Blackout, Restart, Pause, SlowDisk]);
        fastrand::shuffle(&mut kinds);
        kinds.truncate(fastrand::usize(2..=6));
        // Hardly anything else shows whether a reply waited for the disks.
        kinds.extend(fastrand::bool().then_some(Blackout));
        if has_bad_clocks {
            let jump = || fastrand::i64(-jump_max..jump_max);
            kinds.extend([ClockJump(jump()), ClockJump(jump()), TimeJump(jump())]);
        }
        // Most runs are short, which also makes a failure easy to read. In some the cluster is struck as it is founded.
        let storms = if fastrand::u8(..16) == 0 { 4 } else { 1 };
        let (first, calm_at) = (START + if fastrand::u8(..16) == 0 { 0 } else { 200 * MS }, START + storms * STORM);
        let mut events = Vec::new();
        for number in 0..storms * fastrand::i64(2..=5) {
            let at = if number == 0 { first + fastrand::i64(0..200 * MS) } else { fastrand::i64(first..calm_at) };
            let length =
                fastrand::i64(0..if fastrand::u8(..3) == 0 { ELECTION_TIMEOUT / 2 } else { 4 * ELECTION_TIMEOUT });
            let (fault, node) = (fastrand::choice(&kinds).unwrap(), fastrand::choice(NODES).unwrap());
            if matches!(fault, Kill | PowerCut | Blackout) && fastrand::bool() {
                // Otherwise a crash would hardly ever find a sync under way.
                let disks = |at, sync_max| NODES.map(|node| (at, Event::Step(Step::Disk(node, sync_max))));
                events.extend(disks(at - 80 * MS, Some(200 * MS)).into_iter().chain(disks(at, None)));
                events.push((at - 80 * MS, Event::Rush));
            } else if fastrand::bool() {
                events.push((at - fastrand::i64(0..40 * MS), Event::Rush));
            }
            events.push((at, Event::Fault(*fault, fastrand::u8(..3) > 0, node, (at + length).min(calm_at))));
        }
        let skew = NODES.map(|_| if has_bad_clocks { fastrand::i64(-300 * MS..300 * MS) } else { 0 });
        let log_bytes = fastrand::choice([1 << 10, 4 << 10, 64 << 20]).unwrap();
        Self { skew, log_bytes, has_long_jumps: has_long_jumps && has_bad_clocks, calm_at, events }
    }

    pub fn adjust(&self, options: &mut ClusterOptions) {
        (options.election_timeout, options.log_bytes) = (time::duration(ELECTION_TIMEOUT), self.log_bytes);
        // A short log that also expires soon is sealed amid the faults.
        if self.log_bytes == 4 << 10 {
            options.log_age = time::duration(ELECTION_TIMEOUT);
        }
    }
}

impl Fault {
    /// Takes the steps that begin it, and never those that end it.
    pub fn strike_for_good(self, node: NodeId, world: &World, nodes: &mut [Node; 3]) {
        let first_steps = self.steps(node, Micros::MAX).into_iter().filter(|&(at, _)| at == time::now());
        first_steps.for_each(|(_, step)| step.take(world, nodes));
    }

    /// The steps that make it up, from now `until` it is over.
    fn steps(self, node: NodeId, until: Micros) -> Vec<(Micros, Step)> {
        let (now, next, last) = (time::now(), node % 3 + 1, (node + 1) % 3 + 1);
        let between = |from, to, pairs: &[(Step, Step)]| -> Vec<_> {
            pairs.iter().flat_map(|&(start, end)| [(from, start), (to, end)]).collect()
        };
        let during = |pairs: &[(Step, Step)]| between(now, until, pairs);
        let cut = |from, to| (Step::Cut(from, to), Step::Mend(from, to));
        let crash = |node| (Step::Crash(node), Step::Start(node));
        let isolation = [cut(node, next), cut(next, node), cut(node, last), cut(last, node)];
        match self {
            Self::Isolation => during(&isolation),
            Self::Deafness => during(&[cut(next, node), cut(last, node)]),
            Self::Muteness => during(&[cut(node, next), cut(node, last)]),
            Self::BrokenLink => during(&isolation[..fastrand::usize(1..=2)]),
            Self::Flapping => {
                let (half, links) = (fastrand::i64(30 * MS..ELECTION_TIMEOUT), &isolation[..fastrand::usize(1..=4)]);
                let outages = (now..until).step_by(2 * half as usize);
                outages.flat_map(|from| between(from, (from + half).min(until), links)).collect()
            }
            Self::BadNetwork => {
                during(&[(Step::Network(fastrand::i64(0..150 * MS), fastrand::f64() / 5.0), Step::Network(0, 0.0))])
            }
            Self::Resets => during(&[(Step::Reset(node), Step::Reset(next))]),
            Self::LostReplies => during(&[(Step::LoseReplies(0.4), Step::LoseReplies(0.0))]),
            Self::Kill => during(&[crash(node)]),
            Self::PowerCut => [during(&isolation), during(&[crash(node)])].concat(),
            Self::Blackout => during(&[node, next, last].map(crash)[..fastrand::usize(2..=3)]),
            Self::Restart => during(&[(Step::Stop(node), Step::Start(node))]),
            Self::Pause => during(&[(Step::Pause(node), Step::Resume(node))]),
            Self::SlowDisk => {
                let slow = |node| (Step::Disk(node, Some(fastrand::i64(20 * MS..500 * MS))), Step::Disk(node, None));
                during(&[node, next, last].map(slow)[..fastrand::usize(1..=3)])
            }
            Self::ClockJump(by) => during(&[(Step::Jump(node, by), Step::Jump(node, -by))]),
            Self::TimeJump(by) => NODES.map(|node| (now, Step::Jump(node, by))).into(),
        }
    }
}

/// What is still to happen, by time and then in the order it was planned.
pub struct Faults(BTreeMap<(Micros, usize), Event>, usize);

impl Faults {
    pub fn new(plan: Plan) -> Self {
        story::tell(format_args!("clocks are off by {:?} µs, and logs keep {} bytes", plan.skew, plan.log_bytes));
        let mut faults = Self(BTreeMap::from([((plan.calm_at, usize::MAX), Event::Calm)]), 0);
        plan.events.into_iter().for_each(|(at, event)| faults.add(at, event));
        faults
    }

    /// Does what is due. It is called between turns, when all machines have reached the same instant.
    pub fn strike(&mut self, world: &World, nodes: &mut [Node; 3]) {
        while let Some(due) = self.0.first_entry().filter(|first| first.key().0 <= time::now()) {
            match due.remove() {
                Event::Rush => world.rush.notify_waiters(),
                Event::Fault(fault, prefers_leader, node, until) => {
                    let leader = NODES.into_iter().find(|id| prefers_leader && nodes[id - 1].leads());
                    let steps = fault.steps(leader.unwrap_or(node), until.max(time::now()));
                    steps.into_iter().for_each(|(at, step)| self.add(at, Event::Step(step)));
                }
                Event::Step(step) => step.take(world, nodes),
                Event::Calm => {
                    story::tell("the faults are over");
                    world.synchronize_clocks(LEAP);
                }
            }
        }
    }

    fn add(&mut self, at: Micros, event: Event) {
        self.1 += 1;
        self.0.insert((at, self.1), event);
    }
}

impl Step {
    fn take(self, world: &World, nodes: &mut [Node; 3]) {
        story::tell(format_args!("fault: {self:?}"));
        match self {
            Self::Cut(from, to) => world.network.lock().cut((from, to)),
            Self::Mend(from, to) => world.network.lock().mend((from, to)),
            Self::Network(delay_max, loss) => {
                let mut network = world.network.lock();
                (network.delay_max, network.loss) = (delay_max, loss);
            }
            Self::Reset(node) => world.network.lock().reset(node),
            Self::LoseReplies(share) => *world.reply_loss.lock() = share,
            Self::Crash(node) => {
                nodes[node - 1].outages += 1;
                nodes[node - 1].crash();
            }
            Self::Stop(node) => {
                nodes[node - 1].outages += 1;
                nodes[node - 1].stop();
            }
            Self::Start(node) => nodes[node - 1].outages -= 1,
            Self::Pause(node) => nodes[node - 1].pauses += 1,
            Self::Resume(node) => nodes[node - 1].pauses -= 1,
            Self::Disk(node, Some(sync_max)) => _ = world.slow_disks.lock().insert(node, sync_max),
            Self::Disk(node, None) => _ = world.slow_disks.lock().remove(&node),
            Self::Jump(node, by) => world.move_clock(node, by),
        }
    }
}
