//! Applications. A workload is the controller of a long-running pod that is neither a DaemonSet's nor static.

mod counts;
mod queries;
mod reader;
mod specs;

pub use counts::Counts;
pub use reader::{Members, WorkloadPods, WorkloadReader, namespace_of};

use crate::api::{Owner, Pod, TEMPLATE_HASH};

use std::collections::BTreeMap;

const APPS: &str = "apps/v1";

/// Controllers that have a ReplicaSet for each revision, with the label that holds the end of that ReplicaSet's name.
const ABOVE_REPLICA_SETS: [(&str, &str, &str); 2] = [
    (APPS, "deployment", TEMPLATE_HASH),
    ("argoproj.io/v1alpha1", "rollout", "rollouts-pod-template-hash"),
];

/// The workload that a pod belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    /// `deployment/NAMESPACE/NAME`, and so on.
    pub name: String,
    pub api_version: String,
    /// Pods of another revision come of a release of the application.
    pub revision: String,
}

impl Workload {
    /// It goes by the pod's owner, since a selector's labels can change.
    pub fn of(pod: &Pod) -> Option<Self> {
        let Owner::Controller(owner) = &pod.owner else {
            return None;
        };
        if pod.runs_to_completion {
            return None;
        }
        let workload = |api_version: &str, kind: &str, name: &str, revision: &str| Self {
            name: format!("{kind}/{}/{name}", pod.namespace),
            api_version: api_version.to_owned(),
            revision: revision.to_owned(),
        };
        for (api_version, kind, label) in ABOVE_REPLICA_SETS {
            if owner.kind == "ReplicaSet"
                && let Some((name, hash)) = owner.name.rsplit_once('-')
                && (pod.has_label(label, hash) || pod.surged.is_some())
            {
                return Some(workload(api_version, kind, name, hash));
            }
        }
        let hash = pod
            .labels
            .get("controller-revision-hash")
            .and_then(|hash| hash.rsplit('-').next());
        let revision = hash.unwrap_or_else(|| short_uid(&owner.uid));
        Some(workload(
            &owner.api_version,
            &owner.kind.to_ascii_lowercase(),
            &owner.name,
            revision,
        ))
    }
}

/// Those of the pods that are live and belong to a workload, by its name.
pub fn by_workload<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> BTreeMap<String, Vec<&'a Pod>> {
    let mut by_name = BTreeMap::<String, Vec<&Pod>>::new();
    for pod in pods.into_iter().filter(|pod| pod.is_live()) {
        if let Some(workload) = Workload::of(pod) {
            by_name.entry(workload.name).or_default().push(pod);
        }
    }
    by_name
}

/// The kind, the namespace and the controller's own name.
pub fn split_name(name: &str) -> Option<(&str, &str, &str)> {
    let (kind, rest) = name.split_once('/')?;
    let (namespace, name) = rest.split_once('/')?;
    Some((kind, namespace, name)).filter(|_| ![kind, namespace, name].contains(&""))
}

/// Enough to tell a few objects apart, in a record whose size is limited.
fn short_uid(uid: &str) -> &str {
    uid.get(..8).unwrap_or(uid)
}
