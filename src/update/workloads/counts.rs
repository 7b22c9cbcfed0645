//! What the record holds of one workload.

use super::{APPS, Workload, short_uid};
use crate::api::Pod;
use crate::health::readiness::seems_to_work;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::time::SystemTime;

/// Keeps the record small, however many pods of a workload are Pending.
const MOST_PODS_NAMED: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Its Ready pods on this node.
    pub here: u32,
    /// Its Ready pods in the whole cluster, from before the first eviction. It is set for as long as a drain follows the
    /// workload, and afterwards only if it `waits`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<u32>,
    /// Some of its pods may come back only with this node, so `post-start` has to see to them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: bool,
    /// How many working pods the drain has to move, if that is not `here`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moving: Option<u32>,
    /// How many of those no other node can take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tied: u32,
    /// How many pods here did not work before the drain. As many replacements may fail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub broken_here: u32,
    /// Of the pods that were Ready here.
    pub revisions: BTreeSet<String>,
    /// The pods that did not work before either, by the start of their uids.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    broken: BTreeSet<String>,
    /// The pods that are not taken for replacements though they are young enough, in the same form.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    bystanders: BTreeSet<String>,
    /// Its controller's, where that is not `apps/v1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    api_version: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn name_in(names: &mut BTreeSet<String>, pod: &Pod) {
    if names.len() < MOST_PODS_NAMED {
        names.insert(short_uid(&pod.uid).to_owned());
    }
}

impl Counts {
    pub fn api_version(&self) -> &str {
        self.api_version.as_deref().unwrap_or(APPS)
    }

    /// Adds the workload's pods on this node. No count is ever lowered.
    pub fn add_here(&mut self, pods: &[&Pod], now: SystemTime) {
        // A pod that is broken at a later count may be the update's doing, so only the first count excuses it.
        let (is_first, mut working) = (self.here == 0 && self.total.is_none(), 0);
        for pod in pods.iter().filter(|pod| pod.is_live()) {
            let Some(workload) = Workload::of(pod) else { continue };
            self.api_version = Some(workload.api_version).filter(|version| version != APPS);
            if seems_to_work(pod, now) {
                working += 1;
                self.revisions.insert(workload.revision);
                if self.broken.remove(short_uid(&pod.uid)) && self.total.is_some() {
                    self.broken_here = self.broken_here.saturating_sub(1);
                    self.moving = Some(self.moving() + 1);
                }
            } else if is_first {
                name_in(&mut self.broken, pod);
            }
        }
        let moving = self.moving().max(working);
        self.here = self.here.max(working);
        if self.total.is_some() {
            self.set_moving(moving);
        }
    }

    /// A drain begins to follow it, unless an earlier try already does. `pods` are all its live pods.
    pub fn begin_drain(&mut self, pods: &[Pod], node: &str, began: SystemTime, now: SystemTime) {
        let (working, broken): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| seems_to_work(pod, now));
        if self.total.is_none() {
            let count_here = |pods: &[&Pod]| pods.iter().filter(|pod| pod.node == node).count() as u32;
            self.set_moving(count_here(&working));
            self.broken_here = count_here(&broken);
            broken.iter().for_each(|pod| name_in(&mut self.broken, pod));
            // Times count whole seconds.
            for pod in working.iter().filter(|pod| pod.created >= Some(began)) {
                name_in(&mut self.bystanders, pod);
            }
        }
        self.total = self.total.max(Some(working.len() as u32));
    }

    /// These replacements are back, and what becomes of them says no more about the update.
    pub fn finish_moves(&mut self, replacements: &[Pod]) {
        self.set_moving(self.moving().saturating_sub(replacements.len() as u32));
        replacements.iter().for_each(|pod| name_in(&mut self.bystanders, pod));
    }

    /// No later drain follows it, unless it has pods here again.
    pub fn end_drain(&mut self) {
        (self.total, self.moving, self.tied, self.broken_here) = (None, None, 0, 0);
        self.bystanders.clear();
    }

    pub fn moving(&self) -> u32 {
        self.moving.unwrap_or(self.here)
    }

    fn set_moving(&mut self, count: u32) {
        self.moving = Some(count).filter(|count| *count != self.here);
    }

    pub fn was_broken(&self, pod: &Pod) -> bool {
        self.broken.contains(short_uid(&pod.uid))
    }

    /// Whether the pod has been made since the drain's first try, which was at `began`.
    pub fn is_new(&self, pod: &Pod, began: SystemTime) -> bool {
        pod.created >= Some(began) && !self.was_broken(pod) && !self.bystanders.contains(short_uid(&pod.uid))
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
