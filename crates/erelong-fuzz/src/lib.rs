//! Fuzz targets for the parsers that Erelong has of its own.
//!
//! `scripts/fuzz` runs them under libFuzzer, and this crate's tests on a few hundred seeded inputs each.

mod files;
mod requests;
mod rows;
mod samples;
mod text;

/// A parser, ready for input.
pub struct Target {
    /// Inputs that it accepts.
    pub seeds: Vec<Vec<u8>>,
    /// Parses any bytes, and says whether they were accepted. A panic is a finding.
    pub accepts: Parser,
}

type Preparation = fn() -> Target;
type Parser = Box<dyn Fn(&[u8]) -> bool + Send + Sync>;

impl Target {
    fn new(
        seeds: impl IntoIterator<Item: AsRef<[u8]>>,
        accepts: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { seeds: seeds.into_iter().map(|seed| seed.as_ref().into()).collect(), accepts: Box::new(accepts) }
    }

    /// For a format with checksums. Each input is tried as it is, and again once `seal` has made those match.
    fn sealed(
        seeds: impl IntoIterator<Item: AsRef<[u8]>>,
        seal: fn(&mut [u8]),
        accepts: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::new(seeds, move |input| {
            let mut sealed = input.to_vec();
            seal(&mut sealed);
            if sealed != input {
                accepts(input);
            }
            accepts(&sealed)
        })
    }
}

macro_rules! targets {
    ($($module:ident::$name:ident,)*) => {
        /// Each target's name, and what prepares it.
        pub const TARGETS: &[(&str, Preparation)] = &[$((stringify!($name), $module::$name)),*];
    };
}

targets! {
    text::duration,
    text::instant,
    text::id,
    text::token,
    text::cursor,
    text::cron,
    text::wire_headers,
    requests::command,
    requests::packed_request,
    requests::round,
    requests::job_entries,
    rows::page,
    rows::chunk,
    rows::restored_row,
    files::identity,
    files::journal,
    files::backup,
    files::raft_log,
    files::link_frames,
}
