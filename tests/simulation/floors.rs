//! The model's own view of a drain: whether an eviction broke a floor, and whether a refusal had a cause.

use super::process::ProcessId;
use super::scenario::{Budget, Flaw, Kind, NodeNumber, Volume};
use super::world::{Container, Cordon, Pod, SECOND, Time, World};
use crate::api::{HALTED, RECORD};

/// The gate may act on a count that is 5 s old, and its eviction may be slow to arrive.
const UNSEEN: u64 = 8 * SECOND;

impl World {
    /// How many pods have to stay Ready, when so many were before the drain.
    fn floor(&self, workload: usize, ready_before: usize) -> usize {
        let wanted = self.workloads[workload].replicas;
        match self.workloads[workload].spec.kind {
            kind if !kind.is_application() || wanted < 2 || self.nodes.len() == 1 => 0,
            kind if kind.is_stateful_set() && wanted > 2 => wanted / 2 + 1,
            kind if kind.is_stateful_set() => 1,
            _ => (ready_before.min(wanted) / 2).max(1),
        }
    }

    fn can_run_elsewhere(&self, pod: &Pod) -> bool {
        let is_usable = |node: NodeNumber| self.is_open(node) && self.could_ever_run(pod, node);
        (1..=self.nodes.len()).any(|node| Some(node) != pod.node && is_usable(node))
    }

    /// Whether a single replica has one in its namespace that waits, and that a drain which began then did not choose to evict.
    pub fn has_unforeseen_wait_beside(&self, pod: &Pod, began: Time) -> bool {
        let is_single = |pod: &Pod| self.workloads[pod.workload].replicas == 1;
        let waits = |other: &Pod| other.is_refused && self.spec(other).namespace == self.spec(pod).namespace;
        let is_unforeseen = |other: &Pod| other.created < began || self.can_run_elsewhere(other);
        is_single(pod)
            && self
                .pods
                .iter()
                .any(|other| is_single(other) && waits(other) && is_unforeseen(other))
    }

    fn lacks_consent(&self, pod: &Pod) -> bool {
        let spec = self.spec(pod);
        let is_scratch = |path: &str| {
            ["/tmp", "/run", "/var/run", "/var/cache"]
                .iter()
                .any(|it| path.starts_with(it))
        };
        spec.kind == Kind::Unmanaged
            || spec.volume == Some(Volume::Ephemeral)
            || spec.empty_dirs.iter().any(|dir| dir.has_data && !is_scratch(&dir.path))
    }

    fn is_at_work(&self, pod: &Pod) -> bool {
        let spec = self.spec(pod);
        // On a node that starts no pods, a Job never gets as far as its image, and looks as if it were starting.
        let is_started = pod
            .node
            .is_none_or(|node| !matches!(self.node(node).flaw, Some((Flaw::StartsNoPods | Flaw::EndsNoPods, _))));
        let is_stuck = (spec.lacks_image && is_started) || pod.last_run.is_some();
        (spec.kind == Kind::Job && !is_stuck) || spec.annotations.contains_key("karpenter.sh/do-not-disrupt")
    }

    /// It has not run in two minutes, on a node that is known to be bad. So it has no work to lose, and holds up the fix.
    fn is_idle_job(&self, pod: &Pod) -> bool {
        let marks = &self.node(pod.node.unwrap()).annotations;
        let is_parked = marks.get(RECORD).is_some_and(|it| it.to_lowercase().contains("parked"));
        let has_never_run = pod.container != Container::Running && pod.last_run.is_none();
        (is_parked || marks.contains_key(HALTED))
            && self.spec(pod).kind == Kind::Job
            && has_never_run
            && self.now >= pod.created + 119 * SECOND
    }

