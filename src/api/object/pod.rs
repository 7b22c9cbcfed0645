//! A Pod.

use super::container::{Cause, Container};
use super::metadata::{ALLOW_DOWNTIME, DAEMON_SET_POD, DO_NOT_DISRUPT, MIRROR, SAFE_TO_EVICT, SAFE_VOLUMES, SURGED};
use super::placement::{Affinity, Placement, Toleration};
use super::volume::VolumeSource;
use super::{Condition, Labels, Slim, Unused, bounded};
use crate::api::READY;
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::time::{Duration, SystemTime};

/// The label by which a Deployment's ReplicaSets tell their pods apart.
pub const TEMPLATE_HASH: &str = "pod-template-hash";

/// A kubelet has ended a pod, and said so, this long after its grace period.
const TIME_TO_KILL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// Empty until it is scheduled.
    pub node: String,
    pub labels: Labels,
    /// For a pod that is surged, it is still the ReplicaSet.
    pub owner: Owner,
    pub surged: Option<Box<Surged>>,
    pub is_critical: bool,
    pub is_terminating: bool,
    /// When it was made, when its grace period ends, and when it was listed, all by the API server's clock.
    pub created: Option<SystemTime>,
    pub grace_ends: Option<SystemTime>,
    pub served: Option<SystemTime>,
    pub phase: String,
    /// Why the kubelet ended or refused the pod as a whole.
    pub reason: String,
    pub ready: Condition,
    /// Init containers first.
    pub containers: Vec<Container>,
    /// From its spec, without the init containers.
    pub container_names: Vec<String>,
    /// Without a probe, a pod is Ready as soon as its containers run.
    pub has_probe: bool,
    /// Its `restartPolicy` is not `Always`.
    pub runs_to_completion: bool,
    pub placement: Placement,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// It names an attachable volume itself, with no claim.
    pub has_inline_disk: bool,
    /// It can write to a claim or a network volume.
    pub has_writable_volume: bool,
    /// The autoscaler's annotation says that an eviction loses nothing.
    pub is_safe_to_evict: bool,
    /// Its `emptyDir` volumes on disk, but for those that the autoscaler's annotation gives up.
    pub empty_dirs: Vec<EmptyDir>,
    /// The names of its generic ephemeral volumes.
    pub ephemeral_volumes: Vec<String>,
    /// Karpenter's annotation says that it is at work.
    pub is_not_to_be_disrupted: bool,
    /// The autoscaler's annotation says that it belongs to its node, as a DaemonSet's pod does.
    pub belongs_to_its_node: bool,
    /// It may be evicted even if that takes its workload down.
    pub allows_downtime: bool,
    /// Why the scheduler has found no node for it, if it has tried.
    pub unschedulable: Option<String>,
    /// The node on which the scheduler is making room for it. Otherwise it is empty.
    pub nominated_node: String,
    /// What keeps it in the API although it was deleted and its containers have ended.
    pub held_by_finalizers: Vec<String>,
    /// Its status was written before the node's reboot, so it says nothing. Only `post-start` can tell.
    pub is_stale: bool,
}

/// What a pod keeps while it is out of its ReplicaSet, so that its replacement can start first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Surged {
    pub hash: String,
    pub deployment: String,
    pub deployment_uid: String,
}

impl Surged {
    pub fn replica_set(&self) -> String {
        format!("{}-{}", self.deployment, self.hash)
    }
}

#[derive(Clone, Debug)]
pub struct EmptyDir {
    pub name: String,
    /// Where its containers mount it.
    pub paths: Vec<String>,
}

/// What would replace the pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Nobody,
    /// A static pod, of which this is the mirror.
    Kubelet,
    /// By its name.
    DaemonSet(String),
    Controller(Box<Controller>),
}

/// Any controller but a DaemonSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Pod {
    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// `namespace/name` of its DaemonSet.
    pub fn daemon_set(&self) -> Option<String> {
        if let Owner::DaemonSet(name) = &self.owner {
            Some(format!("{}/{name}", self.namespace))
        } else {
            None
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    /// Neither finished nor terminating, so it is Ready or may become so.
    pub fn is_live(&self) -> bool {
        !self.is_finished() && !self.is_terminating
    }

    pub fn is_ready(&self) -> bool {
        self.is_live() && self.ready.is_true() && !self.is_stale
    }

    /// Whether its grace period is long over, so that its kubelet or runtime must have failed to end it.
    pub fn is_stuck_terminating(&self) -> bool {
        let times = self.grace_ends.zip(self.served);
        times.is_some_and(|(ends, now)| now.duration_since(ends).is_ok_and(|late| late > TIME_TO_KILL))
    }

    pub fn has_restarted(&self) -> bool {
        self.containers.iter().any(|container| container.restart_count > 0)
    }

    /// The longest that a container which has restarted ran before it did, if that is known.
    pub fn last_run(&self) -> Option<Duration> {
        let endings = self
            .containers
            .iter()
            .filter_map(|it| it.last_state.terminated.as_ref());
        endings.filter_map(|ending| ending.lasted).max()
    }

    /// Why a container cannot run, unless it is only being set up.
    pub fn error(&self) -> Option<&Cause> {
        let is_starting = |cause: &&Cause| ["ContainerCreating", "PodInitializing"].contains(&&*cause.reason);
        self.stuck().map(|(_, cause)| cause).filter(|cause| !is_starting(cause))
    }

    pub fn lacks_image(&self) -> bool {
        self.error().is_some_and(|cause| cause.reason.contains("Image"))
    }

    pub fn is_canary(&self) -> bool {
        matches!(self.owner, Owner::DaemonSet(_)) && self.has_label("node-gate/canary", "true")
    }

    pub fn is_dns(&self) -> bool {
        self.has_label("k8s-app", "kube-dns")
            || self.has_label("k8s-app", "coredns")
            || self.has_label("dns.operator.openshift.io/daemonset-dns", "default")
    }

    pub fn has_label(&self, key: &str, value: &str) -> bool {
        self.labels.get(key).is_some_and(|found| found == value)
    }

    /// The first container that waits or has failed, and why.
    pub fn stuck(&self) -> Option<(&str, &Cause)> {
        self.containers.iter().find_map(|Container { name, state, .. }| {
            let failed = state.terminated.as_ref().filter(|ended| ended.reason != "Completed");
            Some((&**name, state.waiting.as_ref().or(failed)?))
        })
    }

    /// How this container's run before the present one ended.
    pub fn last_ending(&self, container: &str) -> Option<&Cause> {
        let container = self.containers.iter().find(|it| it.name == container)?;
        container.last_state.terminated.as_ref()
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
