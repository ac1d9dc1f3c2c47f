//! Which journals exist, and their headers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{content, metadata};
use crate::journal::{Catalog, ETag, Fence, Header, JOURNAL_BYTES_MAX, JOURNALS_MAX, Properties};
use crate::tables::{self, Family, ReadTables, RecordKey, Tables};
use crate::{Code, Done, Error, Result, quote};

/// One record lists every journal, so that a listing steps over no deleted ones and can tell when one is missing.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    last_instance: u64,
    names: BTreeSet<String>,
}

fn index_key() -> RecordKey {
    RecordKey::new(Family::JournalCatalog, &[])
}

fn header_key(name: &str) -> RecordKey {
    RecordKey::new(Family::JournalHeader, &[name.as_bytes()])
}

pub(super) fn damaged(what: &str) -> Error {
    Code::JournalDamaged.because(format!("the engine's journals are damaged: {what}; restore a backup"))
}

async fn index(tables: &mut impl ReadTables) -> Result<Index> {
    tables::load(tables, &index_key()).await?.ok_or_else(|| damaged("their catalog is missing"))
}

pub(super) async fn exists(tables: &mut impl ReadTables) -> Result<bool> {
    Ok(tables.record(&index_key()).await?.is_some())
}

pub(super) async fn start(tables: &mut impl Tables) -> Result<()> {
    tables::save(tables, &index_key(), &Index::default()).await
}

pub(super) async fn find(tables: &mut impl ReadTables, name: &str) -> Result<Option<Header>> {
    metadata::check_name(name)?;
    tables::load(tables, &header_key(name)).await
}

/// The journal's header, if it still has `fence`.
pub(super) async fn find_fenced(tables: &mut impl ReadTables, name: &str, fence: Fence) -> Result<Header> {
    find(tables, name).await?.filter(|header| header.fence == fence).ok_or_else(|| fenced(name))
}

pub(super) fn fenced(name: &str) -> Error {
    Code::Fenced.because(format!("journal {} has changed since it was opened; open it again", quote(name)))
}

pub(super) async fn save(tables: &mut impl Tables, header: &Header) -> Result<()> {
    tables::save(tables, &header_key(&header.name), header).await
}

/// Fails unless every journal is there and within the limits.
pub(super) async fn list(tables: &mut impl ReadTables) -> Result<Catalog> {
    let names = index(tables).await?.names;
    if names.len() > JOURNALS_MAX {
        return Err(damaged("there are too many"));
    }
    let mut headers = Vec::with_capacity(names.len());
    for name in names {
        let header = find(tables, &name).await?.ok_or_else(|| damaged(&format!("{} is missing", quote(&name))))?;
        if header.length > JOURNAL_BYTES_MAX || metadata::check(&header.properties).is_err() {
            return Err(damaged(&format!("{} is over a limit", quote(&name))));
        }
        headers.push(header);
    }
    Ok(Catalog(headers))
}

pub(super) async fn create(tables: &mut impl Tables, name: &str, properties: &Properties) -> Result<Header> {
    metadata::check(properties)?;
    if let Some(header) = find(tables, name).await? {
        return Ok(header);
    }
    let mut index = index(tables).await?;
    if index.names.len() >= JOURNALS_MAX {
        return Err(Code::JournalFull.because(format!("the store holds its {JOURNALS_MAX} journals; delete one first")));
    }
    index.last_instance += 1;
    index.names.insert(name.into());
    tables::save(tables, &index_key(), &index).await?;

    let instance = index.last_instance;
    let header = Header {
        name: name.into(),
        fence: Fence { instance, generation: 0, revision: 0 },
        etag: ETag { instance, version: 0 },
        length: 0,
        properties: properties.clone(),
    };
    save(tables, &header).await?;
    Ok(header)
}

pub(super) async fn delete(tables: &mut impl Tables, name: &str, fence: Fence) -> Result<Done> {
    let header = find_fenced(tables, name, fence).await?;
    content::drop_blocks_past(tables, &header, 0).await?;
    tables.set_record(&header_key(name), None).await?;
    let mut index = index(tables).await?;
    index.names.remove(name);
    tables::save(tables, &index_key(), &index).await?;
    Ok(Done {})
}
