//! Tells the canary pods that this run has to replace from their replacements.

use crate::api::Pod;
use crate::fault::Fault;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Canaries {
    /// The DaemonSet of each canary pod, by uid, that was there when the node first read healthy.
    old: Option<BTreeMap<String, String>>,
    deleted: BTreeSet<String>,
    /// The denials of a deletion, one from each reading.
    denials: Vec<Fault>,
}

impl Canaries {
    pub fn node_is_healthy(&mut self, pods: &[Pod]) {
        let canaries = pods.iter().filter(|pod| pod.is_canary());
        self.old.get_or_insert_with(|| {
            canaries
                .filter_map(|pod| Some((pod.uid.clone(), pod.daemon_set()?)))
                .collect()
        });
    }

    pub fn has_begun(&self) -> bool {
        self.old.is_some()
    }

    pub fn daemon_sets(&self) -> impl Iterator<Item = &String> {
        self.old.iter().flat_map(BTreeMap::values)
    }

    pub fn is_old(&self, pod: &Pod) -> bool {
        self.old.as_ref().is_none_or(|old| old.contains_key(&pod.uid))
    }

    pub fn is_due(&self, pod: &Pod) -> bool {
        self.has_begun()
            && self.is_old(pod)
            && !pod.is_terminating
            && self.denial().is_none()
            && !self.deleted.contains(&pod.uid)
    }

    /// One denial may be that of a starting API server.
    pub fn denial(&self) -> Option<&Fault> {
        self.denials.get(1)
    }

    pub fn note_denial(&mut self, fault: Fault) {
        self.denials.push(fault);
    }

    pub fn note_deleted(&mut self, pod: &Pod) {
        self.deleted.insert(pod.uid.clone());
    }
}
