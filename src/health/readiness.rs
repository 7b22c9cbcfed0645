//! When a pod that reads Ready is believed. A container that crashes soon after each start reads Ready in between.

use crate::api::Pod;
use std::time::{Duration, SystemTime};

/// The least time after a restart, and the time before a pod may serve alone.
pub const STEADY_AFTER: Duration = Duration::from_secs(10);

/// A pod that has been on its node for this long without being Ready is not merely starting.
pub const LONGEST_START: Duration = Duration::from_secs(120);

/// The most time after a restart.
const LONGEST_PROBATION: Duration = Duration::from_secs(120);

/// With no probe, a container that cannot start at all has shown that by then.
const STARTED_AFTER: Duration = Duration::from_secs(2);

/// Whether a pod that has been Ready for this long works, and is not just about to crash.
pub fn is_back(pod: &Pod, ready_for: Duration, min_ready: Duration) -> bool {
    let needed = match (pod.has_restarted(), pod.has_probe) {
        (true, _) => (pod.last_run().unwrap_or_default() * 2).clamp(STEADY_AFTER, LONGEST_PROBATION),
        (false, false) => STARTED_AFTER,
        (false, true) => Duration::ZERO,
    };
    pod.is_ready() && ready_for >= needed.max(min_ready)
}

/// Whether a pod counts as one that worked, going by one look. A restart after a long run, as at a reboot, is soon forgotten.
pub fn seems_to_work(pod: &Pod, now: SystemTime) -> bool {
    let ready_for = ready_for(pod, now).max(STARTED_AFTER);
    match pod.last_run() {
        Some(last_run) if last_run > LONGEST_PROBATION => pod.is_ready() && ready_for >= STEADY_AFTER,
        _ => is_back(pod, ready_for, Duration::ZERO),
    }
}

/// How long a pod has been Ready, going by its status alone.
pub fn ready_for(pod: &Pod, now: SystemTime) -> Duration {
    if pod.ready.last_transition_time.is_empty() {
        STEADY_AFTER
    } else {
        pod.ready.age(now).unwrap_or_default()
    }
}
