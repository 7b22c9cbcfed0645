//! The kubelets: they report on their nodes, and start, crash and end pods by a script.

use super::scenario::{Flaw, Kind, NodeNumber, Volume};
use super::world::{Container, Pod, SECOND, START, Time, World};

/// How long a Node reads Ready after its kubelet has stopped.
const NODE_GRACE: Time = 50 * SECOND;

impl World {
    pub fn start_kubelet(&mut self, number: NodeNumber) {
        let now = self.now;
        let node = self.node_mut(number);
        (node.kubelet_stopped, node.kubelet_started) = (None, now);
        node.touch();
        // A kubelet keeps its back-offs in memory.
        for pod in self.pods.iter_mut().filter(|pod| pod.node == Some(number)) {
            pod.next_try = now + SECOND;
        }
    }

    /// Every container starts anew.
    pub fn reboot(&mut self, number: NodeNumber) {
        let now = self.now;
        let node = self.node_mut(number);
        (node.boots, node.booted) = (node.boots + 1, now);
        self.start_kubelet(number);
        for index in 0..self.pods.len() {
            if self.pods[index].node == Some(number) && self.pods[index].container == Container::Running {
                self.end_run(index, "ended by the reboot");
                self.pods[index].next_try = now + SECOND;
            }
        }
    }

    pub fn run_kubelets(&mut self) {
        (1..=self.nodes.len()).for_each(|node| self.report_status(node));
        for index in (0..self.pods.len()).rev() {
            self.run_pod(index);
        }
    }

    fn report_status(&mut self, number: NodeNumber) {
        let now = self.now;
        if let Some((_, from)) = self.node(number).flaw {
            self.is_due(from);
        }
        let stopped = self.node(number).kubelet_stopped;
        let is_silent = stopped.is_some_and(|stopped| self.is_due(stopped + NODE_GRACE));
        let node = self.node(number);
        let (flaw, reported) = (node.flaw_at(now), (node.ready, node.has_gpu));
        let status = match node.kubelet_stopped {
            None if flaw == Some(&Flaw::NotReady) => ("False", true),
            None => ("True", flaw != Some(&Flaw::LosesGpu)),
            Some(_) if is_silent => ("Unknown", reported.1),
            Some(_) => reported,
        };
        if status != reported {
            self.log(format!("  node-{number}: Ready={}, GPU {}", status.0, status.1));
            let node = self.node_mut(number);
            if node.ready != status.0 {
                node.ready_since = now;
            }
            (node.ready, node.has_gpu) = status;
            node.touch();
        }
    }

    fn run_pod(&mut self, index: usize) {
        let pod = &self.pods[index];
        let (deleted, next_try, container) = (pod.deleted, pod.next_try, pod.container);
        let Some(node) = pod.node.map(|node| self.node(node)) else {
            if deleted.is_some() {
                self.remove_pod(index);
            }
            return;
        };
        if node.kubelet_stopped.is_some() {
            // The controller manager speaks for a silent kubelet.
            if node.ready == "Unknown" {
                self.set_ready(index, false);
            }
            return;
        }
        let ends_in = self.spec(pod).ends_in * SECOND * Time::from(container == Container::Running);
        match (deleted, container) {
            (Some(_), _) if self.ends_no_pods(&self.pods[index]) => {}
            (Some(deleted), _) if self.is_due(deleted + ends_in + 100) => self.remove_pod(index),
            (Some(_), _) | (_, Container::Completed) => {}
            (_, Container::Running) => self.keep_running(index),
            _ if self.is_due(next_try) => self.try_to_start(index),
            _ => {}
        }
    }

    fn remove_pod(&mut self, index: usize) {
        self.note_pod(index, "gone");
        self.pods.remove(index);
    }

