//! Drains against the real Eviction API. pods::drain has those on real pods.

use crate::support::gateway::{Fate, gateway};
use crate::support::stand_in::{Change, RECORD, StandIn, grant_nodes_role, with_nodes_role};
use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering};

const FAILING: &str = "--drain --timeout 5s";

fn with_web(name: &str) -> StandIn<'static> {
    let node = StandIn::new(with_nodes_role(), name);
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    node
}

#[test]
#[ignore = "needs an API server"]
fn only_the_right_pods_go_and_critical_ones_last() {
    let node = with_web("order");
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    node.add_pod(
        "critical",
        "ReplicaSet/critical",
        json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
    );
    node.add_pod(
        "static",
        "",
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}),
    );
    node.add_pod("unselected", "", Value::Null);
    node.add_pod("done", "", Value::Null);
    with_nodes_role().call(
        "PATCH",
        &format!("{}/status", node.pod_path("done")),
        &json!({"status": {"phase": "Succeeded"}}),
    );
    let running = node
        .pre_stop("--drain --drain-selector app!=unselected --grace-period 7s")
        .start()
        .until("web is still terminating");
    assert_eq!(
        node.pods(),
        ["agent", "critical", "done", "static", "unselected", "-web"]
    );
    assert_eq!(
        with_nodes_role().call("GET", &node.pod_path("web"), &Value::Null)["metadata"]["deletionGracePeriodSeconds"],
        7
    );
    // A kubelet reports a pod finished before it lets it go. And another script lifts the cordon.
    with_nodes_role().call(
        "PATCH",
        &format!("{}/status", node.pod_path("web")),
        &json!({"status": {"phase": "Succeeded"}}),
    );
    with_nodes_role().cordon("order", false);
    eventually("it is cordoned again", || node.is_cordoned());
    sleep(1.0);
    assert!(node.pods().contains(&"critical".into()));
    let _kubelet = node.keep_ending_pods();
    running.finish().exits(0).says("evicted order/web, order/critical");
    assert_eq!(node.pods(), ["agent", "done", "static", "unselected"]);
    node.post_start("--require-schedulable").run().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_does_not_go_is_named_and_the_run_is_undone() {
    let cases: [(&str, Change, &str, &str); 4] = [
        ("stuck", |_| {}, "is still terminating", "-web"),
        (
            "one-budget",
            |node| node.set_budget("tight", "web", 0),
            "budget tight",
            "web",
        ),
        (
            "two-budgets",
            |node| ["a", "b"].into_iter().for_each(|name| node.set_budget(name, "web", 1)),
            "more than one PodDisruptionBudget",
            "web",
        ),
        (
            "ending",
            |_| _ = with_nodes_role().call("DELETE", "/api/v1/namespaces/ending", &Value::Null),
            "terminating namespace",
            "web",
        ),
    ];
    each_at_once(cases, |(name, prepare, why, pod)| {
        let node = with_web(name);
        prepare(&node);
        node.pre_stop(FAILING)
            .run_after_dry_run()
            .exits(1)
            .blames(&format!("pod {name}/web"))
            .blames(why)
            .says("done    undo");
        assert_eq!((node.marks(), node.pods()), (String::new(), vec![pod.into()]), "{name}");
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_failed_run_leaves_what_an_earlier_one_left() {
    each_at_once([("", "record"), ("--drain", "record cordon")], |(earlier, marks)| {
        let node = StandIn::new(with_nodes_role(), &format!("earlier{earlier}"));
        node.pre_stop(earlier).run().exits(0);
        let record = node.annotation(RECORD);
        node.add_pod("web", "ReplicaSet/web", Value::Null);
        node.pre_stop(FAILING).run_after_dry_run().exits(1);
        assert_eq!((node.marks(), node.annotation(RECORD)), (marks.into(), record));
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_comes_back_is_a_note_and_not_a_loop() {
    let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    each_at_once(
        [("tolerant", tolerant, 1), ("pinned", Value::Null, 2)],
        |(name, more, evictions)| {
            let node = StandIn::new(with_nodes_role(), name);
            node.add_pod("web-0", "ReplicaSet/web", more.clone());
            let running = node.pre_stop("--drain").start();
            for generation in 0..evictions {
                eventually("an eviction", || node.pods() == [format!("-web-{generation}")]);
                node.add_pod(&format!("web-{}", generation + 1), "ReplicaSet/web", more.clone());
                node.remove_pod(&format!("web-{generation}"));
            }
            running.finish().exits(0).says("came back in spite of the cordon");
            assert_eq!(node.pods(), [format!("web-{evictions}")]);
        },
    );
}

#[test]
#[ignore = "needs an API server"]
fn volumes_have_to_detach_unless_their_pod_stays() {
    let node = with_web("volumes");
    let size = json!({"storage": "1Gi"});
    let volume = json!({"capacity": size, "accessModes": ["ReadWriteOnce"], "csi": {"driver": "disk.test", "volumeHandle": "stays"},
        "claimRef": {"namespace": "volumes", "name": "data"}});
    with_nodes_role().call(
        "POST",
        "/api/v1/persistentvolumes",
        &json!({"metadata": {"name": "stays"}, "spec": volume}),
    );
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": "stays"});
    with_nodes_role().call(
        "POST",
        "/api/v1/namespaces/volumes/persistentvolumeclaims",
        &json!({"metadata": {"name": "data"}, "spec": claim}),
    );
    node.add_pod(
        "agent",
        "DaemonSet/agent",
        json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}),
    );
    let attach = |handles: &[&str]| {
        let names: Vec<String> = handles
            .iter()
            .map(|handle| format!("kubernetes.io/csi/disk.test^{handle}"))
            .collect();
        let attached: Vec<Value> = names
            .iter()
            .map(|name| json!({"name": name, "devicePath": ""}))
            .collect();
        node.patch(json!({"status": {"volumesAttached": attached, "volumesInUse": names}}));
    };
    node.add_pod(
        "job",
        "Job/job",
        json!({"spec": {"volumes": [{"name": "old", "persistentVolumeClaim": {"claimName": "gone"}}]}}),
    );
    with_nodes_role().call(
        "PATCH",
        &format!("{}/status", node.pod_path("job")),
        &json!({"status": {"phase": "Succeeded"}}),
    );
    attach(&["stays", "leaves"]);
    let _kubelet = node.keep_ending_pods();
    node.pre_stop(FAILING)
        .run_after_dry_run()
        .exits(1)
        .blames("disk.test^leaves is still attached")
        .never_says("^stays");
    let running = node.pre_stop("--drain").start().until("^leaves");
    attach(&["stays"]);
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_is_down_is_drained_as_far_as_it_can_be() {
    let node = with_web("long-down");
    node.add_pod("bare", "", Value::Null);
    node.add_pod(
        "critical",
        "ReplicaSet/critical",
        json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
    );
    node.add_pod("held", "ReplicaSet/held", Value::Null);
    node.set_budget("tight", "held", 0);
    node.patch(json!({"status": {"volumesAttached": [{"name": "disk", "devicePath": ""}]}}));
    let long_down = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    node.patch(json!({"status": {"conditions": [long_down]}}));
    let evictions = AtomicUsize::new(0);
    let mock = gateway(&node, move |request| {
        match request.contains("/eviction") && evictions.fetch_add(1, Ordering::SeqCst) < 2 {
            true => Fate::Reply("HTTP/1.1 503 X\r\ncontent-length: 0\r\n\r\n".into()),
            false => Fate::Pass,
        }
    });
    mock.gate("pre-stop --node long-down --drain")
        .run()
        .exits(0)
        .says("note    long-down/held")
        .says("note    long-down/bare");
    assert_eq!(node.pods(), ["bare", "-critical", "held", "-web"]);
    assert_eq!(node.marks(), "record cordon");
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_leaves_for_good_keeps_its_cordon_and_no_baseline() {
    let node = StandIn::new(with_nodes_role(), "leaving");
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    node.pre_stop("").run().exits(0);
    node.pre_stop("--drain --leaving")
        .run_after_dry_run()
        .exits(0)
        .says("it is marked as leaving");
    assert_eq!(node.marks(), "record cordon");
    node.remove_pod("agent");
    node.post_start("").run().exits(0).says("nothing is compared");
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_drain_outlasts_a_restart_of_the_api_server() {
    let cluster = Cluster::start();
    grant_nodes_role(&cluster);
    let node = StandIn::new(&cluster, "n");
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    node.set_budget("tight", "web", 0);
    let running = node.pre_stop("--drain --timeout 3m").start().until("budget tight");
    cluster.order("stop-api");
    let running = running.until("cannot reach");
    ["start-api", "await-api"]
        .into_iter()
        .for_each(|order| cluster.order(order));
    node.set_budget("tight", "web", 1);
    let _kubelet = node.keep_ending_pods();
    running
        .finish()
        .exits(0)
        .says("evicted n/web")
        .never_says("not written");
}

#[test]
#[ignore = "needs an API server"]
fn evictions_are_few_at_a_time_and_stop_when_the_server_asks() {
    let node = StandIn::new(with_nodes_role(), "busy");
    (0..20).for_each(|index| node.add_pod(&format!("web-{index}"), "ReplicaSet/web", Value::Null));
    let (evictions, _kubelet) = (AtomicUsize::new(0), node.keep_ending_pods());
    let mock = gateway(&node, move |request| {
        if !request.contains("/eviction") || evictions.fetch_add(1, Ordering::SeqCst) >= 10 {
            return Fate::Pass;
        }
        sleep(0.5);
        Fate::Reply("HTTP/1.1 429 X\r\nretry-after: 3\r\ncontent-length: 0\r\n\r\n".into())
    });
    mock.gate("pre-stop --node busy --drain --timeout 60s").run().exits(0);
    let requests = mock
        .requests()
        .into_iter()
        .filter(|(_, request)| request.contains("/eviction"));
    let (times, texts): (Vec<_>, Vec<_>) = requests.unzip();
    // Eight are under way at once, and the third refusal ends the round.
    assert!(times.len() == 30 && (times[10] - times[0]).as_secs() >= 3, "{times:?}");
    assert!(texts.iter().all(|text| text.contains(r#""preconditions":{"uid":""#)));
}

#[test]
#[ignore = "needs an API server"]
fn a_late_pod_of_another_controller_goes_though_it_tolerates_the_cordon() {
    let node = with_web("latecomer");
    let running = node.pre_stop("--drain").start().until("still terminating");
    node.add_pod(
        "late",
        "ReplicaSet/late",
        json!({"spec": {"tolerations": [{"operator": "Exists"}]}}),
    );
    let _kubelet = node.keep_ending_pods();
    running.finish().exits(0).says("latecomer/late");
    assert!(node.pods().is_empty());
}

#[test]
#[ignore = "needs an API server"]
fn a_cordon_that_is_denied_is_a_failed_drain() {
    let node = with_web("read-only");
    node.pre_stop(FAILING)
        .args("--node read-only")
        .args("--ignore-workloads")
        .config(with_nodes_role().role_config("wait"))
        .run()
        .exits(1)
        .blames("403");
}
