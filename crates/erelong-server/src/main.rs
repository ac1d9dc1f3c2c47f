//! The `erelong` binary.

mod http;
mod serve;

use clap::Parser;

#[derive(Parser)]
#[command(name = "erelong", version)]
enum Cli {
    /// Runs the server
    Serve(serve::Args),
}

fn main() -> anyhow::Result<()> {
    let Cli::Serve(args) = Cli::parse();
    serve::run(args)
}
