//! `pre_stop.take_turn`, alone and with a drain.

use super::vm::Vm;
use super::{K3S_ADMIN_CONFIG, both_logs_end_with, passes_in_silence};
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::node::{listener, on_this_machine};
use crate::support::*;
use serde_json::json;

const PEER: &str = "agents-1";

/// With one healthy peer, and a pod to drain.
fn vm_with_a_peer() -> Vm {
    let vm = Vm::start();
    vm.cluster.create(healthy(PEER));
    vm.add_pod("web", Some("ReplicaSet"));
    vm
}

/// As the peer sees it. The cordon is lifted meanwhile, so that only a turn can keep the peer from stopping.
fn holds_a_turn(vm: &Vm) -> bool {
    let was_cordoned = vm.is_cordoned();
    vm.cluster.cordon(NODE, false);
    let asks = gate("can-stop --timeout 2s --node")
        .arg(PEER)
        .config(vm.cluster.admin_config())
        .run();
    vm.cluster.cordon(NODE, was_cordoned);
    let is_refused = asks.code != Some(0);
    if is_refused {
        asks.exits(1).says("turn");
    }
    is_refused
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_vm_waits_for_its_turn_and_keeps_it_until_post_start() {
    in_sandbox(|| {
        let vm = vm_with_a_peer();
        let peers = vm.cluster.role_config("can-stop");
        let as_peer = |command: &str| gate(command).config(vm.cluster.kubelet_config(PEER));
        as_peer("pre-stop --take-turn")
            .arg("--peers-kubeconfig")
            .arg(&peers)
            .run()
            .exits(0);
        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "kubeconfig": read(&peers)}}));
        both_logs_end_with(pre_stop(Stop::Update).run().exits(1).says("--skip-drain"), PEER);
        vm.assert_unmarked();
        assert_eq!(vm.pods(), ["web"]);
        as_peer("reset").run().exits(0);

        // A failed drain gives the turn back.
        vm.add_pod("bare", None);
        both_logs_end_with(pre_stop(Stop::Update).run().exits(1), "bare");
        vm.assert_unmarked();

        let own = json!({"take_turn": true, "drain": true, "evict_unmanaged": true, "timeout": 30, "kubeconfig": read(&peers)});
        vm.deploy(json!({"pre_stop": own}));
        pre_stop(Stop::Update).run().exits(0).never_says("WARNING");
        assert!(vm.pods().is_empty() && vm.is_cordoned() && holds_a_turn(&vm));
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_stop_that_goes_on_without_a_turn_is_still_recorded_and_drained() {
    in_sandbox(|| {
        let vm = vm_with_a_peer();
        // An agent has no k3s.yaml, and without the role its kubelet may not read other nodes.
        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "timeout": 2}}));
        pre_stop(Stop::Update)
            .run()
            .exits(3)
            .says("--skip-drain")
            .says("bin/prepare-cluster");
        vm.assert_unmarked();

        let lenient = json!({"take_turn": true, "drain": true, "block_if_unseen": false, "ignore_workloads": true});
        vm.deploy(json!({"pre_stop": lenient}));
        pre_stop(Stop::Update).run().exits(0).says("WARNING");
        assert!(vm.pods().is_empty() && vm.is_cordoned() && vm.has_record() && !holds_a_turn(&vm));
        hook("post-start").run().exits(0);

        write(K3S_ADMIN_CONFIG, read(vm.cluster.admin_config()));
        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "warn_only": true}}));
        vm.add_pod("web", Some("ReplicaSet"));
        vm.cluster.set_ready(PEER, "False");
        pre_stop(Stop::Update).run().exits(0).says("Ready=False");
        assert!(vm.pods().is_empty() && vm.is_cordoned() && vm.has_record());
        hook("post-start").run().exits(0);

        vm.cluster.set_ready(PEER, "True");
        pre_stop(Stop::Update).run().exits(0);
        assert!(vm.is_cordoned() && holds_a_turn(&vm));
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_recreate_keeps_the_node_and_its_turn_and_a_scale_down_keeps_neither() {
    in_sandbox(|| {
        let vm = vm_with_a_peer();
        let stopped_kubelet = on_this_machine(healthy(NODE), &listener());
        vm.cluster.patch(NODE, json!({"status": stopped_kubelet["status"]}));
        write(K3S_ADMIN_CONFIG, read(vm.cluster.admin_config()));
        vm.deploy(json!({"pre_stop": {"take_turn": true, "timeout": 30}, "post_stop": {"deregister": true}}));
        pre_stop(Stop::Recreate).run().exits(0);
        passes_in_silence(hook("post-stop").run());
        assert!(holds_a_turn(&vm) && !vm.is_cordoned());
        assert_eq!(vm.pods(), ["web"]);
        hook("post-start").run().exits(0);

        pre_stop(Stop::ScaleDown).run().exits(0).says("leaving");
        assert!(!vm.holds_turn());
        hook("post-stop").run().exits(0).says("is deregistered");
        assert!(vm.cluster.node(NODE).is_none());
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_scale_down_keeps_quorum_and_the_budget_and_drains_but_leaves_no_turn_or_baseline() {
    in_sandbox(|| {
        let vm = vm_with_a_peer();
        vm.set_gpus(2);
        vm.cluster.patch(
            NODE,
            json!({"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}}),
        );
        write(K3S_ADMIN_CONFIG, read(vm.cluster.admin_config()));
        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "voters": 3, "timeout": 2}}));
        pre_stop(Stop::ScaleDown).run().exits(1).says("quorum needs 2");
        pre_stop(Stop::DeleteDeployment).run().exits(0).says("being deleted");
        vm.assert_unmarked();
        assert_eq!(vm.pods(), ["web"]);

        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "voters": 0, "timeout": 30}}));
        vm.cluster.set_ready(PEER, "False");
        let waiting = pre_stop(Stop::ScaleDown).start().until("Ready=False");
        assert_eq!(vm.pods(), ["web"]);
        vm.cluster.set_ready(PEER, "True");
        waiting.finish().exits(0);
        assert!(vm.pods().is_empty() && vm.is_cordoned() && !holds_a_turn(&vm));

        // A smaller machine takes the name.
        vm.set_gpus(0);
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}
