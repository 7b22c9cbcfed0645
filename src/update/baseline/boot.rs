//! After a reboot a pod reads Ready until the kubelet reports on it. This tells such a status from a new one.

use super::Names;
use crate::api::{Pod, timestamp};
use std::time::{Duration, SystemTime};

/// Lets the clock be set forward just after the boot.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// A kubelet has reported on every pod by then. A start that still predates the boot comes of a clock that was stepped.
const TIME_TO_REPORT: Duration = Duration::from_secs(120);

/// Whether statuses from before the boot can still be about.
pub fn is_recent(kubelet_started: Option<SystemTime>, booted: SystemTime, now: SystemTime) -> bool {
    now < kubelet_started.unwrap_or(booted) + TIME_TO_REPORT
}

/// `booted` is known only on the node itself. It catches a container that restarted after the baseline was taken.
pub fn mark_stale(pods: &mut [Pod], earlier_instances: &Names, booted: Option<SystemTime>) {
    let predates_boot = |time: &str| {
        timestamp(time)
            .zip(booted)
            .is_some_and(|(time, booted)| time + CLOCK_SLACK < booted)
    };
    for pod in pods {
        let is_stale = instance(pod).is_some_and(|instance| earlier_instances.contains(&instance))
            || pod.starts().any(|(time, _)| predates_boot(time));
        pod.is_stale = is_stale;
    }
}

/// A short name for this very start of a pod's containers. It is stored, so it must never be computed otherwise.
pub fn instance(pod: &Pod) -> Option<String> {
    let starts: String = pod.starts().map(|(time, id)| format!("{time} {id}\n")).collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, starts.as_bytes());
    let short = digest.as_ref().first_chunk().filter(|_| !starts.is_empty())?;
    Some(format!("{:08x}", u32::from_be_bytes(*short)))
}
