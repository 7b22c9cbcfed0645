//! The Ready pods of a critical priority class that nothing else in the baseline covers.

use super::recorded::{Comparison, Names, Present, Recorded, are_namespaced, counted};
use crate::api::{Owner, Pod};
use crate::engine::Assessment;
use crate::update::workloads::Workload;
use serde::{Deserialize, Serialize};

/// Each is named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CriticalPods(Names);

impl Recorded for CriticalPods {
    fn take(&mut self, present: &Present<'_>) {
        // A workload is compared by its count, since another of its replicas may be the Ready one afterwards.
        let is_counted = |pod: &Pod| !present.ignores_workloads && Workload::of(pod).is_some();
        let is_recorded = |pod: &&Pod| {
            pod.is_critical && !is_counted(pod) && !matches!(pod.owner, Owner::Kubelet | Owner::DaemonSet(_))
        };
        self.0.extend(present.ready_pods().filter(is_recorded).map(Pod::path));
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for path in &self.0 {
            let name = format!("pod/{path}");
            let Some(pods) = comparison.require(&comparison.present.pods, &name, out) else {
                continue;
            };
            // One that has left or is leaving is its controller's to replace, on any node.
            if let Some(pod) = pods.iter().find(|pod| pod.is_live() && pod.path() == *path) {
                comparison.require_ready(&name, Some(pod), out);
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
        counted(self.0.len(), "critical pod")
    }
}
