//! Tells the canary pods that this run has to replace from their replacements.

use crate::api::Pod;
use crate::fault::Fault;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct Canaries {
    /// The DaemonSet of each canary pod, by uid, that was there when the node first read healthy.
    pub(super) old: Option<BTreeMap<String, String>>,
    /// The uids of those that have been deleted.
    pub(super) deleted: BTreeSet<String>,
    /// Why this credential may not delete them, if it may not.
    pub denial: Option<Fault>,
}

impl Canaries {
    pub fn daemon_sets(&self) -> impl Iterator<Item = &String> {
        self.old.iter().flat_map(BTreeMap::values)
    }

    pub fn is_old(&self, pod: &Pod) -> bool {
        self.old.as_ref().is_none_or(|old| old.contains_key(&pod.uid))
    }
}
