//! A Pod on this node.

use super::{Condition, Labels, Slim, kept};
use crate::options::READY;
use kube::api::ObjectMeta;
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub owner: Owner,
    pub is_critical: bool,
    pub is_terminating: bool,
    pub phase: String,
    /// Why the kubelet ended or refused the pod as a whole.
    pub reason: String,
    pub ready: Condition,
    /// Init containers first.
    pub containers: Vec<Container>,
}

/// What would replace the pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Nobody,
    /// By its name.
    DaemonSet(String),
    /// Any other controller, by its uid.
    Controller(String),
}

impl Pod {
    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// `namespace/name` of its DaemonSet.
    pub fn daemon_set(&self) -> Option<String> {
        if let Owner::DaemonSet(name) = &self.owner { Some(format!("{}/{name}", self.namespace)) } else { None }
    }

    pub fn is_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    /// Neither finished nor terminating, so it is Ready or may become so.
    pub fn is_live(&self) -> bool {
        !self.is_finished() && !self.is_terminating
    }

    pub fn is_ready(&self) -> bool {
        self.is_live() && self.ready.is_true()
    }

    /// The first container that waits or has failed, and why.
    pub fn stuck(&self) -> Option<(&str, &Cause)> {
        self.containers.iter().find_map(|Container { name, state, .. }| {
            let failed = state.terminated.as_ref().filter(|ended| ended.reason != "Completed");
            Some((&**name, state.waiting.as_ref().or(failed)?))
        })
    }

    /// When each container that runs was started, and under which id. A restart changes it.
    pub fn starts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.containers
            .iter()
            .filter_map(|container| Some((&*container.state.running.as_ref()?.started_at, &*container.id)))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[serde(deserialize_with = "kept::text")]
    name: String,
    #[serde(rename = "containerID", deserialize_with = "kept::text")]
    id: String,
    pub restart_count: i64,
    state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Cause>,
    running: Option<Running>,
    terminated: Option<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Running {
    #[serde(deserialize_with = "kept::text")]
    started_at: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    #[serde(deserialize_with = "kept::text")]
    pub reason: String,
    #[serde(deserialize_with = "kept::text")]
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    priority_class_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(deserialize_with = "kept::text")]
    phase: String,
    #[serde(deserialize_with = "kept::text")]
    reason: String,
    #[serde(deserialize_with = "kept::list")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "kept::list")]
    init_container_statuses: Vec<Container>,
    #[serde(deserialize_with = "kept::list")]
    container_statuses: Vec<Container>,
}

impl Slim for Pod {
    type Inherits = k8s_openapi::api::core::v1::Pod;
    type Spec = Spec;
    type Status = Status;

    fn new(metadata: ObjectMeta, spec: Spec, status: Status) -> Self {
        let controller = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller == Some(true));
        Self {
            owner: match controller {
                Some(owner) if owner.kind == "DaemonSet" => Owner::DaemonSet(owner.name),
                Some(owner) => Owner::Controller(owner.uid),
                None => Owner::Nobody,
            },
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            is_critical: matches!(&*spec.priority_class_name, "system-node-critical" | "system-cluster-critical"),
            is_terminating: metadata.deletion_timestamp.is_some(),
            phase: status.phase,
            reason: status.reason,
            ready: status.conditions.into_iter().find(|condition| condition.is(READY)).unwrap_or_default(),
            containers: status.init_container_statuses.into_iter().chain(status.container_statuses).collect(),
        }
    }
}
