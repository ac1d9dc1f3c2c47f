//! `max_leased` and `rate`: how many messages a lease may take.

use serde::{Deserialize, Serialize};

use super::upkeep::catch_up_on;
use crate::tables::{self, Family, Queue, RecordKey, Tables, Timer};
use crate::{QueueId, Rate, Result, Time};

/// This many leases within a rate's window are each remembered with their own time.
const EXACT_LEASES: usize = 128;
/// Past that, those in the same such part of the window count from the last of them, which bounds the record.
const WINDOW_PARTS: u64 = 256;

/// What a queue's limits let through now.
pub(super) struct Allowance {
    /// How many messages.
    pub room: u64,
    /// If none, the earliest that time alone can change that.
    pub reopens_at: Option<Time>,
    recent: Option<(Rate, RecentLeases)>,
}

impl Allowance {
    pub async fn find(tables: &mut impl Tables, queue: &Queue, now: Time) -> Result<Self> {
        let mut allowance = Self { room: u64::MAX, reopens_at: None, recent: None };
        if let Some(max) = queue.settings.max_leased {
            let (live, next_lapse) = live_leases(tables, queue, now).await?;
            allowance.room = max.saturating_sub(live);
            allowance.reopens_at = next_lapse.filter(|_| allowance.room == 0 && max > 0);
        }
        if let Some(rate) = queue.settings.rate {
            let key = RecentLeases::key(queue.id);
            let mut recent: RecentLeases = tables::load(tables, &key).await?.unwrap_or_default();
            if recent.follow_clock_back(now) {
                tables::save(tables, &key, &recent).await?;
            }
            recent.0.retain(|&(time, _)| Time::from_micros(time) + rate.per > now);
            if allowance.room > 0 {
                allowance.reopens_at = recent.full_until(rate);
            }
            allowance.room = allowance.room.min(rate.limit.saturating_sub(recent.total()));
            allowance.recent = Some((rate, recent));
        }
        Ok(allowance)
    }

    /// Notes that `count` messages were leased.
    pub async fn spend(self, tables: &mut impl Tables, queue: QueueId, count: usize, now: Time) -> Result<()> {
        let Some((rate, mut recent)) = self.recent else { return Ok(()) };
        recent.add(rate, count as u64, now);
        tables::save(tables, &RecentLeases::key(queue), &recent).await
    }
}

/// How many leases count against `max_leased`, and when the next one ends. If thousands ran out at once, some of
/// those still count, and that time has passed.
pub(super) async fn live_leases(tables: &mut impl Tables, queue: &Queue, now: Time) -> Result<(u64, Option<Time>)> {
    let timetable = catch_up_on(tables, queue, &[Timer::Lapse], now).await?;
    Ok((tables.counts(queue.id).await?.leased, timetable.earliest[Timer::Lapse as usize]))
}

/// Drops what a queue remembers for its rate.
pub(in crate::rules) async fn forget_leases(tables: &mut impl Tables, queue: QueueId) -> Result<()> {
    tables.set_record(&RecentLeases::key(queue), None).await
}

/// When messages were leased, in microseconds, and how many. The earliest is first.
#[derive(Default, Serialize, Deserialize)]
struct RecentLeases(Vec<(i64, u64)>);

impl RecentLeases {
    fn key(queue: QueueId) -> RecordKey {
        RecordKey::of_queue(Family::RecentLeases, queue)
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|&(_, count)| count).sum()
    }

    /// Counts leases of the future from now, so that they block for one window and not until the clock is back.
    fn follow_clock_back(&mut self, now: Time) -> bool {
        let future = Self(self.0.split_off(self.0.partition_point(|&(time, _)| time <= now.as_micros()))).total();
        self.0.extend((future > 0).then_some((now.as_micros(), future)));
        future > 0
    }

    fn full_until(&self, rate: Rate) -> Option<Time> {
        let mut later = 0;
        let (time, _) = self.0.iter().rfind(|&&(_, count)| {
            later += count;
            later >= rate.limit
        })?;
        Some(Time::from_micros(*time) + rate.per)
    }

    fn add(&mut self, rate: Rate, count: u64, now: Time) {
        let part = |time: i64| time.div_euclid(rate.per.as_micros().div_ceil(WINDOW_PARTS) as i64);
        let (now, is_crowded) = (now.as_micros(), self.0.len() >= EXACT_LEASES);
        let merged = self.0.pop_if(|(last, _)| *last == now || is_crowded && part(*last) == part(now));
        self.0.push((now, count + merged.map_or(0, |(_, count)| count)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Interval;

    #[test]
    fn a_busy_window_takes_bounded_room_and_counts_no_lease_as_earlier_or_much_later_than_it_was() {
        let rate = Rate { limit: 100_000, per: Interval::from_secs(100) };
        let mut recent = RecentLeases::default();
        (0..100_000).for_each(|millis| recent.add(rate, 1, Time::from_micros(millis * 1000)));

        assert!(recent.0.len() <= EXACT_LEASES + WINDOW_PARTS as usize);
        for limit in [1, 500, 50_000, 99_000, 100_000] {
            let exact = Time::from_micros((100_000 - limit as i64) * 1000) + rate.per;
            let until = recent.full_until(Rate { limit, ..rate }).unwrap();
            assert!(exact <= until && until.since(exact).as_micros() <= rate.per.as_micros() / WINDOW_PARTS);
        }
    }
}
