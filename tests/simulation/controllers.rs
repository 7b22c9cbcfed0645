//! The controllers of ReplicaSets, StatefulSets, DaemonSets, Jobs and disruption budgets.

use super::scenario::{Budget, Kind, NodeNumber};
use super::world::{Container, Pod, SECOND, World};

enum Action {
    /// A pod with this number, which only a DaemonSet puts on a node itself.
    Make(usize, Option<NodeNumber>),
    /// A pod with this number, of an earlier revision whose ReplicaSet still wants it.
    MakeOutdated(usize, u32),
    /// By the pod's id.
    Delete(u32),
}

impl World {
    pub fn run_controllers(&mut self) {
        self.follow_labels();
        for workload in 0..self.workloads.len() {
            let Some(action) = self.next_action(workload) else {
                self.workloads[workload].unsettled_since = None;
                continue;
            };
            let since = *self.workloads[workload].unsettled_since.get_or_insert(self.now);
            if !self.is_due(since + self.lag) {
                continue;
            }
            match action {
                Action::Make(replica, node) => self.make_pod(workload, replica, node),
                Action::MakeOutdated(replica, revision) => {
                    self.make_pod(workload, replica, None);
                    self.pods.last_mut().unwrap().revision = revision;
                }
                Action::Delete(id) => {
                    let index = self.pods.iter().position(|pod| pod.id == id).unwrap();
                    self.delete_pod(index, "deleted by its controller");
                }
            }
        }
    }

    fn next_action(&mut self, workload: usize) -> Option<Action> {
        // A controller looks again when a pod has been Ready for long enough.
        let min_ready = self.workloads[workload].spec.min_ready * SECOND;
        let serving = self.pods_of(workload).filter(|pod| pod.serves());
        let available_at = serving.map(|pod| pod.ready_changed + min_ready);
        if let Some(time) = available_at.filter(|time| *time > self.now).min() {
            self.is_due(time);
        }
        match self.workloads[workload].spec.kind {
            Kind::Deployment | Kind::Rollout | Kind::ShareManager | Kind::Job => self.keep_replicas(workload),
            Kind::StatefulSet | Kind::ParallelStatefulSet => self.keep_members(workload),
            Kind::DaemonSet if self.workloads[workload].is_deleted => self
                .pods_of(workload)
                .find(|pod| pod.is_live())
                .map(|pod| Action::Delete(pod.id)),
            Kind::DaemonSet => (1..=self.nodes.len())
                .find(|node| self.pods_of(workload).all(|pod| pod.node != Some(*node)))
                .map(|node| Action::Make(node - 1, Some(node))),
            Kind::Unmanaged => None,
        }
    }

    fn is_available(&self, pod: &Pod) -> bool {
        pod.serves() && self.now >= pod.ready_changed + self.spec(pod).min_ready * SECOND
    }

    /// How many pods of earlier revisions are still wanted.
    pub fn outdated_replicas(&self, index: usize) -> usize {
        let workload = &self.workloads[index];
        let current = self.pods_of(index).filter(|pod| pod.revision == workload.revision);
        workload
            .replicas
            .saturating_sub(current.filter(|pod| self.is_available(pod)).count())
    }

    /// A terminating pod is replaced at once. A release adds one pod, and takes an old one away when that is available.
    fn keep_replicas(&self, index: usize) -> Option<Action> {
        let workload = &self.workloads[index];
        let pods = self
            .pods_of(index)
            .filter(|pod| pod.deleted.is_none() && !pod.is_released);
        let outdated = pods.clone().filter(|pod| pod.revision != workload.revision);
        let current = pods.clone().filter(|pod| pod.revision == workload.revision);
        let mut released = self.pods_of(index).filter(|pod| pod.is_released && pod.is_live());
        if let Some(pod) = released.find(|pod| pod.revision != workload.revision)
            && outdated.clone().count() < self.outdated_replicas(index)
        {
            return Some(Action::MakeOutdated(pod.replica, pod.revision));
        }
        let is_releasing = outdated.clone().next().is_some();
        let count = pods.clone().count();
        if count < workload.replicas + usize::from(is_releasing) && current.clone().count() < workload.replicas {
            let free = (0..).find(|replica| current.clone().all(|pod| pod.replica != *replica));
            let is_within_quota = !workload.spec.has_full_quota || self.pods_of(index).count() < workload.replicas;
            return is_within_quota.then_some(Action::Make(free?, None));
        }
        let least_useful = |pod: &&Pod| (pod.node.is_some(), pod.is_ready, u32::MAX - pod.id);
        let surplus = if current.clone().count() > workload.replicas {
            current.min_by_key(least_useful)
        } else {
            let available = pods.filter(|pod| self.is_available(pod)).count();
            let is_needed = outdated.clone().count() <= self.outdated_replicas(index)
                && self.pods_of(index).any(|pod| pod.is_released && pod.is_live());
            let next = outdated.min_by_key(least_useful).filter(|_| !is_needed);
            next.filter(|pod| !pod.is_ready || available > workload.replicas)
        };
        surplus.map(|pod| Action::Delete(pod.id))
    }

    /// A member is made again only once it is gone. Unless the set is parallel, all lower ones have to be available too.
    fn keep_members(&self, index: usize) -> Option<Action> {
        let workload = &self.workloads[index];
        let pods = self.pods_of(index);
        for ordinal in 0..workload.replicas {
            match pods.clone().find(|pod| pod.replica == ordinal) {
                None => return Some(Action::Make(ordinal, None)),
                Some(pod) if workload.spec.kind == Kind::StatefulSet && !self.is_available(pod) => return None,
                Some(_) => {}
            }
        }
        let is_settled = pods.clone().all(|pod| self.is_available(pod));
        let has_to_go =
            |pod: &&Pod| pod.replica >= workload.replicas || (is_settled && pod.revision != workload.revision);
        let last = pods.filter(has_to_go).max_by_key(|pod| pod.replica);
        last.filter(|pod| pod.deleted.is_none())
            .map(|pod| Action::Delete(pod.id))
    }

    /// How many Ready pods the workload's disruption budget asks for.
    pub fn desired_healthy(&self, workload: usize) -> Option<usize> {
        let workload = &self.workloads[workload];
        Some(match workload.spec.budget? {
            Budget::MinAvailable(count) => count,
            Budget::MaxUnavailable(count) => workload.replicas.saturating_sub(count),
        })
    }

    /// Whether the pod's disruption budget refuses its eviction.
    pub fn budget_holds(&self, pod: &Pod) -> bool {
        let Some(needed) = self.desired_healthy(pod.workload) else {
            return false;
        };
        let is_pending = pod.last_run.is_none() && pod.container != Container::Running;
        pod.is_live() && !is_pending && self.serving(pod.workload) < needed + usize::from(pod.is_ready)
    }
}
