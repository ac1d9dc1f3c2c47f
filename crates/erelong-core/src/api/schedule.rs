//! Schedules: a message that is sent again and again.

use schemars::JsonSchema;
use serde::de::{Error as _, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::schema::without;
use crate::json::{Beside, beside, once};
use crate::{Blocked, Error, Group, Interval, Name, NewMessage, Result, Time, Timing, Visibility};

/// What a schedule does about occurrences that it could not send on time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// It sends only the newest.
    #[default]
    Latest,
    /// It sends each, oldest first.
    All,
}

/// What a schedule does while its previous message is pending or leased.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// It sends the next all the same.
    #[default]
    Allow,
    /// It sends nothing, then or later, for the occurrences that fall due.
    Skip,
}

/// What a schedule sends, and when.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[non_exhaustive]
#[schemars(deny_unknown_fields, transform = without("key on_conflict at after expires_at"))]
pub struct NewSchedule {
    /// Where its messages go.
    pub queue: Name,
    /// A message without a key, a time or an expiry.
    #[schemars(flatten)]
    pub message: NewMessage,
    /// When it runs.
    #[schemars(flatten, with = "TimingFields")]
    pub timing: Timing,
    /// What it does after downtime or a block.
    #[schemars(default)]
    pub missed: Missed,
    /// What it does while its previous message is unfinished.
    #[schemars(default)]
    pub overlap: Overlap,
    /// Whether it sends nothing for now. Paused time is not made up for.
    #[schemars(default)]
    pub paused: bool,
}

/// Whether a schedule is to be paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// `true` pauses it, and `false` resumes it. Paused time is not made up for.
    pub paused: bool,
}

/// A stored schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Schedule {
    /// Its name.
    pub name: Name,
    /// What it sends, and when. An interval always has its `start`.
    #[serde(flatten)]
    pub definition: NewSchedule,
    /// Its next five occurrences. It has none while it is paused, or once it is deleted.
    pub next: Vec<Time>,
    /// The principal who last put it, and with whose rights it sends.
    pub creator: String,
    /// Why an occurrence is held up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Blocked>,
}

/// One page of schedules, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulePage {
    /// The schedules.
    pub schedules: Vec<Schedule>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Schedule {
    /// The header that names the schedule.
    pub const NAME_HEADER: &str = "schedule-name";
    /// The header that gives the instant of the occurrence.
    pub const OCCURRENCE_HEADER: &str = "schedule-occurrence";
}

impl NewSchedule {
    /// A schedule that makes up for its latest missed occurrence, and allows overlap.
    pub fn new(queue: Name, message: NewMessage, timing: Timing) -> Self {
        Self { queue, message, timing, missed: Missed::default(), overlap: Overlap::default(), paused: false }
    }

    /// Adds a header to its messages.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { message: self.message.header(name, value), ..self }
    }

    /// Puts its messages in a group, so that they run one at a time, in order.
    pub fn group(self, group: Group) -> Self {
        Self { message: self.message.group(group), ..self }
    }

    /// Sets what it does after downtime or a block.
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// Sets what it does while its previous message is unfinished.
    pub fn overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// Pauses or resumes it.
    pub fn paused(self, paused: bool) -> Self {
        Self { paused, ..self }
    }

    pub(crate) fn new_bytes(&self) -> usize {
        self.message.body.bytes() + 1
    }

    /// Checks now whatever could stop an occurrence, when nobody would be there to hear of it.
    pub(crate) fn check(&self, name: &Name) -> Result<()> {
        const OWN: [&str; 2] = [Schedule::NAME_HEADER, Schedule::OCCURRENCE_HEADER];
        const INSTANT_BYTES_MAX: usize = "9998-12-31T23:59:59.999999Z".len();

        let NewMessage { body, visibility, expires_at, .. } = &self.message;
        if body.key.is_some() {
            return Err(Error::invalid("key: each occurrence gets a key of its own; remove it"));
        }
        if *visibility != Visibility::Immediate {
            let field = if matches!(visibility, Visibility::At(_)) { "at" } else { "after" };
            return Err(Error::invalid(format!("{field}: `cron`, or `every` and `start`, give the times; remove it")));
        }
        if expires_at.is_some() {
            return Err(Error::invalid("expires_at: one instant cannot suit every occurrence; remove it"));
        }
        self.message.check()?;
        let value_bytes = name.as_str().len() + INSTANT_BYTES_MAX;
        body.headers.check_beside(OWN, value_bytes).map_err(|error| error.in_field("headers"))?;
        self.timing.check()
    }
}

