//! All that one reading of a drain knows.

use super::consent::Treatment;
use super::evictions::Eviction;
use super::surges::NoSurge;
use super::ties::Mobility;
use crate::api::{Disk, Node, Pod, Service, Surged};
use crate::fault::Fault;
use crate::fleet::can_stop_check::PeersSnapshot;
use crate::state::Suspect;
use crate::update::lifecycle::OwnNode;
use crate::update::workloads::{Counts, Members, WorkloadPods};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

pub struct Snapshot {
    pub own: OwnNode,
    /// It has not been Ready for so long that its pods cannot end.
    pub is_down: bool,
    pub is_only_node: bool,
    pub now: SystemTime,
    /// On the gate's own clock.
    pub elapsed: Duration,
    /// When the drain's first try began, by the API server's clock.
    pub began: SystemTime,

    pub leaving: Vec<LeavingPod>,
    pub staying: Vec<(Pod, Treatment)>,
    /// Of the workloads' pods on this node, by their uids.
    pub mobility: BTreeMap<String, Mobility>,

    /// For the same pods, how each could be surged.
    pub surges: BTreeMap<String, Result<Surged, NoSurge>>,
    /// How long the same surges have been waiting for their ReplicaSets to make a pod.
    pub no_pod_made_for: Duration,
    pub departures: Departures,

    /// The workloads that the drain follows.
    pub counts: BTreeMap<String, Counts>,
    /// Those, and any other that shares a Service with them. One that is at rest may not have been read for a while.
    pub workloads: WorkloadPods,
    /// How long each of their Ready pods had been so when it was read, by its uid.
    pub ready_for: BTreeMap<String, Duration>,
    /// The same for how long each has been failing.
    pub failing_for: BTreeMap<String, Duration>,
    /// Those that have had two Ready pods or more, each with the workloads of those.
    pub services: Vec<(Service, BTreeSet<String>)>,
    /// A replacement has come back in this drain, so the other nodes have passed a test.
    pub has_had_a_replacement: bool,

    /// The other nodes whose pods cannot be counted on, since they hold turns.
    pub stopping_nodes: BTreeSet<String>,

    /// The suspects' Nodes, and those on which replacements fail. One that is gone is not here.
    pub troubled_nodes: BTreeMap<String, Node>,

    /// Every workload has been read since nothing but that was left to wait for.
    pub is_last_look: bool,
    /// The volumes of the pods that are still there. `None` until they matter.
    pub disks_in_use: Option<Vec<Disk>>,
    /// Read only once the drain itself is over.
    pub peers: Option<Result<Rc<PeersSnapshot>, Fault>>,
    /// What the credential may not read, so that the drain takes the careful side.
    pub unread: Vec<&'static str>,
}

/// What has become of pods that have left, as far as the report has a note on it.
#[derive(Clone, Default)]
pub struct Departures {
    /// The single replicas that were evicted with no surge, and why.
    pub not_surged: BTreeMap<String, NoSurge>,
    /// The workloads whose replacements have preempted other pods, and on which node.
    pub preemptions: BTreeMap<String, String>,
    /// The pods that left although their eviction was refused, by their paths, with that refusal.
    pub left_otherwise: BTreeMap<String, Fault>,
}

pub struct LeavingPod {
    pub pod: Pod,
    pub eviction: Eviction,
    /// Its name, if the drain follows it.
    pub workload: Option<String>,
}

impl LeavingPod {
    pub fn needs_eviction(&self) -> bool {
        !self.pod.is_terminating && matches!(self.eviction, Eviction::Untried | Eviction::Refused(_))
    }
}

impl Snapshot {
    /// Those that the record has.
    pub fn suspects(&self) -> &[Suspect] {
        self.own.state.readable_record().map_or(&[], |record| &record.suspects)
    }

    pub fn members(&self, workload: &str) -> Option<&Members> {
        self.workloads.get(workload)?.as_deref().ok()
    }

    /// None, if it could not be read.
    pub fn pods_of(&self, workload: &str) -> &[Pod] {
        self.members(workload).map_or(&[], |members| &members.pods)
    }

    pub fn leaving_of(&self, workload: &str) -> impl Iterator<Item = &LeavingPod> {
        self.leaving
            .iter()
            .filter(move |it| it.workload.as_deref() == Some(workload))
    }

    /// The workload's pods on this node that are yet to be evicted.
    pub fn to_evict(&self, workload: &str) -> impl Iterator<Item = &Pod> {
        self.leaving_of(workload)
            .filter(|it| it.needs_eviction())
            .map(|it| &it.pod)
    }

    /// Whether this pod of the workload has been made since the drain's first try.
    pub fn is_new(&self, workload: &str, pod: &Pod) -> bool {
        self.counts
            .get(workload)
            .is_some_and(|counts| counts.is_new(pod, self.began))
    }

    pub fn mobility_of(&self, pod: &Pod) -> &Mobility {
        self.mobility.get(&pod.uid).unwrap_or(&Mobility::Free)
    }

    pub fn is_free(&self, pod: &Pod) -> bool {
        *self.mobility_of(pod) == Mobility::Free
    }

    pub fn is_tied(&self, pod: &Pod) -> bool {
        *self.mobility_of(pod) == Mobility::Tied
    }

    pub fn is_here(&self, pod: &Pod) -> bool {
        pod.node == self.own.node.name
    }

    pub fn ready_for(&self, pod: &Pod) -> Duration {
        self.ready_for.get(&pod.uid).copied().unwrap_or_default()
    }

    /// Whether it has come back to this node in spite of the cordon, and so will stop with it.
    pub fn has_returned(&self, pod: &Pod) -> bool {
        self.is_here(pod)
            && self
                .leaving
                .iter()
                .any(|it| it.eviction == Eviction::Returned && it.pod.uid == pod.uid)
    }

    /// Whether it will stop with this node, or with another that holds a turn.
    pub fn is_about_to_stop(&self, pod: &Pod) -> bool {
        self.has_returned(pod) || self.stopping_nodes.contains(&pod.node)
    }

    pub fn treated_as(&self, is_wanted: impl Fn(&Treatment) -> bool) -> bool {
        self.staying.iter().any(|(_, treatment)| is_wanted(treatment))
    }
}
