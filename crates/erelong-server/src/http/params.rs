//! Query parameters, read strictly: one that is misspelt must not be ignored.

use std::str::FromStr;

use erelong_core::{Error, Paging, Result, Selector, quote};
use percent_encoding::percent_decode_str;

/// More than any route takes.
const PARAMS_MAX: usize = 32;

/// The parameters of a request that its route has not yet taken.
#[derive(Default)]
pub struct Params {
    given: Vec<(String, String)>,
    /// The names that the route asked for, to suggest in place of an unknown one.
    known: Vec<&'static str>,
}

impl Params {
    pub fn parse(query: Option<&str>) -> Result<Self> {
        let mut params = Self::default();
        let Some(query) = query else { return Ok(params) };
        check_encoding("query", query)?;
        for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            if params.given.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Error::invalid(format!("the query parameter {} is given twice; keep one", quote(&name))));
            }
            if params.given.len() == PARAMS_MAX {
                return Err(Error::invalid("the query has more parameters than any call takes; remove some"));
            }
            params.given.push((name, value));
        }
        Ok(params)
    }

    fn text(&mut self, name: &'static str) -> Option<String> {
        self.known.push(name);
        let index = self.given.iter().position(|(given, _)| given == name)?;
        Some(self.given.remove(index).1)
    }

    pub fn value<T: FromStr<Err = Error>>(&mut self, name: &'static str) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        text.parse().map(Some).map_err(|mut error: Error| {
            if text.contains(' ') {
                error.detail.push_str(" (in a query, + means a space; write a plus sign as %2B)");
            }
            error.in_field(name)
        })
    }

    fn plain<T: FromStr>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>> {
        let refuse = |text: &str| Error::invalid(format!("{name}: {} is not valid; give {expected}", quote(text)));
        self.text(name).map(|text| text.parse().map_err(|_| refuse(&text))).transpose()
    }

    /// A switch that is off unless given.
    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.plain(name, "true or false")?.unwrap_or(false))
    }

    /// How many entries a reply should have.
    pub fn count(&mut self, name: &'static str) -> Result<Option<u32>> {
        self.plain(name, "a whole number from 1 to 1000")
    }

    pub fn paging(&mut self) -> Result<Paging> {
        let limit = self.count("limit")?.unwrap_or(Paging::default().limit);
        Ok(Paging { limit, cursor: self.text("cursor") })
    }

    pub fn selector(&mut self) -> Result<Selector> {
        Ok(Selector {
            status: self.value("status")?,
            ids: self.text("ids").map(|ids| ids.split_terminator(',').map(String::from).collect()),
            group: self.value("group")?,
            header: self.text("header"),
            error: self.text("error"),
            due_from: self.value("due_from")?,
            due_before: self.value("due_before")?,
            finished_from: self.value("finished_from")?,
            finished_before: self.value("finished_before")?,
        })
    }

    /// Refuses any parameter that was not taken.
    pub fn finish(&self) -> Result<()> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".into() } else { self.known.join(", ") };
        Err(Error::invalid(format!("unknown query parameter {}; this call takes {known}", quote(name))))
    }
}

/// Decoders pass over a stray `%` and replace bad UTF-8, and so would name something that the caller did not.
pub fn check_encoding(part: &str, text: &str) -> Result<()> {
    let starts_with_hex = |rest: &str| rest.get(..2).is_some_and(|two| two.bytes().all(|c| c.is_ascii_hexdigit()));
    if !text.split('%').skip(1).all(starts_with_hex) {
        let detail = format!("the {part} has a % without two hex digits after it; write a percent sign as %25");
        return Err(Error::invalid(detail));
    }
    match percent_decode_str(text).decode_utf8() {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::invalid(format!("the {part} is not UTF-8 once decoded; percent-encode UTF-8 bytes"))),
    }
}
