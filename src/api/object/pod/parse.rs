//! Makes a [`Pod`] of what the API server sends.

use super::{Controller, EmptyDir, Owner, Pod, Surged};
use crate::api::object::container::Container;
use crate::api::object::metadata::{
    ALLOW_DOWNTIME, DAEMON_SET_POD, DO_NOT_DISRUPT, MIRROR, SAFE_TO_EVICT, SAFE_VOLUMES, SURGED,
};
use crate::api::object::placement::{Affinity, Placement, Toleration};
use crate::api::object::volume::VolumeSource;
use crate::api::object::{Condition, Labels, READY, Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::time::SystemTime;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(deserialize_with = "bounded::text")]
    node_name: String,
    priority_class_name: String,
    restart_policy: String,
    #[serde(deserialize_with = "bounded::list")]
    containers: Vec<ContainerSpec>,
    #[serde(deserialize_with = "bounded::list")]
    init_containers: Vec<ContainerSpec>,
    #[serde(deserialize_with = "bounded::map")]
    node_selector: Labels,
    #[serde(deserialize_with = "bounded::or_default")]
    affinity: Affinity,
    #[serde(deserialize_with = "bounded::list")]
    tolerations: Vec<Toleration>,
    #[serde(deserialize_with = "bounded::list")]
    volumes: Vec<VolumeSource>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerSpec {
    #[serde(deserialize_with = "bounded::text")]
    name: String,
    readiness_probe: Option<Unused>,
    startup_probe: Option<Unused>,
    #[serde(deserialize_with = "bounded::list")]
    volume_mounts: Vec<Mount>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    #[serde(deserialize_with = "bounded::text")]
    name: String,
    #[serde(deserialize_with = "bounded::text")]
    mount_path: String,
}

impl Spec {
    fn empty_dir(&self, name: &str) -> EmptyDir {
        let containers = self.containers.iter().chain(&self.init_containers);
        let mounts = containers
            .flat_map(|it| &it.volume_mounts)
            .filter(|mount| mount.name == name);
        EmptyDir {
            name: name.to_owned(),
            paths: mounts.map(|mount| mount.mount_path.clone()).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(deserialize_with = "bounded::text")]
    phase: String,
    #[serde(deserialize_with = "bounded::text")]
    reason: String,
    #[serde(deserialize_with = "bounded::text")]
    nominated_node_name: String,
    #[serde(deserialize_with = "bounded::list")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "bounded::list")]
    init_container_statuses: Vec<Container>,
    #[serde(deserialize_with = "bounded::list")]
    container_statuses: Vec<Container>,
}

impl Slim for Pod {
    type Inherits = k8s_openapi::api::core::v1::Pod;
    type Spec = Spec;
    type Status = Status;

    fn new(metadata: ObjectMeta, spec: Spec, status: Status) -> Self {
        let owners = metadata.owner_references.unwrap_or_default();
        let annotations = metadata.annotations.unwrap_or_default();
        let deployment = owners.iter().find(|owner| owner.kind == "Deployment");
        let surged = annotations
            .get(SURGED)
            .zip(deployment)
            .map(|(hash, deployment)| Surged {
                hash: hash.clone(),
                deployment: deployment.name.clone(),
                deployment_uid: deployment.uid.clone(),
            });
        let controller = owners.into_iter().find(|owner| owner.controller == Some(true));
        let is_mirror = annotations.contains_key(MIRROR);
        let is_true = |key: &str| {
            annotations
                .get(key)
                .is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
        };
        let is_safe_volume = |name: &str| {
            annotations
                .get(SAFE_VOLUMES)
                .is_some_and(|list| list.split(',').any(|safe| safe.trim() == name))
        };
        let empty_dirs = spec
            .volumes
            .iter()
            .filter_map(VolumeSource::empty_dir_on_disk)
            .filter(|name| !is_safe_volume(name));
        let is_unschedulable =
            |condition: &&Condition| condition.is("PodScheduled") && condition.reason == "Unschedulable";
        // The kubelet deletes a pod with no grace period once it has ended its containers.
        let has_ended =
            metadata.deletion_grace_period_seconds == Some(0) || matches!(&*status.phase, "Succeeded" | "Failed");
        let is_held = has_ended && metadata.deletion_timestamp.is_some();
        let name = metadata.name.unwrap_or_default();
        let ephemeral_volumes = spec.volumes.iter().filter_map(VolumeSource::ephemeral_claim);
        Self {
            empty_dirs: empty_dirs.map(|name| spec.empty_dir(name)).collect(),
            ephemeral_volumes: ephemeral_volumes.map(str::to_owned).collect(),
            has_probe: spec
                .containers
                .iter()
                .any(|it| it.readiness_probe.is_some() || it.startup_probe.is_some()),
            container_names: spec.containers.into_iter().map(|container| container.name).collect(),
            runs_to_completion: matches!(&*spec.restart_policy, "Never" | "OnFailure"),
            placement: Placement {
                node_selector: spec.node_selector,
                affinity: spec.affinity,
                tolerations: spec.tolerations,
            },
            is_not_to_be_disrupted: is_true(DO_NOT_DISRUPT),
            belongs_to_its_node: is_true(DAEMON_SET_POD),
            nominated_node: status.nominated_node_name,
            is_safe_to_evict: is_true(SAFE_TO_EVICT),
            allows_downtime: is_true(ALLOW_DOWNTIME),
            unschedulable: status
                .conditions
                .iter()
                .find(is_unschedulable)
                .map(|condition| condition.message.clone()),
            held_by_finalizers: metadata.finalizers.filter(|_| is_held).unwrap_or_default(),
            has_inline_disk: spec.volumes.iter().any(VolumeSource::is_inline_disk),
            has_writable_volume: spec.volumes.iter().any(VolumeSource::is_shared_and_writable),
            claims: spec
                .volumes
                .into_iter()
                .filter_map(|volume| volume.claim(&name))
                .collect(),
            is_stale: false,
            node: spec.node_name,
            owner: match controller {
                _ if is_mirror => Owner::Kubelet,
                _ if let Some(surged) = &surged => Owner::Controller(Box::new(Controller {
                    api_version: "apps/v1".into(),
                    kind: "ReplicaSet".into(),
                    name: surged.replica_set(),
                    uid: surged.deployment_uid.clone(),
                })),
                Some(owner) if owner.kind == "Node" => Owner::Kubelet,
                Some(owner) if owner.kind == "DaemonSet" => Owner::DaemonSet(owner.name),
                Some(owner) => Owner::Controller(Box::new(Controller {
                    api_version: owner.api_version,
                    kind: owner.kind,
                    name: owner.name,
                    uid: owner.uid,
                })),
                None => Owner::Nobody,
            },
            surged: surged.map(Box::new),
            namespace: metadata.namespace.unwrap_or_default(),
            name,
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            is_critical: matches!(
                &*spec.priority_class_name,
                "system-node-critical" | "system-cluster-critical"
            ),
            is_terminating: metadata.deletion_timestamp.is_some(),
            created: metadata.creation_timestamp.map(|time| time.0.into()),
            grace_ends: metadata.deletion_timestamp.map(|time| time.0.into()),
            served: None,
            phase: status.phase,
            reason: status.reason,
            ready: status
                .conditions
                .into_iter()
                .find(|condition| condition.is(READY))
                .unwrap_or_default(),
            containers: status
                .init_container_statuses
                .into_iter()
                .chain(status.container_statuses)
                .collect(),
        }
    }

    fn served_at(self, served: Option<SystemTime>) -> Self {
        Self { served, ..self }
    }
}
