//! A Pod on this node.

use super::{Condition, FromObject, Labels, ObjectOf, READY, or_default};
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// `namespace/name`.
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub is_critical: bool,
    /// Finished or terminating: it will never be Ready again.
    pub is_leaving: bool,
    pub phase: String,
    pub ready: Condition,
    /// The first container that waits or has failed.
    pub stuck: Option<Stuck>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stuck {
    #[serde(skip)]
    pub container: String,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    priority_class_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    phase: String,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Stuck>,
    terminated: Option<Stuck>,
}

impl FromObject for Pod {
    type Api = k8s_openapi::api::core::v1::Pod;
    type Spec = Spec;
    type Status = Status;

    fn from_object(object: ObjectOf<Self>) -> Self {
        let (metadata, status) = (object.metadata, object.status);
        let mut containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
        Self {
            name: format!("{}/{}", metadata.namespace, metadata.name),
            uid: metadata.uid,
            labels: metadata.labels,
            is_critical: matches!(
                &*object.spec.priority_class_name,
                "system-node-critical" | "system-cluster-critical"
            ),
            is_leaving: metadata.deletion_timestamp.is_some() || matches!(&*status.phase, "Succeeded" | "Failed"),
            phase: status.phase,
            ready: status.conditions.into_iter().find(|condition| condition.is(READY)).unwrap_or_default(),
            stuck: containers.find_map(|Container { name, state }| {
                let stuck = state.waiting.or(state.terminated.filter(|ended| ended.reason != "Completed"))?;
                Some(Stuck { container: name, ..stuck })
            }),
        }
    }
}
