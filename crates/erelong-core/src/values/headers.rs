//! Message headers.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::quote;
use crate::limits::{HEADER_BYTES_MAX, HEADERS_MAX};
use crate::{Code, Error, Result};

/// Text that travels beside a payload, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Headers(BTreeMap<String, String>);

impl Headers {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes in all names and values.
    pub fn bytes(&self) -> usize {
        if self.is_empty() { 0 } else { self.iter().map(|(name, value)| name.len() + value.len()).sum() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        if self.len() > HEADERS_MAX {
            return Err(too_many());
        }
        if self.contains_key("") {
            return Err(Error::invalid("a header has an empty name; give it one"));
        }
        let bytes = self.bytes();
        if bytes > HEADER_BYTES_MAX {
            let detail = format!("{bytes} bytes is over the limit of {HEADER_BYTES_MAX}; move some into the payload");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }

    /// Checks that the engine can add the headers `own`, whose values take up to `value_bytes` together.
    pub(crate) fn check_beside(&self, own: [&str; 2], value_bytes: usize) -> Result<()> {
        if let Some(name) = own.iter().find(|own| self.keys().any(|name| name.eq_ignore_ascii_case(own))) {
            return Err(Error::invalid(format!("the engine sets `{name}`; remove it")));
        }
        let count_max = HEADERS_MAX - own.len();
        if self.len() > count_max {
            return Err(Error::invalid(format!("the engine adds two of its own, so give at most {count_max}")));
        }
        let bytes_max = HEADER_BYTES_MAX - own.map(str::len).iter().sum::<usize>() - value_bytes;
        if self.bytes() > bytes_max {
            let detail = format!("the engine adds two of its own, so give at most {bytes_max} bytes");
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }
}

fn too_many() -> Error {
    Error::invalid(format!("more than {HEADERS_MAX} headers; move some into the payload"))
}

impl Deref for Headers {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Headers {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl IntoIterator for Headers {
    type Item = (String, String);
    type IntoIter = std::collections::btree_map::IntoIter<String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// A map would silently keep the last of two values with one name.
impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct HeadersVisitor;

        impl<'de> Visitor<'de> for HeadersVisitor {
            type Value = Headers;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object whose values are strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Headers, A::Error> {
                let mut headers = Headers::default();
                while let Some((name, value)) = map.next_entry::<String, String>()? {
                    if headers.contains_key(&name) {
                        return Err(serde::de::Error::custom(format!("{} is given twice; keep one", quote(&name))));
                    }
                    if headers.len() == HEADERS_MAX {
                        return Err(serde::de::Error::custom(too_many()));
                    }
                    headers.insert(name, value);
                }
                Ok(headers)
            }
        }

        deserializer.deserialize_map(HeadersVisitor)
    }
}
