//! A request has one effect, whichever reply is lost: the server's or the database's.

use std::thread;

use super::pair::{KEY, Pair, start_database};
use crate::history::Outcome;
use crate::lost_replies::lossy_way_to;
use crate::recorder::{Due, Recorder};
use crate::support::{Client, wait_until};
use crate::traffic::Traffic;

fn keyed(recorder: &Recorder, client: Client) -> Recorder {
    recorder.through(client.with_header("Idempotency-Key", "once"))
}

/// What a send of all that the queue holds would have been told.
fn all_stored(recorder: &Recorder) -> Outcome<Vec<String>> {
    Outcome::Acknowledged(recorder.try_list().unwrap().into_iter().map(|message| message.id).collect())
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_send_whose_reply_is_lost_is_stored_once_when_the_other_server_gets_the_repeat() {
    let mut pair = Pair::start();
    let traffic = Traffic::start(&pair);
    let recorder = Recorder::new(pair.http(0), "work");
    let draft = recorder.draft(3, 100, Due::Now);
    let lossy = Client::new(lossy_way_to(pair.servers[1].address())).with_key(KEY);
    assert_eq!(keyed(&recorder, lossy).try_send(&draft), Outcome::Unknown);
    let first = all_stored(&recorder);

    pair.servers[1].kill();

    assert_eq!(keyed(&recorder, pair.http(0)).try_send(&draft), first);
    recorder.verdict().assert_sound();
    traffic.check_through([pair.http(0)]);
}

/// Makes each commit that stores a message wait, once it is durable, for a standby that does not exist.
const WAIT_FOR_A_STANDBY: &str = "
    create function wait_for_a_standby() returns trigger language plpgsql as $$
    begin
        perform set_config('synchronous_commit', 'on', true);
        return null;
    end $$;
    create trigger wait after insert on erelong.chunks for each row execute function wait_for_a_standby()";

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_commit_that_the_database_never_answers_is_repeated_under_a_key_and_is_unknown_without() {
    let pair = Pair::on(start_database(&["synchronous_standby_names=absent", "synchronous_commit=local"]));
    let recorder = Recorder::new(pair.http(0), "work");
    pair.sql(WAIT_FOR_A_STANDBY);
    let send_and_cut_the_commit = |recorder: &Recorder| {
        thread::scope(|scope| {
            let sending = scope.spawn(|| recorder.try_send(&recorder.draft(3, 100, Due::Now)));
            let cut = "select pg_terminate_backend(pid, 60000) from pg_stat_activity where wait_event = 'SyncRep'";
            wait_until("the commit to wait", || pair.sql(cut) == "t");
            sending.join().unwrap()
        })
    };

    let outcome = send_and_cut_the_commit(&keyed(&recorder, pair.http(0)));
    assert_eq!(outcome, all_stored(&recorder));

    assert_eq!(send_and_cut_the_commit(&recorder), Outcome::Unknown);
    assert_eq!(recorder.try_list().unwrap().len(), 6);
    recorder.verdict().assert_sound();
}
