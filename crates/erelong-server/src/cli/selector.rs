//! The flags that choose messages for `list`, `redrive` and `purge`.

use std::str::FromStr;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use erelong_core::{Error, Group, Interval, MessageId, Selector, StatusFilter, Time};

#[derive(clap::Args)]
#[command(next_help_heading = "Selector (all must match)")]
pub struct SelectorArgs {
    /// Has this status; pending means scheduled or ready
    #[arg(long, value_parser = status())]
    status: Option<StatusFilter>,
    /// Has one of these ids; repeat the flag, or use commas
    #[arg(long = "id", visible_alias = "ids", value_name = "ID", value_delimiter = ',')]
    ids: Vec<MessageId>,
    /// Is in this group
    #[arg(long)]
    group: Option<Group>,
    /// Has this header
    #[arg(long, value_name = "NAME=VALUE", value_parser = header)]
    header: Option<String>,
    /// Has this text in its last error
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    error: Option<String>,
    /// Is due at or after this: an instant, "now", "in 2h" or "3 days ago"
    #[arg(long, value_name = "TIME")]
    due_from: Option<Moment>,
    /// Is due before this
    #[arg(long, value_name = "TIME")]
    due_before: Option<Moment>,
    /// Finished at or after this
    #[arg(long, value_name = "TIME")]
    finished_from: Option<Moment>,
    /// Finished before this
    #[arg(long, value_name = "TIME")]
    finished_before: Option<Moment>,
}

impl SelectorArgs {
    /// The selector, with relative times counted from the store's `now`.
    pub fn at(self, now: Time) -> Selector {
        let resolve = |moment: Option<Moment>| {
            moment.map(|moment| match moment {
                Moment::At(time) => time,
                Moment::In(distance) => now + distance,
                Moment::Ago(distance) => now.saturating_sub(distance),
            })
        };
        Selector {
            status: self.status,
            ids: (!self.ids.is_empty()).then(|| self.ids.iter().map(MessageId::to_string).collect()),
            group: self.group,
            header: self.header,
            error: self.error,
            due_from: resolve(self.due_from),
            due_before: resolve(self.due_before),
            finished_from: resolve(self.finished_from),
            finished_before: resolve(self.finished_before),
        }
    }
}

#[derive(Clone, Copy)]
enum Moment {
    At(Time),
    In(Interval),
    Ago(Interval),
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "now" {
            Ok(Self::In(Interval::ZERO))
        } else if let Some(distance) = text.strip_prefix("in ") {
            distance.parse().map(Self::In)
        } else if let Some(distance) = text.strip_suffix(" ago") {
            distance.parse().map(Self::Ago)
        } else if text.parse::<Interval>().is_ok() {
            Err(Error::invalid(format!("it could be past or future; write \"{text} ago\" or \"in {text}\"")))
        } else {
            text.parse().map(Self::At)
        }
    }
}

fn status() -> impl TypedValueParser<Value = StatusFilter> {
    PossibleValuesParser::new(["pending", "scheduled", "ready", "leased", "completed", "dead", "cancelled"])
        .try_map(|name| name.parse())
}

/// Takes `NAME=VALUE`, as `send` does, and the API's `NAME:VALUE`.
fn header(text: &str) -> Result<String, &'static str> {
    let (name, value) = text.split_once('=').or_else(|| text.split_once(':')).ok_or("write it as NAME=VALUE")?;
    Ok(format!("{name}:{value}"))
}
