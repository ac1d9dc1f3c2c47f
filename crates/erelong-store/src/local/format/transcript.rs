//! A round as a log entry holds it: a version, then each step that changed something.
//!
//! A step is its length as a little-endian `u32`, its stamp and progress in postcard, and the packed request.

#![cfg_attr(not(feature = "cluster"), expect(dead_code))]

use bytes::Bytes;
use erelong_core::Request;
use erelong_core::rules::{Progress, Stamp};

use crate::rows::Malformed;

const VERSION: u8 = 1;
const MALFORMED: Malformed = Malformed("log entry");

pub type Step = (Request, Option<Progress>, Stamp);

#[derive(Default)]
pub struct Transcript(Vec<u8>);

impl Transcript {
    pub fn record(&mut self, request: &Request, progress: Option<Progress>, stamp: Stamp) {
        let bytes = &mut self.0;
        if bytes.is_empty() {
            bytes.push(VERSION);
        }
        bytes.extend([0; 4]);
        let start = bytes.len();
        postcard::to_extend(&(stamp, progress), bytes).expect("a vector takes any number of bytes");
        request.pack(bytes);
        let length = (bytes.len() - start) as u32;
        bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Ends the round, and returns its entry unless it changed nothing.
    pub fn take(&mut self) -> Option<Bytes> {
        // The log's cache counts an entry by its length, so it must not keep spare room.
        (!self.0.is_empty()).then(|| std::mem::take(&mut self.0).into_boxed_slice().into())
    }

    pub fn read(round: &Bytes) -> Result<impl Iterator<Item = Result<Step, Malformed>>, Malformed> {
        let mut rest = round.strip_prefix(&[VERSION]).ok_or(MALFORMED)?;
        Ok(std::iter::from_fn(move || (!rest.is_empty()).then(|| take_step(round, &mut rest).ok_or(MALFORMED))))
    }
}

fn take_step(round: &Bytes, rest: &mut &[u8]) -> Option<Step> {
    let (length, after) = std::mem::take(rest).split_first_chunk()?;
    let step;
    (step, *rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let ((stamp, progress), request) = postcard::take_from_bytes(step).ok()?;
    Some((Request::unpack(&round.slice_ref(request)).ok()?, progress, stamp))
}
