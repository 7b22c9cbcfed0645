//! What runs on the nodes of a [`Rig`]. Each workload is in the default namespace, and is labelled `app=NAME`.

use super::cluster::Api;
use super::eventually;
use super::pods::{Host, Rig};
use serde_json::{Value, json};

/// The only image that the nodes have.
pub const IMAGE: &str = "rig.test/busybox:1";

/// Selects the canary's pods.
pub const CANARY: &str = "node-gate/canary=true";

/// Selects the DNS pod.
pub const DNS: &str = "k8s-app=kube-dns";

/// A folder of each node's own, which outlives a reboot and which the workloads see.
pub(super) const SETTINGS: &str = "/var/lib/workloads";

#[derive(Debug, PartialEq)]
pub struct Pod {
    /// As `NAMESPACE/NAME`.
    pub name: String,
    pub node: Option<String>,
    /// Ready, and not asked to end.
    pub is_serving: bool,
}

impl Rig {
    /// Returns once it is Ready on every node.
    pub fn add_canary(&self) {
        self.apply_manifests(&format!("--image {IMAGE}"));
        self.await_serving(CANARY, self.node_count());
    }

    /// As the README does it.
    pub fn prepare_for_drains(&self) {
        self.apply_manifests(&format!("--drain --image {IMAGE}"));
        self.await_serving(CANARY, self.node_count());
    }

    /// Returns once it is Ready on every node.
    pub fn add_daemon_set(&self, name: &str) {
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name, None)});
        self.call(
            "POST",
            "/apis/apps/v1/namespaces/default/daemonsets",
            &object(name, spec),
        );
        self.await_serving(&format!("app={name}"), self.node_count());
    }

    /// Returns once all replicas are Ready on that node. Their replacements may go to any.
    pub fn add_deployment(&self, name: &str, replicas: usize, node: &str) {
        let mut template = template(name, None);
        template["spec"]["nodeSelector"] = json!({name: "welcome"});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
        self.kubectl(&format!("label node {node} {name}=welcome"));
        self.call(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments",
            &object(name, spec),
        );
        self.await_serving(&format!("app={name}"), replicas);
        self.kubectl(&format!("label nodes --all --overwrite {name}=welcome"));
    }

    /// Returns once it is Ready.
    pub fn add_unmanaged_pod(&self, name: &str, node: &str) {
        self.call("POST", "/api/v1/namespaces/default/pods", &template(name, Some(node)));
        self.await_serving(&format!("app={name}"), 1);
    }

    /// Returns once the controller has counted the workload's pods.
    pub fn add_budget(&self, name: &str, workload: &str, min_available: usize) {
        const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
        let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": workload}}});
        self.call("POST", BUDGETS, &object(name, spec));
        eventually(&format!("{name} is met"), || {
            let budget = self.call("GET", &format!("{BUDGETS}/{name}"), &Value::Null);
            budget["status"]["currentHealthy"].as_u64() >= Some(min_available as u64)
        });
    }

    pub fn pods(&self, selector: &str) -> Vec<Pod> {
        list_pods(self, selector)
    }

    #[track_caller]
    pub fn await_serving(&self, selector: &str, count: usize) {
        eventually(&format!("{count} pods of {selector} serve"), || {
            serving(self, selector) == count
        });
    }

    fn node_count(&self) -> usize {
        self.call("GET", "/api/v1/nodes", &Value::Null)["items"]
            .as_array()
            .unwrap()
            .len()
    }
}

impl Host<'_> {
    pub fn pods(self, selector: &str) -> Vec<Pod> {
        list_pods(self.cluster, selector)
            .into_iter()
            .filter(|pod| pod.node.as_deref() == Some(self.name))
            .collect()
    }

    /// On this node, the workload's container will crash whenever it starts. One that is running goes on.
    pub fn break_workload(self, name: &str) {
        self.shell(&format!("touch {SETTINGS}/{name}.broken"));
    }

    pub fn mend_workload(self, name: &str) {
        self.shell(&format!("rm {SETTINGS}/{name}.broken"));
    }
}

/// How many of these pods serve, at one instant.
pub fn serving(api: &Api, selector: &str) -> usize {
    list_pods(api, selector).iter().filter(|pod| pod.is_serving).count()
}

fn list_pods(api: &Api, selector: &str) -> Vec<Pod> {
    let list = api.call("GET", &format!("/api/v1/pods?labelSelector={selector}"), &Value::Null);
    let summarise = |pod: &Value| {
        let metadata = &pod["metadata"];
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let is_ready = conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        Pod {
            name: format!(
                "{}/{}",
                metadata["namespace"].as_str().unwrap(),
                metadata["name"].as_str().unwrap()
            ),
            node: pod["spec"]["nodeName"].as_str().map(str::to_owned),
            is_serving: is_ready && metadata["deletionTimestamp"].is_null(),
        }
    };
    list["items"].as_array().unwrap().iter().map(summarise).collect()
}

fn object(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": spec})
}

/// A web server that is Ready once it listens, and ends on SIGTERM.
pub(super) fn template(name: &str, node: Option<&str>) -> Value {
    let script = format!("test ! -e {SETTINGS}/{name}.broken || exit 1; trap 'exit 0' TERM; httpd -f -p 8080 & wait");
    json!({
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "nodeName": node,
            "containers": [{
                "name": "main",
                "image": IMAGE,
                "command": ["sh", "-c", script],
                "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
                "volumeMounts": [{"name": "settings", "mountPath": SETTINGS}],
            }],
            "volumes": [{"name": "settings", "hostPath": {"path": SETTINGS}}],
        },
    })
}
