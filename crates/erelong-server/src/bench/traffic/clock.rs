//! The store's time, without asking it for each message.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use erelong::{Erelong, Time};

/// This machine's clock, and the range in which the store's lead over it lies.
#[derive(Clone, Copy, Default)]
pub struct StoreClock {
    lead_micros_min: i64,
    lead_micros_max: i64,
}

impl StoreClock {
    /// Compares clocks with a server that may be on another machine.
    pub async fn of(erelong: &Erelong) -> Result<Self> {
        let read = async || erelong.now().await.map(Time::as_micros);
        let first = read().await?;
        tokio::time::sleep(Duration::from_millis(5)).await;
        let (before, store, after) = (local_micros(), read().await?, local_micros());
        ensure!(store != first, "this server's clock stands still; use one that runs without `--clock manual`");
        Ok(Self { lead_micros_min: store - after, lead_micros_max: store - before + 1 })
    }

    /// The store's time is this or later.
    pub fn earliest(self) -> Time {
        Time::from_micros(local_micros() - 1 + self.lead_micros_min)
    }

    /// The store's time is this or earlier.
    pub fn latest(self) -> Time {
        Time::from_micros(local_micros() + self.lead_micros_max)
    }
}

fn local_micros() -> i64 {
    Time::from(SystemTime::now()).as_micros()
}
