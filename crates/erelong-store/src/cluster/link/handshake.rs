//! How two nodes prove who they are.
//!
//! ```text
//! caller    MAGIC, hello
//! listener  MAGIC, challenge
//! caller    proof of both
//! listener  hello and proof of all three, or nothing if the caller's proof was wrong
//! ```
//!
//! So a stranger learns nothing from a listener. Each message is at most 255 bytes, after one byte of length.

use std::io;

use blake3::{Hash, Hasher};
use erelong_core::ClockKind;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::clocks::{PeerClock, steady_now};
use super::error::Broken;
use super::frame::Seal;
use super::local::Local;
use super::transport::{MISMATCH, Stream};
use super::{ClusterId, Contract, Refusal};

const MAGIC: [u8; 7] = *b"ERELNK1";

type Nonce = [u8; 32];
type Proof = [u8; 32];

#[derive(Serialize, Deserialize)]
struct Hello {
    from: u64,
    to: u64,
    cluster: Option<ClusterId>,
    contract: Contract,
    clock: ClockKind,
    steady_time: i64,
    nonce: Nonce,
}

/// A connection whose other end is known.
pub(super) struct Proved {
    pub stream: Stream,
    pub peer: u64,
    pub clock: PeerClock,
    pub outgoing: Seal,
    pub incoming: Seal,
}

pub(super) async fn as_caller(local: &Local, mut stream: Stream, to: u64) -> Result<Proved, Broken> {
    let ours = Hello::new(local, to)?;
    send(&mut stream, &MAGIC, &ours).await?;
    expect_magic(&mut stream).await?;
    let challenge: Nonce = receive(&mut stream).await?;
    send(&mut stream, &[], digest(local, ("caller", &ours, challenge)).as_bytes()).await?;
    let (theirs, proof) = receive::<Option<(Hello, Proof)>>(&mut stream).await?.ok_or(Refusal::Secret)?;
    let talk = (&ours, challenge, &theirs);
    if digest(local, ("listener", talk)) != proof {
        return Err(Refusal::Secret.into());
    }
    ours.check(&theirs)?;
    Ok(theirs.proved(stream, digest(local, ("requests", talk)), digest(local, ("replies", talk))))
}

pub(super) async fn as_listener(local: &Local, mut stream: Stream) -> Result<Proved, Broken> {
    expect_magic(&mut stream).await?;
    let theirs: Hello = receive(&mut stream).await?;
    let challenge = nonce()?;
    send(&mut stream, &MAGIC, &challenge).await?;
    let proof: Proof = receive(&mut stream).await?;
    if digest(local, ("caller", &theirs, challenge)) != proof {
        send(&mut stream, &[], &None::<(Hello, Proof)>).await?;
        return Err(Refusal::Secret.into());
    }
    let ours = Hello::new(local, theirs.from)?;
    let talk = (&theirs, challenge, &ours);
    // Sent even if the two disagree, so that the caller can say why too.
    send(&mut stream, &[], &Some((&ours, digest(local, ("listener", talk)).as_bytes()))).await?;
    ours.check(&theirs)?;
    Ok(theirs.proved(stream, digest(local, ("replies", talk)), digest(local, ("requests", talk))))
}

impl Hello {
    fn new(local: &Local, to: u64) -> io::Result<Self> {
        Ok(Self {
            from: local.options.node,
            to,
            cluster: local.cluster.get().copied(),
            contract: local.options.contract,
            clock: local.options.clock.kind(),
            steady_time: steady_now(),
            nonce: nonce()?,
        })
    }

    /// Both ends reach the same verdict from the same two hellos.
    fn check(&self, theirs: &Self) -> Result<(), Refusal> {
        if self.cluster.zip(theirs.cluster).is_some_and(|(ours, theirs)| ours != theirs) {
            return Err(Refusal::Cluster);
        }
        for (wanted, found) in [(self.to, theirs.from), (theirs.to, self.from)] {
            if wanted != found {
                return Err(Refusal::WrongNode { wanted, found });
            }
        }
        if self.contract != theirs.contract {
            return Err(Refusal::Contract { theirs: theirs.contract, ours: self.contract });
        }
        if self.clock != theirs.clock { Err(Refusal::Clock) } else { Ok(()) }
    }

    fn proved(&self, stream: Stream, outgoing: Hash, incoming: Hash) -> Proved {
        let clock = PeerClock::new(self.steady_time, steady_now());
        Proved { stream, peer: self.from, clock, outgoing: Seal::new(outgoing), incoming: Seal::new(incoming) }
    }
}

/// Comparing a [`Hash`] takes the same time wherever it differs.
fn digest(local: &Local, parts: impl Serialize) -> Hash {
    Hasher::new_keyed(&local.options.secret.0)
        .update(&postcard::to_vec(&parts).expect("they have a binary form"))
        .finalize()
}

fn nonce() -> io::Result<Nonce> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(io::Error::other)?;
    Ok(nonce)
}

async fn send(stream: &mut Stream, prefix: &[u8], message: &impl Serialize) -> io::Result<()> {
    let encoded = postcard::to_vec(message).map_err(io::Error::other)?;
    let length = u8::try_from(encoded.len()).map_err(io::Error::other)?;
    stream.write_all(&[prefix, &[length], &encoded].concat()).await?;
    stream.flush().await
}

async fn receive<T: DeserializeOwned>(stream: &mut Stream) -> Result<T, Broken> {
    let mut encoded = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut encoded).await?;
    Ok(postcard::from_bytes(&encoded).map_err(|_| Refusal::Protocol)?)
}

async fn expect_magic(stream: &mut Stream) -> Result<(), Broken> {
    let mut found = [0; MAGIC.len()];
    stream.read_exact(&mut found).await?;
    match found {
        MAGIC => Ok(()),
        MISMATCH => Err(Refusal::TlsOnOneSide.into()),
        _ => Err(Refusal::Protocol.into()),
    }
}
