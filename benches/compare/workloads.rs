//! The drain of a full node that keeps 110 applications up, with this process as their controllers and kubelets.

use crate::measure::{at_most, busiest_second, median, peak_mb};
use crate::support::cluster::Audit;
use crate::support::stand_in::grant_nodes_role;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::Instant;

const WORKLOADS: usize = 110;
const ROUNDS: usize = 3;

/// An evicted pod ends, and its replacement starts, in the same second.
const SECONDS_TO_END_AND_START: f64 = 1.0;

const TEMPLATE_HASH: &str = "5d8f7c9b6d";

/// A Deployment of two replicas, and its ReplicaSet.
struct Workload {
    namespace: String,
    name: String,
    replica_set: Value,
}

fn controlled_by(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

impl Workload {
    fn create(cluster: &Cluster, namespace: String, name: String) -> Self {
        // Several workloads may share it.
        let _ = cluster.try_call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        let create = |resource: &str, metadata: Value, labels: Value| {
            let container = json!({"name": "main", "image": "registry.example.com/team/service:v1.2.3",
                "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}}});
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
            let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
            let path = format!("/apis/apps/v1/namespaces/{namespace}/{resource}");
            cluster.call("POST", &path, &json!({"metadata": metadata, "spec": spec}))
        };
        let deployment = create("deployments", json!({"name": name}), json!({"app": name}));
        let replica_set = create(
            "replicasets",
            json!({"name": format!("{name}-{TEMPLATE_HASH}"), "ownerReferences": controlled_by(&deployment)}),
            json!({"app": name, "pod-template-hash": TEMPLATE_HASH}),
        );
        Self {
            namespace,
            name,
            replica_set,
        }
    }

    /// Returns the pod's path.
    fn add_pod(&self, cluster: &Cluster, node: &str) -> String {
        let mut pod = self.replica_set["spec"]["template"].clone();
        pod["metadata"]["generateName"] = format!("{}-{TEMPLATE_HASH}-", self.name).into();
        pod["metadata"]["ownerReferences"] = controlled_by(&self.replica_set);
        pod["spec"]["nodeName"] = node.into();
        let pods = format!("/api/v1/namespaces/{}/pods", self.namespace);
        let created = cluster.call("POST", &pods, &pod);
        format!("{pods}/{}", created["metadata"]["name"].as_str().unwrap())
    }
}

fn set_ready(cluster: &Cluster, pod: &str, since: &str) {
    let container = json!({"name": "main", "image": "none", "imageID": "", "containerID": format!("test://{pod}"),
        "ready": true, "restartCount": 0, "state": {"running": {"startedAt": since}}});
    let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": since}]);
    let status = json!({"phase": "Running", "conditions": conditions, "containerStatuses": [container]});
    cluster.call("PATCH", &format!("{pod}/status"), &json!({"status": status}));
}

/// Fills a new node, whose pods each have a twin elsewhere, and runs `measure` while evicted pods are replaced.
fn draining<T>(cluster: &Cluster, node: &str, namespaces: usize, measure: impl FnOnce() -> T) -> T {
    cluster.create(healthy(node));
    let add_workload = |index: usize| {
        let workload = Workload::create(
            cluster,
            format!("{node}-{}", index % namespaces),
            format!("app-{index}"),
        );
        let pods = [node, "elsewhere"].map(|node| workload.add_pod(cluster, node));
        pods.iter()
            .for_each(|pod| set_ready(cluster, pod, "2026-01-01T00:00:00Z"));
        let [here, _] = pods;
        (workload, here)
    };
    let workloads: &Vec<_> = &(0..WORKLOADS).map(add_workload).collect();
    let replace = |(workload, evicted): &(Workload, String)| {
        let replacement = workload.add_pod(cluster, "elsewhere");
        sleep(SECONDS_TO_END_AND_START);
        cluster.call("DELETE", evicted, &json!({"gracePeriodSeconds": 0}));
        set_ready(cluster, &replacement, &now());
    };
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut seen = HashSet::new();
            eventually("every pod is evicted", || {
                let list = cluster.call(
                    "GET",
                    &format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}&resourceVersion=0"),
                    &Value::Null,
                );
                for metadata in list["items"].as_array().unwrap().iter().map(|pod| &pod["metadata"]) {
                    let app = metadata["labels"]["app"].as_str().unwrap();
                    if metadata["deletionTimestamp"].is_string() && seen.insert(app.to_owned()) {
                        let workload = workloads.iter().find(|(workload, _)| workload.name == app).unwrap();
                        scope.spawn(move || replace(workload));
                    }
                }
                seen.len() == WORKLOADS
            });
        });
        measure()
    })
}

fn measure(program: &str, cluster: &Cluster, audit: &Audit, namespaces: usize, others: usize) {
    let (mut seconds, mut megabytes, mut counts, mut peaks) = (vec![], vec![], vec![], vec![]);
    for round in 0..ROUNDS {
        let node = format!("full-{namespaces}-{others}-{round}");
        let config = cluster.kubelet_config(&node);
        let earlier = audit.requests().len();
        draining(cluster, &node, namespaces, || {
            let began = Instant::now();
            megabytes.push(peak_mb(&format!(
                "{program} pre-stop -q --drain --kubeconfig {}",
                config.display()
            )));
            seconds.push(began.elapsed().as_secs_f64());
        });
        assert_eq!(
            cluster.node(&node).unwrap()["spec"]["unschedulable"],
            true,
            "the drain failed"
        );
        let requests = &audit.requests()[earlier..];
        counts.push(requests.len() as f64);
        peaks.push(busiest_second(requests));
        // So that the next round has no more pods around it than this one had.
        for index in 0..namespaces {
            let pods = format!("/api/v1/namespaces/{node}-{index}/pods");
            cluster.call("DELETE", &pods, &json!({"gracePeriodSeconds": 0}));
        }
    }
    let (seconds, count) = (median(seconds), median(counts));
    println!("{WORKLOADS} workloads in {namespaces} namespace(s), with {others} pods in others");
    at_most("  wall time", "s", seconds, 8.0);
    at_most("  peak memory", "MB", median(megabytes), 12.0);
    println!(
        "  {count} requests: {:.0} a second, and {} in the busiest",
        count / seconds,
        median(peaks)
    );
}

/// With an etcd before 3.4.31 or 3.5.13, the server reads every pod to make a fresh list of one node's.
fn show_the_servers_share(cluster: &Cluster, others: usize) {
    let list = |_| {
        let began = Instant::now();
        cluster.call(
            "GET",
            "/api/v1/pods?fieldSelector=spec.nodeName%3Dempty&limit=250",
            &Value::Null,
        );
        began.elapsed().as_secs_f64() * 1000.0
    };
    let milliseconds = median((0..9).map(list).collect());
    println!("among {others} pods, the server takes {milliseconds:.0} ms to list those of an empty node");
}

pub fn run(program: &str) {
    let (cluster, audit) = Cluster::start_audited();
    grant_nodes_role(&cluster);
    cluster.create(healthy("elsewhere"));
    let strangers: Vec<Workload> = (0..10)
        .map(|index| Workload::create(&cluster, format!("other-{index}"), "stranger".into()))
        .collect();
    for (from, others) in [(0, 500), (500, 5000)] {
        each_at_once(&strangers, |stranger| {
            (from..others)
                .step_by(strangers.len())
                .for_each(|_| _ = stranger.add_pod(&cluster, "elsewhere"));
        });
        show_the_servers_share(&cluster, others);
        for namespaces in [1, WORKLOADS] {
            measure(program, &cluster, &audit, namespaces, others);
        }
    }
}
