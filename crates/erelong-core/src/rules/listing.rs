//! Pages of records that are filed by their id.

use std::fmt::Display;
use std::str::FromStr;

use bytes::Bytes;

use crate::access::Scope;
use crate::limits::REQUEST_BYTES_MAX;
use crate::tables::{ReadTables, RecordKey};
use crate::{Code, Paging, Result};

/// Leaves room for a page's cursor.
const PAGE_BYTES_MAX: usize = REQUEST_BYTES_MAX - 1024;

/// The first `limit` records whose key is `prefix` and an id in `scope`, from the id `from` on.
pub(super) async fn visible<Id: FromStr + AsRef<str>>(
    tables: &mut impl ReadTables,
    prefix: &RecordKey,
    scope: &Scope<'_>,
    from: &str,
    limit: usize,
) -> Result<Vec<(Id, Bytes)>> {
    let key_of = |id: &[u8]| RecordKey::new(prefix.family(), &[prefix.parts(), id]);
    // No UTF-8 has this byte.
    let (mut found, mut from, end) = (Vec::new(), from.to_owned(), key_of(&[0xFF]));
    'leaps: while let Some(start) = scope.seek(&from) {
        for (key, bytes) in tables.records(&key_of(start.as_bytes())..&end, limit - found.len()).await? {
            let id = str::from_utf8(&key.parts()[prefix.parts().len()..]).ok().and_then(|id| id.parse::<Id>().ok());
            let id = id.ok_or_else(|| Code::Unavailable.because("a stored id cannot be read; restore a backup"))?;
            if !scope.contains(id.as_ref()) {
                from = id.as_ref().to_owned();
                continue 'leaps;
            }
            found.push((id, bytes));
        }
        break;
    }
    Ok(found)
}

/// The first of `found` that fit in one reply, and the cursor of the rest.
pub(super) fn page<Id: Display, T>(
    found: &[(Id, T)],
    limit: usize,
    wire_bytes_max: impl Fn(&T, &Id) -> usize,
) -> (Vec<(&Id, &T)>, Option<String>) {
    let mut bytes = 0;
    let fits = |(id, record): &&(Id, T)| {
        bytes += wire_bytes_max(record, id);
        bytes <= PAGE_BYTES_MAX
    };
    let page: Vec<_> = found.iter().take(limit).take_while(fits).map(|(id, record)| (id, record)).collect();
    let next = found.get(page.len()).map(|(id, _)| Paging::cursor_at(id));
    (page, next)
}
