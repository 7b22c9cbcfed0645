//! What the record holds of one workload.

use super::{APPS, Workload, short_uid};
use crate::api::Pod;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

/// A container that crashes soon after its start reads Ready in between, if it has no readiness probe.
pub const STEADY_AFTER: Duration = Duration::from_secs(10);

/// One that cannot start at all has shown that by then.
const STARTED_AFTER: Duration = Duration::from_secs(2);

/// Keeps the record small, however many pods of a workload are Pending.
const BROKEN_LIMIT: usize = 32;

/// Whether a pod that has been Ready for this long works, and is not just about to crash.
pub fn is_working(pod: &Pod, ready_for: Duration) -> bool {
    let needed = match (pod.has_restarted(), pod.has_probe) {
        (true, _) => STEADY_AFTER,
        (false, false) => STARTED_AFTER,
        (false, true) => Duration::ZERO,
    };
    pod.is_ready() && ready_for >= needed
}

/// How long a pod has been Ready, going by its status alone.
pub fn ready_for(pod: &Pod, now: SystemTime) -> Duration {
    if pod.ready.last_transition_time.is_empty() {
        STEADY_AFTER
    } else {
        pod.ready.age(now).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Its Ready pods on this node.
    pub here: u32,
    /// Its Ready pods in the whole cluster, from before the first eviction. Only a drain counts them, and one that
    /// passes keeps the count only if it `waits`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<u32>,
    /// The drain did not await `total`, since the rest may come back only on this node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits: bool,
    /// Of the pods that were Ready.
    pub revisions: BTreeSet<String>,
    /// The pods that did not work before either, by the start of their uids.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    broken: BTreeSet<String>,
    /// Its controller's, where that is not `apps/v1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    api_version: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Counts {
    pub fn api_version(&self) -> &str {
        self.api_version.as_deref().unwrap_or(APPS)
    }

    /// Adds the workload's pods on this node. No count is ever lowered.
    pub fn add_here(&mut self, pods: &[&Pod], now: SystemTime) {
        let is_first = self.here == 0 && self.total.is_none();
        self.here = self.here.max(self.count_working(pods, &|_| is_first, now));
    }

    /// Adds its pods in the whole cluster.
    pub fn add_total(&mut self, pods: &[&Pod], node: &str, now: SystemTime) {
        let is_first = self.total.is_none();
        self.total = self
            .total
            .max(Some(self.count_working(pods, &|pod| is_first && pod.node != node, now)));
    }

    /// A pod that is broken at a later count may be the update's doing, so only the first count that covers it excuses it.
    fn count_working(&mut self, pods: &[&Pod], may_excuse: &dyn Fn(&Pod) -> bool, now: SystemTime) -> u32 {
        let mut count = 0;
        for pod in pods.iter().filter(|pod| pod.is_live()) {
            let Some(workload) = Workload::of(pod) else { continue };
            self.api_version = Some(workload.api_version).filter(|version| version != APPS);
            if is_working(pod, ready_for(pod, now).max(STARTED_AFTER)) {
                count += 1;
                self.revisions.insert(workload.revision);
                self.broken.remove(short_uid(&pod.uid));
            } else if may_excuse(pod) && self.broken.len() < BROKEN_LIMIT {
                self.broken.insert(short_uid(&pod.uid).to_owned());
            }
        }
        count
    }

    pub fn was_broken(&self, pod: &Pod) -> bool {
        self.broken.contains(short_uid(&pod.uid))
    }

    /// Whether the pod is as those that worked were, so that its failure says something of its node.
    pub fn should_work(&self, pod: &Pod) -> bool {
        pod.is_live()
            && !self.was_broken(pod)
            && Workload::of(pod).is_some_and(|it| self.revisions.contains(&it.revision))
    }

    /// How many Ready pods have to come back. `replicas` is what the controller wants now, if that is known.
    pub fn wanted(&self, replicas: Option<u32>) -> u32 {
        self.total.unwrap_or(0).min(replicas.unwrap_or(u32::MAX))
    }
}
