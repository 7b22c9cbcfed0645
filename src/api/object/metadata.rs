//! The metadata of an object or a list, without the many managed fields and annotations that no check needs.

use super::Unused;
use super::{Labels, bounded};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, OwnerReference, Time};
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
    #[serde(deserialize_with = "kept_annotations")]
    annotations: Labels,
    #[serde(deserialize_with = "bounded::list")]
    owner_references: Vec<OwnerReference>,
    #[serde(deserialize_with = "bounded::list")]
    managed_fields: Vec<ManagedFields>,
    #[serde(deserialize_with = "bounded::list")]
    finalizers: Vec<String>,
    #[serde(deserialize_with = "bounded::text")]
    creation_timestamp: String,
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
    #[serde(default, rename = "f:metadata", deserialize_with = "bounded::or_default")]
    metadata: MetadataFields,
}

#[derive(Debug, Default, Deserialize)]
struct MetadataFields {
    #[serde(default, rename = "f:annotations", deserialize_with = "bounded::or_default")]
    annotations: AnnotationFields,
}

#[derive(Debug, Default, Deserialize)]
struct AnnotationFields {
    #[serde(rename = "f:cluster-autoscaler.kubernetes.io/scale-down-disabled")]
    scale_down_disabled: Option<Unused>,
    #[serde(rename = "f:karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<Unused>,
}

/// In a spec, only the managers of a Node's cordon and of a Lease's renewal matter.
#[derive(Debug, Default, Deserialize)]
struct SpecFields {
    #[serde(rename = "f:unschedulable", alias = "f:renewTime")]
    cordon_or_renewal: Option<Unused>,
}

impl ManagedFields {
    /// Adds an entry for each field that matters. Its `fields_v1` is an annotation's key, or `None` for the spec's field.
    fn add_to(self, entries: &mut Vec<ManagedFieldsEntry>) {
        let annotations = self.fields_v1.metadata.annotations;
        for (key, field) in [
            (None, self.fields_v1.spec.cordon_or_renewal),
            (Some(SCALE_DOWN_DISABLED), annotations.scale_down_disabled),
            (Some(DO_NOT_DISRUPT), annotations.do_not_disrupt),
        ] {
            if field.is_some() {
                entries.push(ManagedFieldsEntry {
                    manager: Some(self.manager.clone()),
                    time: self.time.parse().ok().map(Time),
                    fields_v1: key.map(|key| FieldsV1(key.into())),
                    ..ManagedFieldsEntry::default()
                });
            }
        }
    }
}

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// The annotations that keep an autoscaler from deleting an empty node.
pub const SCALE_DOWN_GUARDS: [&str; 2] = [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT];

pub const RECORD: &str = "node-gate/record";
pub const HALTED: &str = "node-gate/halted";
pub const PASSED: &str = "node-gate/passed";
pub const SURGED: &str = "node-gate/surged";
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const ALLOW_DOWNTIME: &str = "node-gate/allow-downtime";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

pub const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";

/// The annotations that are kept. Others can be large, and can hold secrets.
const KEPT: [&str; 11] = [
    SURGED,
    RECORD,
    HALTED,
    PASSED,
    MIRROR,
    ALLOW_DOWNTIME,
    SAFE_TO_EVICT,
    SAFE_VOLUMES,
    DAEMON_SET_POD,
    SCALE_DOWN_DISABLED,
    DO_NOT_DISRUPT,
];

fn kept_annotations<'de, D: Deserializer<'de>>(input: D) -> Result<Labels, D::Error> {
    bounded::map_of(input, |key| KEPT.contains(&key))
}

impl From<Metadata> for ObjectMeta {
    fn from(metadata: Metadata) -> Self {
        let mut managed_fields = Vec::new();
        for entry in metadata.managed_fields {
            entry.add_to(&mut managed_fields);
        }
        Self {
            managed_fields: Some(managed_fields),
            annotations: Some(metadata.annotations),
            name: Some(metadata.name),
            namespace: Some(metadata.namespace),
            uid: Some(metadata.uid),
            resource_version: Some(metadata.resource_version),
            labels: Some(metadata.labels),
            owner_references: Some(metadata.owner_references),
            finalizers: Some(metadata.finalizers),
            creation_timestamp: metadata.creation_timestamp.parse().ok().map(Time),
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
