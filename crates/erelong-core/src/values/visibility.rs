//! When a message may first be leased.

use crate::{Error, Interval, Result, Time};

/// When a message becomes visible to leases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// As soon as it is stored.
    #[default]
    Immediate,
    /// At this instant, by the store's clock.
    At(Time),
    /// This long after the store applies the call.
    After(Interval),
}

impl Visibility {
    /// From the `at` and `after` of a request, at most one of which may be given.
    pub fn from_fields(at: Option<Time>, after: Option<Interval>) -> Result<Self> {
        match (at, after) {
            (None, None) => Ok(Self::Immediate),
            (Some(time), None) => Ok(Self::At(time)),
            (None, Some(delay)) => Ok(Self::After(delay)),
            (Some(_), Some(_)) => Err(Error::invalid("`at` and `after` are both given; keep one")),
        }
    }

    /// The `at` and `after` of a request.
    pub fn to_fields(self) -> (Option<Time>, Option<Interval>) {
        match self {
            Self::Immediate => (None, None),
            Self::At(time) => (Some(time), None),
            Self::After(delay) => (None, Some(delay)),
        }
    }

    /// The `visible_after` of a message that is given this visibility at `now`.
    pub(crate) fn resolve(self, now: Time) -> Result<Option<Time>> {
        match self {
            Self::Immediate => Ok(None),
            Self::At(time) => Ok(Some(time)),
            Self::After(delay) => now.checked_add(delay).map(Some).map_err(|error| error.in_field("after")),
        }
    }
}
