//! The limits of the public interface.

use crate::{Error, Interval, Result};

/// The largest payload.
pub const PAYLOAD_BYTES_MAX: usize = 1 << 20;
/// The largest request, and the largest lease or page in a reply.
pub const REQUEST_BYTES_MAX: usize = 16 << 20;
/// The most messages, tokens or ids in one call.
pub const BATCH_MAX: usize = 1000;
/// The most headers on one message.
pub const HEADERS_MAX: usize = 64;
/// The most bytes in one message's header names and values together.
pub const HEADER_BYTES_MAX: usize = 16 << 10;
/// The longest message key, group or idempotency key.
pub const KEY_BYTES_MAX: usize = 512;
/// The length at which a failure's text is cut.
pub const ERROR_BYTES_MAX: usize = 4 << 10;
/// The most grants of one principal.
pub const GRANTS_MAX: usize = 256;
/// The most bytes in one principal's grants together.
pub const GRANT_BYTES_MAX: usize = 16 << 10;
/// The most API keys of one principal.
pub const API_KEYS_MAX: usize = 64;
/// The shortest lease.
pub const LEASE_MIN: Interval = Interval::from_millis(1);
/// The longest lease.
pub const LEASE_MAX: Interval = Interval::from_secs(12 * 3600);
/// The longest that a lease waits for a message.
pub const WAIT_MAX: Interval = Interval::from_secs(60);
/// How long a success is remembered under its idempotency key.
pub const RECEIPT_LIFE: Interval = Interval::from_secs(3600);
/// How long a finished saga is kept.
pub const SAGA_LIFE: Interval = Interval::from_secs(30 * 24 * 3600);
/// The shortest interval of a schedule.
pub const EVERY_MIN: Interval = Interval::from_millis(100);
/// The longest cron line.
pub const CRON_BYTES_MAX: usize = 1 << 10;

pub(crate) fn check_batch(field: &str, count: usize) -> Result<()> {
    if count > BATCH_MAX {
        let detail = format!("{field}: {count} is more than the {BATCH_MAX} that one call takes; use several calls");
        return Err(Error::invalid(detail));
    }
    Ok(())
}

pub(crate) fn check_page_size(field: &str, size: u32) -> Result<()> {
    if !(1..=BATCH_MAX).contains(&(size as usize)) {
        return Err(Error::invalid(format!("{field}: {size} is out of range; give 1 to {BATCH_MAX}")));
    }
    Ok(())
}

pub(crate) fn check_lease(length: Interval) -> Result<()> {
    if !(LEASE_MIN..=LEASE_MAX).contains(&length) {
        return Err(Error::invalid(format!("lease: {length} is out of range; give {LEASE_MIN} to {LEASE_MAX}")));
    }
    Ok(())
}
