//! An object that holds one type's fields with a few more beside them.
//!
//! Serde's `flatten` would rewrite payloads and let unknown fields through.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{self, MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The extra fields.
pub(crate) trait Beside: Default {
    /// Their names, as an error lists them.
    const NAMES: &str;

    /// Reads the next value if `name` is one of them, and says whether it was.
    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error>;
}

/// Takes a field that may not be repeated.
pub(crate) fn once<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    field: &mut Option<T>,
    name: &'static str,
    map: &mut A,
) -> Result<bool, A::Error> {
    field.replace(map.next_value()?).map_or(Ok(true), |_| Err(Error::duplicate_field(name)))
}

/// Reads an object, giving `B` the fields that it knows and `T` the rest.
pub(crate) fn beside<'de, B: Beside, T: Deserialize<'de>, D: Deserializer<'de>>(fields: D) -> Result<(B, T), D::Error> {
    struct BothVisitor<B, T>(PhantomData<(B, T)>);

    impl<'de, B: Beside, T: Deserialize<'de>> Visitor<'de> for BothVisitor<B, T> {
        type Value = (B, T);

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a JSON object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(B, T), A::Error> {
            let mut extra = B::default();
            let rest = T::deserialize(MapAccessDeserializer::new(Rest { extra: &mut extra, map }))?;
            Ok((extra, rest))
        }
    }

    fields.deserialize_map(BothVisitor(PhantomData))
}

struct Rest<'a, B, A> {
    extra: &'a mut B,
    map: A,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, B: Beside, A: MapAccess<'de>> MapAccess<'de> for Rest<'_, B, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(FieldName(name)) = self.map.next_key()? {
            if !self.extra.take(&name, &mut self.map)? {
                // The refusal of an unknown field ends with a list of the known ones.
                let known = seed.deserialize(StrDeserializer::<value::Error>::new(&name));
                return known.map(Some).map_err(|unknown| Error::custom(format_args!("{unknown}, {}", B::NAMES)));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
