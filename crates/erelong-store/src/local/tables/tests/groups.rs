//! Groups and limits: the work they take, and what leases do when upkeep has not run.

use erelong_core::tables::{Family, Phase, ReadTables, Row, Tables};
use erelong_core::{Command, Interval, Leased, MessageId, NewMessage, Purge, Redrive, SendReply, Settlement, json};

use super::{Rig, message, run};
use crate::local::check::audit;
use crate::local::disk::Space;

const SECOND: Interval = Interval::from_secs(1);

fn in_group(name: impl ToString) -> NewMessage {
    message(8).group(name.to_string().parse().unwrap())
}

impl Rig {
    fn send_all(&mut self, messages: Vec<NewMessage>) -> Vec<MessageId> {
        let send = |batch: &[NewMessage]| SendReply::try_from(self.send(batch.to_vec()).unwrap()).unwrap().messages;
        messages.chunks(1000).flat_map(send).map(|sent| sent.id).collect()
    }

    fn leased_ids(&mut self, max: u32) -> Vec<MessageId> {
        self.lease(max).messages.iter().map(|message| message.id).collect()
    }

    fn complete(&mut self, leased: Leased) {
        let complete = leased.messages.into_iter().filter_map(|message| message.token).collect();
        let request = Settlement { complete, ..Settlement::default() };
        self.apply(Command::Settle { queue: "q".parse().unwrap(), request }).unwrap();
    }

    fn configure(&mut self, settings: &str) {
        let request = json::parse(settings.as_bytes()).unwrap();
        self.apply(Command::Configure { queue: "q".parse().unwrap(), request }).unwrap();
    }

    /// Stores a new phase and nothing else, as a transaction that cannot lock the queue does.
    fn store_phase(&mut self, seq: u64, phase: Phase) {
        let mut rows: Vec<Row> = run(self.tables.rows(1, &[seq])).unwrap();
        rows[0].state.phase = phase;
        run(self.tables.update(1, &rows)).unwrap();
        self.tables.source.keep();
    }

    fn assert_sound(&mut self) {
        self.commit();
        assert_eq!(audit(&self.disk.snapshot()).map(drop), Ok(()));
    }
}

#[test]
fn a_lease_beside_20_000_held_groups_or_behind_one_reads_one_page_and_writes_little() {
    for groups in [1, 20_000] {
        let mut rig = Rig::new();
        rig.send_all((0..20_000).map(|index| in_group(index % groups)).collect());
        while !rig.lease(1000).messages.is_empty() {}
        let other = rig.send_all(vec![in_group("other")]);
        let mut rig = rig.reopen();

        assert_eq!(rig.leased_ids(10), other);

        assert_eq!(rig.tables.source.cached_pages(), 1, "{groups} groups");
        assert!(rig.tables.source.batch.bytes < 200, "{groups} groups");
    }
}

#[test]
fn a_step_in_a_long_line_takes_as_little_work_as_in_a_short_one() {
    let mut rig = Rig::new();
    rig.send_all(vec![in_group("g"); 20_000]);
    let mut rig = rig.reopen();

    for _ in 0..100 {
        let leased = rig.lease(10);
        rig.complete(leased);
        rig.send_all(vec![in_group("g")]);
        assert!(rig.tables.source.batch.bytes < 2000, "{} bytes", rig.tables.source.batch.bytes);
        rig.commit();
    }
    assert!(rig.tables.source.cached_pages() <= 5);
}

#[test]
fn a_long_line_stays_in_order_while_messages_join_and_leave_it_anywhere() {
    for seed in 0..4 {
        let (mut rig, mut rng) = (Rig::new(), fastrand::Rng::with_seed(seed));
        let start = rig.stamp.now;
        // Stretches of neighbours fall due in one of the first five seconds, and some expire a second later.
        let (mut messages, mut lasts) = (Vec::new(), Vec::new());
        while messages.len() < 400 {
            let (due, expires, count) = (rng.u64(1..=5), rng.bool(), rng.usize(1..50));
            let message = in_group("g").after(Interval::from_secs(due));
            let message = if expires { message.expires_at(start + Interval::from_secs(due + 1)) } else { message };
            messages.extend(vec![message; count]);
            lasts.extend(vec![!expires; count]);
        }
        let sent = rig.send_all(messages);

        for _ in 0..6 {
            rig.stamp.now = rig.stamp.now + SECOND;
            rig.upkeep();
            rig.assert_sound();
        }

        for (id, _) in sent.into_iter().zip(lasts).filter(|(_, lasts)| *lasts) {
            let leased = rig.lease(10);
            assert_eq!(Vec::from_iter(leased.messages.iter().map(|message| message.id)), [id], "seed {seed}");
            rig.complete(leased);
        }
        assert_eq!(rig.leased_ids(10), []);
        rig.assert_sound();
    }
}

