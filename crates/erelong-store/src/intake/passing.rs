//! Letting light calls pass heavy ones, so that a flood or a long command does not make other messages late.

use std::collections::VecDeque;
use std::time::Duration;

use erelong_core::{Command, Name};
use foldhash::{HashMap, HashSet};

use super::room::Share;

/// A line with fewer new bytes than this fits in one short round.
const FLOOD_BYTES: usize = 256 << 10;
/// How many calls may pass in one round, which must still have time for a heavy one.
const PASSERS_MAX: usize = 16;
/// Or a busy queue's own consumers would take every place.
const PASSERS_OF_A_QUEUE_MAX: usize = 4;
/// The light calls that have waited out a round as long as this do not share the next with heavy ones.
const LONG_ROUND: Duration = Duration::from_millis(4);
/// After a light round, full ones get this many times as long, so that slow syncs do not halve their rate.
const REST_FACTOR: u32 = 3;
const REST_MAX: Duration = Duration::from_millis(30);

/// A call that waits for its round.
pub(crate) trait InLine {
    fn command(&self) -> &Command;

    /// The store's own work has none, nor has a call that has taken a step.
    fn share(&self) -> Option<&Share>;

    /// The queue that it leases from, if it is a lease.
    fn leased_queue(&self) -> Option<&Name> {
        if let Command::Lease { queue, .. } = self.command() { Some(queue) } else { None }
    }

    fn is_light(&self) -> bool {
        self.leased_queue().is_some() || self.share().is_some_and(|share| !share.is_heavy())
    }
}

impl<Job: InLine> InLine for Box<Job> {
    fn command(&self) -> &Command {
        Job::command(self)
    }

    fn share(&self) -> Option<&Share> {
        Job::share(self)
    }
}

/// Decides when light calls get a round to themselves.
#[derive(Default)]
pub(crate) struct Passing {
    owes_light_round: bool,
    rest: Duration,
}

/// How a round starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lineup {
    /// How many calls were moved to the front of the line. The round takes them all.
    pub passers: usize,
    /// Whether it takes no others.
    pub is_light: bool,
}

impl Passing {
    /// Orders `line` for a round, in which parked leases get something from the queues that are `served`. A flood
    /// waits while the store `is_behind` with what it has taken already.
    pub fn line_up<'a, Job: InLine>(
        &self,
        line: &mut VecDeque<Job>,
        mut served: impl Iterator<Item = &'a Name>,
        is_behind: bool,
    ) -> Lineup {
        let is_flood = line.iter().filter_map(Job::share).map(Share::bytes).sum::<usize>() > FLOOD_BYTES;
        if self.owes_light_round && !(is_flood && is_behind) {
            // A flooded queue's own consumers would only make the round long.
            let flooded: HashSet<_> =
                line.iter().filter(|job| !job.is_light()).filter_map(|job| sends_to(job.command()).cloned()).collect();
            let passers = let_light_calls_pass(line, &flooded);
            if passers > 0 || served.any(|queue| !flooded.contains(queue)) {
                return Lineup { passers, is_light: true };
            }
        }
        let passers = if is_flood { let_light_calls_pass(line, &HashSet::default()) } else { 0 };
        Lineup { passers, is_light: is_flood && is_behind }
    }

    pub fn note_round(&mut self, was_light: bool, took: Duration) {
        self.rest = if was_light { (REST_FACTOR * took).min(REST_MAX) } else { self.rest.saturating_sub(took) };
        self.owes_light_round = !was_light && took > LONG_ROUND && self.rest.is_zero();
    }
}

fn sends_to(command: &Command) -> Option<&Name> {
    if let Command::Send { queue, .. } | Command::Ingest { queue, .. } = command { Some(queue) } else { None }
}

/// Moves the first light calls to the front, but for those of `barred` queues, and says how many. Sends to one queue
/// keep their order, since it is that of their groups.
fn let_light_calls_pass<Job: InLine>(line: &mut VecDeque<Job>, barred: &HashSet<Name>) -> usize {
    let (mut held_up, mut passed) = (HashSet::<&Name>::default(), HashMap::<Option<&Name>, usize>::default());
    let passers = line.iter().enumerate().filter(|(_, job)| {
        let sends_to = sends_to(job.command());
        let queue = match job.command() {
            Command::Lease { queue, .. } | Command::Settle { queue, .. } => Some(queue),
            _ => sends_to,
        };
        let passed = passed.entry(queue).or_default();
        let may_pass = job.is_light()
            && *passed < PASSERS_OF_A_QUEUE_MAX
            && queue.is_none_or(|queue| !barred.contains(queue))
            && sends_to.is_none_or(|queue| !held_up.contains(queue));
        *passed += usize::from(may_pass);
        held_up.extend(sends_to.filter(|_| !may_pass));
        may_pass
    });
    let passers: Vec<_> = passers.map(|(index, _)| index).take(PASSERS_MAX).collect();
    let jobs = line.make_contiguous();
    for (place, &index) in passers.iter().enumerate() {
        jobs[place..=index].rotate_right(1);
    }
    passers.len()
}

