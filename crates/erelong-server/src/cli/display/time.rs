//! Instants, as distances from the store's time.

use erelong_core::{Interval, Time};

const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];

/// "in 1h 30m", "5s ago" or "now".
pub fn relative(time: Time, now: Time) -> String {
    match (rough(time.since(now)), rough(now.since(time))) {
        (Some(ahead), _) => format!("in {ahead}"),
        (_, Some(past)) => format!("{past} ago"),
        _ => "now".to_owned(),
    }
}

/// "in 10m (2027-01-04T10:10:00Z)".
pub fn both(time: Time, now: Time) -> String {
    format!("{} ({time})", relative(time, now))
}

/// The nearest length in two neighbouring units, unless that is no time at all.
fn rough(length: Interval) -> Option<String> {
    let round_to = |unit: u64| (length.as_micros() + unit * 500_000) / (unit * 1_000_000) * unit;
    let finer = UNITS.array_windows().find(|[(size, _), _]| round_to(1) >= *size).map_or(1, |[_, (size, _)]| *size);
    let mut seconds = round_to(finer);
    let parts = UNITS.iter().filter_map(|(size, unit)| {
        let count = seconds / size;
        seconds %= size;
        (count > 0).then(|| format!("{count}{unit}"))
    });
    Some(parts.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distance_is_rounded_to_two_units() {
        let now = Time::from_micros(0);
        let cases = [
            ("499ms", "now"),
            ("9.98s", "in 10s"),
            ("90s", "in 1m 30s"),
            ("59m 59.9s", "in 1h"),
            ("1h 29m 40s", "in 1h 30m"),
            ("23h 59m 45s", "in 1d"),
            ("50h 10m", "in 2d 2h"),
        ];
        for (distance, shown) in cases {
            assert_eq!(relative(now + distance.parse().unwrap(), now), shown);
        }
        assert_eq!(relative(now, now + Interval::from_secs(61)), "1m 1s ago");
    }
}