/// The fields of a [`NewSchedule`] beside those of its message.
#[derive(Default, Serialize)]
struct OwnFields {
    #[serde(flatten)]
    timing: TimingFields,
    missed: Option<Missed>,
    overlap: Option<Overlap>,
    paused: Option<bool>,
    queue: Option<Name>,
}

#[derive(Default, Serialize, JsonSchema)]
struct TimingFields {
    /// Five fields, as in `0 9 * * MON-FRI`, or six with seconds first. Give this or `every`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    /// The IANA zone of `cron`, such as `Europe/Paris`; `UTC` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    time_zone: Option<String>,
    /// The time between runs, from 100ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    every: Option<Interval>,
    /// The first run of `every`; one interval from now by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Time>,
}

impl Beside for OwnFields {
    const NAMES: &str = "`queue`, `cron`, `time_zone`, `every`, `start`, `missed`, `overlap`, `paused`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "queue" => once(&mut self.queue, "queue", map),
            "cron" => once(&mut self.timing.cron, "cron", map),
            "time_zone" => once(&mut self.timing.time_zone, "time_zone", map),
            "every" => once(&mut self.timing.every, "every", map),
            "start" => once(&mut self.timing.start, "start", map),
            "missed" => once(&mut self.missed, "missed", map),
            "overlap" => once(&mut self.overlap, "overlap", map),
            "paused" => once(&mut self.paused, "paused", map),
            _ => Ok(false),
        }
    }
}

impl<'de> Deserialize<'de> for NewSchedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (own, message): (OwnFields, _) = beside(deserializer)?;
        let TimingFields { cron, time_zone, every, start } = own.timing;
        let timing = match (cron, time_zone, every, start) {
            (Some(line), zone, None, None) => Ok(Timing::cron_in(line, zone.unwrap_or(Timing::DEFAULT_ZONE.into()))),
            (None, None, Some(interval), start) => Ok(Timing::Every { interval, start }),
            (Some(_), _, Some(_), _) => Err("`cron` and `every` are both given; keep one"),
            (None, _, None, _) => {
                Err(r#"the timing is missing; give `cron`, as in "0 9 * * *", or `every`, as in "5m""#)
            }
            (Some(_), ..) => Err("start: it goes with `every`, not `cron`; remove it"),
            (None, ..) => Err("time_zone: it goes with `cron`, since an interval ignores local clocks; remove it"),
        };
        Ok(Self {
            queue: own.queue.ok_or_else(|| D::Error::missing_field("queue"))?,
            message,
            timing: timing.map_err(D::Error::custom)?,
            missed: own.missed.unwrap_or_default(),
            overlap: own.overlap.unwrap_or_default(),
            paused: own.paused.unwrap_or_default(),
        })
    }
}

impl Serialize for NewSchedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            own: OwnFields,
            #[serde(flatten)]
            message: &'a NewMessage,
        }

        let Self { queue, message, timing, missed, overlap, paused } = self;
        let (queue, missed, overlap, paused) = (Some(queue.clone()), Some(*missed), Some(*overlap), Some(*paused));
        let none = TimingFields::default();
        let timing = match timing.clone() {
            Timing::Cron { line, time_zone } => TimingFields { cron: Some(line), time_zone: Some(time_zone), ..none },
            Timing::Every { interval, start } => TimingFields { every: Some(interval), start, ..none },
        };
        Both { own: OwnFields { timing, queue, missed, overlap, paused }, message }.serialize(serializer)
    }
}

/// The fields of a [`Schedule`] beside those of its definition.
#[derive(Default)]
struct StoredFields {
    name: Option<Name>,
    next: Option<Vec<Time>>,
    creator: Option<String>,
    blocked: Option<Blocked>,
}

impl Beside for StoredFields {
    const NAMES: &str = "`name`, `next`, `creator`, `blocked`";

    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error> {
        match name {
            "name" => once(&mut self.name, "name", map),
            "next" => once(&mut self.next, "next", map),
            "creator" => once(&mut self.creator, "creator", map),
            "blocked" => once(&mut self.blocked, "blocked", map),
            _ => Ok(false),
        }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (StoredFields { name, next, creator, blocked }, definition) = beside(deserializer)?;
        Ok(Self {
            name: name.ok_or_else(|| D::Error::missing_field("name"))?,
            definition,
            next: next.ok_or_else(|| D::Error::missing_field("next"))?,
            creator: creator.ok_or_else(|| D::Error::missing_field("creator"))?,
            blocked,
        })
    }
}
