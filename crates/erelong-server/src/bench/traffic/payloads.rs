//! Payloads that carry their number, and cost one copy to make and one comparison to check.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

use bytes::Bytes;
use erelong_core::limits::PAYLOAD_BYTES_MAX;

const OPEN: &[u8] = br#"{"m":""#;
const CLOSE: &[u8] = br#""}"#;
const DIGITS: usize = 12;
/// The digits hold the series above this many bits of the message's number.
const NUMBER_BITS: u32 = 40;
/// A prime far above the window of any compressor in a store.
const POOL_STARTS: u64 = 2_097_143;

/// The size of a payload with no filling.
pub const BYTES_MIN: usize = OPEN.len() + DIGITS + CLOSE.len();

static POOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(0);
    (0..POOL_STARTS as usize + PAYLOAD_BYTES_MAX).map(|_| random.alphanumeric() as u8).collect()
});

/// One series of payloads: `{"m":"`, twelve hexadecimal digits, random text, `"}`.
pub struct Payloads {
    series: u64,
    bytes: usize,
    pool: &'static [u8],
}

impl Payloads {
    /// A series unlike the others of this process, so that a stray message is never taken for one of its own.
    pub fn new(bytes: usize) -> Self {
        static SERIES: AtomicU8 = AtomicU8::new(0);
        Self { series: SERIES.fetch_add(1, Ordering::Relaxed).into(), bytes, pool: &POOL }
    }

    /// The payloads of these messages, in one allocation.
    pub fn make(&self, numbers: Range<u64>) -> impl Iterator<Item = Bytes> {
        let mut buffer = Vec::with_capacity(self.bytes * (numbers.end - numbers.start) as usize);
        for number in numbers {
            let label = self.label(number);
            buffer.extend_from_slice(OPEN);
            buffer.extend((0..DIGITS).rev().map(|place| b"0123456789abcdef"[(label >> (4 * place)) as usize % 16]));
            buffer.extend_from_slice(self.filling(number));
            buffer.extend_from_slice(CLOSE);
        }
        let mut buffer = Bytes::from(buffer);
        std::iter::from_fn(move || (!buffer.is_empty()).then(|| buffer.split_to(self.bytes)))
    }

    /// The number of the message, if `payload` is of this series and whole.
    pub fn read(&self, payload: &[u8]) -> Option<u64> {
        let (digits, filling) = payload.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.split_at_checked(DIGITS)?;
        let add_digit = |label: u64, &digit: &u8| Some(label << 4 | u64::from(char::from(digit).to_digit(16)?));
        let number = digits.iter().try_fold(0, add_digit)? ^ self.label(0);
        (number >> NUMBER_BITS == 0 && filling == self.filling(number)).then_some(number)
    }

    /// A number that no message of another series has.
    pub fn label(&self, number: u64) -> u64 {
        self.series << NUMBER_BITS | number
    }

    fn filling(&self, number: u64) -> &[u8] {
        let length = self.bytes - BYTES_MIN;
        &self.pool[(number * length as u64 % POOL_STARTS) as usize..][..length]
    }
}

#[cfg(test)]
mod tests {
    use erelong_core::Payload;

    use super::*;

    #[test]
    fn a_payload_of_any_size_is_json_that_gives_back_its_number() {
        for bytes in [BYTES_MIN, 256, PAYLOAD_BYTES_MAX] {
            let payloads = Payloads::new(bytes);
            let made: Vec<_> =
                payloads.make(99_999_998..100_000_000).map(|made| Payload::json(made).unwrap()).collect();
            assert_eq!(made[0].as_bytes().len(), bytes);
            let numbers: Vec<_> = made.iter().map(|payload| payloads.read(payload.as_bytes())).collect();
            assert_eq!(numbers, [Some(99_999_998), Some(99_999_999)]);
        }
    }

    #[test]
    fn a_change_to_any_byte_or_another_series_is_noticed() {
        let payloads = Payloads::new(64);
        let whole = payloads.make(7..8).next().unwrap();
        for place in 0..whole.len() {
            let mut changed = whole.to_vec();
            changed[place] ^= 1;
            assert_eq!(payloads.read(&changed), None, "byte {place}");
        }
        assert_eq!(Payloads::new(64).read(&whole), None);
    }
}
