//! The DaemonSets that have a Ready pod on the node.

use super::recorded::{Comparison, Names, Present, Recorded, are_namespaced, best_pod, counted};
use crate::api::Pod;
use crate::engine::{Assessment, Check, Finding, State};
use serde::{Deserialize, Serialize};

/// Each is named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DaemonSets(Names);

impl DaemonSets {
    pub fn contains(&self, set: &str) -> bool {
        self.0.contains(set)
    }
}

impl Recorded for DaemonSets {
    fn take(&mut self, present: &Present<'_>) {
        self.0.extend(present.ready_pods().filter_map(Pod::daemon_set));
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let owners: Vec<Option<String>> = comparison.present.all_pods().iter().map(Pod::daemon_set).collect();
        for set in self.0.difference(comparison.canaries) {
            let name = format!("daemonset/{set}");
            let Some(pods) = comparison.require(&comparison.present.pods, &name, out) else {
                continue;
            };
            let own = pods
                .iter()
                .zip(&owners)
                .filter(|(_, owner)| owner.as_ref() == Some(set));
            match best_pod(own.map(|(pod, _)| pod)) {
                None if set.contains("/svclb-") => {
                    let detail = "it has no pod here, but k3s makes and removes these as Services come and go";
                    out.add(Finding::new(Check::Loss, &name, State::Note, detail));
                }
                pod => comparison.require_ready(&name, pod, out),
            }
        }
    }

    fn is_pods_or_probes(&self) -> bool {
        true
    }

    fn is_valid(&self) -> bool {
        are_namespaced(self.0.iter())
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.len(), "DaemonSet")
    }
}
