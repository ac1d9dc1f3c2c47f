//! Where a store gets its time.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::SystemTime;

use erelong_core::{ClockKind, Interval, Time};

use crate::host;

/// A source of time that a program supplies. It may jump either way.
pub trait TimeSource: Debug + Send + Sync + 'static {
    /// The time now. A store asks at each call, and at least once a second.
    fn now(&self) -> Time;
}

/// The clock that decides when messages are due.
#[derive(Clone, Debug, Default)]
pub enum Clock {
    /// The machine's clock.
    #[default]
    System,
    /// A stored time that starts at the real time and moves only when told to. A store that was created with it
    /// opens with no other, and the reverse.
    Manual,
    /// The program's own.
    Custom(Arc<dyn TimeSource>),
}

impl Clock {
    pub(crate) fn kind(&self) -> ClockKind {
        match self {
            Self::System | Self::Custom(_) => ClockKind::Real,
            Self::Manual => ClockKind::Manual,
        }
    }

    /// Whether a caller may move it and expect the very next call to show all that followed.
    pub(crate) fn jumps(&self) -> bool {
        !matches!(self, Self::System)
    }

    /// The time outside the store, which a manual clock uses only to start from.
    pub(crate) fn outside_time(&self) -> Time {
        match self {
            Self::Custom(source) => source.now(),
            Self::System | Self::Manual => {
                // Rounded down, where a due time is rounded up, so that neither makes a message early.
                let since_epoch = host::wall_clock().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                Time::from_micros(0) + Interval::from_micros(since_epoch.as_micros() as u64)
            }
        }
    }
}
