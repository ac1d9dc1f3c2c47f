//! Lease tokens.

use std::convert::Infallible;
use std::fmt;
use std::hash::Hasher;
use std::num::NonZeroU64;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use siphasher::sip::SipHasher13;

use crate::{Seq, json};

const BYTES: usize = 15;
const TEXT_BYTES: usize = 20;

/// Proof of holding a message's lease. Any text reads as a token; one that no store issued is simply stale.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token(Form);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    Issued {
        seq: Seq,
        tag: u64,
    },
    /// Kept so that a reply can name it.
    Foreign(Box<str>),
}

impl Token {
    /// All messages of one lease share a `nonce`, which keeps their states alike and so small on disk.
    /// The keyed hash stops one token from giving away its neighbours'.
    pub(crate) fn issue(queue_secret: u64, nonce: NonZeroU64, seq: Seq) -> Self {
        let mut hasher = SipHasher13::new_with_keys(queue_secret, nonce.get());
        hasher.write(&seq.to_le_bytes());
        Self(Form::Issued { seq, tag: hasher.finish() })
    }

    /// The message that the token claims to hold.
    pub(crate) fn seq(&self) -> Option<Seq> {
        match self.0 {
            Form::Issued { seq, .. } => Some(seq),
            Form::Foreign(_) => None,
        }
    }

    fn write<'a>(&'a self, buffer: &'a mut [u8; TEXT_BYTES]) -> &'a str {
        match &self.0 {
            Form::Issued { seq, tag } => {
                let bytes = (u128::from(*seq) << 64 | u128::from(*tag)).to_be_bytes();
                BASE64_URL_SAFE_NO_PAD.encode_slice(&bytes[16 - BYTES..], buffer).expect("the buffer fits");
                str::from_utf8(buffer).expect("base64 is ASCII")
            }
            Form::Foreign(text) => text,
        }
    }
}

impl FromStr for Token {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let mut bytes = [0; 16];
        if text.len() == TEXT_BYTES && BASE64_URL_SAFE_NO_PAD.decode_slice(text, &mut bytes[16 - BYTES..]) == Ok(BYTES)
        {
            let number = u128::from_be_bytes(bytes);
            return Ok(Self(Form::Issued { seq: (number >> 64) as u64, tag: number as u64 }));
        }
        Ok(Self(Form::Foreign(text.into())))
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.write(&mut [0; _]))
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.write(&mut [0; _]))
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::parsed(deserializer, "a token that a lease returned")
    }
}