    fn try_to_start(&mut self, index: usize) {
        let (pod, now) = (&self.pods[index], self.now);
        let (spec, flaw) = (self.spec(pod), pod.node.and_then(|node| self.node(node).flaw_at(now)));
        let is_new = pod.last_run.is_none();
        let holds_the_disk =
            |other: &Pod| other.node != pod.node && other.node.is_some() && other.container != Container::Creating;
        let (container, is_hit_by_flaw) = match flaw {
            Some(Flaw::StartsNoPods | Flaw::EndsNoPods) if is_new => (Container::Creating, true),
            Some(Flaw::PullsNoImages) if is_new && spec.kind.is_application() => (Container::LacksImage, true),
            _ if is_new && spec.lacks_image => (Container::LacksImage, false),
            _ if spec.volume == Some(Volume::Shared) && self.pods_of(pod.workload).any(holds_the_disk) => {
                (Container::Creating, false)
            }
            _ => (Container::Running, false),
        };
        let pod = &mut self.pods[index];
        pod.is_hit_by_flaw |= is_hit_by_flaw;
        pod.next_try = now + 10 * SECOND;
        if pod.container != container {
            pod.restarts += u32::from(!is_new);
            (pod.container, pod.container_since) = (container, now);
            self.note_pod(index, &format!("{container:?}"));
        }
        self.is_due(now + 10 * SECOND);
    }

    /// When the container's present run will end in a crash, and whether the node's flaw is the cause.
    fn crash(&self, pod: &Pod) -> Option<(Time, bool)> {
        let (workload, node) = (&self.workloads[pod.workload], pod.node?);
        if workload.spec.broken.contains(&pod.replica)
            || workload.broken_revision == Some(pod.revision)
            || workload.crashes_on.contains(&node)
        {
            return Some((pod.container_since + SECOND / 2, false));
        }
        let (Flaw::Crashes { only, after }, from) = self.node(node).flaw.as_ref()? else {
            return None;
        };
        let is_hit = only.contains(&workload.spec.name) || (only.is_empty() && workload.spec.kind.is_application());
        is_hit.then(|| (pod.container_since.max(*from) + after * SECOND + SECOND / 2, true))
    }

    fn keep_running(&mut self, index: usize) {
        let pod = &self.pods[index];
        let spec = self.spec(pod);
        let ready_at = pod.container_since + spec.starts_in * SECOND * Time::from(spec.has_probe);
        let done_at = (spec.kind == Kind::Job).then(|| pod.container_since.max(START) + spec.works_for * SECOND);
        let needed = spec.needs.as_ref().and_then(|name| self.workload_named(name));
        let has_what_it_needs = needed.is_none_or(|needed| self.serving(needed) > 0);
        if let Some((time, is_by_flaw)) = self.crash(pod)
            && self.is_due(time)
        {
            self.pods[index].is_hit_by_flaw |= is_by_flaw;
            self.end_run(index, "crashed");
        } else if done_at.is_some_and(|time| self.is_due(time)) {
            self.set_ready(index, false);
            self.pods[index].container = Container::Completed;
            self.note_pod(index, "completed");
        } else {
            let is_ready = self.is_due(ready_at) && has_what_it_needs;
            self.set_ready(index, is_ready);
        }
    }

    /// The first restart comes at once, and the later ones after a pause that doubles.
    fn end_run(&mut self, index: usize, why: &str) {
        self.set_ready(index, false);
        let (pod, now) = (&mut self.pods[index], self.now);
        let pause = match pod.restarts {
            0 => 1,
            restarts => (5 << restarts.min(6)).min(300),
        };
        pod.last_run = Some((pod.container_since, now));
        (pod.container, pod.container_since, pod.next_try) = (Container::BackingOff, now, now + pause * SECOND);
        self.note_pod(index, why);
    }

    fn set_ready(&mut self, index: usize, is_ready: bool) {
        let pod = &mut self.pods[index];
        if pod.is_ready != is_ready {
            (pod.is_ready, pod.ready_changed, pod.was_ever_ready) = (is_ready, self.now, true);
            self.note_pod(index, if is_ready { "Ready" } else { "not Ready" });
        }
    }
}
