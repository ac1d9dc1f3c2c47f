//! A journal's bytes, in numbered blocks that are all full but the last.

use super::catalog;
use crate::journal::{Content, ETag, Fence, Header, JOURNAL_BYTES_MAX, PAGE_BYTES_MAX};
use crate::tables::{Family, ReadTables, RecordKey, Tables};
use crate::{Code, Error, Result, quote};

/// Part of the stored format. It is small because an append writes the last block again.
const BLOCK_BYTES: usize = 1 << 10;

fn block_key(header: &Header, number: usize) -> RecordKey {
    RecordKey::new(Family::JournalBlock, &[&header.fence.instance.to_be_bytes(), &(number as u32).to_be_bytes()])
}

fn missing_content(header: &Header) -> Error {
    catalog::damaged(&format!("content of {} is missing", quote(&header.name)))
}

pub(super) async fn append(tables: &mut impl Tables, name: &str, fence: Fence, bytes: &[u8]) -> Result<Fence> {
    let header = catalog::find_fenced(tables, name, fence).await?;
    let offset = header.length;
    write_from(tables, header, offset, bytes).await
}

pub(super) async fn replace(tables: &mut impl Tables, name: &str, fence: Fence, bytes: &[u8]) -> Result<Fence> {
    let header = catalog::find_fenced(tables, name, fence).await?;
    write_from(tables, header, 0, bytes).await
}

/// Makes `bytes` all that follows `offset`, which is the start or the end.
async fn write_from(tables: &mut impl Tables, mut header: Header, offset: usize, mut bytes: &[u8]) -> Result<Fence> {
    let length = offset + bytes.len();
    if length > JOURNAL_BYTES_MAX {
        return Err(Code::JournalFull.because(format!(
            "journal {} would hold {length} bytes, over the limit of {JOURNAL_BYTES_MAX}; replace it with less",
            quote(&header.name)
        )));
    }
    drop_blocks_past(tables, &header, length).await?;

    let used = offset % BLOCK_BYTES;
    if used > 0 {
        let key = block_key(&header, offset / BLOCK_BYTES);
        let last = tables.record(&key).await?.filter(|block| block.len() == used);
        let filling;
        (filling, bytes) = bytes.split_at(bytes.len().min(BLOCK_BYTES - used));
        tables.set_record(&key, Some(&[&last.ok_or_else(|| missing_content(&header))?, filling].concat())).await?;
    }
    for (number, block) in (offset.div_ceil(BLOCK_BYTES)..).zip(bytes.chunks(BLOCK_BYTES)) {
        tables.set_record(&block_key(&header, number), Some(block)).await?;
    }
    header.length = length;
    header.fence.revision += 1;
    catalog::save(tables, &header).await?;
    Ok(header.fence)
}

/// Deletes the blocks that content of `length` bytes does not need.
pub(super) async fn drop_blocks_past(tables: &mut impl Tables, header: &Header, length: usize) -> Result<()> {
    for number in length.div_ceil(BLOCK_BYTES)..header.length.div_ceil(BLOCK_BYTES) {
        tables.set_record(&block_key(header, number), None).await?;
    }
    Ok(())
}

/// Fails unless each is there, with its length.
pub(super) async fn count_blocks(tables: &mut impl ReadTables, header: &Header) -> Result<usize> {
    for (number, start) in (0..header.length).step_by(BLOCK_BYTES).enumerate() {
        let block = tables.record(&block_key(header, number)).await?;
        block
            .filter(|block| block.len() == BLOCK_BYTES.min(header.length - start))
            .ok_or_else(|| missing_content(header))?;
    }
    Ok(header.length.div_ceil(BLOCK_BYTES))
}

pub(super) async fn page(
    tables: &mut impl ReadTables,
    name: &str,
    fence: Fence,
    etag: ETag,
    offset: usize,
    bytes: usize,
) -> Result<Content> {
    if !(1..=PAGE_BYTES_MAX).contains(&bytes) {
        return Err(Error::invalid(format!("a page of {bytes} bytes is out of range; ask for 1 to {PAGE_BYTES_MAX}")));
    }
    let header = catalog::find_fenced(tables, name, fence).await?;
    if header.etag != etag {
        return Err(catalog::fenced(name));
    }
    let Some(left) = header.length.checked_sub(offset) else {
        return Err(Error::invalid(format!("offset {offset} is past the journal's {} bytes", header.length)));
    };
    let end = offset + left.min(bytes);
    let (first, past) = (offset / BLOCK_BYTES, end.div_ceil(BLOCK_BYTES));
    let blocks = tables.records(&block_key(&header, first)..&block_key(&header, past), past - first).await?;
    let joined = blocks.iter().map(|(_, block)| &block[..]).collect::<Vec<_>>().concat();
    let start = first * BLOCK_BYTES;
    if start + joined.len() != header.length.min(past * BLOCK_BYTES) {
        return Err(missing_content(&header));
    }
    Ok(Content(bytes::Bytes::from(joined).slice(offset - start..end - start)))
}
