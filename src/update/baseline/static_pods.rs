//! The static pods that are Ready.

use super::recorded::{Comparison, Names, Present, Recorded, are_namespaced, counted};
use crate::api::{Owner, Pod};
use crate::engine::Assessment;
use serde::{Deserialize, Serialize};

/// Each is named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StaticPods(Names);

impl Recorded for StaticPods {
    fn take(&mut self, present: &Present<'_>) {
        self.0.extend(
            present
                .ready_pods()
                .filter(|pod| pod.owner == Owner::Kubelet)
                .map(Pod::path),
        );
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for path in &self.0 {
            let name = format!("pod/{path}");
            if let Some(pods) = comparison.require(&comparison.present.pods, &name, out) {
                comparison.require_ready(&name, pods.iter().find(|pod| pod.path() == *path), out);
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
        counted(self.0.len(), "static pod")
    }
}
