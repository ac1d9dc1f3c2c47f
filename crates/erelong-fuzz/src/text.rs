//! What callers type, and what brokers deliver.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use erelong::transport::{Incoming, Origin};
use erelong::{
    Clock, Code, Command, Erelong, Interval, LocalOptions, MessageId, Name, NewMessage, NewSchedule, Paging, Payload,
    Query, Time, Timing, Token,
};

use crate::{Target, samples};

fn on_text(seeds: &[&str], accepts: impl Fn(&str) -> bool + Send + Sync + 'static) -> Target {
    Target::new(seeds, move |input| accepts(&String::from_utf8_lossy(input)))
}

/// Whatever is accepted prints in a form that reads back as the same value.
fn reads_back<T: FromStr + Display + Debug + PartialEq>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse().ok(), Some(value), "{text:?}");
    true
}

pub fn duration() -> Target {
    on_text(&["90s", "1h30m", "1.5h", "2 days", "P1DT2H", "00:10:00.5", "99999999h", "1µs"], reads_back::<Interval>)
}

pub fn instant() -> Target {
    let seeds = ["2027-01-04T10:00:00Z", "20161231T235960Z", "9998-12-31 23:59:59.999999+01:00", "0000-01-01T00:00Z"];
    on_text(&seeds, reads_back::<Time>)
}

pub fn id() -> Target {
    on_text(&["1-0000002f", "ffffffff-ffffffffffffff"], reads_back::<MessageId>)
}

/// Any text is a token, which must come back as it was given. It counts as accepted if it has a token's length.
pub fn token() -> Target {
    on_text(&["AAAAAAAAAZq3-_Zq3kLm"], |text| {
        assert_eq!(text.parse::<Token>().unwrap().to_string(), text);
        text.len() == 20
    })
}

/// Gives each list of a real store the input as a cursor, both as it is and in the wrapping that cursors have.
pub fn cursor() -> Target {
    let (runtime, folder) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(), samples::unpack("node"));
    let options = LocalOptions { clock: Clock::Manual, ..LocalOptions::default() };
    let store = runtime.block_on(Erelong::open_with(folder.path().join("data"), options)).unwrap();
    on_text(&["mail", "1-00000003", "timed_out"], move |text| {
        let _outlives_the_store = &folder;
        let cursors = [text.to_owned(), BASE64_URL_SAFE_NO_PAD.encode(format!(">{text}"))];
        let queries = cursors.into_iter().flat_map(|cursor| {
            let paging = || Paging { limit: 1, cursor: Some(cursor.clone()) };
            [
                Query::Messages { queue: "mail".parse().unwrap(), selector: Default::default(), paging: paging() },
                Query::Queues(paging()),
                Query::Overview { prefix: "m".parse().ok(), paging: paging() },
                Query::Principals(paging()),
                Query::Sagas { filter: Default::default(), paging: paging() },
                Query::Schedules(paging()),
            ]
        });
        let refusals = Vec::from_iter(queries.map(|query| runtime.block_on(store.read(query)).err()));
        assert!(refusals.iter().flatten().all(|error| error.code == Code::InvalidRequest), "{refusals:?}");
        refusals.contains(&None)
    })
}

pub fn cron() -> Target {
    let seeds =
        ["30 9 * * MON-FRI", "*/15 0,30 9-17 L JAN,JUL *", "0 0 15W * *", "5/15 * ? * FRI#2", "0 0 1 * 5L", "@daily"];
    on_text(&seeds, |line| {
        let (name, timing): (Name, _) = ("a".parse().unwrap(), Timing::cron(line));
        assert!(!timing.to_string().is_empty());
        let request = NewSchedule::new(name.clone(), NewMessage::new(Payload::binary("")), timing).into();
        Command::PutSchedule { name, request }.check().is_ok()
    })
}

/// A header a line. However bad they are, the message can be stored, if only as a dead one.
pub fn wire_headers() -> Target {
    let seeds = [
        "litebus-visible-after-delay=1.02:03:04.5",
        "litebus-visible-after-delay=9000000000\nlitebus-message-id=42",
        "litebus-visible-after-delay=-PT5M\nx-delay=1500.5",
        "litebus-visible-after=2026-06-12T00:00:00.0000000+02:00\nTenant-Id=7\nother=a\nother=b",
        "litebus-visible-after=2026-06-12\nlitebus-idempotency-key=k",
    ];
    on_text(&seeds, |text| {
        let headers = text.lines().filter_map(|line| line.split_once('='));
        let incoming = headers.fold(Incoming::new("{}"), |incoming, (name, value)| incoming.header(name, value));
        let mut arrival = incoming.map(Origin::Broker { source: "q", trust_headers: true }).unwrap();
        let fault = arrival.fault.take();
        arrival.into_command("q".parse().unwrap()).unwrap().check().unwrap();
        fault.is_none()
    })
}
