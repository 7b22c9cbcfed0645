//! A sample of the simulation's named scenarios, on the real API server, scheduler and controllers.

#[allow(dead_code, reason = "the simulation uses the rest")]
#[path = "../../simulation/manifests.rs"]
mod manifests;
#[allow(dead_code, reason = "the simulation uses the rest")]
#[path = "../../simulation/scenario.rs"]
mod scenario;

use crate::support::cluster::{Api, Repeating};
use crate::support::deployment::status;
use crate::support::process::Owned;
use crate::support::stand_in::{StandIn, grant_nodes_role};
use crate::support::*;
use scenario::{Act, Flaw, Scenario, Step, Workload, node_name};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

const LONG_AGO: &str = "2026-01-01T00:00:00Z";

#[test]
#[ignore = "needs an API server, the scheduler and the controller manager"]
fn the_real_controllers_agree_with_the_model() {
    let sample = Vec::from_iter(scenario::all_scenarios().filter(|scenario| scenario.also_real));
    assert!(!sample.is_empty());
    let cluster = Cluster::empty();
    grant_nodes_role(&cluster);
    let daemon = |program: &str, flags: &str| {
        let mut command = Command::new(program);
        command.args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"]);
        Owned::daemon(
            command.arg(cluster.admin_config()).args(flags.split_whitespace()),
            &cluster.dir.join(program),
        )
    };
    let controllers =
        "--controllers=deployment,replicaset,statefulset,disruption,persistentvolume-binder,garbagecollector";
    let _daemons = [
        daemon("kube-scheduler", ""),
        daemon("kube-controller-manager", controllers),
    ];
    cluster.kubectl("create namespace shop");
    for scenario in &sample {
        println!("{}", scenario.name);
        play(&cluster, scenario);
        cluster.kubectl("delete -A --all --wait=false --cascade=background deployments,statefulsets,services,nodes");
        eventually("its pods are gone", || {
            cluster
                .kubectl("delete -A --all --force replicasets,pods")
                .contains("No resources")
        });
    }
}

fn play(cluster: &Cluster, scenario: &Scenario) {
    let nodes = Vec::from_iter((1..=scenario.cluster.nodes).map(|number| {
        let mut node = healthy(&node_name(number));
        node["metadata"]["labels"] = manifests::node_labels(&scenario.cluster, number);
        node["status"]["allocatable"] = json!({"pods": "110"});
        cluster.create(node);
        StandIn {
            cluster,
            name: node_name(number),
        }
    }));
    let kubelets = Arc::new(Mutex::new(Kubelets {
        workloads: scenario.cluster.workloads.clone(),
        ..Kubelets::default()
    }));
    let (api, shared) = (cluster.api.clone(), kubelets.clone());
    let _playing = Repeating::every(0.2, move || shared.lock().unwrap().run(&api));
    for workload in &scenario.cluster.workloads {
        place(cluster, &nodes, workload);
    }
    kubelets.lock().unwrap().has_begun = true;
    sleep(1.0);
    for step in &scenario.steps {
        match step {
            Step::Run(wanted) => {
                let proof = if wanted.command.starts_with("post-start") {
                    "--proof none"
                } else {
                    ""
                };
                let mut run = nodes[wanted.node - 1]
                    .gate(&wanted.command)
                    .args(proof)
                    .run()
                    .exits(wanted.exits.into());
                run = wanted.says.iter().fold(run, |run, text| run.says(text));
                for text in &wanted.never_says {
                    run = run.assert(|run| !run.stdout.contains(text), &format!("no {text:?}"));
                }
            }
            Step::Act(Act::Break(node, Flaw::Crashes { only, after: 0 })) => {
                kubelets.lock().unwrap().crashes.insert(node_name(*node), only.clone());
            }
            Step::Marks(node, wanted) => assert_eq!(nodes[node - 1].marks(), wanted.replace(" turn", "")),
            Step::Evicted(wanted) => assert_eq!(&kubelets.lock().unwrap().ended, wanted),
            Step::FewestReady(name, wanted) => assert_eq!(kubelets.lock().unwrap().fewest_ready[name], *wanted),
            step => panic!("only the simulation plays {step:?}"),
        }
    }
}

