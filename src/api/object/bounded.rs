//! Bounds the memory that one reply, list or input can claim.
//!
//! A limit on bytes is not enough: the three bytes of `{},` become a whole condition, and then a finding.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

/// About 30,000 ordinary Nodes.
const LIMIT: usize = 256 << 20;

/// An entry of a list, with the finding that it may lead to.
const ENTRY: usize = 512;

const LABEL: usize = 96;

tokio::task_local! {
    static CLAIMED: Cell<usize>;
}

pub async fn scope<T>(work: impl Future<Output = T>) -> T {
    CLAIMED.scope(Cell::new(0), work).await
}

pub fn sync_scope<T>(work: impl FnOnce() -> T) -> T {
    CLAIMED.sync_scope(Cell::new(0), work)
}

/// What to say, if it was the limit that made a parser fail.
pub fn excess() -> Option<String> {
    let is_past = CLAIMED.try_with(Cell::get).is_ok_and(|claimed| claimed > LIMIT);
    is_past.then(|| {
        format!(
            "holds more objects, conditions or labels than fit in the limit of {} MiB",
            LIMIT >> 20
        )
    })
}

pub fn claim<E: Error>(bytes: usize) -> Result<(), E> {
    let _ = CLAIMED.try_with(|claimed| claimed.set(claimed.get() + bytes));
    excess().map_or(Ok(()), |excess| Err(E::custom(excess)))
}

/// Twice its size, since a list doubles as it grows.
pub fn claim_entry<T, E: Error>() -> Result<(), E> {
    claim(ENTRY.max(2 * size_of::<T>()))
}

/// Declares parts of API objects. Their keys are in camel case, and each field is read as a [`Field`].
macro_rules! api_structs {
    ($($(#[$about:meta])* $visibility:vis struct $name:ident {
        $($(#[$about_field:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $visibility struct $name {$(
            $(#[$about_field])*
            #[serde(deserialize_with = "crate::api::object::bounded::Field::read")]
            $field_visibility $field: $type,
        )*}

        impl crate::api::object::bounded::Field for $name {}
    )*};
}
pub(crate) use api_structs;

/// A field that counts towards the limit. Go writes an empty list or time as `null`, so that reads as the default.
pub trait Field: Default + DeserializeOwned {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Option::deserialize(input).map(Option::unwrap_or_default)
    }
}

impl Field for bool {}
impl Field for u16 {}
impl Field for u32 {}
impl Field for i64 {}
impl<T: DeserializeOwned> Field for Option<T> {}

impl Field for String {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = Option::<Self>::deserialize(input)?.unwrap_or_default();
        claim(text.len()).map(|()| text)
    }
}

impl<T: DeserializeOwned> Field for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_option(List(PhantomData))
    }
}

impl Field for BTreeMap<String, String> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        map_of(input, |_| true)
    }
}

/// Only the entries whose keys are wanted. The other values are never held.
pub fn map_of<'de, D: Deserializer<'de>>(
    input: D,
    is_wanted: fn(&str) -> bool,
) -> Result<BTreeMap<String, String>, D::Error> {
    let text = Option::unwrap_or_default;
    input.deserialize_option(Map { is_wanted, text })
}

/// In a file that was written by hand, a quantity can be a bare number.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Quantities(pub BTreeMap<String, String>);

impl Field for Quantities {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (is_wanted, text) = (|_: &str| true, |quantity: Quantity| quantity.0);
        input.deserialize_option(Map { is_wanted, text }).map(Self)
    }
}

struct List<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_seq(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            claim_entry::<T, _>()?;
            list.push(entry);
        }
        Ok(list)
    }
}

struct Map<V> {
    is_wanted: fn(&str) -> bool,
    text: fn(V) -> String,
}

impl<'de, V: Deserialize<'de>> Visitor<'de> for Map<V> {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(BTreeMap::new())
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = BTreeMap::new();
        while let Some(key) = entries.next_key::<String>()? {
            if !(self.is_wanted)(&key) {
                entries.next_value::<IgnoredAny>()?;
                continue;
            }
            let value = (self.text)(entries.next_value()?);
            claim(if map.is_empty() { ENTRY } else { LABEL } + key.len() + value.len())?;
            map.insert(key, value);
        }
        Ok(map)
    }
}
