//! The k3s BOSH release sleeps 30 s in the hope that pods have started. These flags wait for just those pods.

use crate::support::stand_in::{HALTED, StandIn};
use crate::support::*;
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/kube-system/pods";

fn pod(name: &str, node: &str, priority: &str, status: Value) {
    let spec =
        json!({"nodeName": node, "priorityClassName": priority, "containers": [{"name": "main", "image": "none"}]});
    shared().call(
        "POST",
        PODS,
        &json!({"metadata": {"name": name, "labels": {"app": name}}, "spec": spec}),
    );
    set_status(name, status);
}

fn set_status(name: &str, status: Value) {
    shared().call("PATCH", &format!("{PODS}/{name}/status"), &json!({"status": status}));
}

fn ready(status: &str) -> Value {
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": status, "reason": "ContainersNotReady"}]})
}

#[test]
#[ignore = "needs an API server"]
fn critical_pods_on_this_node_are_awaited_and_no_others() {
    shared().create(healthy("critical"));
    shared()
        .wait("critical", AT_ONCE)
        .arg("--critical-pods")
        .run()
        .exits(0)
        .says("this node has none");
    let mut crashing = ready("False");
    crashing["containerStatuses"] = json!([{"name": "main", "image": "none", "imageID": "", "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m"}}}]);
    pod("cni", "critical", "system-node-critical", crashing);
    pod("dns", "critical", "system-cluster-critical", json!({}));
    pod("ordinary", "critical", "", ready("False"));
    pod("elsewhere", "another", "system-node-critical", ready("False"));
    pod(
        "finished",
        "critical",
        "system-node-critical",
        json!({"phase": "Succeeded"}),
    );
    pod("terminating", "critical", "system-node-critical", ready("False"));
    shared().call("DELETE", &format!("{PODS}/terminating"), &Value::Null);

    let run = shared()
        .wait("critical", BRIEFLY)
        .arg("--critical-pods")
        .run()
        .exits(1)
        .says("container main (CrashLoopBackOff: back-off 5m)");
    run.says("pod kube-system/cni is not Ready (CrashLoopBackOff); pod kube-system/dns is not Ready (Pending)\n");
    let running = shared()
        .wait("critical", AT_ONCE)
        .arg("--critical-pods")
        .start()
        .until("cni");
    ["cni", "dns"]
        .into_iter()
        .for_each(|name| set_status(name, ready("True")));
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_daemon_sets_finished_pod_blocks_until_it_is_replaced_and_a_jobs_does_not() {
    shared().create(healthy("replaced"));
    let owned = |name: &str, kind: &str, status: Value| {
        pod(name, "replaced", "system-node-critical", status);
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "agent", "uid": kind, "controller": true});
        shared().call(
            "PATCH",
            &format!("{PODS}/{name}"),
            &json!({"metadata": {"ownerReferences": [owner]}}),
        );
    };
    owned("job-1", "Job", json!({"phase": "Failed"}));
    owned("agent-1", "DaemonSet", ready("True"));
    let running = shared()
        .wait("replaced", "--proof none --critical-pods --stable-for 4s --timeout 60s")
        .start();
    let running = running.until("holding");
    set_status("agent-1", json!({"phase": "Succeeded"}));
    let running = running.until("kube-system/agent-1 is not Ready (Succeeded)");
    shared()
        .wait("replaced", BRIEFLY)
        .args("--pods app")
        .run()
        .exits(1)
        .says("not replaced")
        .never_says("job-1");
    owned("agent-2", "DaemonSet", ready("True"));
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn each_selector_needs_a_pod_here_and_all_its_pods_ready() {
    shared().create(healthy("selected"));
    pod("up", "selected", "", ready("True"));
    pod("down", "selected", "", ready("False"));
    pod("away", "another", "", ready("True"));
    shared().wait("selected", AT_ONCE).args("--pods app=up").run().exits(0);
    shared()
        .wait("selected", BRIEFLY)
        .args("--pods app=up --pods app=away")
        .run()
        .exits(1)
        .says("no pod matches app=away");
    shared()
        .wait("selected", BRIEFLY)
        .arg("--pods=app in (up, down)")
        .run()
        .exits(1)
        .says("kube-system/down is not Ready (ContainersNotReady)");
}

#[test]
#[ignore = "needs an API server"]
fn what_a_container_or_its_hook_wrote_is_in_no_report_halt_or_event() {
    let message = "cannot connect to postgres://app:PASSWORD@db";
    let ended = json!({"terminated": {"reason": "Error", "exitCode": 7, "message": message}});
    let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}});
    let hook_failed = json!({"waiting": {"reason": "PostStartHookError", "message": message}});
    let cases = [
        ("ended", ended.clone(), json!({}), "(Error: exit code 7)"),
        (
            "looping",
            backing_off,
            ended,
            "back-off 10s), after a run that ended (Error: exit code 7)",
        ),
        ("hooked", hook_failed, json!({}), "(PostStartHookError)"),
    ];
    each_at_once(cases, |(name, state, last_state, shown)| {
        let node = StandIn::new(shared(), &format!("secret-{name}"));
        node.add_pod("agent", "DaemonSet/agent", Value::Null);
        node.pre_stop("").run().exits(0);
        let mut status = ready("False");
        status["message"] = message.into();
        status["containerStatuses"] =
            json!([{"name": "main", "image": "none", "imageID": "", "state": state, "lastState": last_state}]);
        shared().call(
            "PATCH",
            &format!("{}/status", node.pod_path("agent")),
            &json!({"status": status}),
        );
        for command in [
            node.gate("wait --proof none --pods app=agent -o json"),
            node.post_start(""),
        ] {
            command
                .args("--timeout 8s")
                .run()
                .exits(1)
                .says(shown)
                .never_says("PASSWORD");
        }
        let (halt, events) = (node.annotation(HALTED).unwrap(), node.events().join("\n"));
        assert!(
            events.contains("Warning") && !(halt + &events).contains("PASSWORD"),
            "{events}"
        );
    });
}
