//! The `erelong` binary.

mod bench;
mod brokers;
mod cli;
mod http;
mod mcp;
#[cfg(test)]
mod mutation;
mod schema;
mod serve;
mod signals;
mod stopping;
mod telemetry;
mod text_file;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::main()
}
