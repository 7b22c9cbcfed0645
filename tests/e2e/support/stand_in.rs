//! A Node and its pods on a real API server, with the test in place of the kubelet and the controllers.

use super::cluster::{Api, Repeating};
use super::node::labelled;
use super::{Cluster, Gate, eventually, gate, healthy, repository};
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const RECORD: &str = "node-gate/record";
pub const HALTED: &str = "node-gate/halted";
pub const GPU: &str = "a.test/gpu";

pub const SCALE_DOWN_GUARDS: [&str; 2] = [
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
];

pub type Change = fn(&StandIn);

/// A part of a pod's spec.
pub fn with_data_in_an_empty_dir() -> Value {
    let container = json!({"name": "main", "image": "none", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    json!({"containers": [container], "volumes": [{"name": "data", "emptyDir": {}}]})
}

/// Applies templates/rbac/nodes.yaml, and returns once it is in force.
pub fn grant_nodes_role(cluster: &Cluster) {
    cluster.kubectl(&format!(
        "apply -f {}",
        repository("templates/rbac/nodes.yaml").display()
    ));
    eventually("a kubelet may list all pods", || {
        cluster.send("GET", "/api/v1/pods?limit=1", "", Some("any")).unwrap().0 == 200
    });
}

/// As [`super::shared`], but its kubelets have the role of templates/rbac/nodes.yaml.
pub fn with_nodes_role() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        Cluster::shared_as("with-nodes-role", |cluster| {
            grant_nodes_role(cluster);
            // So that no test finds its node to be the only one, whichever tests have run before.
            cluster.create(healthy("spare"));
        })
    });
    &CLUSTER
}

/// Nodes `NAME-0`, `NAME-1` and so on, which share a budget, in a cluster that many pools share.
pub fn pool<const N: usize>(name: &str) -> [StandIn<'static>; N] {
    std::array::from_fn(|index| {
        let node = StandIn::new(with_nodes_role(), &format!("{name}-{index}"));
        node.patch(json!({"metadata": {"labels": {"pool": name}}}));
        node
    })
}

/// Its pods are in a namespace of the same name.
#[derive(Clone)]
pub struct StandIn<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
}

impl<'a> StandIn<'a> {
    pub fn new(cluster: &'a Cluster, name: &str) -> Self {
        // As a kubelet's, it has a label. The server tracks no field's manager on a Node that began with no field.
        cluster.create(labelled(healthy(name), "kubernetes.io/hostname", name));
        cluster.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        Self {
            cluster,
            name: name.to_owned(),
        }
    }

    /// With only its kubelet's credential.
    pub fn gate(&self, arguments: &str) -> Gate {
        gate(arguments).config(self.cluster.kubelet_config(&self.name))
    }

    pub fn pre_stop(&self, flags: &str) -> Gate {
        self.gate("pre-stop --timeout 60s").args(flags)
    }

    pub fn post_start(&self, flags: &str) -> Gate {
        self.gate("post-start --proof none --stable-for 0s --timeout 60s")
            .args(flags)
    }

    /// The flags with which a node of a [`pool`] asks for a turn.
    pub fn turn_flags(&self) -> String {
        let (pool, _) = self.name.rsplit_once('-').unwrap();
        format!("--take-turn --selector pool={pool}")
    }

    pub fn take_turn(&self, flags: &str) -> Gate {
        self.pre_stop(&self.turn_flags()).args(flags)
    }

    /// Takes a turn and drains, loses its GPU in the update, and halts.
    pub fn halt_for_a_lost_gpu(&self) {
        self.set_gpus(1);
        self.take_turn("--drain").run().exits(0);
        self.set_gpus(0);
        self.post_start("--timeout 4s").run().exits(1).blames(GPU);
    }

    pub fn set_gpus(&self, count: u32) {
        self.set_allocatable(json!({GPU: count.to_string()}));
    }

    pub fn park(&self) -> Gate {
        self.gate("park --timeout 60s")
    }

    /// It changes with every write to the Node.
    pub fn resource_version(&self) -> Value {
        self.node()["metadata"]["resourceVersion"].clone()
    }

    pub fn record(&self) -> Value {
        serde_json::from_str(&self.annotation(RECORD).expect("there is no record")).unwrap()
    }

    pub fn set_ready(&self, status: &str) {
        self.cluster.set_ready(&self.name, status);
    }

    /// As an admin does.
    pub fn set_cordon(&self, is_cordoned: bool) {
        let command = if is_cordoned { "cordon" } else { "uncordon" };
        self.cluster.kubectl(&format!("{command} {}", self.name));
    }

    pub fn set_allocatable(&self, resources: Value) {
        self.patch(json!({"status": {"allocatable": resources}}));
    }

    /// A pod `held`, whose eviction the budget `tight` refuses.
    pub fn add_held_pod(&self) {
        self.add_pod("held", "ReplicaSet/held", Value::Null);
        self.set_budget("tight", "held", 0);
    }

    pub fn node(&self) -> Value {
        self.cluster.node(&self.name).unwrap()
    }

    pub fn patch(&self, patch: Value) {
        self.cluster.patch(&self.name, patch);
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.node()["metadata"]["annotations"][key].as_str().map(str::to_owned)
    }

    pub fn annotate(&self, key: &str, value: &str) {
        self.patch(json!({"metadata": {"annotations": {key: value}}}));
    }

    pub fn is_cordoned(&self) -> bool {
        self.node()["spec"]["unschedulable"] == true
    }

