//! `erelong mcp`.

use anyhow::{Context, Result};
use erelong_core::limits::REQUEST_BYTES_MAX;
use rmcp::ServiceExt;
use rmcp::transport::async_rw::AsyncRwTransport;

use super::Connection;
use crate::mcp::Mcp;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

/// Serves until standard input ends.
pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    let (input, output) = rmcp::transport::stdio();
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(REQUEST_BYTES_MAX);
    let session = Mcp::Client(client.erelong).serve(transport).await;
    session.context("this command speaks the Model Context Protocol; have an MCP client start it")?.waiting().await?;
    Ok(())
}
