//! A queue's settings, and changes to them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::schema::nulls_count;
use crate::json::{Object, present};
use crate::limits::check_lease;
use crate::{Error, Interval, Result};

/// Which way a queue's messages flow. Both kinds follow the same rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueueKind {
    /// Messages for this application to handle.
    #[default]
    Inbox,
    /// Messages for it to publish elsewhere.
    Outbox,
}

/// How a queue treats its messages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Settings {
    /// Inbox or outbox.
    pub kind: QueueKind,
    /// How long a lease lasts unless the worker says otherwise.
    pub lease: Interval,
    /// How many leases a message gets before it is dead.
    pub max_attempts: u32,
    /// How long a failed message waits.
    pub backoff: Backoff,
    /// How long completed and cancelled messages are kept.
    pub keep_finished: Interval,
    /// How many pending messages make the queue refuse sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_pending: Option<u64>,
    /// How many of its messages may be leased at once. 0 pauses the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_leased: Option<u64>,
    /// How fast its messages may be leased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            kind: QueueKind::Inbox,
            lease: Interval::from_secs(30),
            max_attempts: 10,
            backoff: Backoff::default(),
            keep_finished: Interval::from_secs(24 * 3600),
            max_pending: None,
            max_leased: None,
            rate: None,
        }
    }
}

/// At most `limit` messages are leased in any stretch of time as long as `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    /// How many, from 1.
    pub limit: u64,
    /// In how long, from 1 ms.
    pub per: Interval,
}

impl Rate {
    fn check(self) -> Result<()> {
        if self.limit == 0 {
            return Err(Error::invalid("rate.limit: 0 is out of range; give 1 or more, or pause with max_leased 0"));
        }
        if self.per < Interval::from_millis(1) {
            return Err(Error::invalid(format!("rate.per: {} is too short; give 1ms or more", self.per)));
        }
        Ok(())
    }
}

/// The wait before each retry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backoff {
    /// The wait after the first failure.
    pub initial: Interval,
    /// The longest wait.
    pub max: Interval,
    /// What each further failure multiplies the wait by.
    pub factor: f64,
    /// The fraction by which a wait is made longer or shorter at random.
    pub jitter: f64,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial: Interval::from_secs(1), max: Interval::from_secs(3600), factor: 2.0, jitter: 0.2 }
    }
}

/// Changes to [`Settings`]. For each field `None` keeps the setting and `Some(None)` restores its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "each field is described on `Settings`")]
#[schemars(transform = nulls_count, description = "Settings to change. One that is left out stays, and `null` restores its default.")]
pub struct SettingsChange {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Option<QueueKind>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub lease: Option<Option<Interval>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<Option<u32>>,
    #[serde(deserialize_with = "object_or_null", skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Option<BackoffChange>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub keep_finished: Option<Option<Interval>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_pending: Option<Option<u64>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max_leased: Option<Option<u64>>,
    #[serde(deserialize_with = "object_or_null", skip_serializing_if = "Option::is_none")]
    pub rate: Option<Option<Rate>>,
}

/// Changes to a [`Backoff`], in the manner of [`SettingsChange`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "each field is described on `Backoff`")]
#[schemars(transform = nulls_count)]
pub struct BackoffChange {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub initial: Option<Option<Interval>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub max: Option<Option<Interval>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub factor: Option<Option<f64>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub jitter: Option<Option<f64>>,
}

fn object_or_null<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.map(|Object(change)| change)))
}

fn changed<T>(change: Option<Option<T>>, current: T, default: T) -> T {
    change.map_or(current, |value| value.unwrap_or(default))
}

impl Settings {
    /// These settings after `change`, if the result makes sense.
    pub fn with(self, change: &SettingsChange) -> Result<Self> {
        let default = Self::default();
        let backoff = change.backoff.map(|backoff| backoff.map(|backoff| self.backoff.with(&backoff)));
        let settings = Self {
            kind: changed(change.kind, self.kind, default.kind),
            lease: changed(change.lease, self.lease, default.lease),
            max_attempts: changed(change.max_attempts, self.max_attempts, default.max_attempts),
            backoff: changed(backoff, self.backoff, default.backoff),
            keep_finished: changed(change.keep_finished, self.keep_finished, default.keep_finished),
            max_pending: change.max_pending.unwrap_or(self.max_pending),
            max_leased: change.max_leased.unwrap_or(self.max_leased),
            rate: change.rate.unwrap_or(self.rate),
        };
        check_lease(settings.lease)?;
        if settings.max_attempts == 0 {
            return Err(Error::invalid("max_attempts: 0 would allow no delivery; give 1 or more"));
        }
        settings.backoff.check()?;
        settings.rate.map_or(Ok(()), Rate::check)?;
        Ok(settings)
    }
}

impl Backoff {
    fn with(self, change: &BackoffChange) -> Self {
        let default = Self::default();
        Self {
            initial: changed(change.initial, self.initial, default.initial),
            max: changed(change.max, self.max, default.max),
            factor: changed(change.factor, self.factor, default.factor),
            jitter: changed(change.jitter, self.jitter, default.jitter),
        }
    }

    fn check(&self) -> Result<()> {
        let Self { initial, max, factor, jitter } = *self;
        let fault = if initial > max {
            format!("initial: {initial} is above backoff.max, which is {max}; change both")
        } else if !(factor.is_finite() && factor >= 1.0) {
            format!("factor: {factor} is out of range; give 1 or more")
        } else if !(0.0..=1.0).contains(&jitter) {
            format!("jitter: {jitter} is out of range; give a fraction from 0 to 1")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("backoff.{fault}")))
    }
}
