//! Clusters, and what happens to them, as data. The simulation plays all of it, and `tests/e2e` a sample.

use serde::Deserialize;
use std::collections::BTreeMap;

/// Nodes are counted from 1.
pub type NodeNumber = usize;

pub type Seconds = u64;

pub fn node_name(node: NodeNumber) -> String {
    format!("node-{node}")
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Scenario {
    pub name: String,
    /// It also runs against the real API server, scheduler and controllers.
    #[serde(default)]
    pub also_real: bool,
    pub cluster: Cluster,
    pub steps: Vec<Step>,
}

/// Those in the folder `scenarios`.
pub fn all_scenarios() -> impl Iterator<Item = Scenario> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulation/scenarios")).unwrap();
    folder.map(|file| file.unwrap().path()).flat_map(|path| {
        let parsed = serde_saphyr::from_str::<Vec<Scenario>>(&std::fs::read_to_string(&path).unwrap());
        parsed.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    })
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cluster {
    pub nodes: usize,
    /// The first so many nodes are etcd members.
    pub voters: usize,
    /// These take no pods but DaemonSets'.
    pub tainted: Vec<NodeNumber>,
    /// How many pods a node has room for, besides DaemonSets'.
    pub room: Option<usize>,
    /// Kubelets have only the role that release 0.3.0 shipped.
    pub old_role: bool,
    /// The server is too old for admission policies, so the canary's token has no right.
    pub no_policies: bool,
    pub workloads: Vec<Workload>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Deployment,
    StatefulSet,
    ParallelStatefulSet,
    /// Argo's, which has ReplicaSets as a Deployment does.
    Rollout,
    DaemonSet,
    Job,
    /// One of Longhorn's, whose pods are never restarted and never finish.
    ShareManager,
    /// Pods with no controller.
    Unmanaged,
}

impl Kind {
    pub fn is_stateful_set(self) -> bool {
        matches!(self, Self::StatefulSet | Self::ParallelStatefulSet)
    }

    /// Whether its pods serve, and are replaced on any node.
    pub fn is_application(self) -> bool {
        self.is_stateful_set() || matches!(self, Self::Deployment | Self::Rollout)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Volume {
    /// Each replica has a claim on the disk of the node that it starts on.
    Local,
    /// All replicas share one `ReadWriteOnce` claim, which any node can attach.
    Shared,
    Ephemeral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Budget {
    MinAvailable(usize),
    MaxUnavailable(usize),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct EmptyDir {
    pub path: String,
    pub has_data: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Workload {
    pub name: String,
    pub namespace: String,
    pub kind: Kind,
    /// Where each replica starts. A DaemonSet is on every node.
    pub placed: Vec<NodeNumber>,
    /// The replicas that crash wherever they run, counted from 0.
    pub broken: Vec<usize>,
    /// The nodes that its node selector matches, if it has one.
    pub pool: Vec<NodeNumber>,
    /// Over host names, with `DoNotSchedule` and a skew of 1.
    pub spread: bool,
    pub anti_affinity: bool,
    /// Where there is no room, it makes some.
    pub preempts: bool,
    pub volume: Option<Volume>,
    pub empty_dirs: Vec<EmptyDir>,
    pub critical: bool,
    pub has_probe: bool,
    pub starts_in: Seconds,
    /// After it is told to. Its grace period is 30 s, or this if that is more.
    pub ends_in: Seconds,
    pub min_ready: Seconds,
    /// How long a Job still has to work.
    pub works_for: Seconds,
    /// Its image cannot be pulled.
    pub lacks_image: bool,
    /// It is Ready only while that workload has a Ready pod.
    pub needs: Option<String>,
    pub budget: Option<Budget>,
    /// The replicas that a Service selects, counted from 0.
    pub served: Vec<usize>,
    /// That Service is behind a fail-closed webhook on Nodes.
    pub guards_nodes: bool,
    pub service_selects_hash: bool,
    /// Its strategy is `Recreate`.
    pub recreates: bool,
    /// A quota allows no more pods than it has replicas.
    pub has_full_quota: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            name: "web".into(),
            namespace: "shop".into(),
            kind: Kind::Deployment,
            placed: Vec::new(),
            broken: Vec::new(),
            pool: Vec::new(),
            spread: false,
            anti_affinity: false,
            preempts: false,
            volume: None,
            empty_dirs: Vec::new(),
            critical: false,
            has_probe: true,
            starts_in: 2,
            ends_in: 1,
            min_ready: 0,
            works_for: 0,
            lacks_image: false,
            needs: None,
            budget: None,
            served: Vec::new(),
            guards_nodes: false,
            service_selects_hash: false,
            recreates: false,
            has_full_quota: false,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
        }
    }
}

/// What a bad update does to a node.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    NotReady,
    LosesGpu,
    StartsNoPods,
    /// As with a CNI plugin that is gone, it neither starts a pod nor ends one.
    EndsNoPods,
    PullsNoImages,
    /// These workloads' containers, or those of every application, end after running for so long.
    Crashes {
        #[serde(default)]
        only: Vec<String>,
        #[serde(default)]
        after: Seconds,
    },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Update {
    pub flaw: Option<Flaw>,
    /// How long after the kubelet's start the flaw shows.
    pub late_by: Seconds,
    pub reboots: bool,
}

/// Something that happens to the cluster.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub enum Act {
    Cordon(NodeNumber),
    Uncordon(NodeNumber),
    /// A `pre-stop` has written its turn, and has yet to list the others.
    AskForTurn(NodeNumber),
    /// The node has this flaw from now on.
    Break(NodeNumber, Flaw),
    Mend(NodeNumber),
    StopKubelet(NodeNumber),
    StartKubelet(NodeNumber),
    Reboot(NodeNumber),
    /// A third party's condition becomes True.
    SetCondition(NodeNumber, String),
    Add(Box<Workload>),
    Scale(String, usize),
    Delete(String),
    /// A new revision, whose pods work.
    Release(String),
    ReleaseBroken(String),
    RemoveImage(String),
    /// The workload's pods on this node crash from now on.
    Crash(String, NodeNumber),
    DeletePods(String, NodeNumber),
    /// The next so many requests whose method and path have this text get this status. 0 is a cut connection.
    Refuse {
        request: String,
        status: u16,
        times: usize,
    },
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Run {
    pub node: NodeNumber,
    pub command: String,
    pub exits: u8,
    pub says: Vec<String>,
    pub never_says: Vec<String>,
    pub within: Option<Seconds>,
    pub not_before: Seconds,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub enum Step {
    Run(Run),
    /// The same, while the next steps go on. It is judged at `finish`.
    Start(Run),
    Finish,
    /// Kills the command that was started first.
    Kill,
    Sleep(Seconds),
    Act(Act),
    /// What is on the Node, of "record", "turn", "halt" and "cordon".
    Marks(NodeNumber, String),
    /// The workloads of the pods that have been evicted, in order.
    Evicted(Vec<String>),
    /// How many of the workload's pods were Ready when the fewest were.
    FewestReady(String, usize),
    /// The nodes of the workload's pods that are neither finished nor terminating, in order. 0 stands for none.
    PodsOn(String, Vec<NodeNumber>),
}
