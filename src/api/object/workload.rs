//! What a controller wants of its pods.

use super::{Labels, Metadata, Slim, Unused, api_structs};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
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
    /// Empty if only its `scale` was read.
    pub uid: String,
    /// Its strategy lets a new pod start while the old one still runs.
    pub allows_surge: bool,
}

api_structs!(
    /// A Deployment's or a StatefulSet's.
    pub struct Spec {
        replicas: Option<u32>,
        min_ready_seconds: u32,
        pod_management_policy: String,
        ordinals: Ordinals,
        selector: LabelSelector,
        strategy: Strategy,
    }

    /// The API server fills in `rollingUpdate` and its `maxSurge`, unless the strategy is `Recreate`.
    struct Strategy {
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        max_surge: Option<IntOrString>,
    }

    struct Ordinals {
        start: u32,
    }

    struct LabelSelector {
        match_labels: Labels,
    }
);

impl Slim for WorkloadSpec {
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: Metadata, spec: Spec, _: Unused) -> Self {
        Self {
            // A controller that is being deleted makes no more pods.
            replicas: Some(spec.replicas.unwrap_or(1) * u32::from(metadata.deletion_timestamp.is_none())),
            min_ready: Duration::from_secs(spec.min_ready_seconds.into()),
            is_parallel: spec.pod_management_policy == "Parallel",
            first_ordinal: spec.ordinals.start,
            labels: spec.selector.match_labels,
            uid: metadata.uid,
            allows_surge: match spec.strategy.rolling_update.max_surge {
                None => false,
                Some(IntOrString::Int(count)) => count > 0,
                Some(IntOrString::String(percent)) => percent != "0%",
            },
        }
    }
}
