//! What a controller wants of its pods.

use super::{Labels, Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct WorkloadSpec {
    /// It is 0 for a controller that is gone, and `None` for a kind that has no `scale`.
    pub replicas: Option<u32>,
    pub min_ready: Duration,
    /// A StatefulSet's members do not wait for each other.
    pub is_parallel: bool,
    pub first_ordinal: u32,
    /// Labels that all its pods have. It is empty if none is known.
    pub labels: Labels,
}

/// A Deployment's or a StatefulSet's.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    replicas: Option<u32>,
    min_ready_seconds: u32,
    #[serde(deserialize_with = "bounded::text")]
    pod_management_policy: String,
    #[serde(deserialize_with = "bounded::or_default")]
    ordinals: Ordinals,
    #[serde(deserialize_with = "bounded::or_default")]
    selector: LabelSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    #[serde(deserialize_with = "bounded::map")]
    match_labels: Labels,
}

impl Slim for WorkloadSpec {
    type Inherits = k8s_openapi::api::apps::v1::Deployment;
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: ObjectMeta, spec: Spec, _: Unused) -> Self {
        Self {
            // A controller that is being deleted makes no more pods.
            replicas: Some(spec.replicas.unwrap_or(1) * u32::from(metadata.deletion_timestamp.is_none())),
            min_ready: Duration::from_secs(spec.min_ready_seconds.into()),
            is_parallel: spec.pod_management_policy == "Parallel",
            first_ordinal: spec.ordinals.start,
            labels: spec.selector.match_labels,
        }
    }
}
