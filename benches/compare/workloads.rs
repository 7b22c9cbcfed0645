//! Drains of a full node that keep its applications up, with this process as their controllers and kubelets.

use crate::measure::{at_most, busiest_second, peak_mb};
use crate::support::cluster::{Audit, controlled_by};
use crate::support::gateway::{Fate, gateway};
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// An evicted pod ends, and its replacement starts, in one second.
const SECONDS_TO_END_OR_START: f64 = 1.0;

const TEMPLATE_HASH: &str = "5d8f7c9b6d";

/// What is on the node that is drained.
#[derive(Clone, Copy)]
struct Load {
    workloads: usize,
    namespaces: usize,
    replicas: usize,
    /// They are all in this one, beside its other pods.
    shared_namespace: Option<&'static str>,
}

const FULL_NODE: Load = Load {
    workloads: 110,
    namespaces: 1,
    replicas: 2,
    shared_namespace: None,
};

/// A Deployment and its ReplicaSet.
struct Workload {
    namespace: String,
    name: String,
    replica_set: Value,
}

impl Workload {
    fn create(cluster: &Cluster, namespace: String, name: String, replicas: usize) -> Self {
        // Several workloads may share it.
        let _ = cluster.try_call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        let create = |resource: &str, metadata: Value, labels: Value| {
            let container = json!({"name": "main", "image": "registry.example.com/team/service:v1.2.3",
                "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}}});
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
            let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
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

/// Fills a new node, and runs `measure` while each pod that leaves its ReplicaSet is replaced.
fn draining<T>(cluster: &Cluster, node: &str, load: Load, measure: impl FnOnce() -> T) -> T {
    cluster.create(healthy(node));
    cluster.add_canary(node);
    let add_workload = |index: usize| {
        let namespace = load
            .shared_namespace
            .map_or(format!("{node}-{}", index % load.namespaces), str::to_owned);
        let workload = Workload::create(cluster, namespace, format!("{node}-{index}"), load.replicas);
        let pods = Vec::from_iter(
            [node, "elsewhere"][..load.replicas]
                .iter()
                .map(|node| workload.add_pod(cluster, node)),
        );
        pods.iter()
            .for_each(|pod| set_ready(cluster, pod, "2026-01-01T00:00:00Z"));
        (workload, pods[0].clone())
    };
    let workloads: &Vec<_> = &(0..load.workloads).map(add_workload).collect();
    let replace = |workload: &Workload| {
        let replacement = workload.add_pod(cluster, "elsewhere");
        sleep(SECONDS_TO_END_OR_START);
        set_ready(cluster, &replacement, &now());
    };
    let end = |pod: &str| {
        sleep(SECONDS_TO_END_OR_START);
        cluster.call("DELETE", pod, &json!({"gracePeriodSeconds": 0}));
    };
    let here = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}&labelSelector=app&resourceVersion=0");
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut replaced, mut ended) = (HashSet::new(), HashSet::new());
            eventually("every pod is evicted", || {
                sleep(0.1);
                let list = cluster.call("GET", &here, &Value::Null);
                for metadata in list["items"].as_array().unwrap().iter().map(|pod| &pod["metadata"]) {
                    let (workload, pod) = workloads
                        .iter()
                        .find(|(it, _)| metadata["labels"]["app"] == it.name)
                        .unwrap();
                    let is_ending = metadata["deletionTimestamp"].is_string();
                    if (is_ending || metadata["labels"]["pod-template-hash"].is_null()) && replaced.insert(pod) {
                        scope.spawn(move || replace(workload));
                    }
                    if is_ending && ended.insert(pod) {
                        scope.spawn(move || end(pod));
                    }
                }
                ended.len() == load.workloads
            });
        });
        measure()
    })
}

struct Bench<'a> {
    program: &'a str,
    cluster: Cluster,
    audit: Audit,
    nodes: AtomicUsize,
}

