//! `pre_stop.block_if_unseen`: a stop that cannot be judged is refused, but a broken VM can be repaired.

use super::PROGRAM;
use super::vm::Vm;
use crate::support::bosh::{K3S_KUBELET_CONFIG, Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;
use std::net::TcpListener;

fn kubelet() -> TcpListener {
    TcpListener::bind("127.0.0.1:10250").unwrap()
}

#[track_caller]
fn is_refused() -> Run {
    pre_stop(Stop::Update).run().exits(3).says("The stop is refused")
}

#[track_caller]
fn goes_on_for_a_repair() {
    pre_stop(Stop::Update).run().exits(0).says("can be repaired");
}

#[test]
#[ignore = "needs root and Ruby"]
fn with_no_api_only_a_vm_that_has_no_kubelet_or_has_not_passed_may_stop() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.deploy(json!({}));
        let connect = || write(K3S_KUBELET_CONFIG, read(vm.cluster.kubelet_config(NODE)));
        let silent = node::listener();
        let cut_off = |port: u16| {
            let server = json!({"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true});
            write(
                K3S_KUBELET_CONFIG,
                kubeconfig(server, json!({"token": cluster::NODE_TOKEN})),
            );
        };
        let pass_and_cut_off = || {
            connect();
            hook("post-start").run().exits(0);
            cut_off(1);
        };

        // A first start that failed: k3s wrote no kubeconfig, or its API hangs.
        let running = kubelet();
        std::fs::remove_file(K3S_KUBELET_CONFIG).unwrap();
        goes_on_for_a_repair();
        cut_off(silent.local_addr().unwrap().port());
        goes_on_for_a_repair();

        pass_and_cut_off();
        is_refused();
        hook("post-start").run().exits(3);
        goes_on_for_a_repair();

        // A stop with --skip-drain, and a start that never came to post-start.
        pass_and_cut_off();
        hook("post-stop").run().exits(0);
        goes_on_for_a_repair();

        vm.deploy(json!({"post_start": {"warn_only": true}}));
        hook("post-start").run().exits(0);
        goes_on_for_a_repair();

        vm.deploy(json!({}));
        pass_and_cut_off();
        drop(running);
        goes_on_for_a_repair();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_denial_or_unreadable_peers_refuse_even_a_broken_vm_unless_a_property_says_otherwise() {
    in_sandbox(|| {
        // It has no kubelet, and no post-start has passed.
        let vm = Vm::start();
        let expired = read(vm.cluster.config_for("expired", json!({"token": "MARKED-expired"})));
        let unreachable = kubeconfig(json!({"server": "http://127.0.0.1:1"}), json!({}));
        for peers in [&expired, &unreachable] {
            vm.deploy(json!({"pre_stop": {"take_turn": true, "kubeconfig": peers}}));
            is_refused().never_says("MARKED");
        }
        vm.deploy(json!({"kubeconfig": expired, "node_name": NODE}));
        is_refused().says("401");
        vm.deploy(json!({"kubeconfig": read(vm.cluster.kubelet_config("another")), "node_name": NODE}));
        is_refused().says("403");
        vm.assert_unmarked();

        // The drain cannot be judged either, since it shares the peers' credential. The record needs none.
        vm.add_pod("web", Some("ReplicaSet"));
        let lenient = json!({"take_turn": true, "drain": true, "kubeconfig": expired, "block_if_unseen": false});
        vm.deploy(json!({"pre_stop": lenient}));
        pre_stop(Stop::Update).run().exits(0).says("WARNING");
        assert!(vm.has_record() && !vm.holds_turn());

        vm.deploy(json!({}));
        std::fs::remove_file(PROGRAM).unwrap();
        is_refused().says("no verdict");
        vm.deploy(json!({"pre_stop": {"warn_only": true}}));
        std::fs::remove_file(PROGRAM).unwrap();
        pre_stop(Stop::Update).run().exits(0).says("WARNING");
    });
}
