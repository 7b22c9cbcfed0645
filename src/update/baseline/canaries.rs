//! The canaries' DaemonSets, Ready or not.

use super::recorded::{Comparison, Names, Present, Recorded, are_namespaced};
use crate::api::Pod;
use crate::engine::Assessment;
use serde::{Deserialize, Serialize};

/// Each is named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CanarySets(pub Names);

impl Recorded for CanarySets {
    fn take(&mut self, present: &Present<'_>) {
        let canaries = present
            .all_pods()
            .iter()
            .filter(|pod| pod.is_canary() && !pod.is_terminating);
        self.0.extend(canaries.filter_map(Pod::daemon_set));
    }

    /// The canary is judged by itself, since that needs no record.
    fn compare(&self, _: &Comparison<'_>, _: &mut Assessment) {}

    fn is_valid(&self) -> bool {
        are_namespaced(self.0.iter())
    }
}
