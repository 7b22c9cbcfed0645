//! ResourceSlices and runtime handlers, which old servers do not have.

use super::past::{halts, passes};
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::{Value, json};
use std::ops::Range;
use std::time::Duration;

const DRIVER: &str = "gpu.example.com";

fn slices(version: &str) -> String {
    format!("/apis/resource.k8s.io/{version}/resourceslices")
}

fn publish(node: &StandIn, version: &str, name: &str, generation: u32, devices: Range<u32>) {
    let devices: Vec<Value> = devices
        .map(|index| json!({"name": format!("gpu-{index}"), "basic": {}}))
        .collect();
    let pool = json!({"name": node.name, "generation": generation, "resourceSliceCount": 1});
    let slice = json!({"metadata": {"name": format!("{}-{name}", node.name)},
        "spec": {"driver": DRIVER, "nodeName": node.name, "pool": pool, "devices": devices}});
    node.cluster.call("POST", &slices(version), &slice);
}

fn withdraw(node: &StandIn, version: &str, name: &str) {
    node.cluster.call(
        "DELETE",
        &format!("{}/{}-{name}", slices(version), node.name),
        &Value::Null,
    );
}

fn a_device_is_lost_and_comes_back(node: &StandIn, version: &str) {
    publish(node, version, "first", 1, 0..5);
    publish(node, version, "second", 1, 5..8);
    node.pre_stop("").run().exits(0).says("8 devices");
    // The slices of the earlier generation are still listed.
    publish(node, version, "third", 2, 0..7);
    node.pre_stop("").run().exits(0);
    halts(node, "", "gpu.example.com has 7 devices").says("--accept-loss gpu.example.com=7\n");
    for name in ["first", "second", "third"] {
        withdraw(node, version, name);
    }
    halts(node, "--accept-loss gpu.example.com=7", "gpu.example.com has 0 devices");
    publish(node, version, "new-name", 1, 0..8);
    passes(node, "");
}

#[test]
#[ignore = "needs an API server"]
fn devices_are_counted_by_driver_whatever_their_slices_are_called() {
    publish(&StandIn::new(shared(), "other-devices"), "v1", "only", 1, 0..8);
    a_device_is_lost_and_comes_back(&StandIn::new(shared(), "devices"), "v1");
}

#[test]
#[ignore = "needs an API server"]
fn an_earlier_version_of_the_api_is_read_too() {
    let cluster = Cluster::start_with(&[
        "--emulated-version=1.33",
        "--runtime-config=resource.k8s.io/v1beta1=true",
    ]);
    assert!(cluster.try_call("GET", &slices("v1"), &Value::Null).is_err());
    a_device_is_lost_and_comes_back(&StandIn::new(&cluster, "beta"), "v1beta1");
}

#[test]
#[ignore = "needs an API server"]
fn devices_that_may_not_be_read_are_a_note_before_and_unknown_after() {
    let node = StandIn::new(shared(), "unseen-devices");
    publish(&node, "v1", "only", 1, 0..2);
    shared().kubectl("create clusterrole no-slices --verb get,list,patch --resource nodes,pods,csinodes");
    shared().kubectl("create clusterrolebinding no-slices --clusterrole no-slices --user no-slices");
    let denied = shared().user_config("no-slices", "/CN=no-slices");
    let with = |config: &std::path::Path, command: Gate| command.args("--node unseen-devices").config(config).run();
    with(&denied, node.pre_stop(""))
        .exits(0)
        .says("ResourceSlices: left out");
    with(&shared().role_config("update"), node.pre_stop(""))
        .exits(0)
        .says("2 devices");
    with(&denied, node.post_start("--timeout 6s"))
        .exits(3)
        .says("list resourceslices");
    with(&denied, node.post_start("--accept-loss gpu.example.com")).exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_runtime_handler_has_to_stay_though_the_toolkits_pod_is_ready() {
    let node = StandIn::new(shared(), "handlers");
    let set_handlers = |names: &[&str]| {
        let handlers: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
        node.patch(json!({"status": {"runtimeHandlers": handlers}}));
    };
    node.add_pod("toolkit-1", "DaemonSet/toolkit", Value::Null);
    set_handlers(&["", "runc", "nvidia"]);
    node.pre_stop("").run().exits(0).says("2 runtime handlers");
    set_handlers(&["", "runc"]);
    halts(&node, "", "runtime-handler/nvidia").says("--accept-loss runtime-handler/nvidia\n");
    set_handlers(&["kata", "nvidia", "runc", ""]);
    passes(&node, "");

    // As after a rollback to containerd 1.7.
    node.pre_stop("").run().exits(0);
    set_handlers(&[]);
    node.post_start("").run().exits(0).says("note    runtime handlers");
}

#[test]
#[ignore = "needs an API server"]
fn post_start_asks_only_for_what_was_recorded_and_five_times_a_second_at_most() {
    let (cluster, audit) = Cluster::start_audited();
    let node = StandIn::new(&cluster, "frugal");
    let asked = |command: Gate| {
        let before = audit.requests().len();
        command.run().exits(0);
        let paths = audit
            .requests()
            .split_off(before)
            .into_iter()
            .map(|event| event["requestURI"].to_string());
        paths
            .filter(|path| path.contains("resourceslices") || path.starts_with("\"/apis\""))
            .count()
    };
    assert_eq!((asked(node.pre_stop("")), asked(node.post_start(""))), (1, 0));
    publish(&node, "v1", "only", 1, 0..2);
    assert_eq!((asked(node.pre_stop("")), asked(node.post_start(""))), (1, 1));

    // With a CSI driver too, and DNS to wait for, a reading has the most to ask for.
    let drivers = json!({"metadata": {"name": "frugal"}, "spec": {"drivers": [{"name": "disk.test", "nodeID": "1"}]}});
    cluster.call("POST", "/apis/storage.k8s.io/v1/csinodes", &drivers);
    let dns = json!({"metadata": {"name": "kube-dns"}, "spec": {"ports": [{"port": 53, "protocol": "UDP"}]}});
    cluster.call("POST", "/api/v1/namespaces/kube-system/services", &dns);
    node.add_canary("canary-1");
    node.pre_stop("").run().exits(0);
    let _lease = cluster.keep_renewing("frugal", 40);
    let running = node.post_start("--proof lease").start();
    eventually("the canary is deleted", || node.pods() == ["-canary-1"]);
    node.add_canary("canary-2");
    node.set_pod("canary-2", "False", 0);
    let is_for_endpoints = |event: &Value| event["objectRef"]["resource"] == "endpoints";
    let readings = || audit.requests().into_iter().filter(is_for_endpoints).count();
    eventually("it has settled", || readings() >= 2);
    let settled = audit.requests().len();
    eventually("it has read some more", || readings() >= 5);
    let time = |event: &Value| humantime::parse_rfc3339(event["requestReceivedTimestamp"].as_str().unwrap()).unwrap();
    let mut times: Vec<_> = audit.requests()[settled..].iter().map(time).collect();
    times.sort();
    assert!(times.len() >= 12, "{times:?}");
    for six in times.windows(6) {
        // On a busy machine, the server can take in the first one late.
        assert!(six[5] >= six[0] + Duration::from_millis(800), "{six:?}");
    }
    node.set_pod("canary-2", "True", 0);
    running.finish().exits(0);
}