    pub fn note_eviction(&mut self, evictor: ProcessId, index: usize) {
        let (pod, now) = (self.pods[index].clone(), self.now);
        let (name, ready) = (self.pod_name(&pod), self.serving(pod.workload));
        let is_tied = !self.can_run_elsewhere(&pod);
        let is_whole = |workload: &usize| {
            is_tied
                && self
                    .pods_of(*workload)
                    .all(|pod| pod.node != self.pods[index].node || pod.deleted.is_some())
                && self.serving(*workload) > 0
        };
        let whole = Vec::from_iter((0..self.workloads.len()).filter(is_whole));
        let process = &mut self.ledger.processes[evictor];
        process.whole_before_a_wait.extend(whole);
        let has_consent = ["--accept-loss", "--evict-", "--delete-", "--ignore-workloads"]
            .iter()
            .any(|flag| process.command_line.contains(flag));
        let is_in_peace = process.troubles == 0;
        let moved = &mut self.ledger.nodes[process.node - 1].moved;
        if moved.iter().all(|(workload, ..)| *workload != pod.workload) {
            moved.push((pod.workload, now, ready));
        }
        let (.., ready_before) = *moved.iter().find(|(workload, ..)| *workload == pod.workload).unwrap();
        self.ledger.evictions.push((pod.workload, now));

        let seemed_ready = |twin: &&Pod| twin.is_ready || (twin.was_ever_ready && now < twin.ready_changed + UNSEEN);
        let twins = self
            .pods_of(pod.workload)
            .filter(|twin| twin.id != pod.id && twin.is_live());
        let staying = twins.filter(seemed_ready);
        let (spec, floor) = (self.spec(&pod), self.floor(pod.workload, ready_before));
        let is_served = |pod: &Pod| spec.served.contains(&pod.replica);
        let is_last_of_its_service = is_served(&pod)
            && spec.served.len() >= 2
            && !staying.clone().any(is_served)
            && self
                .pods_of(pod.workload)
                .any(|twin| is_served(twin) && twin.deleted.is_some())
            && self.pods_of(pod.workload).all(|twin| !twin.is_refused)
            && spec.broken.is_empty()
            && !is_tied;
        let is_unseen_change = self.workloads[pod.workload].changed + UNSEEN > now;
        let how = match staying.count() {
            _ if has_consent || spec.annotations.contains_key("node-gate/allow-downtime") => return,
            _ if self.lacks_consent(&pod) || (self.is_at_work(&pod) && !self.is_idle_job(&pod)) => {
                "without consent".into()
            }
            _ if !pod.is_ready || is_unseen_change || pod.ready_changed + UNSEEN > now => return,
            left if left < floor => format!("and left {left} Ready, below the floor of {floor}"),
            // On a node that is down, a drain keeps the workloads' floors and waits for no replacement.
            _ if pod.node.is_some_and(|node| self.node(node).ready != "True") => return,
            0 if self.could_surge(&pod) && !is_tied && self.workloads[pod.workload].replicas > 0 && is_in_peace => {
                "before its replacement was Ready".into()
            }
            _ if is_last_of_its_service && self.nodes.len() > 1 => "though it was the last of its Service".into(),
            _ => return,
        };
        self.breach(2, format!("#{evictor} evicted {name} {how}"));
    }

