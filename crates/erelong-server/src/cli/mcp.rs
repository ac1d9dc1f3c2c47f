//! `erelong mcp`.

use anyhow::{Context, Result};
use erelong_core::limits::REQUEST_BYTES_MAX;
use rmcp::ServiceExt;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::Connection;
use crate::mcp::{Mcp, mark_long_integers};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

/// Serves until standard input ends.
pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    let (feed, input) = io::duplex(64 << 10);
    tokio::spawn(pass_input_on(feed));
    let transport = AsyncRwTransport::new_server(input, io::stdout()).with_max_line_length(REQUEST_BYTES_MAX);
    let session = Mcp::Client(client.erelong).serve(transport).await;
    session.context("this command speaks the Model Context Protocol; have an MCP client start it")?.waiting().await?;
    Ok(())
}

/// A line that is too long goes in parts, and the transport refuses it.
async fn pass_input_on(mut feed: DuplexStream) -> io::Result<()> {
    let (mut input, mut line) = (BufReader::new(io::stdin()), Vec::new());
    while (&mut input).take(REQUEST_BYTES_MAX as u64 + 1).read_until(b'\n', &mut line).await? > 0 {
        feed.write_all(&mark_long_integers(&line)).await?;
        line.clear();
    }
    Ok(())
}
