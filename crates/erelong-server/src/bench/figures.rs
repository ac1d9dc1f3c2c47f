//! A run's results, for people and as JSON.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use indicatif::{HumanBytes, HumanCount};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::cli::{output, table};

/// Named figures, in the order they were added. A name ends in its unit.
#[derive(Default)]
pub struct Figures(Vec<Figure>);

struct Figure {
    name: String,
    value: Value,
    shown: String,
}

impl Figures {
    fn add(&mut self, name: &str, value: impl Into<Value>, shown: String) -> &mut Self {
        self.0.push(Figure { name: name.to_owned(), value: value.into(), shown });
        self
    }

    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.add(name, text, text.to_owned())
    }

    /// Text that starts each of several lines, padded so that their figures line up.
    pub fn heading(&mut self, name: &str, text: &str) -> &mut Self {
        self.add(name, text, format!("{text:<18}"))
    }

    pub fn count(&mut self, name: &str, count: u64) -> &mut Self {
        self.add(name, count, HumanCount(count).to_string())
    }

    pub fn rate(&mut self, name: &str, count: u64, elapsed: Duration) -> &mut Self {
        let rate = (count as f64 / elapsed.as_secs_f64()).round() as u64;
        self.add(name, rate, format!("{}/s", HumanCount(rate)))
    }

    /// Leaves out a size that this system does not tell.
    pub fn bytes(&mut self, name: &str, bytes: Option<u64>) -> &mut Self {
        let Some(bytes) = bytes else { return self };
        self.add(name, bytes, HumanBytes(bytes).to_string())
    }

    pub fn seconds(&mut self, name: &str, time: Duration) -> &mut Self {
        let seconds = time.as_millis() as f64 / 1e3;
        self.add(name, seconds, format!("{seconds:.3} s"))
    }

    pub fn millis(&mut self, name: &str, time: Duration) -> &mut Self {
        let millis = time.as_micros() as f64 / 1e3;
        self.add(name, millis, format!("{millis:.3} ms"))
    }

    /// Adds the median, 99th percentile and maximum of times in microseconds.
    pub fn percentiles(&mut self, name: &str, micros: &Histogram<u64>) -> &mut Self {
        for (label, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
            self.millis(&format!("{name}_{label}_ms"), Duration::from_micros(micros.value_at_quantile(quantile)));
        }
        self
    }

    /// Prints a figure a line, or one line of JSON.
    pub fn print(&self, json: bool) -> Result<()> {
        output::line(if json { serde_json::to_string(self)? } else { self.table() })
    }

    pub fn table(&self) -> String {
        table::fields(self.labelled())
    }

    /// Prints them all on one line.
    pub fn print_line(&self, json: bool) -> Result<()> {
        if json {
            return self.print(json);
        }
        let parts: Vec<_> = self.labelled().map(|(label, shown)| format!("{label} {shown:<11}")).collect();
        output::line(parts.join(" ").trim_end())
    }

    fn labelled(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|Figure { name, shown, .. }| {
            let label = ["_per_s", "_ms", "_s", "_bytes"].iter().find_map(|unit| name.strip_suffix(unit));
            (label.unwrap_or(name).replace('_', " "), shown.clone())
        })
    }
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|figure| (&figure.name, &figure.value)))
    }
}

/// An empty histogram that grows as needed, exact to three digits.
pub fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are within the library's range")
}
