//! A drain destroys nothing unless it was told to.

use crate::support::deployment::Deployment;
use crate::support::stand_in::{StandIn, pool};
use crate::support::*;
use serde_json::{Value, json};

const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io";

fn with_empty_dirs(annotations: Value) -> Value {
    let volumes = json!([{"name": "data", "emptyDir": {}}, {"name": "more", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]);
    let mounts = ["data", "more", "shm"].map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let containers = json!([{"name": "main", "image": "none", "volumeMounts": mounts}]);
    json!({"metadata": {"annotations": annotations}, "spec": {"volumes": volumes, "containers": containers}})
}

/// A Job's pod, and a CI runner, which has no controller. Both have scratch space.
fn add_jobs(node: &StandIn) {
    let at_work = json!({"spec": {"restartPolicy": "Never", "volumes": [{"name": "work", "emptyDir": {}}]}});
    node.add_pod("job", "Job/job", at_work.clone());
    node.add_pod("runner", "", at_work);
}

#[test]
#[ignore = "needs an API server"]
fn an_empty_dir_on_disk_blocks_before_anything_is_changed() {
    let volumes = |names: &str| json!({format!("{AUTOSCALER}/safe-to-evict-local-volumes"): names});
    let cases = [
        (json!({}), "", 1),
        (volumes("data"), "", 1),
        (volumes("data, more"), "", 0),
        (json!({format!("{AUTOSCALER}/safe-to-evict"): "true"}), "", 0),
        (json!({}), "--delete-emptydir-data", 0),
    ];
    each_at_once(cases.into_iter().enumerate(), |(index, (annotations, flag, code))| {
        let [node] = pool(&format!("scratch-{index}"));
        node.add_pod("db", "StatefulSet/db", with_empty_dirs(annotations));
        let (version, _kubelet) = (node.resource_version(), node.keep_ending_pods());
        if code == 0 {
            node.pre_stop("--drain").args(flag).run_after_dry_run().exits(0);
            return assert!(node.pods().is_empty());
        }
        node.add_pod("bare", "", Value::Null);
        let run = node
            .take_turn("--drain --ignore-workloads --timeout 4s")
            .run_after_dry_run()
            .exits(1);
        run.blames("db has an emptyDir")
            .blames("bare has no controller")
            .says("--delete-emptydir-data")
            .never_says("shm");
        assert_eq!((node.resource_version(), node.pods().len()), (version, 2));
    });
}

#[test]
#[ignore = "needs an API server"]
fn jobs_are_left_to_finish_before_any_eviction() {
    let [node] = pool("jobs");
    add_jobs(&node);
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    let _kubelet = node.keep_ending_pods();
    node.pre_stop("--drain --timeout 6s")
        .run_after_dry_run()
        .exits(1)
        .blames("job has yet to finish")
        .blames("runner has yet")
        .says("--evict-jobs");
    assert_eq!((node.marks(), node.pods().len()), (String::new(), 3));

    let running = node.pre_stop("--drain").start().until("has yet to finish");
    assert!(node.is_cordoned());
    for pod in ["job", "runner"] {
        node.cluster.call(
            "PATCH",
            &format!("{}/status", node.pod_path(pod)),
            &json!({"status": {"phase": "Succeeded"}}),
        );
    }
    running.finish().exits(0);
    assert_eq!(node.pods(), ["job", "runner"]);
}

#[test]
#[ignore = "needs an API server"]
fn with_consent_jobs_go_but_never_for_a_drain_that_then_fails() {
    let [node, other] = pool("evict-jobs");
    add_jobs(&node);
    let (web, _kubelet) = (Deployment::new(&node, "web", 1, 1), node.keep_ending_pods());
    let consent = "--drain --evict-jobs --delete-emptydir-data";
    node.pre_stop(consent)
        .args("--timeout 8s")
        .run_after_dry_run()
        .exits(1)
        .blames("has no replacement");
    assert_eq!(node.pods(), ["job", "runner"]);
    web.add(&other.name);
    node.pre_stop(consent).run_after_dry_run().exits(0);
    assert_eq!(node.pods(), ["web-1"]);
}
