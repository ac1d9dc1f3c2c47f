//! Strict JSON: errors name their field, and nothing malformed is read as something else.

mod beside;
pub mod schema;

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(crate) use self::beside::{Beside, beside, once};
use crate::limits::BATCH_MAX;
use crate::{Error, Result};

/// Reads a JSON object as a `T`.
///
/// ```
/// use erelong_core::{LeaseRequest, json};
///
/// let error = json::parse::<LeaseRequest>(br#"{"wait": 30}"#).unwrap_err();
/// assert!(error.detail.starts_with("wait: "));
/// ```
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let text = str::from_utf8(bytes).map_err(|cause| Error::invalid(format!("JSON must be UTF-8: {cause}")))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match serde_json::from_str::<Object<T>>(text) {
        Ok(Object(value)) => Ok(value),
        Err(cause) => Err(explain::<T>(text, &cause)),
    }
}

/// Tracking the path slows parsing, so it is done only to explain a failure.
fn explain<T: DeserializeOwned>(text: &str, cause: &serde_json::Error) -> Error {
    let mut detail = if cause.is_data() { cause.to_string() } else { format!("not valid JSON: {cause}") };
    if let Err(tracked) =
        serde_path_to_error::deserialize::<_, Object<T>>(&mut serde_json::Deserializer::from_str(text))
        && tracked.path().iter().any(|part| !matches!(part, serde_path_to_error::Segment::Unknown))
    {
        detail = format!("{}: {detail}", tracked.path());
    }
    // Serde quotes the caller's field names and strings whole.
    detail.truncate(detail.floor_char_boundary(1024));
    Error::invalid(detail)
}

/// A `T` that must be written as an object. Serde would also fill a struct from an array, by position.
pub(crate) struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
            type Value = Object<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Object)
            }
        }

        deserializer.deserialize_map(ObjectVisitor(PhantomData))
    }
}

/// Reads a list, and stops once it is too long for one call. Tiny entries take many times their text in memory.
pub(crate) fn batch<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct BatchVisitor<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for BatchVisitor<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Vec<T>, A::Error> {
            let mut batch = Vec::new();
            while let Some(entry) = entries.next_element()? {
                if batch.len() == BATCH_MAX {
                    let detail = format!("more than the {BATCH_MAX} that one call takes; use several calls");
                    return Err(serde::de::Error::custom(detail));
                }
                batch.push(entry);
            }
            Ok(batch)
        }
    }

    deserializer.deserialize_seq(BatchVisitor(PhantomData))
}

/// Reads an optional [`batch`] that is there.
pub(crate) fn present_batch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    batch(deserializer).map(Some)
}

/// Reads a [`batch`] of objects.
pub(crate) fn objects<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(batch(deserializer)?.into_iter().map(|Object(value)| value).collect())
}

/// Reads an optional field that is there. `null` goes to `T`, instead of counting as absent.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Reads a string through its type's `FromStr`.
pub(crate) fn parsed<'de, T, D>(deserializer: D, expecting: &'static str) -> Result<T, D::Error>
where
    T: std::str::FromStr<Err: fmt::Display>,
    D: Deserializer<'de>,
{
    struct TextVisitor<T>(&'static str, PhantomData<T>);

    impl<T: std::str::FromStr<Err: fmt::Display>> Visitor<'_> for TextVisitor<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str(self.0)
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    deserializer.deserialize_str(TextVisitor(expecting, PhantomData))
}
