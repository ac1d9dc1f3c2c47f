//! When an incoming message becomes visible.

use std::sync::atomic::Ordering;

use erelong_core::quote;

use super::header::{VISIBLE_AFTER, VISIBLE_AFTER_DELAY, X_DELAY};
use super::instant;
use crate::{Error, Interval, Result, Time, Visibility};

/// .NET reads a whole number up to this as days, and its senders write ticks only above it.
const DOTNET_DAYS_MAX: u64 = 10_675_199;
const TICKS_PER_MICRO: u64 = 10;
const DAY: Interval = Interval::from_secs(24 * 3600);

/// A [`VISIBLE_AFTER`] that is no instant, and so counted as absent.
#[derive(Clone, Debug)]
pub struct InvalidInstant(String);

impl InvalidInstant {
    /// Logs and counts it. Wait until its sender is known, so that a stranger cannot fill the log.
    pub fn report(&self) {
        crate::telemetry::INVALID_INSTANTS.fetch_add(1, Ordering::Relaxed);
        let value = quote(&self.0);
        tracing::warn!(%value, "a message's {VISIBLE_AFTER} is not an ISO 8601 instant, and is passed over");
    }
}

/// The first header that gives a time decides. A delay that cannot be read is an error only if none does.
pub(super) fn visibility(
    [delay, instant, millis]: [Option<String>; 3],
    passed_over: &mut Option<InvalidInstant>,
) -> Result<Visibility> {
    let delay = given(&delay).map(read_delay).unwrap_or(Ok(None));
    if let Ok(Some(delay)) = delay {
        return Ok(Visibility::After(delay));
    }
    if let Some(text) = given(&instant) {
        if let Some(time) = read_instant(text)? {
            return Ok(Visibility::At(time));
        }
        *passed_over = Some(InvalidInstant(text.to_owned()));
    }
    let millis = given(&millis).map(read_millis).unwrap_or(Ok(None));
    if let Ok(Some(delay)) = millis {
        return Ok(Visibility::After(delay));
    }
    delay.map_err(|error| error.in_field(VISIBLE_AFTER_DELAY))?;
    millis.map_err(|error| error.in_field(X_DELAY))?;
    Ok(Visibility::Immediate)
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(super) fn is_whole_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `None` if it is negative.
fn read_delay(text: &str) -> Result<Option<Interval>> {
    if let Some(size) = text.strip_prefix('-').or_else(|| text.strip_suffix(" ago"))
        && (size.parse::<f64>().is_ok_and(f64::is_finite) || read_duration(size).is_ok())
    {
        return Ok(None);
    }
    read_duration(text).map(Some)
}

fn read_duration(text: &str) -> Result<Interval> {
    if is_whole_number(text)
        && let ticks = text.parse().unwrap_or(u64::MAX)
        && (ticks == 0 || ticks > DOTNET_DAYS_MAX)
    {
        return Ok(Interval::from_micros(ticks.div_ceil(TICKS_PER_MICRO)));
    }
    if let Some((days, clock)) = text.split_once('.')
        && is_whole_number(days)
        && clock.split_once(':').is_some_and(|(hours, _)| is_whole_number(hours))
    {
        let days = days.parse().unwrap_or(u64::MAX).saturating_mul(DAY.as_micros());
        return Ok(Interval::from_micros(days.saturating_add(clock.parse::<Interval>()?.as_micros())));
    }
    text.parse()
}

/// `None` if it is no instant.
fn read_instant(text: &str) -> Result<Option<Time>> {
    let Some(micros) = instant::read(text) else { return Ok(None) };
    // Passing over a real instant that is merely too far away would deliver its message at once.
    if micros > Time::MAX.as_micros().into() {
        return Err(Error::invalid(format!("{VISIBLE_AFTER}: {} is past the year 9998; give less", quote(text))));
    }
    Ok(Some(micros.try_into().map_or(Time::MIN, Time::from_micros)))
}

/// `None` if it is negative, as on a message that RabbitMQ's plugin has already delayed.
fn read_millis(text: &str) -> Result<Option<Interval>> {
    match text.parse::<f64>() {
        Ok(millis) if millis.is_finite() => {
            Ok((millis >= 0.0).then(|| Interval::from_micros((millis * 1000.0).ceil() as u64)))
        }
        _ => Err(Error::invalid(format!("{} is not a number; give milliseconds, such as 5000", quote(text)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: [&str; 3]) -> String {
        match visibility(values.map(|value| Some(value.into())), &mut None) {
            Ok(Visibility::Immediate) => "now".into(),
            Ok(Visibility::After(delay)) => delay.to_string(),
            Ok(Visibility::At(time)) => time.to_string(),
            Err(error) => format!("refused: {error}"),
        }
    }

    #[test]
    fn a_delay_is_read_in_each_of_its_forms() {
        for (text, delay) in [
            ("90s", "1m30s"),
            ("1.5h", "1h30m"),
            (" PT10M ", "10m"),
            ("00:15:00", "15m"),
            ("00:00:01.5", "1s500ms"),
            ("00:00:00.0000001", "1µs"),
            ("1.02:03:04", "26h3m4s"),
            ("365.00:00:00.5000000", "8760h500ms"),
            ("0", "0s"),
            ("10675200", "1s67ms520µs"),
            ("10675201", "1s67ms521µs"),
            ("9000000000", "15m"),
        ] {
            assert_eq!(read([text, "2030-01-01T00:00:00Z", "7"]), delay, "{text}");
        }
    }

    #[test]
    fn a_blank_or_negative_delay_is_absent() {
        for text in ["", "  ", "-1", "-0.5", "-9000000000", "-5s", "5s ago", "-00:10:00", "-1.00:00:00", "-PT5M"] {
            assert_eq!(read([text, "", ""]), "now", "{text}");
            assert_eq!(read([text, "", "7"]), "7ms", "{text}");
        }
        assert_eq!(read(["", "", "-5000"]), "now");
    }

    #[test]
    fn an_instant_without_an_offset_is_in_utc() {
        for text in
            ["2026-06-12T00:00:00.0000000+00:00", "2026-06-12T02:00:00+02:00", "2026-06-12T00:00:00", "2026-06-12"]
        {
            assert_eq!(read(["", text, "7"]), "2026-06-12T00:00:00Z", "{text}");
        }
    }

    #[test]
    fn an_invalid_instant_is_absent_but_one_too_far_away_is_refused() {
        for text in ["tomorrow", "2026-13-01T00:00:00Z", "1799056800"] {
            assert_eq!([read(["", text, ""]), read(["", text, "7"])], ["now", "7ms"], "{text}");
        }
        for text in [
            "9999-12-31T23:59:59.9999999+00:00",
            "9999-01-01T00:00:00Z",
            "9999-06-01",
            "+12030-06-12T11:00Z",
            "9998-12-31T24:00Z",
        ] {
            assert!(read(["", text, ""]).contains("past the year 9998"), "{text}");
        }
    }

    #[test]
    fn an_unreadable_delay_is_refused_unless_another_header_gives_a_time() {
        for text in ["soon", "-soon", "30", "10675199", "1.5", "1 month", "1.25:", "1.2.3:00:00"] {
            assert!(read([text, "", ""]).starts_with("refused: litebus-visible-after-delay: "), "{text}");
            assert_eq!(read([text, "2030-01-01T00:00:00Z", ""]), "2030-01-01T00:00:00Z");
            assert_eq!(read([text, "", "1500.5"]), "1s500ms500µs");
        }
        for text in ["soon", "5s", "NaN", "inf"] {
            assert!(read(["", "", text]).starts_with("refused: x-delay: "), "{text}");
        }
    }
}
