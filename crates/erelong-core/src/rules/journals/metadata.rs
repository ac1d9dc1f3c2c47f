//! A journal's properties, and the generation that follows two of them.

use std::collections::BTreeMap;

use super::catalog;
use crate::journal::{ETag, Found, METADATA_BYTES_MAX, OWNER, POISON, PROPERTIES_MAX, Properties, TEXT_BYTES_MAX};
use crate::tables::Tables;
use crate::{Code, Error, Result};

pub(super) async fn update(
    tables: &mut impl Tables,
    name: &str,
    etag: Option<ETag>,
    changes: &BTreeMap<String, Option<String>>,
) -> Result<Found> {
    let found = catalog::find(tables, name).await?;
    let Some(mut header) = found.filter(|header| etag.is_none_or(|etag| etag == header.etag)) else {
        return Ok(Found(None));
    };
    let standing = |properties: &Properties| (properties.get(OWNER).cloned(), properties.contains_key(POISON));
    let before = standing(&header.properties);
    for (key, value) in changes {
        check_size("a property's key", key.len(), TEXT_BYTES_MAX)?;
        match value {
            Some(value) => header.properties.insert(key.clone(), value.clone()),
            None => header.properties.remove(key),
        };
    }
    check(&header.properties)?;
    header.fence.generation += u64::from(standing(&header.properties) != before);
    header.etag.version += 1;
    catalog::save(tables, &header).await?;
    Ok(Found(Some(header)))
}

pub(super) fn check_name(name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::invalid("a journal's name is empty; give it one"));
    }
    check_size("a journal's name", name.len(), TEXT_BYTES_MAX)
}

pub(super) fn check(properties: &Properties) -> Result<()> {
    if properties.len() > PROPERTIES_MAX {
        return Err(Code::TooLarge.because(format!("a journal has at most {PROPERTIES_MAX} properties; remove some")));
    }
    for (key, value) in properties {
        check_size("a property's key", key.len(), TEXT_BYTES_MAX)?;
        check_size("a property's value", value.len(), TEXT_BYTES_MAX)?;
    }
    let bytes = properties.iter().map(|(key, value)| key.len() + value.len()).sum();
    check_size("a journal's metadata", bytes, METADATA_BYTES_MAX)
}

fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Code::TooLarge.because(format!("{what} is {bytes} bytes, over the limit of {limit}; shorten it")));
    }
    Ok(())
}
