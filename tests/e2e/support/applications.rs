//! Web servers behind Services, with no disruption budget, on the nodes of a [`Rig`].

use super::pods::Rig;
use super::workloads::{SETTINGS, template};
use serde_json::{Value, json};

/// As a real server does, it answers for a moment after it is told to end, until each kube-proxy has heard of that.
const SECONDS_TO_END: u32 = 4;

/// A Deployment and a Service in the default namespace. `Host::break_workload` breaks it by its name.
#[derive(Clone, Copy)]
pub struct Application<'a> {
    pub name: &'a str,
    /// The node of each replica.
    pub starts_on: &'a [&'a str],
    /// The other nodes that it may run on.
    pub may_move_to: &'a [&'a str],
    pub seconds_to_start: u32,
    /// An application that has to answer before this one starts.
    pub needs: Option<&'a str>,
    pub cpu_request: &'a str,
    /// It is mounted at /data.
    pub has_empty_dir: bool,
    /// The same, on the disk of its first node.
    pub has_local_volume: bool,
    /// It ignores SIGTERM, and so sits out its grace period of 30 s.
    pub is_slow_to_end: bool,
    /// What is merged into its pods' spec, as JSON.
    pub more_spec: &'a str,
}

impl<'a> Application<'a> {
    pub const fn new(name: &'a str, starts_on: &'a [&'a str], may_move_to: &'a [&'a str]) -> Self {
        Self {
            name,
            starts_on,
            may_move_to,
            seconds_to_start: 0,
            needs: None,
            cpu_request: "0",
            has_empty_dir: false,
            has_local_volume: false,
            is_slow_to_end: false,
            more_spec: "{}",
        }
    }

    pub fn selector(&self) -> String {
        format!("app={}", self.name)
    }

    /// As the gate names it.
    pub fn workload(&self) -> String {
        format!("deployment/default/{}", self.name)
    }

    fn pod_template(&self, needed_address: Option<&str>) -> Value {
        let Self {
            name, seconds_to_start, ..
        } = self;
        let dependency = needed_address.map_or(String::new(), |address| {
            format!("until timeout 2 nc {address} 80 -e true; do sleep 1; done")
        });
        let seconds_to_end = if self.is_slow_to_end { 60 } else { SECONDS_TO_END };
        let script = format!(
            "test ! -e {SETTINGS}/{name}.broken || exit 1
            trap 'exit 0' TERM
            sleep {seconds_to_start} & wait
            {dependency}
            mkdir -p /site; hostname >/site/index.html
            trap 'sleep {seconds_to_end}; exit 0' TERM
            httpd -f -p 8080 -h /site & wait"
        );
        let mut template = template(name, None);
        template["spec"]["nodeSelector"] = json!({*name: "welcome"});
        for (field, value) in serde_json::from_str::<serde_json::Map<_, _>>(self.more_spec).unwrap() {
            template["spec"][field] = value;
        }
        let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        let volume = if self.has_empty_dir {
            Some(json!({"name": "data", "emptyDir": {}}))
        } else {
            self.has_local_volume.then_some(claim)
        };
        if let Some(volume) = volume {
            template["spec"]["volumes"].as_array_mut().unwrap().push(volume);
            let mounts = template["spec"]["containers"][0]["volumeMounts"]
                .as_array_mut()
                .unwrap();
            mounts.push(json!({"name": "data", "mountPath": "/data"}));
        }
        let container = &mut template["spec"]["containers"][0];
        container["command"] = json!(["sh", "-c", script]);
        container["resources"] = json!({"requests": {"cpu": self.cpu_request}});
        template
    }
}

impl Rig {
    /// Returns once each replica is Ready on its node.
    pub fn add_application(&self, application: Application) {
        self.launch(application);
        self.await_serving(&application.selector(), application.starts_on.len());
    }

    fn add_local_volume(&self, name: &str, node: &str) {
        let (size, modes) = (json!({"storage": "1Mi"}), ["ReadWriteOnce"]);
        let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
        let volume = json!({"capacity": size, "accessModes": modes, "hostPath": {"path": SETTINGS},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}});
        self.call(
            "POST",
            "/api/v1/persistentvolumes",
            &json!({"metadata": {"name": name}, "spec": volume}),
        );
        let claim = json!({"accessModes": modes, "volumeName": name, "resources": {"requests": size}});
        self.call(
            "POST",
            "/api/v1/namespaces/default/persistentvolumeclaims",
            &json!({"metadata": {"name": name}, "spec": claim}),
        );
    }

    /// Returns once each replica is on its node, Ready or not.
    pub fn launch(&self, application: Application) {
        const SERVICES: &str = "/api/v1/namespaces/default/services";
        const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
        let Application { name, starts_on, .. } = application;
        if application.has_local_volume {
            self.add_local_volume(name, starts_on[0]);
        }
        let service = json!({"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]});
        self.call("POST", SERVICES, &json!({"metadata": {"name": name}, "spec": service}));
        let needed = application
            .needs
            .map(|needed| self.call("GET", &format!("{SERVICES}/{needed}"), &Value::Null));
        let template = application.pod_template(
            needed
                .as_ref()
                .and_then(|service| service["spec"]["clusterIP"].as_str()),
        );
        let deployment = json!({"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template});
        self.call(
            "POST",
            DEPLOYMENTS,
            &json!({"metadata": {"name": name}, "spec": deployment}),
        );

        // One at a time, so that the scheduler has one node to choose, or spreads to the one that was just added.
        let welcome = |node: &str| self.patch(node, json!({"metadata": {"labels": {name: "welcome"}}}));
        for (index, node) in starts_on.iter().enumerate() {
            welcome(node);
            self.call(
                "PATCH",
                &format!("{DEPLOYMENTS}/{name}"),
                &json!({"spec": {"replicas": index + 1}}),
            );
            let wanted = starts_on[..=index].iter().filter(|other| *other == node).count();
            super::eventually(&format!("a replica of {name} is on {node}"), || {
                self.host(node).pods(&application.selector()).len() == wanted
            });
        }
        application.may_move_to.iter().for_each(|node| welcome(node));
    }
}

/// The cluster of the README's rolling update, in the order in which it is updated.
pub const THREE_NODES: [&str; 3] = ["node-1", "node-2", "node-3"];

/// Its applications. One has both replicas on one node, and one takes longer to start than `post-start` holds.
pub const QUICK_AND_SLOW: [Application; 2] = [
    Application {
        seconds_to_start: 3,
        ..Application::new("quick", &["node-1", "node-1"], &THREE_NODES)
    },
    Application {
        seconds_to_start: 20,
        ..Application::new("slow", &["node-1", "node-2"], &THREE_NODES)
    },
];
