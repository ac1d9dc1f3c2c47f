//! Payloads, which are kept byte for byte.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;
use serde::{Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::limits::PAYLOAD_BYTES_MAX;
use crate::{Code, Error, Result};

/// JSON with more white space around it counts as bytes, so that no payload doubles in a reply.
const PADDING_BYTES_MAX: usize = 4096;

/// What a message carries: a JSON value or any bytes, returned exactly as sent. Cloning is cheap.
///
/// ```
/// use erelong_core::Payload;
///
/// let payload = Payload::json(r#"{"id": 1970670598291982290}"#)?;
/// assert_eq!(payload.as_bytes(), br#"{"id": 1970670598291982290}"#);
/// assert!(Payload::json("not json").is_err());
/// # Ok::<(), erelong_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Payload {
    bytes: Bytes,
    is_json: bool,
}

impl Payload {
    /// JSON text, kept as it is but for white space around it.
    pub fn json(text: impl Into<Bytes>) -> Result<Self> {
        let bytes = text.into();
        let not_json = |cause: &dyn fmt::Display| Error::invalid(format!("the payload is not valid JSON: {cause}"));
        let text = str::from_utf8(&bytes).map_err(|cause| not_json(&cause))?;
        serde_json::from_str::<IgnoredAny>(text).map_err(|cause| not_json(&cause))?;
        Ok(Self { bytes: bytes.slice_ref(bytes.trim_ascii()), is_json: true })
    }

    /// Any bytes.
    pub fn binary(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), is_json: false }
    }

    /// The body of a message from a transport, kept with any white space around it. It is JSON if it reads as that.
    pub fn verbatim(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let is_json = str::from_utf8(&bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
            && bytes.len() - bytes.trim_ascii().len() <= PADDING_BYTES_MAX;
        Self { bytes, is_json }
    }

    /// The white space before and after JSON text, if it has any. A JSON field cannot carry that.
    pub(crate) fn padding(&self) -> Option<[&str; 2]> {
        let (start, end) = (self.bytes.len() - self.bytes.trim_ascii_start().len(), self.bytes.trim_ascii_end().len());
        let sides =
            (self.is_json && (start > 0 || end < self.bytes.len())).then(|| [&self.bytes[..start], &self.bytes[end..]]);
        sides.map(|sides| sides.map(|side| str::from_utf8(side).expect("white space is ASCII")))
    }

    pub(crate) fn padded(self, padding: Option<[String; 2]>) -> Self {
        let Some([before, after]) = padding else { return self };
        Self::verbatim([before.as_bytes(), &self.bytes, after.as_bytes()].concat())
    }

    /// `value`, written as JSON.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        let json = serde_json::to_vec(value);
        let json = json.map_err(|cause| Error::invalid(format!("the payload cannot be written as JSON: {cause}")))?;
        Ok(Self { bytes: json.into(), is_json: true })
    }

    /// A payload that a store kept, and so was checked when it was sent.
    pub fn from_stored(bytes: Bytes, is_json: bool) -> Self {
        Self { bytes, is_json }
    }

    /// Reads the payload as JSON for a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes)
            .map_err(|cause| Error::invalid(format!("the payload cannot be decoded: {cause}")))
    }

    /// The bytes as sent.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes as sent, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// Whether it was sent as JSON, rather than as bytes.
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// The bytes that it takes in a request or reply.
    pub fn wire_bytes(&self) -> usize {
        if !self.is_json {
            return self.bytes.len().div_ceil(3) * 4;
        }
        // White space around the text is escaped.
        2 * self.bytes.len() - self.bytes.trim_ascii().len()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.bytes.len() > PAYLOAD_BYTES_MAX {
            return Err(Code::TooLarge.because(format!(
                "{} bytes is over the limit of {PAYLOAD_BYTES_MAX}; store the data elsewhere and send a reference",
                self.bytes.len()
            )));
        }
        Ok(())
    }

    fn as_raw<E: serde::ser::Error>(&self) -> Result<&RawValue, E> {
        serde_json::from_slice(&self.bytes).map_err(E::custom)
    }

    fn from_raw(raw: Box<RawValue>) -> Self {
        Self { bytes: Box::<str>::from(raw).into_boxed_bytes().into(), is_json: true }
    }

    /// Writes the payload as the `payload` or `payload_base64` of an object.
    pub(crate) fn serialize_into<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        if self.is_json {
            map.serialize_entry("payload", self.as_raw()?)
        } else {
            map.serialize_entry("payload_base64", &STANDARD.encode(&self.bytes))
        }
    }
}

/// The `payload` and `payload_base64` of an object.
pub(crate) struct PayloadFields(pub Option<Box<RawValue>>, pub Option<String>);

impl PayloadFields {
    pub fn optional(self) -> Result<Option<Payload>> {
        match self {
            Self(None, None) => Ok(None),
            Self(Some(raw), None) => Ok(Some(Payload::from_raw(raw))),
            Self(None, Some(text)) => match STANDARD_PAD_INDIFFERENT.decode(text) {
                Ok(bytes) => Ok(Some(Payload::binary(bytes))),
                Err(cause) => Err(Error::invalid(format!("`payload_base64` is not standard base64: {cause}"))),
            },
            Self(Some(_), Some(_)) => Err(Error::invalid("`payload` and `payload_base64` are both given; keep one")),
        }
    }

    pub fn required(self) -> Result<Payload> {
        self.optional()?.ok_or_else(|| Error::invalid("`payload` is missing; give it, or `payload_base64` for bytes"))
    }
}

/// For a field that is any JSON value, `null` included.
pub(crate) mod raw_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Payload;

    pub fn serialize<S: Serializer>(value: &Payload, serializer: S) -> Result<S::Ok, S::Error> {
        value.as_raw()?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Payload, D::Error> {
        Deserialize::deserialize(deserializer).map(Payload::from_raw)
    }

    /// For such a field that may be left out.
    pub mod optional {
        use super::{Deserializer, Payload, Serialize, Serializer};

        pub fn serialize<S: Serializer>(value: &Option<Payload>, serializer: S) -> Result<S::Ok, S::Error> {
            value.as_ref().map(Payload::as_raw).transpose()?.serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Payload>, D::Error> {
            super::deserialize(deserializer).map(Some)
        }
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.bytes.fmt(formatter)
    }
}
