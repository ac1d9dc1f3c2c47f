//! What is refused before it reaches a store, and what callers build.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde_json::json;

use crate::limits::PAYLOAD_BYTES_MAX;
use crate::*;

fn queue() -> Name {
    "q".parse().unwrap()
}

fn message() -> NewMessage {
    NewMessage::new(Payload::json("1").unwrap())
}

fn largest() -> NewMessage {
    NewMessage::new(Payload::binary(vec![0; PAYLOAD_BYTES_MAX]))
}

fn read<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<T> {
    json::parse(text.as_ref())
}

#[track_caller]
fn assert_told(result: Result<impl Debug>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code == Code::InvalidRequest && error.detail.contains(words), "{error:?}");
}

#[test]
fn a_redrive_or_purge_names_the_field_at_fault() {
    for (text, words) in [
        (r#"{"all": true, "due_from": 5}"#, "due_from: "),
        (r#"{"all": null}"#, "all: "),
        (r#"{"all": true, "spread": null}"#, "spread: "),
        (r#"{"dry_run": true, "dry_run": false}"#, "duplicate field `dry_run`"),
        (r#"{"status": "dead", "status": "ready"}"#, "duplicate field `status`"),
        (r#"{"status": "done"}"#, r#"status: "done" is not a status"#),
        (r#"{"dryrun": true}"#, "`finished_before`, `all`, `dry_run`"),
    ] {
        assert_told(read::<Redrive>(text), words);
        assert_told(read::<Purge>(text), words);
    }
    assert_told(read::<Purge>(r#"{"all": true, "spread": "1m"}"#), "only a redrive takes");
}

#[test]
fn a_malformed_body_is_told_what_is_wrong() {
    assert_told(read::<LeaseRequest>(b"{\"max\": \"\xff\"}"), "must be UTF-8");
    assert_told(read::<LeaseRequest>("{"), "not valid JSON");
    assert_told(read::<ClockMove>("{}"), "exactly one");
    assert_told(read::<ClockMove>(r#"{"advance": "1s", "set": "2040-01-01T00:00:00Z"}"#), "exactly one");
    assert_told(read::<NewSchedule>(r#"{"every": "1m", "payload": 1}"#), "missing field `queue`");
    assert_told(read::<NewMessage>(r#"{"payload": 1, "headers": []}"#), "an object whose values are strings");
    let headers: serde_json::Map<_, _> = (0..65).map(|number| (number.to_string(), json!(""))).collect();
    assert_told(read::<NewMessage>(json!({"payload": 1, "headers": headers}).to_string()), "64");
    assert_told(Payload::json("{"), "not valid JSON");
    assert_told("over".parse::<SagaPhase>(), "is not a phase");
    assert_told("maybe".parse::<BlockedFilter>(), "creator_forbidden");
}

#[test]
fn a_command_that_can_never_be_applied_is_told_its_fix() {
    let unnamed = SendRequest { messages: vec![message().header("", "value")] };
    let binary_state = SagaWrite { state: Some(Payload::binary("state")), ..SagaWrite::default() };
    let timed = NewSchedule::new(queue(), message().at(Time::MAX), Timing::cron("@daily"));
    let no_time = read("{}").unwrap();

    for (command, words) in [
        (Command::Send { queue: queue(), request: unnamed }, "empty name"),
        (Command::WriteSaga { id: "order".parse().unwrap(), request: binary_state }, "state: it must be JSON"),
        (Command::PutSchedule { name: queue(), request: timed.into() }, "at: "),
        (Command::Reschedule { queue: queue(), target: MessageId::UNISSUED.into(), request: no_time }, "`at` or"),
    ] {
        assert_told(command.check(), words);
    }
}

fn ingest(messages: Vec<NewMessage>, unfit: Unfit) -> Command {
    let messages = messages.into_iter().map(|message| message.on_conflict(OnConflict::Keep)).collect();
    Command::Ingest { queue: queue(), request: SendRequest { messages }, unfit }
}

#[test]
fn ingress_buries_only_its_own_messages_and_each_for_a_reason() {
    for listed in [(1, "no such delay".to_owned()), (0, String::new()), (0, "x".repeat(4097))] {
        assert_told(ingest(vec![message()], Unfit::Bury(vec![listed])).check(), "unfit: ");
    }
    let request = SendRequest { messages: vec![message()] };
    assert_told(Command::Ingest { queue: queue(), request, unfit: Unfit::Refuse }.check(), "on_conflict: ");
}

#[test]
fn a_commit_or_an_ingress_is_limited_as_a_whole() {
    let operations = vec![Operation::Send { queue: queue(), message: largest() }; 17];

    for command in [Command::Commit(CommitRequest { operations }), ingest(vec![largest(); 17], Unfit::Refuse)] {
        assert_eq!(command.check().unwrap_err().code, Code::TooLarge);
    }
}

#[test]
fn a_replica_gets_an_ingress_with_its_reasons() {
    let command = ingest(vec![message(), message()], Unfit::Bury(vec![(1, "no such delay".into())]));
    let mut bytes = Vec::new();

    Request::new(Caller::Owner, command.clone(), None).unwrap().pack(&mut bytes);

    assert_eq!(Request::unpack(&bytes.into()).unwrap().command, command);
}

#[test]
fn a_request_that_escapes_make_too_large_for_the_log_is_refused() {
    // Each of these characters takes six bytes in JSON.
    let message = message().header("h", "\u{1}".repeat(16_000));
    let operations = vec![Operation::Send { queue: queue(), message }; 270];
    let request = Request::new(Caller::Owner, Command::Commit(CommitRequest { operations }), None).unwrap();

    assert_eq!(request.repacked().err().map(|error| error.code), Some(Code::TooLarge));
}

#[test]
fn a_key_is_not_in_its_debug_text() {
    let new = NewKey { id: "first".parse().unwrap(), key: "the secret".into() };

    assert!(!format!("{new:?}").contains("secret"));
    assert_eq!(format!("{:?}", KeyHash::of("the secret")), "KeyHash(..)");
}

#[test]
fn builders_make_what_json_would() {
    let schedule = NewSchedule::new(queue(), message(), Timing::every(Duration::from_mins(1)));
    let schedule = schedule.header("a", "b").group("g".parse().unwrap()).missed(Missed::All).paused(true);
    let text = r#"{"queue": "q", "payload": 1, "every": "1m", "headers": {"a": "b"}, "group": "g", "missed": "all",
        "paused": true}"#;
    assert_eq!(read(text), Ok(schedule));

    let timeout = Timeout::new(queue(), message()).at(Time::from_micros(0)).header("a", "b").not_final();
    let text = r#"{"queue": "q", "payload": 1, "at": "1970-01-01T00:00:00Z", "headers": {"a": "b"}, "final": false}"#;
    assert_eq!(read(text), Ok(timeout));
}

#[test]
fn values_come_back_from_their_other_forms() {
    for text in ["true", "false", "queue_full"] {
        assert_eq!(text.parse::<BlockedFilter>().unwrap().to_string(), text);
    }
    for time in [-1_500_000, 1_500_000].map(Time::from_micros) {
        assert_eq!(Time::from(SystemTime::from(time)), time);
    }
    // No id is a lone dot, but one may start with it.
    assert_eq!("saga:.*".parse::<Grant>().unwrap().to_string(), "saga:.*");
    assert!("saga:.".parse::<Grant>().is_err());
}
