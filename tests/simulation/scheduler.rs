//! The scheduler. It knows room, selectors, taints, anti-affinity, spread, local volumes and preemption.

use super::scenario::{Kind, NodeNumber, Volume};
use super::world::{Pod, SECOND, World};

/// The longest that a refused pod waits for its next try.
const BACK_OFF: u64 = 10 * SECOND;

impl World {
    pub fn run_scheduler(&mut self) {
        for index in 0..self.pods.len() {
            let pod = &self.pods[index];
            if pod.node.is_none() && pod.deleted.is_none() && self.is_due(self.pods[index].next_try) {
                self.schedule(index);
            }
        }
    }

    fn schedule(&mut self, index: usize) {
        let pod = self.pods[index].clone();
        let allowed: Vec<NodeNumber> = (1..=self.nodes.len())
            .filter(|node| self.is_open(*node) && self.could_ever_run(&pod, *node) && self.suits_its_twins(&pod, *node))
            .collect();
        let with_room = allowed.iter().copied().filter(|node| self.has_room(*node));
        let loads: Vec<(usize, NodeNumber)> = with_room.map(|node| (self.load(node), node)).collect();
        // The emptiest node wins, which is the one that was updated last.
        if let Some((_, node)) = loads.into_iter().min_by_key(|(load, _)| (*load, self.random.u8(..))) {
            let pod = &mut self.pods[index];
            (pod.node, pod.is_refused, pod.nominated) = (Some(node), false, None);
            (pod.next_try, pod.ready_changed) = (self.now + SECOND / 2, self.now);
            return self.note_pod(index, "scheduled");
        }
        let is_victim = |other: &Pod| !self.spec(other).preempts && self.spec(other).kind != Kind::DaemonSet;
        let victim = (self.pods.iter())
            .position(|other| other.node.is_some_and(|node| allowed.contains(&node)) && is_victim(other))
            .filter(|_| self.spec(&pod).preempts && pod.nominated.is_none());
        if let Some(victim) = victim {
            self.pods[index].nominated = self.pods[victim].node;
            self.delete_pod(victim, "preempted");
        }
        if !pod.is_refused {
            self.pods[index].is_refused = true;
            self.note_pod(index, "unschedulable");
        }
        let pause = if self.pods[index].nominated.is_some() {
            100
        } else {
            (self.now - pod.created).clamp(SECOND, BACK_OFF)
        };
        self.pods[index].next_try = self.now + pause;
        self.is_due(self.now + pause);
    }

    pub fn is_open(&self, node: NodeNumber) -> bool {
        self.node(node).cordon.is_none() && self.node(node).ready == "True"
    }

    /// By its selector, the node's lasting taints, and its volume.
    pub fn could_ever_run(&self, pod: &Pod, node: NodeNumber) -> bool {
        let spec = self.spec(pod);
        let disk = if spec.kind.is_stateful_set() { pod.replica } else { 0 };
        (spec.pool.is_empty() || spec.pool.contains(&node))
            && !self.cluster.tainted.contains(&node)
            && (spec.volume != Some(Volume::Local) || spec.placed.get(disk).is_none_or(|home| *home == node))
    }

    /// A cordoned node stays a domain of a spread constraint.
    fn suits_its_twins(&self, pod: &Pod, node: NodeNumber) -> bool {
        let spec = self.spec(pod);
        let twins_on = |node| self.pods_of(pod.workload).filter(move |twin| twin.node == Some(node));
        let live_on = |node| twins_on(node).filter(|twin| twin.is_live()).count();
        let domains = (1..=self.nodes.len()).filter(|node| spec.pool.is_empty() || spec.pool.contains(node));
        (!spec.anti_affinity || twins_on(node).next().is_none())
            && (!spec.spread || Some(live_on(node)) <= domains.map(live_on).min())
    }

    fn load(&self, node: NodeNumber) -> usize {
        let takes_room =
            |pod: &&Pod| self.spec(pod).kind != Kind::DaemonSet && (pod.is_live() || pod.deleted.is_some());
        self.pods
            .iter()
            .filter(|pod| pod.node == Some(node))
            .filter(takes_room)
            .count()
    }

    fn has_room(&self, node: NodeNumber) -> bool {
        self.cluster.room.is_none_or(|room| self.load(node) < room)
    }
}
