//! Letting light calls pass heavy ones, so that a flood of sends does not make other messages late.

use std::collections::VecDeque;

use erelong_core::{Command, Name};
use foldhash::{HashMap, HashSet};

use super::room::Share;

/// How many calls may pass in one round, which must still have time for a heavy one.
const PASSERS_MAX: usize = 16;
/// Or a busy queue's own consumers would take every place.
const PASSERS_OF_A_QUEUE_MAX: usize = 4;

/// A call that waits for its round.
pub(crate) trait InLine {
    fn command(&self) -> &Command;

    /// The store's own work has none.
    fn share(&self) -> Option<&Share>;
}

/// If a heavy call waits, moves the first light ones to the front and says how many. Sends to one queue keep their
/// order, since it is that of their groups.
pub(crate) fn let_light_calls_pass<Job: InLine>(line: &mut VecDeque<Job>) -> usize {
    if !line.iter().filter_map(Job::share).any(Share::is_heavy) {
        return 0;
    }
    let (mut held_up, mut passed) = (HashSet::<&Name>::default(), HashMap::<Option<&Name>, usize>::default());
    let passers = line.iter().enumerate().filter(|(_, job)| {
        let (queue, is_send) = match job.command() {
            Command::Send { queue, .. } | Command::Ingest { queue, .. } => (Some(queue), true),
            Command::Lease { queue, .. } | Command::Settle { queue, .. } => (Some(queue), false),
            _ => (None, false),
        };
        let (sends_to, passed) = (queue.filter(|_| is_send), passed.entry(queue).or_default());
        let may_pass = job.share().is_some_and(|share| !share.is_heavy())
            && *passed < PASSERS_OF_A_QUEUE_MAX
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
    use erelong_core::{Caller, LeaseRequest, NewMessage, Payload, Request, SendRequest};

    use super::*;
    use crate::intake::Room;

    const HEAVY: usize = 100_000;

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

    /// How many pass, and the commands' numbers in their new order.
    async fn reordered(commands: impl IntoIterator<Item = Command>) -> (usize, Vec<usize>) {
        let (room, mut line) = (Room::default(), VecDeque::new());
        for (number, command) in commands.into_iter().enumerate() {
            let request = Request::new(Caller::Owner, command, None).unwrap();
            let share = room.take(&request).await.unwrap();
            line.push_back(Call(number, request, share));
        }
        (let_light_calls_pass(&mut line), line.iter().map(|call| call.0).collect())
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
}
