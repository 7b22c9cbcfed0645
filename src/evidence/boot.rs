//! After a reboot a pod reads Ready until the kubelet reports on it. This tells such a status from a new one.

use crate::object::{Node, Pod, timestamp};
use crate::record::{Baseline, instance};
use std::time::{Duration, SystemTime};

/// Lets the clock be set forward just after the boot.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// `booted` is known only on the node itself. It catches a container that restarted after the baseline was taken.
pub fn mark_stale(pods: &mut [Pod], node: &Node, baseline: &Baseline, booted: Option<SystemTime>) {
    if node.boot_id == baseline.boot_id {
        return;
    }
    let predates_boot =
        |time: &str| timestamp(time).zip(booted).is_some_and(|(time, booted)| time + CLOCK_SLACK < booted);
    for pod in pods {
        let is_stale = instance(pod).is_some_and(|instance| baseline.instances.contains(&instance))
            || pod.starts().any(|(time, _)| predates_boot(time));
        pod.is_stale = is_stale;
    }
}
