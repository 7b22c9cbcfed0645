//! Ties the Node's status to the kubelet that runs on this machine.

use crate::api::{Node, timestamp};
use crate::host::Kubelet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Lets a clock be nudged between the kubelet's write and our read.
const CLOCK_SLACK: Duration = Duration::from_secs(10);

impl Kubelet {
    /// Whether this kubelet wrote the Node's status, judged by Ready's heartbeat.
    pub fn has_reported(&self, node: &Node, now: SystemTime) -> bool {
        let seconds = |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs());
        let compare = || {
            let heartbeat = timestamp(&node.ready()?.last_heartbeat_time)?;
            // A heartbeat from the future was written before the clock was set back: it dates nothing.
            Some(seconds(heartbeat)? >= seconds(self.process.as_ref()?.started)? && heartbeat <= now + CLOCK_SLACK)
        };
        compare().unwrap_or(false)
    }
}
