//! The canary's token, the patch that takes a pod out of its ReplicaSet, and the promises about both.

use super::api_server::{Reply, Request, failure};
use super::objects::pod_uid;
use super::process::ProcessId;
use super::scenario::{Budget, Kind, NodeNumber};
use super::world::{Pod, World};
use serde_json::json;

impl World {
    fn canary_on(&self, node: NodeNumber) -> Option<&Pod> {
        self.pods_of(self.workload_named("canary")?)
            .find(|pod| pod.node == Some(node))
    }

    /// The token is its canary's uid.
    pub fn give_token(&self, request: &Request) -> Reply {
        let canary = self
            .canary_on(self.ledger.processes[request.sender].node)
            .map(|pod| pod_uid(pod.id));
        match canary.filter(|uid| request.body["spec"]["boundObjectRef"]["uid"] == *uid) {
            Some(uid) => (201, json!({"status": {"token": uid}}).to_string()),
            None => failure(403, "Forbidden", json!({})),
        }
    }

    pub fn patch_pod(&mut self, index: usize, request: &Request) -> Reply {
        let (pod, patch) = (&self.pods[index], &request.body["metadata"]);
        let canary = pod
            .node
            .and_then(|node| self.canary_on(node))
            .map(|pod| pod_uid(pod.id));
        match &request.token {
            Some(_) if request.token != canary => return failure(401, "Unauthorized", json!({})),
            Some(_) if !self.cluster.old_role && !self.cluster.no_policies => {}
            Some(_) => return failure(403, "Forbidden", json!({})),
            None => return failure(403, r#"User "system:node:any" cannot patch pods"#, json!({})),
        }
        if patch["resourceVersion"].as_str() != Some(&pod.version.to_string()) {
            return failure(409, "Conflict", json!({"kind": "pods", "name": self.pod_name(pod)}));
        }
        if !request.is_dry_run() {
            let is_surged = patch["labels"]["pod-template-hash"].is_null();
            if is_surged && !self.allows_two_pods(pod) {
                self.breach(
                    6,
                    format!(
                        "#{} surged {}, whose owner forbids that",
                        request.sender,
                        self.pod_name(pod)
                    ),
                );
            }
            let (workload, ready) = (self.pods[index].workload, self.serving(self.pods[index].workload));
            let moved = &mut self.ledger.nodes[self.ledger.processes[request.sender].node - 1].moved;
            if is_surged && moved.iter().all(|(moved, ..)| *moved != workload) {
                moved.push((workload, self.now, ready));
            }
            let pod = &mut self.pods[index];
            (pod.is_surged, pod.relabelled) = (is_surged, Some(self.now));
            self.note_pod(index, if is_surged { "surged" } else { "put back" });
        }
        (200, self.pod_json(index).to_owned())
    }

    /// A ReplicaSet lets a pod go, or takes it back, a moment after its label has changed.
    pub fn follow_labels(&mut self) {
        for index in 0..self.pods.len() {
            let pod = self.pods[index].clone();
            if pod.is_surged && self.workloads[pod.workload].is_deleted {
                self.delete_pod(index, "deleted with its Deployment");
            }
            if pod.is_released != pod.is_surged && self.is_due(pod.relabelled.unwrap() + self.lag) {
                self.pods[index].is_released = pod.is_surged;
                self.note_pod(index, if pod.is_surged { "released" } else { "adopted" });
            }
        }
    }

    fn allows_two_pods(&self, pod: &Pod) -> bool {
        let spec = self.spec(pod);
        spec.kind == Kind::Deployment
            && !spec.recreates
            && !spec.service_selects_hash
            && spec.volume.is_none()
            && spec.budget != Some(Budget::MaxUnavailable(0))
    }

    /// Whether a drain has no excuse for taking this pod's application down.
    pub fn could_surge(&self, pod: &Pod) -> bool {
        self.allows_two_pods(pod)
            && !self.cluster.old_role
            && !self.cluster.no_policies
            && (pod.is_surged || pod.relabelled.is_none())
            && pod.node.and_then(|node| self.canary_on(node)).is_some_and(Pod::is_live)
    }

    /// For a command that has ended in peace, with no other at work on its node.
    pub fn note_leftovers(&mut self, id: ProcessId) {
        let node = self.ledger.processes[id].node;
        let is_left_over = |pod: &&Pod| pod.node == Some(node) && pod.is_surged && pod.is_live();
        if let Some(pod) = self.pods.iter().find(is_left_over) {
            self.breach(6, format!("#{id} left {} out of its ReplicaSet", self.pod_name(pod)));
        }
    }
}
