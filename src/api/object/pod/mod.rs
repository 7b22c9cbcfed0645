//! What the checks know of a Pod.

mod parse;

use super::container::{Cause, Container};
use super::placement::Placement;
use super::{Condition, Labels};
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

    /// Whether none of its containers has been started yet, not even an init container.
    pub fn has_never_run(&self) -> bool {
        !self.has_restarted()
            && self
                .containers
                .iter()
                .all(|it| it.state.waiting.is_some() && it.last_state.terminated.is_none())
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
        endings.filter_map(|ending| ending.lasted()).max()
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
            let failed = state.terminated.as_deref().filter(|ended| ended.reason != "Completed");
            Some((&**name, state.waiting.as_deref().or(failed)?))
        })
    }

    /// How this container's run before the present one ended.
    pub fn last_ending(&self, container: &str) -> Option<&Cause> {
        let container = self.containers.iter().find(|it| it.name == container)?;
        container.last_state.terminated.as_deref()
    }

    /// When each container that runs was started, and under which id. A restart changes it.
    pub fn starts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.containers
            .iter()
            .filter_map(|container| Some((&*container.state.running.as_ref()?.started_at, &*container.id)))
    }
}
