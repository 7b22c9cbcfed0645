//! The metadata of an object or a list, without the many managed fields and annotations that no check needs.

use super::Unused;
use super::{Labels, bounded};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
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
    #[serde(deserialize_with = "bounded::list")]
    managed_fields: Vec<ManagedFields>,
    #[serde(deserialize_with = "bounded::list")]
    finalizers: Vec<String>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<String>,
    #[serde(rename = "continue", deserialize_with = "bounded::text")]
    pub next_page: String,
    pub remaining_item_count: Option<usize>,
}

/// Who last set some of an object's fields, and when by the API server's own clock.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedFields {
    #[serde(deserialize_with = "bounded::text")]
    manager: String,
    #[serde(deserialize_with = "bounded::text")]
    time: String,
    #[serde(deserialize_with = "bounded::or_default")]
    fields_v1: Fields,
}

#[derive(Debug, Default, Deserialize)]
struct Fields {
    #[serde(default, rename = "f:spec", deserialize_with = "bounded::or_default")]
    spec: SpecFields,
}

/// The only fields whose manager matters: a Node's cordon, and a Lease's renewal.
#[derive(Debug, Default, Deserialize)]
struct SpecFields {
    #[serde(rename = "f:unschedulable", alias = "f:renewTime")]
    cordon_or_renewal: Option<Unused>,
}

impl From<ManagedFields> for ManagedFieldsEntry {
    fn from(entry: ManagedFields) -> Self {
        Self {
            manager: Some(entry.manager),
            time: entry.time.parse().ok().map(Time),
            ..Self::default()
        }
    }
}

pub const RECORD: &str = "node-gate/record";
pub const HALTED: &str = "node-gate/halted";
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const ALLOW_DOWNTIME: &str = "node-gate/allow-downtime";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "node-gate/record", deserialize_with = "present")]
    record: Option<String>,
    #[serde(rename = "node-gate/halted", deserialize_with = "present")]
    halted: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror", deserialize_with = "present")]
    mirror: Option<String>,
    #[serde(rename = "node-gate/allow-downtime", deserialize_with = "present")]
    allow_downtime: Option<String>,
    #[serde(
        rename = "cluster-autoscaler.kubernetes.io/safe-to-evict",
        deserialize_with = "present"
    )]
    safe_to_evict: Option<String>,
    #[serde(
        rename = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
        deserialize_with = "present"
    )]
    safe_volumes: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    bounded::text(input).map(Some)
}

impl From<Metadata> for ObjectMeta {
    fn from(metadata: Metadata) -> Self {
        let found = metadata.annotations;
        let annotations = [
            (RECORD, found.record),
            (HALTED, found.halted),
            (MIRROR, found.mirror),
            (ALLOW_DOWNTIME, found.allow_downtime),
            (SAFE_TO_EVICT, found.safe_to_evict),
            (SAFE_VOLUMES, found.safe_volumes),
        ]
        .into_iter();
        let managers = metadata
            .managed_fields
            .into_iter()
            .filter(|entry| entry.fields_v1.spec.cordon_or_renewal.is_some());
        Self {
            managed_fields: Some(managers.map(ManagedFieldsEntry::from).collect()),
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
            finalizers: Some(metadata.finalizers),
            deletion_grace_period_seconds: metadata.deletion_grace_period_seconds,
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