#[cfg(test)]
mod tests {
    use std::iter::empty;

    use erelong_core::{Caller, LeaseRequest, NewMessage, Payload, Request, SendRequest};

    use super::*;
    use crate::intake::Room;

    const HEAVY: usize = 300_000;

    struct Call(usize, Request, Share);

    impl InLine for Call {
        fn command(&self) -> &Command {
            self.1.command()
        }

        fn share(&self) -> Option<&Share> {
            Some(&self.2)
        }
    }

    fn send(queue: &str, bytes: usize) -> Command {
        let messages = vec![NewMessage::new(Payload::from_stored(vec![0; bytes].into(), false))];
        Command::Send { queue: queue.parse().unwrap(), request: SendRequest { messages } }
    }

    fn lease(queue: &str) -> Command {
        Command::Lease { queue: queue.parse().unwrap(), request: LeaseRequest::default() }
    }

    async fn line_of(commands: impl IntoIterator<Item = Command>) -> VecDeque<Call> {
        let (room, mut line) = (Room::default(), VecDeque::new());
        for (number, command) in commands.into_iter().enumerate() {
            let request = Request::new(Caller::Owner, command, None).unwrap();
            let share = room.take(&request).await.unwrap();
            line.push_back(Call(number, request, share));
        }
        line
    }

    /// How many pass, and the commands' numbers in their new order.
    async fn reordered(commands: impl IntoIterator<Item = Command>) -> (usize, Vec<usize>) {
        let mut line = line_of(commands).await;
        (Passing::default().line_up(&mut line, empty(), false).passers, line.iter().map(|call| call.0).collect())
    }

    /// Which of six rounds are light, while both kinds of call wait and each kind of round takes so long.
    async fn light_rounds(full_millis: u64, light_millis: u64) -> [bool; 6] {
        let (mut passing, mut line) = (Passing::default(), line_of([send("a", HEAVY), lease("b")]).await);
        std::array::from_fn(|_| {
            let lineup = passing.line_up(&mut line, empty(), false);
            passing.note_round(
                lineup.is_light,
                Duration::from_millis(if lineup.is_light { light_millis } else { full_millis }),
            );
            lineup.is_light
        })
    }

    #[tokio::test]
    async fn leases_and_other_queues_pass_a_heavy_send_but_its_own_queue_s_sends_do_not() {
        let line = [send("a", 1), send("a", HEAVY), send("a", 1), lease("a"), send("b", 1), send("b", HEAVY)];
        assert_eq!(reordered(line).await, (3, vec![0, 3, 4, 1, 2, 5]));
    }

    #[tokio::test]
    async fn light_calls_cannot_keep_a_heavy_one_out_of_its_round() {
        let leases = (0..100).map(|number| lease(&number.to_string()));
        let (passed, order) = reordered([send("a", HEAVY)].into_iter().chain(leases)).await;
        assert_eq!((passed, order[passed]), (PASSERS_MAX, 0));
    }

    #[tokio::test]
    async fn a_busy_queue_leaves_places_for_others() {
        let line = [send("a", HEAVY)].into_iter().chain(vec![lease("a"); 99]).chain([lease("b")]);
        assert_eq!(reordered(line).await.1[..6], [1, 2, 3, 4, 100, 0]);
    }

    #[tokio::test]
    async fn heavy_calls_that_fill_the_room_leave_some_for_light_ones() {
        let line = vec![send("a", (1 << 20) - 100); 64].into_iter().chain([lease("a")]);
        assert_eq!(reordered(line).await.1[0], 64);
    }

    #[tokio::test]
    async fn a_flood_of_light_sends_is_passed_too() {
        let line = vec![send("a", 50_000); 99].into_iter().chain([lease("b")]);
        assert_eq!(reordered(line).await.1[..6], [0, 1, 2, 3, 99, 4]);
    }

    #[tokio::test]
    async fn a_light_round_follows_each_long_one_unless_that_would_take_much_of_the_time() {
        assert_eq!(light_rounds(20, 1).await, [false, true, false, true, false, true]);
        assert_eq!(light_rounds(2, 1).await, [false; 6]);
        assert_eq!(light_rounds(10, 9).await, [false, true, false, false, false, true]);
    }

    #[tokio::test]
    async fn a_light_round_is_not_for_the_flooded_queue_unless_its_sends_must_wait() {
        let passing = Passing { owes_light_round: true, rest: Duration::ZERO };
        let [a, b] = ["a", "b"].map(|name| name.parse::<Name>().unwrap());
        for (served, is_behind, passers, is_light) in [(&a, false, 1, false), (&b, false, 0, true), (&a, true, 1, true)]
        {
            let mut line = line_of([send("a", HEAVY), lease("a")]).await;
            assert_eq!(passing.line_up(&mut line, [served].into_iter(), is_behind), Lineup { passers, is_light });
        }
    }
}
