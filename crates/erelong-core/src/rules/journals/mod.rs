//! Journals: the engine's own fenced logs.

mod catalog;
mod content;
mod identity;
mod metadata;

pub(crate) use identity::admit;
pub(super) use identity::verify;

use crate::journal::{Found, JournalCommand, JournalQuery};
use crate::rules::audit::require_count;
use crate::tables::{Family, ReadTables, Tables};
use crate::{Reply, Result};

pub(super) async fn apply(tables: &mut impl Tables, command: &JournalCommand) -> Result<Reply> {
    Ok(match command {
        JournalCommand::BootstrapIdentity => identity::bootstrap(tables).await?.into(),
        JournalCommand::Create { name, properties } => catalog::create(tables, name, properties).await?.into(),
        JournalCommand::UpdateMetadata { name, etag, changes } => {
            metadata::update(tables, name, *etag, changes).await?.into()
        }
        JournalCommand::Append { name, fence, content } => {
            content::append(tables, name, *fence, &content.0).await?.into()
        }
        JournalCommand::Replace { name, fence, content } => {
            content::replace(tables, name, *fence, &content.0).await?.into()
        }
        JournalCommand::Delete { name, fence } => catalog::delete(tables, name, *fence).await?.into(),
    })
}

pub(super) async fn read(tables: &mut impl ReadTables, query: &JournalQuery) -> Result<Reply> {
    Ok(match query {
        JournalQuery::Header { name } => Found(catalog::find(tables, name).await?).into(),
        JournalQuery::Page { name, fence, etag, offset, bytes } => {
            content::page(tables, name, *fence, *etag, *offset, *bytes).await?.into()
        }
        JournalQuery::Catalog => catalog::list(tables).await?.into(),
    })
}

/// Holds the headers against the catalog, and the blocks against the headers.
pub(super) async fn audit(tables: &mut impl ReadTables) -> Result<()> {
    let headers = if verify(tables).await? { catalog::list(tables).await?.0 } else { Vec::new() };
    let mut blocks = 0;
    for header in &headers {
        blocks += content::count_blocks(tables, header).await?;
    }
    require_count(tables, Family::JournalHeader, headers.len()).await?;
    require_count(tables, Family::JournalBlock, blocks).await
}
