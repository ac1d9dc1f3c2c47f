//! The rules for schedules. `line`, `zones` and `calendar` say when one runs; the other files load, decide and save.

mod calendar;
mod head;
mod line;
mod occur;
#[cfg(test)]
mod oracle;
mod read;
mod write;
mod zones;

pub(super) use head::{Head, key, store};
pub(crate) use line::Line;
pub(super) use occur::occur;
pub(super) use read::{list, show};
pub(super) use write::{delete, pause, put};
pub(crate) use zones::Zones;
