//! A kubelet's or a leader's Lease.

use super::{Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::time::{Duration, SystemTime};

/// The kubelet's default, for a Lease that is absent or does not say.
const DEFAULT_DURATION: Duration = Duration::from_secs(40);

#[derive(Clone, Debug)]
pub struct Lease {
    pub name: String,
    /// `None` if the Lease is absent, or its holder gave it up.
    pub renew_time: Option<String>,
    pub duration: Duration,
    /// When the API server took the last renewal, by its own clock.
    pub written: Option<SystemTime>,
    /// When the API server sent it, by the same clock.
    pub served: Option<SystemTime>,
}

impl Lease {
    pub fn absent(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            renew_time: None,
            duration: DEFAULT_DURATION,
            written: None,
            served: None,
        }
    }

    /// How far the holder's clock was from the API server's at the last renewal, and whether it was behind.
    pub fn clock_error(&self) -> Option<(Duration, bool)> {
        let stamped = super::timestamp(self.renew_time.as_ref()?)?;
        Some(
            self.written?
                .duration_since(stamped)
                .map_or_else(|ahead| (ahead.duration(), false), |behind| (behind, true)),
        )
    }

    /// How long ago it was renewed, if that can be told. Both times count whole seconds, so it can be off by one.
    pub fn age(&self) -> Option<Duration> {
        self.renew_time.as_ref()?;
        self.served?.duration_since(self.written?).ok()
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
        let renewals = metadata.managed_fields.into_iter().flatten();
        Self {
            written: renewals.filter_map(|entry| Some(entry.time?.0.into())).max(),
            served: None,
            name: metadata.name.unwrap_or_default(),
            renew_time: Some(spec.renew_time).filter(|time| !is_released && !time.is_empty()),
            duration: seconds.map_or(DEFAULT_DURATION, |seconds| Duration::from_secs(seconds.into())),
        }
    }

    fn served_at(self, served: Option<SystemTime>) -> Self {
        Self { served, ..self }
    }
}
