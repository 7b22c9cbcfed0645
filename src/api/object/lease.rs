//! A kubelet's or a leader's Lease.

use super::{Metadata, Slim, Unused, api_structs};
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

api_structs!(
    pub struct Spec {
        holder_identity: Option<String>,
        renew_time: String,
        lease_duration_seconds: Option<u32>,
    }
);

impl Slim for Lease {
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: Metadata, spec: Spec, _: Unused) -> Self {
        // A leader that shuts down writes a new renewTime with an empty holder.
        let is_released = spec.holder_identity.as_deref() == Some("");
        let seconds = spec.lease_duration_seconds.filter(|seconds| *seconds > 0);
        Self {
            written: metadata.time_of_renewal(),
            served: metadata.served,
            name: metadata.name,
            renew_time: Some(spec.renew_time).filter(|time| !is_released && !time.is_empty()),
            duration: seconds.map_or(DEFAULT_DURATION, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}
