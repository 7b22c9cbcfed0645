//! A PodDisruptionBudget.

use super::{Metadata, Slim, api_structs};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

#[derive(Clone, Debug)]
pub struct DisruptionBudget {
    /// With one more healthy pod, it would allow an eviction, and its owner means it to.
    pub is_met_by_one_more_pod: bool,
}

api_structs!(
    pub struct Spec {
        min_available: Option<IntOrString>,
    }

    pub struct Status {
        current_healthy: u32,
        desired_healthy: u32,
    }
);

impl Slim for DisruptionBudget {
    type Spec = Spec;
    type Status = Status;

    fn new(_: Metadata, spec: Spec, status: Status) -> Self {
        // The server stops counting a pod that has left its ReplicaSet, so it would not hold to a budget that means never.
        let allows_any = spec
            .min_available
            .is_some_and(|least| least != IntOrString::String("100%".into()));
        Self {
            is_met_by_one_more_pod: allows_any && status.current_healthy >= status.desired_healthy,
        }
    }
}
