//! The same commands leave the same rows, which is what replicas will rely on.

use erelong_core::{
    Command, Fail, Interval, OnConflict, Purge, Redrive, Reply, Result, Selector, Settlement, Status, Time, Token,
};
use fastrand::Rng;

use super::{Rig, message};

/// Takes one random step, whose choices depend only on `rng` and on earlier replies.
pub fn step(rig: &mut Rig, rng: &mut Rng, tokens: &mut Vec<Token>) -> Option<Result<Reply>> {
    let queue = "q".parse().unwrap();
    Some(match rng.u8(..16) {
        0..5 => {
            let now = rig.stamp.now;
            let count = [1, 3, 70, 400][rng.usize(..4)];
            let random = |_| {
                let mut message =
                    message(rng.usize(..600)).after(Interval::from_millis(rng.u64(..4) * rng.u64(..40_000)));
                message.body.group =
                    (rng.u8(..4) == 0).then(|| format!("g{}", rng.u8(..3) * rng.u8(..9)).parse().unwrap());
                message.expires_at = (rng.u8(..20) == 0).then(|| now + Interval::from_secs(rng.u64(..90)));
                // Some of these conflict, so refusals are among the commands.
                let on_conflict = if rng.u8(..8) == 0 { OnConflict::Error } else { OnConflict::Replace };
                let key = format!("k{}", rng.u8(..)).parse().unwrap();
                if rng.u8(..20) == 0 { message.key(key).on_conflict(on_conflict) } else { message }
            };
            rig.send((0..count).map(random).collect())
        }
        5..8 => {
            let leased = rig.lease(rng.u32(1..300));
            tokens.extend(leased.messages.iter().filter_map(|message| message.token.clone()));
            Ok(leased.into())
        }
        8..11 => {
            let (complete, failed): (Vec<_>, _) = tokens.drain(..tokens.len().min(500)).partition(|_| rng.u8(..4) > 0);
            let fail = failed.into_iter().map(|token| Fail { token, error: Some("no".into()), after: None }).collect();
            rig.apply(Command::Settle { queue, request: Settlement { complete, fail, ..Default::default() } })
        }
        11 => {
            let selector = Selector::status(Status::ALL[rng.usize(2..6)]);
            rig.apply(Command::Purge { queue, request: Purge { selector, ..Default::default() } })
        }
        12 => rig.apply(Command::Redrive { queue, request: Redrive { all: true, ..Default::default() } }),
        _ => {
            rig.stamp.now = Time::from_micros(rig.stamp.now.as_micros() + rng.i64(-10_000_000..30_000_000));
            rig.upkeep();
            return None;
        }
    })
}

#[test]
fn rows_do_not_depend_on_batching_or_restarts() {
    for seed in 0..2 {
        let replay = |commit_every: usize, reopen_every: usize| {
            let (mut rig, mut rng, mut tokens) = (Rig::new(), Rng::with_seed(seed), Vec::new());
            let settings = br#"{"keep_finished": "1m", "max_attempts": 2, "rate": {"limit": 400, "per": "5s"}}"#;
            let request = erelong_core::json::parse(settings).unwrap();
            rig.apply(Command::Configure { queue: "q".parse().unwrap(), request }).unwrap();
            let mut replies = Vec::new();
            for index in 1..=200 {
                replies.push(step(&mut rig, &mut rng, &mut tokens));
                if index % reopen_every == 0 {
                    rig = rig.reopen();
                } else if index % commit_every == 0 {
                    rig.commit();
                }
            }
            (replies, rig.rows())
        };
        let one_by_one = replay(1, usize::MAX);
        assert!(one_by_one.0.iter().flatten().any(Result::is_err), "seed {seed} has no refusal");
        assert!(one_by_one == replay(usize::MAX, usize::MAX), "seed {seed} differs in one batch");
        assert!(one_by_one == replay(7, 47), "seed {seed} differs with restarts");
    }
}

#[test]
fn a_refused_send_leaves_no_row_and_uses_no_number() {
    let mut rig = Rig::new();
    let before = rig.rows();
    let keyed = |bytes| message(bytes).key("k".parse().unwrap());

    assert!(rig.send(vec![keyed(1), keyed(2)]).is_err());

    assert_eq!(rig.rows(), before);
    let mut untouched = Rig::new();
    untouched.stamp = rig.stamp;
    assert_eq!(rig.send(vec![keyed(1)]), untouched.send(vec![keyed(1)]));
    assert_eq!(rig.rows(), untouched.rows());
}
