//! Signatures, as the Standard Webhooks specification has them.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The specification asks for 24 to 64.
const SECRET_BYTES_MIN: usize = 24;

/// The secrets of one webhook. There are several while one is being replaced.
#[derive(Default)]
pub struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    /// From secrets with spaces between them, each in base64 after an optional `whsec_`.
    pub fn new(secrets: &str) -> Result<Self> {
        let key = |secret: &str| {
            // The decoder's error would quote a part of it.
            let key = STANDARD_PAD_INDIFFERENT.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
            let key = key.filter(|key| !key.is_empty()).context(
                "secret_env: the secret is not base64; make one with `echo whsec_$(openssl rand -base64 32)`",
            )?;
            if key.len() < SECRET_BYTES_MIN {
                tracing::warn!("a webhook's secret could be guessed; give one of at least {SECRET_BYTES_MIN} bytes");
            }
            Ok(Hmac::new_from_slice(&key)?)
        };
        secrets.split_whitespace().map(key).collect::<Result<_>>().map(Self)
    }

    /// The value of `webhook-signature`, unless there is no secret.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> Option<String> {
        let sign = |key: &Hmac<Sha256>| {
            let parts = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body];
            format!("v1,{}", STANDARD.encode(parts.iter().fold(key.clone(), Mac::chain_update).finalize().into_bytes()))
        };
        self.0.iter().map(sign).reduce(|all, next| format!("{all} {next}"))
    }
}
