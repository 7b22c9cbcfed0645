//! A real Deployment on a stand-in node, with the test in place of its controllers and the scheduler.

use super::stand_in::StandIn;
use serde_json::{Value, json};

/// Its pods are `NAME-0`, `NAME-1` and so on, in the node's namespace.
pub struct Deployment<'a> {
    node: &'a StandIn<'a>,
    name: String,
    made: std::cell::Cell<usize>,
    /// What is merged into each pod's metadata and spec.
    template: Value,
}

impl<'a> Deployment<'a> {
    /// With this many Ready pods on the node.
    pub fn new(node: &'a StandIn<'a>, name: &str, replicas: usize, here: usize) -> Self {
        Self::with(node, name, replicas, here, json!({}))
    }

    pub fn with(node: &'a StandIn<'a>, name: &str, replicas: usize, here: usize, template: Value) -> Self {
        let pod =
            json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod});
        let path = format!("/apis/apps/v1/namespaces/{}/deployments", node.name);
        node.cluster
            .call("POST", &path, &json!({"metadata": {"name": name}, "spec": spec}));
        let deployment = Self {
            node,
            name: name.to_owned(),
            made: 0.into(),
            template,
        };
        (0..here).for_each(|_| _ = deployment.add(&node.name));
        deployment
    }

    /// As the report names it.
    pub fn workload(&self) -> String {
        format!("deployment/{}/{}", self.node.name, self.name)
    }

    /// Adds a Ready pod on that node, and returns its name.
    pub fn add(&self, node: &str) -> String {
        self.add_of_revision(node, "first")
    }

    pub fn add_of_revision(&self, node: &str, revision: &str) -> String {
        let name = format!("{}-{}", self.name, self.made.replace(self.made.get() + 1));
        let mut more = self.template.clone();
        more["metadata"]["labels"] = json!({"app": self.name, "pod-template-hash": revision});
        more["spec"]["nodeName"] = node.into();
        self.node
            .add_pod(&name, &format!("ReplicaSet/{}-{revision}", self.name), more);
        name
    }

    /// Adds a pod that is on that node, and has this status.
    pub fn add_with_status(&self, node: &str, revision: &str, status: Value) -> String {
        let name = format!("{}-{}", self.name, self.made.replace(self.made.get() + 1));
        let owner = format!("{}-{revision}", self.name);
        let owners =
            json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner, "controller": true}]);
        let pod = json!({"metadata": {"name": name, "labels": {"app": self.name, "pod-template-hash": revision}, "ownerReferences": owners},
            "spec": {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}});
        self.node
            .cluster
            .call("POST", self.node.pod_path("").trim_end_matches('/'), &pod);
        self.set_status(&name, status);
        name
    }

    pub fn add_crashing(&self, node: &str, revision: &str) -> String {
        self.add_with_status(
            node,
            revision,
            status(
                "False",
                json!({"waiting": {"reason": "CrashLoopBackOff"}}),
                3,
                &super::now(),
            ),
        )
    }

    pub fn set_status(&self, pod: &str, status: Value) {
        self.node.cluster.call(
            "PATCH",
            &format!("{}/status", self.node.pod_path(pod)),
            &json!({"status": status}),
        );
    }

    pub fn scale(&self, replicas: usize) {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/{}", self.node.name, self.name);
        self.node
            .cluster
            .call("PATCH", &path, &json!({"spec": {"replicas": replicas}}));
    }

    /// Its pods that are neither gone nor terminating.
    pub fn pods(&self) -> Vec<String> {
        self.node
            .pods()
            .into_iter()
            .filter(|pod| pod.starts_with(&format!("{}-", self.name)))
            .collect()
    }
}

/// Of a pod whose Ready has had this status since this time.
pub fn status(ready: &str, state: Value, restarts: u32, since: &str) -> Value {
    let container = json!({"name": "main", "image": "none", "imageID": "", "restartCount": restarts, "state": state});
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since}], "containerStatuses": [container]})
}
