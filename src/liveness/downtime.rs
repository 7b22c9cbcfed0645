//! Tells a node that is down from one whose Ready only dips.

use crate::api::Node;
use std::time::{Duration, SystemTime};

/// A kubelet or a runtime that restarts is back well within this.
pub const DOWN_AFTER: Duration = Duration::from_secs(30);

/// Follows this node's own Ready over the readings of one run.
#[derive(Clone, Debug, Default)]
pub struct Downtime {
    /// The first of the present run of readings that were not Ready, on the gate's own clock.
    not_ready_since: Option<Duration>,
}

impl Downtime {
    /// Takes in a reading, and returns whether the node is down. `elapsed` is the time on the gate's own clock.
    pub fn is_down(&mut self, node: &Node, now: SystemTime, elapsed: Duration) -> bool {
        if node.is_ready() {
            self.not_ready_since = None;
            return false;
        }
        // A node that has never been Ready has nothing to come back to.
        let Some(ready) = node.ready().filter(|_| node.has_reported()) else {
            return true;
        };
        let watched = elapsed.saturating_sub(*self.not_ready_since.get_or_insert(elapsed));
        watched >= DOWN_AFTER || ready.age(now).is_some_and(|age| age >= DOWN_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{healthy, now};
    use crate::text;

    /// Whether it is down after these readings of (second, status). The status last changed this many seconds ago.
    fn is_down_after(changed_ago: u64, readings: &[(u64, &str)]) -> bool {
        let (mut downtime, mut node, mut is_down) = (Downtime::default(), healthy("n"), false);
        node.conditions[0].last_transition_time = text::time(now() - Duration::from_secs(changed_ago));
        for (second, status) in readings {
            node.conditions[0].status = (*status).into();
            is_down = downtime.is_down(&node, now(), Duration::from_secs(*second));
        }
        is_down
    }

    #[test]
    fn a_node_is_down_after_30_seconds_by_its_status_or_by_our_own_readings() {
        assert!(!is_down_after(29, &[(0, "False")]));
        assert!(is_down_after(30, &[(0, "Unknown")]));
        assert!(!is_down_after(0, &[(5, "False"), (34, "Unknown")]));
        assert!(is_down_after(0, &[(5, "False"), (35, "Unknown")]));
        assert!(!is_down_after(0, &[(5, "False"), (20, "True"), (40, "False")]));
        assert!(!is_down_after(900, &[(0, "True")]));
    }
}
