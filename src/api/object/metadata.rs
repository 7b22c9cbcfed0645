//! The metadata of an object or a list, without the many managed fields and annotations that no check needs.

use super::bounded::{self, Field};
use super::{Labels, Unused, api_structs, timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::time::SystemTime;

/// An object in a page, as the page's list grows, and the facts that it becomes.
const OBJECT: usize = 1024;

/// The name under which the API server notes our writes in `metadata.managedFields`.
pub const FIELD_MANAGER: &str = "node-gate";

pub const RECORD: &str = "node-gate/record";
pub const HALTED: &str = "node-gate/halted";
pub const PASSED: &str = "node-gate/passed";
pub const SURGED: &str = "node-gate/surged";
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const ALLOW_DOWNTIME: &str = "node-gate/allow-downtime";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
pub const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// The annotations that keep an autoscaler from deleting an empty node.
pub const SCALE_DOWN_GUARDS: [&str; 2] = [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT];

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

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Annotations(pub Labels);

impl Field for Annotations {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        bounded::map_of(input, |key| KEPT.contains(&key)).map(Self)
    }
}

api_structs!(
    pub struct Metadata {
        pub name: String,
        pub(super) namespace: String,
        pub(super) uid: String,
        pub resource_version: String,
        pub(super) labels: Labels,
        pub(super) annotations: Annotations,
        pub(super) owner_references: Vec<OwnerReference>,
        managed_fields: Vec<ManagedFields>,
        pub(super) finalizers: Vec<String>,
        pub(super) creation_timestamp: String,
        pub(super) deletion_grace_period_seconds: Option<i64>,
        pub(super) deletion_timestamp: Option<String>,
        #[serde(rename = "continue")]
        pub next_page: String,
        pub remaining_item_count: Option<usize>,
        /// The `Date` of the reply that it came in.
        #[serde(skip)]
        pub(super) served: Option<SystemTime>,
    }

    /// Who last set some of an object's fields, and when by the API server's own clock.
    struct ManagedFields {
        manager: String,
        time: String,
        fields_v1: Fields,
    }

    struct Fields {
        #[serde(rename = "f:spec")]
        spec: SpecFields,
        #[serde(rename = "f:metadata")]
        metadata: MetadataFields,
    }

    struct SpecFields {
        #[serde(rename = "f:unschedulable")]
        unschedulable: Option<Unused>,
        #[serde(rename = "f:renewTime")]
        renew_time: Option<Unused>,
    }

    struct MetadataFields {
        #[serde(rename = "f:annotations")]
        annotations: AnnotationFields,
    }

    struct AnnotationFields {
        #[serde(rename = "f:cluster-autoscaler.kubernetes.io/scale-down-disabled")]
        scale_down_disabled: Option<Unused>,
        #[serde(rename = "f:karpenter.sh/do-not-disrupt")]
        do_not_disrupt: Option<Unused>,
    }
);

impl Metadata {
    fn entries_with(&self, field: impl Fn(&Fields) -> &Option<Unused>) -> impl Iterator<Item = &ManagedFields> {
        let entries = self.managed_fields.iter();
        entries.filter(move |entry| field(&entry.fields_v1).is_some())
    }

    pub(super) fn managers_of_cordon(&self) -> Vec<String> {
        let entries = self.entries_with(|fields| &fields.spec.unschedulable);
        entries.map(|entry| entry.manager.clone()).collect()
    }

    /// `key` is one of [`SCALE_DOWN_GUARDS`].
    pub(super) fn managers_of_guard(&self, key: &str) -> Vec<String> {
        let entries = self.entries_with(|fields| match key {
            DO_NOT_DISRUPT => &fields.metadata.annotations.do_not_disrupt,
            _ => &fields.metadata.annotations.scale_down_disabled,
        });
        entries.map(|entry| entry.manager.clone()).collect()
    }

    /// When the API server took a Lease's last renewal.
    pub(super) fn time_of_renewal(&self) -> Option<SystemTime> {
        let entries = self.entries_with(|fields| &fields.spec.renew_time);
        entries.filter_map(|entry| timestamp(&entry.time)).max()
    }
}

/// Every object of the API server's has a name, so `{}` is not one.
pub fn named<'de, D: Deserializer<'de>>(input: D) -> Result<Metadata, D::Error> {
    let metadata = Metadata::deserialize(input)?;
    bounded::claim(OBJECT)?;
    if metadata.name.is_empty() {
        return Err(D::Error::missing_field("name"));
    }
    Ok(metadata)
}
