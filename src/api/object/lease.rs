//! A kubelet's or a leader's Lease.

use super::{Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::time::Duration;

/// The kubelet's default, for a Lease that is absent or does not say.
const DEFAULT_DURATION: Duration = Duration::from_secs(40);

#[derive(Clone, Debug)]
pub struct Lease {
    pub name: String,
    /// `None` if the Lease is absent, or its holder gave it up.
    pub renew_time: Option<String>,
    pub duration: Duration,
}

impl Lease {
    pub fn absent(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            renew_time: None,
            duration: DEFAULT_DURATION,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    holder_identity: Option<String>,
    #[serde(deserialize_with = "bounded::text")]
    renew_time: String,
    lease_duration_seconds: Option<u32>,
}

impl Slim for Lease {
    type Inherits = k8s_openapi::api::coordination::v1::Lease;
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: ObjectMeta, spec: Spec, _: Unused) -> Self {
        // A leader that shuts down writes a new renewTime with an empty holder.
        let is_released = spec.holder_identity.as_deref() == Some("");
        let seconds = spec.lease_duration_seconds.filter(|seconds| *seconds > 0);
        Self {
            name: metadata.name.unwrap_or_default(),
            renew_time: Some(spec.renew_time).filter(|time| !is_released && !time.is_empty()),
            duration: seconds.map_or(DEFAULT_DURATION, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}
