//! A k3s VM whose Node is a stand-in, in a cluster of its own.

use super::K3S_ADMIN_CONFIG;
use crate::support::bosh::{K3S_KUBELET_CONFIG, install};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::{Value, json};

pub const PODS: &str = "/api/v1/namespaces/default/pods";

pub struct Vm {
    pub cluster: Cluster,
}

impl Vm {
    pub fn start() -> Self {
        let cluster = Cluster::empty();
        cluster.create(healthy(NODE));
        write(K3S_KUBELET_CONFIG, read(cluster.kubelet_config(NODE)));
        Self { cluster }
    }

    /// Installs the job with short waits, and no proof of a kubelet that is not there.
    pub fn deploy(&self, mut properties: Value) {
        for (hook, name, value) in [
            ("post_start", "proof", json!("none")),
            ("post_start", "stable_for", json!(0)),
            ("post_start", "timeout", json!(4)),
            ("pre_stop", "timeout", json!(4)),
            ("pre_stop", "delete_emptydir_data", json!(false)),
        ] {
            if properties[hook][name].is_null() {
                properties[hook][name] = value;
            }
        }
        install(properties);
    }

    /// Only once the job is rendered does it see this, so it still takes a short timeout.
    pub fn add_k3s_server_job(&self) {
        write("/var/vcap/jobs/k3s-server/bin/ctl", "");
        write(K3S_ADMIN_CONFIG, read(self.cluster.admin_config()));
    }

    /// k3s's kubeconfig points at loopback, where nothing listens now.
    pub fn lose_api(&self) {
        write(
            K3S_KUBELET_CONFIG,
            kubeconfig(json!({"server": "http://127.0.0.1:1"}), json!({})),
        );
    }

    pub fn node(&self) -> Value {
        self.cluster.node(NODE).unwrap()
    }

    fn has_annotation(&self, key: &str) -> bool {
        self.node()["metadata"]["annotations"][key].is_string()
    }

    pub fn has_record(&self) -> bool {
        self.has_annotation("node-gate/record")
    }

    pub fn holds_turn(&self) -> bool {
        let node = self.node();
        let record = node["metadata"]["annotations"]["node-gate/record"].as_str();
        record.is_some_and(|record| !serde_json::from_str::<Value>(record).unwrap()["turn"].is_null())
    }

    pub fn is_halted(&self) -> bool {
        self.has_annotation("node-gate/halted")
    }

    pub fn is_cordoned(&self) -> bool {
        self.node()["spec"]["unschedulable"] == true
    }

    #[track_caller]
    pub fn assert_unmarked(&self) {
        assert!(
            !self.has_record() && !self.is_halted() && !self.is_cordoned(),
            "{}",
            self.node()
        );
    }

    pub fn set_gpus(&self, count: u8) {
        let gpus = json!({"example.com/gpu": count.to_string()});
        self.cluster
            .patch(NODE, json!({"status": {"capacity": gpus, "allocatable": gpus}}));
    }

    pub fn add_pod(&self, name: &str, controller: Option<&str>) {
        self.add_pod_with(name, controller, json!({}));
    }

    /// A Ready pod, whose controller has its name. With no grace period, it ends without a kubelet.
    pub fn add_pod_with(&self, name: &str, controller: Option<&str>, mut spec: Value) {
        let owners =
            Vec::from_iter(controller.map(
                |kind| json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}),
            ));
        if controller == Some("DaemonSet") {
            crate::support::stand_in::add_daemon_set(&self.cluster, "default", name);
        }
        let metadata = json!({"name": name, "labels": {"app": name}, "ownerReferences": owners});
        spec["nodeName"] = json!(NODE);
        spec["terminationGracePeriodSeconds"] = json!(0);
        if spec["containers"].is_null() {
            spec["containers"] = json!([{"name": "main", "image": "none"}]);
        }
        self.cluster
            .call("POST", PODS, &json!({"metadata": metadata, "spec": spec}));
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.cluster
            .call("PATCH", &format!("{PODS}/{name}/status"), &json!({"status": status}));
    }

    pub fn pods(&self) -> Vec<String> {
        let list = self.cluster.call("GET", PODS, &Value::Null);
        let pods = list["items"].as_array().unwrap().iter();
        pods.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }
}
