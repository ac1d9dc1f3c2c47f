//! The bytes on a proved connection.
//!
//! ```text
//! length u32 | kind u8 | purpose u8 | call u64 | expiry i64 | cluster 16 | body | signature 32
//! ```
//!
//! The signature is keyed BLAKE3 over the frame's place in line, its header and its body. The key comes from the
//! handshake, so it stands for the sender, the receiver, this connection and this direction.

use blake3::{Hash, Hasher};
use bytes::{Buf, BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::error::Broken;
use super::{ClusterId, Refusal};

/// The largest request or reply.
pub const BODY_BYTES_MAX: usize = 32 << 20;
pub(super) const HEADER_BYTES: usize = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Beat = 1,
    Request = 2,
    /// The caller no longer waits.
    Cancel = 3,
    Reply = 4,
    /// The request came too late, and was not handled.
    Expired = 5,
    /// The request was handled, but there is no reply that can be sent.
    Failed = 6,
}

impl Kind {
    const ALL: [Self; 6] = [Self::Beat, Self::Request, Self::Cancel, Self::Reply, Self::Expired, Self::Failed];
}

/// What a request, its reply and its cancellation have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Call {
    pub id: u64,
    pub purpose: u8,
    /// By the steady clock of the node that is called.
    pub expiry: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub kind: Kind,
    pub call: Call,
    pub body: Bytes,
}

impl Call {
    pub fn frame(self, kind: Kind, body: Bytes) -> Frame {
        Frame { kind, call: self, body }
    }
}

/// Signs or checks the frames of one direction of one connection, in order.
pub(super) struct Seal {
    key: Hash,
    frames: u64,
}

impl Seal {
    pub fn new(key: Hash) -> Self {
        Self { key, frames: 0 }
    }

    fn sign_next(&mut self, header: &[u8], body: &[u8]) -> Hash {
        self.frames += 1;
        Hasher::new_keyed(self.key.as_bytes()).update(&self.frames.to_le_bytes()).update(header).update(body).finalize()
    }

    pub async fn write(
        &mut self,
        sink: &mut (impl AsyncWrite + Unpin),
        Frame { kind, call, body }: &Frame,
        cluster: Option<ClusterId>,
    ) -> Result<(), Broken> {
        let mut header = [0; HEADER_BYTES];
        let mut fields = &mut header[..];
        fields.put_u32_le(body.len() as u32);
        fields.put_u8(*kind as u8);
        fields.put_u8(call.purpose);
        fields.put_u64_le(call.id);
        fields.put_i64_le(call.expiry);
        fields.put_slice(&cluster.unwrap_or_default());
        let signature = self.sign_next(&header, body);
        let mut whole = Buf::chain(&header[..], &body[..]).chain(signature.as_slice());
        Ok(sink.write_all_buf(&mut whole).await?)
    }

    /// Reads one frame and the cluster of its sender. Calls `progress` whenever part of it has come.
    pub async fn read(
        &mut self,
        source: &mut (impl AsyncRead + Unpin),
        progress: impl Fn(),
    ) -> Result<(Frame, Option<ClusterId>), Broken> {
        let mut header = [0; HEADER_BYTES];
        source.read_exact(&mut header).await?;
        progress();
        let mut fields = &header[..];
        let length = fields.get_u32_le() as usize;
        if length > BODY_BYTES_MAX {
            return Err(Refusal::Signature.into());
        }
        let mut body = Vec::with_capacity(length);
        let mut unread = (&mut body).limit(length);
        while unread.has_remaining_mut() && source.read_buf(&mut unread).await? > 0 {
            progress();
        }
        let mut signature = [0; blake3::OUT_LEN];
        source.read_exact(&mut signature).await?;
        if self.sign_next(&header, &body) != signature {
            return Err(Refusal::Signature.into());
        }
        let number = fields.get_u8();
        let kind = Kind::ALL.into_iter().find(|kind| *kind as u8 == number).ok_or(Refusal::Protocol)?;
        let call = Call { purpose: fields.get_u8(), id: fields.get_u64_le(), expiry: fields.get_i64_le() };
        let cluster = ClusterId::try_from(fields).ok().filter(|cluster| *cluster != ClusterId::default());
        Ok((call.frame(kind, body.into()), cluster))
    }
}

/// How many sound frames `bytes` start with.
#[cfg(feature = "fuzz")]
pub fn count_frames(key: [u8; 32], mut bytes: &[u8]) -> usize {
    let mut seal = Seal::new(key.into());
    std::iter::from_fn(|| futures_util::FutureExt::now_or_never(seal.read(&mut bytes, || ()))?.ok()).count()
}
