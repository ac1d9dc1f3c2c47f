//! What a run prints: each fault, each call and the nodes' own logs, with the simulated time.

use std::fmt::{self, Display};
use std::{env, panic, process};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::world::machine;
use crate::world::time::{self, START};

pub const FAILED: &str = "failed: ";

/// From now on, logs are part of the story, and any panic ends it.
pub fn begin() {
    let targets: Targets = env::var("RUST_LOG").as_deref().unwrap_or("erelong=info").parse().unwrap();
    let stamp: fn(&mut Writer) -> fmt::Result = |line| write!(line, "{Stamp}");
    let log = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_timer(stamp);
    tracing_subscriber::registry().with(log).with(targets).init();
    // The store catches some panics, and a caught one is still a bug.
    panic::set_hook(Box::new(|panic| {
        println!("{FAILED}{}\n{}", panic.payload_as_str().unwrap_or("a panic"), panic.location().unwrap());
        process::exit(1);
    }));
}

pub fn tell(line: impl Display) {
    println!("{Stamp} {line}");
}

struct Stamp;

impl Display for Stamp {
    fn fmt(&self, line: &mut fmt::Formatter) -> fmt::Result {
        write!(line, "{:>6} ms", (time::now() - START) / 1000)?;
        machine::running_node().map_or(Ok(()), |node| write!(line, " node {node}"))
    }
}
