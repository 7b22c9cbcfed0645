//! The model's Nodes, Leases and pods, as the API server would send them.

use super::manifests::{self, GPU, ROLE_TAINT};
use super::scenario::{Kind, NodeNumber, node_name};
use super::world::{Container, Cordon, Pod, SECOND, Time, World, wall_time};
use serde_json::{Value, json};

pub fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_seconds(wall_time(time)).to_string()
}

pub fn pod_uid(id: u32) -> String {
    format!("{id:08x}-pod")
}

impl World {
    pub fn boot_id(&self, node: NodeNumber) -> String {
        format!("boot-{node}-{}", self.node(node).boots)
    }

    pub fn node_json(&mut self, number: NodeNumber) -> &str {
        if self.node(number).json.is_none() {
            self.node_mut(number).json = Some(self.node_object(number).to_string());
        }
        self.node(number).json.as_deref().unwrap()
    }

    fn node_object(&self, number: NodeNumber) -> Value {
        let node = self.node(number);
        let taints = [
            (node.cordon.is_some(), "node.kubernetes.io/unschedulable"),
            (node.ready == "False", "node.kubernetes.io/not-ready"),
            (node.ready == "Unknown", "node.kubernetes.io/unreachable"),
            (self.cluster.tainted.contains(&number), ROLE_TAINT),
        ];
        let taints = taints.into_iter().filter(|(is_set, _)| *is_set);
        let manager = node.cordon.map(|cordon| {
            let name = if cordon == Cordon::ByGate {
                "node-gate"
            } else {
                "kubectl-cordon"
            };
            json!({"manager": name, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}})
        });
        let ready = json!({"type": "Ready", "status": node.ready, "lastTransitionTime": timestamp(node.ready_since),
            "lastHeartbeatTime": timestamp(node.kubelet_started)});
        let others = node
            .conditions
            .iter()
            .map(|kind| json!({"type": kind, "status": "True"}));
        json!({
            "kind": "Node",
            "metadata": {"name": node_name(number), "uid": format!("uid-{number}"), "resourceVersion": node.version.to_string(),
                "labels": manifests::node_labels(&self.cluster, number), "annotations": node.annotations,
                "managedFields": Vec::from_iter(manager)},
            "spec": {"unschedulable": node.cordon.is_some(),
                "taints": Vec::from_iter(taints.map(|(_, key)| json!({"key": key, "effect": "NoSchedule"})))},
            "status": {
                "conditions": Vec::from_iter(others.chain([ready])),
                "addresses": [{"type": "InternalIP", "address": format!("192.0.2.{number}")}],
                "allocatable": {"pods": "250", GPU: u8::from(node.has_gpu).to_string()},
                "nodeInfo": {"bootID": self.boot_id(number), "containerRuntimeVersion": "containerd://2.0.0"},
                "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            },
        })
    }

    pub fn lease_json(&self, number: NodeNumber) -> String {
        let node = self.node(number);
        let alive_until = node.kubelet_stopped.unwrap_or(self.now);
        let renewed = timestamp(alive_until - (alive_until - node.kubelet_started) % (10 * SECOND));
        // Not through `json!`, since this is made anew for every reading.
        format!(
            r#"{{"kind":"Lease","spec":{{"renewTime":"{renewed}"}},"metadata":{{"name":"node-{number}",
            "managedFields":[{{"time":"{renewed}","fieldsV1":{{"f:spec":{{"f:renewTime":{{}}}}}}}}]}}}}"#
        )
    }

    pub fn pod_json(&mut self, index: usize) -> &str {
        if self.pods[index].json.is_none() {
            self.pods[index].json = Some(self.pod_object(&self.pods[index]).to_string());
        }
        self.pods[index].json.as_deref().unwrap()
    }

    fn pod_object(&self, pod: &Pod) -> Value {
        let spec = self.spec(pod);
        let mut object = manifests::pod_template(spec, pod.replica);
        object["spec"]["nodeName"] = json!(pod.node.map(node_name));
        object["status"] = pod_status(pod, &spec.name);
        let metadata = &mut object["metadata"];
        metadata["name"] = self.pod_name(pod).into();
        metadata["namespace"] = json!(spec.namespace);
        metadata["uid"] = pod_uid(pod.id).into();
        metadata["resourceVersion"] = pod.version.to_string().into();
        metadata["creationTimestamp"] = timestamp(pod.created).into();
        if let Some(deleted) = pod.deleted {
            metadata["deletionTimestamp"] = timestamp(deleted + manifests::grace_period(spec) * SECOND).into();
            metadata["deletionGracePeriodSeconds"] = manifests::grace_period(spec).into();
        }
        let hash = format!("r{}", pod.revision);
        let (api_version, kind, hash_label) = match spec.kind {
            Kind::Deployment => ("apps/v1", "ReplicaSet", "pod-template-hash"),
            Kind::Rollout => ("apps/v1", "ReplicaSet", "rollouts-pod-template-hash"),
            Kind::StatefulSet | Kind::ParallelStatefulSet => ("apps/v1", "StatefulSet", "controller-revision-hash"),
            Kind::DaemonSet => ("apps/v1", "DaemonSet", "controller-revision-hash"),
            Kind::Job => ("batch/v1", "Job", "revision"),
            Kind::ShareManager => ("longhorn.io/v1beta2", "ShareManager", "revision"),
            Kind::Unmanaged => return object,
        };
        let owner = if kind == "ReplicaSet" {
            format!("{}-{hash}", spec.name)
        } else {
            spec.name.clone()
        };
        let controller =
            json!({"apiVersion": api_version, "kind": kind, "name": owner, "uid": owner, "controller": true});
        let mut owners = Vec::from_iter((!pod.is_released).then_some(controller));
        if pod.is_surged {
            metadata["annotations"]["node-gate/surged"] = hash.into();
            owners.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": spec.name, "uid": spec.name}));
        } else {
            metadata["labels"][hash_label] = hash.into();
        }
        metadata["ownerReferences"] = owners.into();
        object
    }
}

fn pod_status(pod: &Pod, workload: &str) -> Value {
    if pod.node.is_none() {
        let refusal =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node fits"});
        return json!({"phase": "Pending", "conditions": Vec::from_iter(pod.is_refused.then_some(refusal)),
            "nominatedNodeName": pod.nominated.map(node_name)});
    }
    let pull = format!("Back-off pulling image \"images.test/{workload}:1\"");
    let (phase, state) = match pod.container {
        Container::Creating => ("Pending", json!({"waiting": {"reason": "ContainerCreating"}})),
        Container::LacksImage => (
            "Pending",
            json!({"waiting": {"reason": "ImagePullBackOff", "message": pull}}),
        ),
        Container::Running => (
            "Running",
            json!({"running": {"startedAt": timestamp(pod.container_since)}}),
        ),
        Container::BackingOff => ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}})),
        Container::Completed => ("Succeeded", json!({"terminated": {"reason": "Completed"}})),
    };
    let mut container = json!({"name": "main", "containerID": format!("c-{}-{}", pod.id, pod.restarts),
        "restartCount": pod.restarts, "state": state});
    if let Some((began, ended)) = pod.last_run {
        container["lastState"] = json!({"terminated": {"reason": "Error", "exitCode": 1,
            "startedAt": timestamp(began), "finishedAt": timestamp(ended)}});
    }
    let ready = json!({"type": "Ready", "status": if pod.is_ready { "True" } else { "False" },
        "lastTransitionTime": timestamp(pod.ready_changed)});
    json!({"phase": phase, "conditions": [ready], "containerStatuses": [container]})
}