#[test]
fn messages_that_expire_behind_a_holder_do_not_hold_up_a_lease() {
    let mut rig = Rig::new();
    rig.send_all(vec![in_group("g")]);
    rig.lease(1);
    rig.send_all(vec![in_group("g").expires_at(rig.stamp.now + SECOND); 10_000]);
    let other = rig.send_all(vec![message(8)]);
    let mut rig = rig.reopen();
    rig.stamp.now = rig.stamp.now + SECOND;

    assert_eq!(rig.leased_ids(10), other);
    assert_eq!(rig.tables.source.cached_pages(), 1);
}

#[test]
fn groups_and_a_rate_leave_no_record_once_their_queue_is_gone() {
    let mut rig = Rig::new();
    rig.configure(r#"{"rate": {"limit": 10, "per": "1s"}}"#);
    rig.send_all((0..300).map(|index| in_group(index % 3)).collect());
    let leased = rig.lease(10);
    rig.complete(leased);

    let (queue, request) = ("q".parse::<erelong_core::Name>().unwrap(), Purge { all: true, ..Purge::default() });
    rig.apply(Command::Purge { queue: queue.clone(), request }).unwrap();
    rig.apply(Command::DeleteQueue { queue }).unwrap();

    let ours = Family::Group as u8..=Family::RecentLeases as u8;
    let is_ours = |space, key: &[u8]| space != Space::Bodies && key[0] == b'R' && ours.contains(&key[1]);
    assert!(!rig.rows().keys().any(|(space, key)| is_ours(*space, key)));
}

#[test]
fn a_lease_files_due_messages_and_passes_over_expired_ones_by_itself() {
    let mut rig = Rig::new();
    rig.send_all(vec![message(8).expires_at(rig.stamp.now + SECOND); 10_000]);
    let sent = rig.send_all((0..10_000).map(|index| in_group(index % 3).after(SECOND)).collect());
    let last = rig.send_all(vec![in_group(0), message(8)]);
    rig.stamp.now = rig.stamp.now + SECOND;

    assert_eq!(rig.leased_ids(10), [sent[0], sent[1], sent[2], last[1]]);
    rig.assert_sound();
}

#[test]
fn a_last_lease_that_ran_out_frees_its_group_and_its_place_before_upkeep_says_so() {
    for settings in [r#"{"max_attempts": 1}"#, r#"{"max_attempts": 1, "max_leased": 1}"#] {
        let mut rig = Rig::new();
        rig.configure(settings);
        let sent = rig.send_all(vec![in_group("g"); 3]);

        for id in sent {
            assert_eq!(rig.leased_ids(10), [id]);
            rig.stamp.now = rig.stamp.now + Interval::from_secs(30);
        }
    }
}

#[test]
fn a_holder_that_is_redriven_before_upkeep_stored_its_death_holds_nothing() {
    let mut rig = Rig::new();
    rig.configure(r#"{"max_attempts": 1}"#);
    let sent = rig.send_all(vec![in_group("g").after(SECOND), in_group("g")]);
    rig.lease(1);
    rig.stamp.now = rig.stamp.now + Interval::from_secs(30);

    let request = Redrive { selector: erelong_core::Selector::ids([sent[1]]), ..Redrive::default() };
    rig.apply(Command::Redrive { queue: "q".parse().unwrap(), request }).unwrap();

    assert_eq!(rig.leased_ids(10), sent[..1]);
    rig.assert_sound();
}

#[test]
fn what_was_finished_or_replaced_without_the_groups_records_is_filed_by_a_lease_or_by_upkeep() {
    for has_upkeep in [false, true] {
        let mut rig = Rig::new();
        let sent = rig.send_all(vec![in_group("g"); 4]);
        rig.lease(1);

        let at = rig.stamp.now;
        rig.store_phase(0, Phase::Completed { at });
        rig.store_phase(1, Phase::Cancelled { at });
        rig.store_phase(2, Phase::Scheduled);
        if has_upkeep {
            rig.upkeep();
            assert_eq!(run(rig.tables.timetable(1)).unwrap().next_change(), None);
        }

        assert_eq!(rig.leased_ids(10), [sent[2]]);
        rig.assert_sound();
    }
}