impl Bench<'_> {
    /// Returns the seconds that it took. `busy_one_in` sends it through a gateway that answers so many with a 429.
    fn drain(&self, what: &str, load: Load, most_seconds: f64, busy_one_in: Option<usize>) -> f64 {
        let (cluster, name) = (
            &self.cluster,
            format!("full{}", self.nodes.fetch_add(1, Ordering::Relaxed)),
        );
        let mut access = format!("--kubeconfig {}", cluster.kubelet_config(&name).display());
        if let Some(one_in) = busy_one_in {
            let (node, requests) = (
                StandIn {
                    cluster,
                    name: name.clone(),
                },
                AtomicUsize::new(1),
            );
            let busy = Fate::Reply("HTTP/1.1 429 Busy\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n".into());
            let is_busy = move || requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(one_in);
            let gateway = gateway(&node, move |_| if is_busy() { busy.clone() } else { Fate::Pass });
            access = format!("--server {} --node {name}", gateway.url);
        }
        let earlier = self.audit.requests().len();
        let line = format!("{} pre-stop -q --drain {access}", self.program);
        let (dry_run, megabytes, seconds) = draining(cluster, &name, load, || {
            let began = Instant::now();
            peak_mb(&format!("{line} --dry-run"));
            let (dry_run, began) = (began.elapsed().as_secs_f64(), Instant::now());
            (dry_run, peak_mb(&line), began.elapsed().as_secs_f64())
        });
        assert_eq!(
            cluster.node(&name).unwrap()["spec"]["unschedulable"],
            true,
            "the drain failed"
        );
        println!("{what}");
        at_most("  wall time", "s", seconds, most_seconds);
        at_most(
            "  peak memory",
            "MB",
            megabytes,
            if load.workloads > 110 { 16.0 } else { 12.0 },
        );
        println!("  the dry run took {dry_run:.1} s");
        // The audit log leaves out the gateway's credential.
        if busy_one_in.is_none() {
            let requests = &self.audit.requests()[earlier..];
            let (count, busiest) = (requests.len(), busiest_second(requests));
            println!("  both made {count} requests, {busiest} in the busiest second");
        }
        seconds
    }

    fn add_strangers(&self, namespace: &str, count: usize) {
        let stranger = Workload::create(&self.cluster, namespace.into(), format!("stranger-{count}"), count);
        each_at_once(0..10, |_| {
            (0..count / 10).for_each(|_| _ = stranger.add_pod(&self.cluster, "far-away"))
        });
    }
}

pub fn run(program: &str, part: &str) {
    let (cluster, audit) = Cluster::start_audited();
    cluster.apply_manifests("--drain");
    cluster.create(healthy("elsewhere"));
    let bench = Bench {
        program,
        cluster,
        audit,
        nodes: AtomicUsize::new(0),
    };
    if part == "namespace" {
        let load = Load {
            workloads: 250,
            shared_namespace: Some("large"),
            ..FULL_NODE
        };
        let small = bench.drain("250 workloads in a namespace of 500 pods", load, 12.0, None);
        bench.add_strangers("large", 19_250);
        bench.drain("250 workloads in a namespace of 20,000 pods", load, small * 1.5, None);
        return;
    }
    bench.add_strangers("other", 500);
    let spread = Load {
        namespaces: 110,
        ..FULL_NODE
    };
    bench.drain("110 workloads of two replicas", FULL_NODE, 8.0, None);
    bench.drain(
        "110 single replicas",
        Load {
            replicas: 1,
            ..FULL_NODE
        },
        20.0,
        None,
    );
    bench.drain("110 workloads in 110 namespaces", spread, 8.0, None);
    let calm = bench.drain("the same, through a gateway", spread, 8.0, Some(usize::MAX));
    bench.drain(
        "the same, with a 429 for one request in 20",
        spread,
        calm * 2.0,
        Some(20),
    );
}
