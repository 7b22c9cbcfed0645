//! Bounds the memory that one reply, list or input can claim.
//!
//! A limit on bytes is not enough: the three bytes of `{},` become a whole condition, and then a finding.
//! Go writes an empty list or time as `null`, so all of these read that as the default.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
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

pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text: String = or_default(input)?;
    claim(text.len()).map(|()| text)
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    input.deserialize_option(List(PhantomData))
}

pub fn map<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    map_of(input, |_| true)
}

/// Only the entries whose keys are wanted. The other values are never held.
pub fn map_of<'de, D: Deserializer<'de>>(
    input: D,
    is_wanted: fn(&str) -> bool,
) -> Result<BTreeMap<String, String>, D::Error> {
    input.deserialize_option(Map::<Text>(is_wanted, PhantomData))
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Text(Option<String>);

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0.unwrap_or_default()
    }
}

/// In a file that was written by hand, a quantity can be a bare number.
pub fn quantities<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    input.deserialize_option(Map::<Spelling>(|_| true, PhantomData))
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Spelling(Quantity);

impl From<Spelling> for String {
    fn from(spelling: Spelling) -> Self {
        spelling.0.0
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

struct Map<V>(fn(&str) -> bool, PhantomData<V>);

impl<'de, V: Deserialize<'de> + Into<String>> Visitor<'de> for Map<V> {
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
            if !self.0(&key) {
                entries.next_value::<IgnoredAny>()?;
                continue;
            }
            let value: String = entries.next_value::<V>()?.into();
            claim(if map.is_empty() { ENTRY } else { LABEL } + key.len() + value.len())?;
            map.insert(key, value);
        }
        Ok(map)
    }
}
