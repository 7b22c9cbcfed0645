//! After a reboot a pod reads Ready until the kubelet reports on it. This tells such a status from a new one.

use crate::api::{Node, Pod, timestamp};
use crate::state::{Baseline, instance};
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
pub fn mark_stale(pods: &mut [Pod], node: &Node, baseline: &Baseline, booted: Option<SystemTime>) {
    if node.boot_id == baseline.boot_id {
        return;
    }
    let predates_boot = |time: &str| {
        timestamp(time)
            .zip(booted)
            .is_some_and(|(time, booted)| time + CLOCK_SLACK < booted)
    };
    for pod in pods {
        let is_stale = instance(pod).is_some_and(|instance| baseline.instances.contains(&instance))
            || pod.starts().any(|(time, _)| predates_boot(time));
        pod.is_stale = is_stale;
    }
}
