//! An occurrence is sent once, whenever the leader dies.

use std::sync::mpsc;
use std::time::Duration;

use erelong::{Erelong, Interval, Missed, Paging, Query, Schedule, Selector, Time, Timing};

use crate::plumbing::call;
use crate::support::nodes::{Cluster, others};
use crate::support::{PATIENCE, wait_until};

const QUEUE: &str = "ticks";

fn put(client: &Erelong, timing: Timing, paused: bool) -> Schedule {
    let schedule = client.queue(QUEUE).unwrap().recurring(&(), timing).unwrap().missed(Missed::All).paused(paused);
    call(client.schedules().put("tick", schedule)).unwrap()
}

fn sent(client: &Erelong) -> Vec<Time> {
    let (mut sent, mut cursor) = (Vec::new(), None);
    loop {
        let paging = Paging { limit: 1000, cursor };
        let query = Query::Messages { queue: QUEUE.parse().unwrap(), selector: Selector::default(), paging };
        let Ok(page) = call(client.read(query)).and_then(erelong::MessagePage::try_from) else { return sent };
        for message in page.messages {
            let occurrence: Time = message.headers[Schedule::OCCURRENCE_HEADER].parse().unwrap();
            assert!(occurrence <= message.created_at, "{occurrence} was sent early");
            sent.push(occurrence);
        }
        cursor = page.next;
        if cursor.is_none() {
            return sent;
        }
    }
}

#[test]
fn a_leader_that_dies_with_an_occurrence_scheduled_or_half_committed_sends_each_once() {
    let mut cluster = Cluster::start();
    let (client, beat) = (cluster.client(1), Interval::from_millis(200));
    let start = put(&client, Timing::every(beat), false).next[0];

    // The leader hears no more once a follower has the job, or the commit that sends the occurrence.
    for moment in ["Append", "SendOccurrences"] {
        let (report, sender) = mpsc::channel();
        cluster.network.deafen_the_sender_of(move |hop, bytes| {
            bytes.windows(moment.len()).any(|window| window == moment.as_bytes()) && report.send(hop.from).is_ok()
        });
        let old = sender.recv_timeout(PATIENCE).expect("an occurrence falls due");
        cluster.node(old).kill();
        let died = Time::from(jiff::Timestamp::now());
        drop(sender);
        cluster.network.heal();
        cluster.leader_of(others(old));
        wait_until("the successor to catch up", || sent(&client).last() > Some(&died));
        cluster.restart([old]);
    }

    put(&client, Timing::every(beat), true);
    let sent = sent(&client);
    let expected: Vec<_> = std::iter::successors(Some(start), |&last| Some(last + beat)).take(sent.len()).collect();
    assert_eq!(sent, expected);
}

#[test]
fn a_leader_that_dies_after_the_days_run_leaves_none_until_the_next_day() {
    let mut cluster = Cluster::manual();
    let client = cluster.client(1);
    let next = put(&client, Timing::cron_in("0 9 * * *", "Europe/Paris"), false).next;
    call(client.set_clock(next[0] + Duration::from_mins(21).into())).unwrap();

    cluster.fail_over();

    call(client.set_clock(next[1].saturating_sub(Interval::from_micros(1)))).unwrap();
    assert_eq!(sent(&client), next[..1]);
    call(client.set_clock(next[1])).unwrap();
    assert_eq!(sent(&client), next[..2]);
}