    /// Why no drain of this node could end now without harm, however long it waited for pods that are starting.
    pub fn cause_to_refuse(&self, node: NodeNumber) -> Option<&'static str> {
        let mut others = self.nodes.iter().filter(|other| other.number != node);
        if others.any(|other| other.cordon == Some(Cordon::ByAdmin)) {
            return Some("an admin's cordon spends the budget");
        }
        let leaving = self
            .pods
            .iter()
            .filter(|pod| pod.node == Some(node) && pod.is_live() && self.has_to_leave(pod));
        let held = leaving.filter_map(|pod| self.what_holds(pod)).next();
        held.or_else(|| {
            let mut moved = self.ledger.nodes[node - 1].moved.iter();
            let is_broken = |workload: usize| self.workloads[workload].broken_revision.is_some();
            moved
                .any(|(workload, ..)| is_broken(*workload))
                .then_some("a release is broken")
        })
    }

    /// Why a node that is sound could still not be handed back: an application that its drain took down is not back.
    pub fn cause_to_halt(&self, node: NodeNumber) -> Option<&'static str> {
        let mut moved = self.ledger.nodes[node - 1].moved.iter();
        let is_down = |workload: usize| self.serving(workload) == 0 && self.pods_of(workload).any(|pod| pod.is_refused);
        moved
            .any(|(workload, ..)| is_down(*workload))
            .then_some("an application finds no room")
    }

    pub fn has_a_broken_replica(&self, node: NodeNumber) -> bool {
        let mut here = self.pods.iter().filter(|pod| pod.node == Some(node) && pod.is_live());
        here.any(|pod| self.spec(pod).broken.contains(&pod.replica))
    }

    pub fn has_pods_that_never_start(&self) -> bool {
        self.pods.iter().any(|pod| pod.is_refused)
    }

    fn what_holds(&self, pod: &Pod) -> Option<&'static str> {
        let workload = &self.workloads[pod.workload];
        let (spec, twins) = (&workload.spec, self.pods_of(pod.workload).filter(|twin| twin.is_live()));
        let moved = &self.ledger.nodes[pod.node? - 1].moved;
        let ready_before = moved
            .iter()
            .find(|(moved, ..)| *moved == pod.workload)
            .map(|(.., ready)| *ready);
        let is_down = |twin: &Pod| {
            spec.broken.contains(&twin.replica) || (!twin.is_ready && (twin.is_refused || twin.last_run.is_some()))
        };
        let ready = twins.clone().filter(|twin| twin.is_ready && !is_down(twin)).count();
        let floor = self.floor(pod.workload, ready_before.unwrap_or(0).max(ready));
        let cannot_move_alone = |twin: &&Pod| !self.can_run_elsewhere(twin) || spec.volume == Some(Volume::Shared);
        let here = twins.clone().filter(|twin| twin.node == pod.node && twin.is_ready);
        let away_at_once = here.filter(cannot_move_alone).count().max(1);
        let has_a_member_down = spec.kind.is_stateful_set() && twins.clone().any(is_down);
        let allowed = match spec.budget {
            None => usize::MAX,
            Some(Budget::MinAvailable(count)) => ready.saturating_sub(count),
            Some(Budget::MaxUnavailable(count)) => (ready + count).saturating_sub(workload.replicas),
        };
        Some(match () {
            () if self.lacks_consent(pod) => "a pod needs consent",
            () if self.is_at_work(pod) => "a pod is at work",
            () if self.budget_holds(pod) || allowed < away_at_once => "a disruption budget holds a pod",
            () if pod.is_ready && floor > 0 && ready < floor + away_at_once => "a floor would break",
            () if pod.is_ready && has_a_member_down => "a StatefulSet has a member down",
            () if workload.broken_revision.is_some() => "a release is broken",
            () => return None,
        })
    }

    /// Whether a `pre-stop` that began now would have to wait for anything but its own evictions.
    pub fn has_cause_to_wait(&self, node: NodeNumber) -> bool {
        let is_unsettled = |workload: usize| {
            let is_steady = |pod: &Pod| pod.serves() && self.now > pod.ready_changed + 130 * SECOND;
            let pods = self
                .pods_of(workload)
                .filter(|pod| pod.container != Container::Completed);
            pods.clone().count() < self.workloads[workload].replicas || !pods.clone().all(is_steady)
        };
        let is_busy =
            |other: &&super::world::Node| other.cordon.is_some() || other.annotations.contains_key("node-gate/record");
        let mut leaving = self
            .pods
            .iter()
            .filter(|pod| pod.node == Some(node) && self.has_to_leave(pod));
        self.cause_to_refuse(node).is_some()
            || self.nodes.iter().any(|other| is_busy(&other))
            || leaving.any(|pod| is_unsettled(pod.workload))
    }
}