/// Adds its replicas one at a time, each while only its own node takes pods.
fn place(cluster: &Cluster, nodes: &[StandIn], workload: &Workload) {
    let in_namespace = |group: &str, resource: &str| format!("{group}/namespaces/{}/{resource}", workload.namespace);
    if let Some(claim) = manifests::claim_name(workload, 0) {
        cluster.call(
            "POST",
            "/api/v1/persistentvolumes",
            &manifests::volume(workload, &claim, 0),
        );
        cluster.call(
            "POST",
            &in_namespace("/api/v1", "persistentvolumeclaims"),
            &manifests::claim(workload, &claim),
        );
    }
    let resource = if workload.kind.is_stateful_set() {
        "statefulsets"
    } else {
        "deployments"
    };
    let path = in_namespace("/apis/apps/v1", resource);
    cluster.call("POST", &path, &manifests::controller(workload, 0));
    for (index, home) in workload.placed.iter().enumerate() {
        nodes
            .iter()
            .for_each(|node| cluster.cordon(&node.name, node.name != node_name(*home)));
        // The scheduler has to have heard of that.
        sleep(0.2);
        cluster.call(
            "PATCH",
            &format!("{path}/{}", workload.name),
            &json!({"spec": {"replicas": index + 1}}),
        );
        eventually(&format!("replica {index} of {} is Ready", workload.name), || {
            workloads::serving(cluster, &format!("app={}", workload.name)) > index
        });
    }
    nodes.iter().for_each(|node| cluster.cordon(&node.name, false));
}

/// Plays the kubelets, and notes what they see.
#[derive(Default)]
struct Kubelets {
    workloads: Vec<Workload>,
    /// Until then, pods start at once and read as if they had been Ready for long.
    has_begun: bool,
    /// By node, the workloads that crash there. An empty list means all.
    crashes: BTreeMap<String, Vec<String>>,
    /// By uid, since when each pod has been starting or ending.
    since: BTreeMap<(String, bool), Instant>,
    ended: Vec<String>,
    fewest_ready: BTreeMap<String, usize>,
}

impl Kubelets {
    fn run(&mut self, api: &Api) {
        let list = api.call("GET", "/api/v1/pods", &Value::Null);
        for workload in self.workloads.clone() {
            let pods = list["items"].as_array().unwrap().iter();
            let own = pods.filter(|pod| pod["metadata"]["labels"]["app"] == workload.name);
            let ready = own.filter(|pod| self.run_pod(api, &workload, pod)).count();
            if self.has_begun {
                let fewest = self.fewest_ready.entry(workload.name).or_insert(ready);
                *fewest = ready.min(*fewest);
            }
        }
    }

    /// Returns whether the pod serves.
    fn run_pod(&mut self, api: &Api, workload: &Workload, pod: &Value) -> bool {
        let Some(node) = pod["spec"]["nodeName"].as_str() else {
            return false;
        };
        let [name, uid] = ["name", "uid"].map(|field| pod["metadata"][field].as_str().unwrap());
        let path = format!("/api/v1/namespaces/{}/pods/{name}", workload.namespace);
        let is_ending = pod["metadata"]["deletionTimestamp"].is_string();
        let since = self.since.entry((uid.to_owned(), is_ending)).or_insert_with(|| {
            self.ended.extend(is_ending.then(|| workload.name.clone()));
            Instant::now()
        });
        let seconds = since.elapsed().as_secs();
        if is_ending {
            if seconds >= workload.ends_in {
                let _ = api.try_call(
                    "DELETE",
                    &path,
                    &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
                );
            }
            return false;
        }
        let is_broken = workload
            .broken
            .iter()
            .any(|ordinal| name == format!("{}-{ordinal}", workload.name));
        let crashes = self
            .crashes
            .get(node)
            .is_some_and(|only| only.is_empty() || only.contains(&workload.name));
        let container = &pod["status"]["containerStatuses"][0];
        let wanted = if self.has_begun && (is_broken || crashes) {
            let crashing = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            (container["restartCount"] != 1).then(|| status("False", crashing, 1, &now()))
        } else {
            let since = if self.has_begun { now() } else { LONG_AGO.into() };
            let has_started = !self.has_begun || seconds >= workload.starts_in;
            (has_started && container.is_null())
                .then(|| status("True", json!({"running": {"startedAt": since}}), 0, &since))
        };
        if let Some(status) = wanted {
            let _ = api.try_call("PATCH", &format!("{path}/status"), &json!({"status": status}));
        }
        container["state"]["running"].is_object()
    }
}
