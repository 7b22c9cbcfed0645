//! What the tests of BOSH, systemd and Ansible set up in a cluster.

use super::{Cluster, eventually, read, repository};
use serde_json::{Value, json};

impl Cluster {
    /// Applies the shipped role, and returns once it is in force.
    pub fn let_nodes_read_each_other(&self) {
        self.kubectl(&format!(
            "apply -f {}",
            repository("templates/rbac/nodes.yaml").display()
        ));
        eventually("a kubelet may list Nodes", || {
            matches!(self.send("GET", "/api/v1/nodes", "", Some("any")), Ok((200, _)))
        });
    }

    /// Leaves on the Node what the `pre-stop --take-turn --drain` that wrote version 1 did, had it only these resources.
    pub fn drain_as_version_1(&self, node: &str, resources: Value) {
        let mut record: Value =
            serde_json::from_str(&read(repository("tests/fixtures/records/version-1.json"))).unwrap();
        let baseline = record["baseline"].as_object_mut().unwrap();
        for value in baseline.values_mut() {
            match value {
                Value::Array(items) => items.clear(),
                Value::Object(items) => items.clear(),
                Value::Bool(worked) => *worked = false,
                _ => {}
            }
        }
        baseline["resources"] = resources;
        let annotations = json!({"node-gate/record": record.to_string()});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": true}});
        self.call("PATCH", &format!("/api/v1/nodes/{node}?fieldManager=node-gate"), &patch);
    }
}
