//! The metadata of an object or a list, without the managed fields and others' annotations that make up most of it.

use super::{Labels, bounded};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// An object in a page, as the page's list grows, and the facts that it becomes.
const OBJECT: usize = 1024;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[serde(deserialize_with = "bounded::text")]
    pub name: String,
    #[serde(deserialize_with = "bounded::text")]
    namespace: String,
    #[serde(deserialize_with = "bounded::text")]
    uid: String,
    #[serde(deserialize_with = "bounded::text")]
    pub resource_version: String,
    #[serde(deserialize_with = "bounded::map")]
    labels: Labels,
    #[serde(deserialize_with = "bounded::or_default")]
    annotations: Annotations,
    #[serde(deserialize_with = "bounded::list")]
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<String>,
    #[serde(rename = "continue", deserialize_with = "bounded::text")]
    pub next_page: String,
    pub remaining_item_count: Option<usize>,
}

pub const RECORD: &str = "node-gate/record";
pub const HALTED: &str = "node-gate/halted";
pub const MIRROR: &str = "kubernetes.io/config.mirror";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "node-gate/record", deserialize_with = "present")]
    record: Option<String>,
    #[serde(rename = "node-gate/halted", deserialize_with = "present")]
    halted: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror", deserialize_with = "present")]
    mirror: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    bounded::text(input).map(Some)
}

impl From<Metadata> for ObjectMeta {
    fn from(metadata: Metadata) -> Self {
        let Annotations { record, halted, mirror } = metadata.annotations;
        let annotations = [(RECORD, record), (HALTED, halted), (MIRROR, mirror)].into_iter();
        Self {
            annotations: Some(
                annotations
                    .filter_map(|(key, value)| value.map(|value| (key.into(), value)))
                    .collect(),
            ),
            name: Some(metadata.name),
            namespace: Some(metadata.namespace),
            uid: Some(metadata.uid),
            resource_version: Some(metadata.resource_version),
            labels: Some(metadata.labels),
            owner_references: Some(metadata.owner_references),
            deletion_timestamp: metadata
                .deletion_timestamp
                .map(|time| Time(time.parse().unwrap_or(Timestamp::MAX))),
            ..Self::default()
        }
    }
}

/// Every object of the API server's has a name, so `{}` is not one.
pub fn named<'de, D: Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    let metadata = Metadata::deserialize(input)?;
    bounded::claim(OBJECT)?;
    if metadata.name.is_empty() {
        Err(D::Error::missing_field("name"))
    } else {
        Ok(metadata.into())
    }
}
