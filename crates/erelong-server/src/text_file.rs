//! Text files as editors save them.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

/// `source` as UTF-8 without a byte-order mark. Bytes that are not UTF-8 are left for the reader to refuse.
pub fn decoded<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut start = Vec::new();
    source.by_ref().take(3).read_to_end(&mut start)?;
    let (encoding, mark_bytes) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
    let source = BufReader::new(Cursor::new(start.split_off(mark_bytes)).chain(source));
    if encoding == UTF_8 {
        return Ok(Box::new(source));
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(Box::new(BufReader::new(Utf16 { source, decoder, is_malformed: false })))
}

/// It needs room for a whole character in each read, which a `BufReader` gives it.
struct Utf16<R> {
    source: R,
    /// Gone once the source has ended.
    decoder: Option<Decoder>,
    /// The text before the fault is read first, so that the reader can say where that is.
    is_malformed: bool,
}

impl<R: BufRead> Read for Utf16<R> {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.is_malformed {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "its UTF-16 has half a character; remove that"));
            }
            let Some(decoder) = &mut self.decoder else { return Ok(0) };
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, read, written) = decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            self.source.consume(read);
            self.is_malformed = matches!(outcome, DecoderResult::Malformed(..));
            self.decoder.take_if(|_| is_last);
            if written > 0 {
                return Ok(written);
            }
        }
    }
}