    /// What is left on the Node, of "record", "halt" and "cordon".
    pub fn marks(&self) -> String {
        let node = self.node();
        let has = |key: &str| node["metadata"]["annotations"][key].is_string();
        let marks = [
            (has(RECORD), "record"),
            (has(HALTED), "halt"),
            (node["spec"]["unschedulable"] == true, "cordon"),
            // With a record they are the business of `update::scale_down_guards`.
            (!has(RECORD) && SCALE_DOWN_GUARDS.into_iter().any(has), "guards"),
        ];
        marks
            .into_iter()
            .filter_map(|(is_there, mark)| is_there.then_some(mark))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The type, reason and message of each of its Events.
    pub fn events(&self) -> Vec<String> {
        let path = format!(
            "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D{}",
            self.name
        );
        let line = |event: &Value| {
            ["type", "reason", "message"]
                .map(|key| event[key].as_str().unwrap())
                .join(" ")
        };
        self.cluster.call("GET", &path, &Value::Null)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    pub fn pod_path(&self, name: &str) -> String {
        format!("/api/v1/namespaces/{}/pods/{name}", self.name)
    }

    /// A Ready pod. `owner` is its controller's `Kind/name`, or empty. `more` is merged into its metadata and spec.
    pub fn add_pod(&self, name: &str, owner: &str, more: Value) {
        let mut pod = json!({"metadata": {"name": name, "labels": {"app": name}},
            "spec": {"nodeName": self.name, "containers": [{"name": "main", "image": "none"}]}});
        if let Some((kind, name)) = owner.split_once('/') {
            pod["metadata"]["ownerReferences"] = json!([{"apiVersion": api_version_of(kind), "kind": kind, "name": name, "uid": name, "controller": true}]);
        }
        if let Some(name) = owner.strip_prefix("DaemonSet/") {
            add_daemon_set(self.cluster, &self.name, name);
        }
        for (part, fields) in more.as_object().into_iter().flatten() {
            pod[part]
                .as_object_mut()
                .unwrap()
                .extend(fields.as_object().unwrap().clone());
        }
        self.cluster.call("POST", self.pod_path("").trim_end_matches('/'), &pod);
        self.set_pod(name, "True", 0);
    }

    pub fn add_canary(&self, name: &str) {
        self.add_pod(
            name,
            "DaemonSet/canary",
            json!({"metadata": {"labels": {"node-gate/canary": "true"}}}),
        );
    }

    /// Its Ready status, with its container in this run.
    pub fn set_pod(&self, name: &str, ready: &str, restarts: u32) {
        let state = match ready {
            "True" => json!({"running": {"startedAt": "2026-01-01T00:00:00Z"}}),
            _ => json!({"waiting": {"reason": "CrashLoopBackOff"}}),
        };
        let container = json!({"name": "main", "image": "none", "imageID": "", "containerID": format!("test://{name}-{restarts}"),
            "restartCount": restarts, "state": state});
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [container]});
        self.cluster.call(
            "PATCH",
            &format!("{}/status", self.pod_path(name)),
            &json!({"status": status}),
        );
    }

    pub fn remove_pod(&self, name: &str) {
        self.cluster
            .call("DELETE", &self.pod_path(name), &json!({"gracePeriodSeconds": 0}));
    }

    /// Their names. One that is terminating has a dash in front.
    pub fn pods(&self) -> Vec<String> {
        pods_in(self.cluster, &self.name)
    }

    /// Removes each terminating pod, as a kubelet would, until the result is dropped.
    pub fn keep_ending_pods(&self) -> Repeating {
        let (api, namespace) = (self.cluster.api.clone(), self.name.clone());
        Repeating::every(0.2, move || {
            for name in pods_in(&api, &namespace)
                .iter()
                .filter_map(|name| name.strip_prefix('-'))
            {
                let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
                let _ = api.try_call("DELETE", &path, &json!({"gracePeriodSeconds": 0}));
            }
        })
    }

    /// A budget over the pods with this `app` label, with the status that its controller would write.
    pub fn set_budget(&self, name: &str, app: &str, allowed: u32) {
        let budgets = format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", self.name);
        let budget =
            json!({"metadata": {"name": name}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}});
        let _ = self.cluster.try_call("POST", &budgets, &budget);
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1});
        self.cluster
            .call("PATCH", &format!("{budgets}/{name}/status"), &json!({"status": status}));
    }
}

/// One that makes no pods, if it is not there yet. Without it, the loss of its pod would be taken for its deletion.
pub fn add_daemon_set(cluster: &Cluster, namespace: &str, name: &str) {
    let labels = json!({"made-by": "nobody"});
    let pod = json!({"nodeSelector": labels, "containers": [{"name": "main", "image": "none"}]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let path = format!("/apis/apps/v1/namespaces/{namespace}/daemonsets");
    let _ = cluster.try_call("POST", &path, &json!({"metadata": {"name": name}, "spec": spec}));
}

fn api_version_of(kind: &str) -> &'static str {
    match kind {
        "VirtualMachineInstance" => "kubevirt.io/v1",
        "InstanceManager" => "longhorn.io/v1beta2",
        _ => "apps/v1",
    }
}

/// None while the API server is down.
fn pods_in(api: &Api, namespace: &str) -> Vec<String> {
    let list = api
        .try_call("GET", &format!("/api/v1/namespaces/{namespace}/pods"), &Value::Null)
        .unwrap_or_default();
    let name = |pod: &Value| {
        let dash = if pod["metadata"]["deletionTimestamp"].is_null() {
            ""
        } else {
            "-"
        };
        format!("{dash}{}", pod["metadata"]["name"].as_str().unwrap())
    };
    list["items"].as_array().into_iter().flatten().map(name).collect()
}
