//! Makes a [`Pod`] of what the API server sends.

use super::{Controller, EmptyDir, Owner, Pod, Surged};
use crate::api::object::container::Container;
use crate::api::object::metadata::{
    ALLOW_DOWNTIME, DAEMON_SET_POD, DO_NOT_DISRUPT, MIRROR, SAFE_TO_EVICT, SAFE_VOLUMES, SURGED,
};
use crate::api::object::placement::{Affinity, Placement, Toleration};
use crate::api::object::volume::VolumeSource;
use crate::api::object::{Condition, Labels, Metadata, READY, Slim, Unused, api_structs, timestamp};

api_structs!(
    pub struct Spec {
        node_name: String,
        priority_class_name: String,
        restart_policy: String,
        containers: Vec<ContainerSpec>,
        init_containers: Vec<ContainerSpec>,
        node_selector: Labels,
        affinity: Affinity,
        tolerations: Vec<Toleration>,
        volumes: Vec<VolumeSource>,
    }

    struct ContainerSpec {
        name: String,
        readiness_probe: Option<Unused>,
        startup_probe: Option<Unused>,
        volume_mounts: Vec<Mount>,
    }

    struct Mount {
        name: String,
        mount_path: String,
    }
);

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

api_structs!(
    pub struct Status {
        phase: String,
        reason: String,
        nominated_node_name: String,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<Container>,
        container_statuses: Vec<Container>,
    }
);

impl Slim for Pod {
    type Spec = Spec;
    type Status = Status;

    fn new(metadata: Metadata, spec: Spec, status: Status) -> Self {
        let (owners, annotations) = (metadata.owner_references, metadata.annotations.0);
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
            held_by_finalizers: if is_held { metadata.finalizers } else { Vec::new() },
            has_inline_disk: spec.volumes.iter().any(VolumeSource::is_inline_disk),
            has_writable_volume: spec.volumes.iter().any(VolumeSource::is_shared_and_writable),
            claims: Vec::from_iter(spec.volumes.iter().filter_map(|it| it.claim(&metadata.name))),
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
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            labels: metadata.labels,
            is_critical: matches!(
                &*spec.priority_class_name,
                "system-node-critical" | "system-cluster-critical"
            ),
            is_terminating: metadata.deletion_timestamp.is_some(),
            created: timestamp(&metadata.creation_timestamp),
            grace_ends: metadata.deletion_timestamp.as_deref().and_then(timestamp),
            served: metadata.served,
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
}
