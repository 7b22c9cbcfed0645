//! Plain facts about the cluster and this host at one moment.

mod node;
mod pod;
mod pulse;

pub use node::{Node, NodeName, Taint, is_dns_name};
pub use pod::Pod;
pub use pulse::{Lease, Liveness, Pulse, Pulses};

use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub const READY: &str = "Ready";

/// The Leases, in kube-system, that `--leaders` looks at.
pub const LEADERS: [&str; 2] = ["kube-scheduler", "kube-controller-manager"];

pub type Labels = BTreeMap<String, String>;

/// Why something could not be seen. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: String,
    pub next_step: Option<String>,
}

impl Fault {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), next_step: None }
    }

    pub fn next_step(self, step: impl Into<String>) -> Self {
        Self { next_step: Some(step.into()), ..self }
    }
}

/// Seen (`Ok(Some)`), known to be absent (`Ok(None)`), or failed.
pub type Reading<T> = Result<Option<T>, Fault>;

pub struct Snapshot {
    pub now: SystemTime,
    pub name: Option<NodeName>,
    pub node: Reading<Node>,
    pub nodes: Result<Vec<Node>, Fault>,
    pub node_leases: Result<Pulses, Fault>,
    pub leader_leases: Result<Pulses, Fault>,
    pub pods: Result<Vec<Pod>, Fault>,
    /// The names of the API server's failing checks.
    pub readyz: Result<Vec<String>, Fault>,
    pub boot_id: Result<String, Fault>,
    pub kubelet: Reading<Kubelet>,
    /// False in a container, which shares the host's boot ID but cannot see its sockets.
    pub has_nodes_address: bool,
    /// The uid that the Node had when `deregister` first saw it.
    pub first_uid: Option<String>,
    /// How the latest attempt to delete the Node went.
    pub deletion: Reading<()>,
}

impl Snapshot {
    /// Every reading starts out failed, so one that is never taken cannot pass.
    pub fn blind(now: SystemTime, fault: &Fault) -> Self {
        Self {
            now,
            name: None,
            node: Err(fault.clone()),
            nodes: Err(fault.clone()),
            node_leases: Err(fault.clone()),
            leader_leases: Err(fault.clone()),
            pods: Err(fault.clone()),
            readyz: Err(fault.clone()),
            boot_id: Err(fault.clone()),
            kubelet: Err(fault.clone()),
            has_nodes_address: false,
            first_uid: None,
            deletion: Ok(None),
        }
    }

    pub fn unread(now: SystemTime) -> Self {
        Self::blind(now, &Fault::new("it was not read"))
    }

    pub fn seen_node(&self) -> Option<&Node> {
        self.node.as_ref().ok()?.as_ref()
    }

    /// This node's entry in the list of Nodes.
    pub fn listed_node(&self) -> Option<&Node> {
        let name = &self.name.as_ref()?.name;
        self.nodes.as_ref().ok()?.iter().find(|node| node.name == *name)
    }

    /// The other voters, if this node is one.
    ///
    /// Nodes stand for etcd's members: those with the etcd role or, where none has it, the control plane.
    pub fn fellow_voters(&self) -> Option<Vec<&Node>> {
        let this = self.listed_node()?;
        let nodes = self.nodes.as_ref().ok()?;
        let others = || nodes.iter().filter(|node| node.name != this.name && node.why_no_member().is_none());
        let by_etcd_role = this.is_etcd || others().any(|node| node.is_etcd);
        let is_voter = |node: &Node| if by_etcd_role { node.is_etcd } else { node.is_control_plane };
        is_voter(this).then(|| others().filter(|node| is_voter(node)).collect())
    }

    pub fn seen_kubelet(&self) -> Option<&Kubelet> {
        self.kubelet.as_ref().ok()?.as_ref()
    }

    pub fn is_this_machine(&self, node: &Node) -> bool {
        self.boot_id.as_ref().is_ok_and(|boot_id| !boot_id.is_empty() && *boot_id == node.boot_id)
    }

    /// Whether this host can tell if the Node's kubelet runs.
    pub fn is_on_the_node(&self) -> bool {
        self.has_nodes_address
            && self.seen_node().is_some_and(|node| self.is_this_machine(node) && node.kubelet_port != 0)
    }

    /// Whether the kubelet that runs here wrote the Node's status, judged by Ready's heartbeat.
    pub fn kubelet_has_reported(&self) -> bool {
        let seconds = |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs());
        let compare = || {
            let started = self.seen_kubelet()?.process.as_ref()?.started;
            let heartbeat = timestamp(&self.seen_node()?.ready()?.last_heartbeat_time)?;
            // A heartbeat from the future was written before the clock was set back: it dates nothing.
            Some(seconds(heartbeat)? >= seconds(started)? && heartbeat <= self.now + CLOCK_SLACK)
        };
        compare().unwrap_or(false)
    }
}

/// Lets a clock be nudged between the kubelet's write and our read.
const CLOCK_SLACK: Duration = Duration::from_secs(10);

/// Whatever listens on the Node's kubelet port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubelet {
    /// The listening socket's inode, which is new with every kubelet.
    pub socket: u64,
    /// `None` where the socket's owner is hidden from us, as it is without root.
    pub process: Option<Process>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub started: SystemTime,
    pub is_stopped: bool,
}

/// A condition of a Node or a Pod.
///
/// Timestamps stay text: k8s-openapi's types refuse some that the API server accepts.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a condition")]
pub struct Condition {
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub status: String,
    #[serde(deserialize_with = "or_default")]
    pub reason: String,
    #[serde(deserialize_with = "or_default")]
    pub message: String,
    #[serde(deserialize_with = "or_default")]
    pub last_heartbeat_time: String,
    #[serde(deserialize_with = "or_default")]
    pub last_transition_time: String,
}

impl Condition {
    pub fn is(&self, kind: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
    }

    pub fn age(&self, now: SystemTime) -> Option<Duration> {
        now.duration_since(timestamp(&self.last_transition_time)?).ok()
    }
}

/// The metadata of an object or a list.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "metadata")]
pub struct Metadata {
    pub name: String,
    namespace: String,
    uid: String,
    pub resource_version: String,
    #[serde(deserialize_with = "or_default")]
    labels: Labels,
    deletion_timestamp: Option<String>,
    #[serde(rename = "continue")]
    pub next_page: String,
}

pub fn timestamp(text: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(text).ok()
}

/// Go writes an empty list or time as `null`.
pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The JSON shape that every Kubernetes object and list shares.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a Kubernetes object")]
#[serde(bound = "Spec: Default + Deserialize<'de>, Status: Default + Deserialize<'de>")]
pub struct Object<Spec, Status> {
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
    #[serde(deserialize_with = "or_default")]
    pub items: Vec<Self>,
}

/// A fact that is read from one kind of API object. Only the fields that a check needs are kept.
pub trait FromObject: Sized {
    type Api: kube::Resource<DynamicType = ()> + k8s_openapi::Resource;
    type Spec: Default + serde::de::DeserializeOwned;
    type Status: Default + serde::de::DeserializeOwned;

    fn from_object(object: ObjectOf<Self>) -> Self;
}

pub type ObjectOf<T> = Object<<T as FromObject>::Spec, <T as FromObject>::Status>;
