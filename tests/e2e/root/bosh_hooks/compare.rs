//! The record that pre-stop leaves for post-start.

use super::vm::{PODS, Vm};
use super::{BYPASS, both_logs_end_with, passes_in_silence};
use crate::support::bosh::{K3S_KUBELET_CONFIG, Stop, hook, install, pre_stop, template};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::{Value, json};

/// On the persistent disk, where it outlives a recreate.
fn has_copy_of_record() -> bool {
    !shell(
        "/var/vcap/store/node-gate",
        "find . -type f -size +0 ! -name 'fingerprint-*'",
    )
    .is_empty()
}

#[test]
#[ignore = "needs root, Ruby and a kubelet"]
fn with_no_properties_it_records_and_compares_beside_k3s_and_does_nothing_else() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        write(K3S_KUBELET_CONFIG, read("/etc/kubernetes/kubelet.conf"));
        install(json!({}));
        pre_stop(Stop::Recreate).run().exits(0).never_says("WARNING");
        let node = machine.cluster.node(NODE).unwrap();
        assert!(node["metadata"]["annotations"]["node-gate/record"].is_string());
        assert!(node["spec"]["unschedulable"].is_null());
        assert!(has_copy_of_record());
        assert_eq!(hook("drain").run().exits(0).stdout, "0\n");
        passes_in_silence(hook("post-stop").run());

        machine.restart_kubelet();
        both_logs_end_with(
            hook("post-start").run().exits(0).lasts_at_least(15.0),
            "agents-0 is healthy",
        );
        assert!(machine.cluster.node(NODE).unwrap()["metadata"]["annotations"]["node-gate/record"].is_null());
        assert!(!has_copy_of_record());
        passes_in_silence(hook("post-deploy").run());

        pre_stop(Stop::Update).run().exits(0);
        assert!(has_copy_of_record());
        gate("reset").run().exits(0);
        assert!(
            !has_copy_of_record(),
            "a command that is run by hand must find the hooks' copy"
        );
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_loss_fails_every_deploy_until_it_is_accepted() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.set_gpus(2);
        vm.deploy(json!({}));
        pre_stop(Stop::Update).run().exits(0);
        vm.set_gpus(0);
        both_logs_end_with(hook("post-start").run().exits(1).says(BYPASS), "example.com/gpu");
        assert!(vm.is_halted());

        pre_stop(Stop::Update).run().exits(0);
        hook("post-start").run().exits(1);
        vm.deploy(json!({"accept_loss": ["example.com/gpu=1"]}));
        hook("post-start").run().exits(1);
        vm.set_gpus(1);
        hook("post-start").run().exits(0).says("example.com/gpu");
        vm.assert_unmarked();

        // For those who want no comparison.
        vm.add_pod("agent", Some("DaemonSet"));
        vm.deploy(json!({"accept_loss": ["*"]}));
        pre_stop(Stop::Update).run().exits(0);
        vm.set_gpus(0);
        vm.cluster.call("DELETE", &format!("{PODS}/agent"), &Value::Null);
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn the_addon_awaits_the_wrappers_uncordon_and_lets_a_load_balancer_go_but_not_fail() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.add_pod("svclb-web", Some("DaemonSet"));
        vm.deploy(template("runtime-config.yml")["addons"][0]["jobs"][0]["properties"].clone());
        pre_stop(Stop::Update).run().exits(0);
        let failing = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
        vm.cluster.call("PATCH", &format!("{PODS}/svclb-web/status"), &failing);
        both_logs_end_with(hook("post-start").run().exits(1), "svclb-web");

        vm.cluster.cordon(NODE, true);
        vm.cluster.call("DELETE", &format!("{PODS}/svclb-web"), &Value::Null);
        both_logs_end_with(hook("post-start").run().exits(1), "cordon");
        vm.cluster.cordon(NODE, false);
        hook("post-start").run().exits(0).says("svclb-web");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn turning_post_start_off_removes_what_the_old_pre_stop_left_and_then_writes_nothing() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.add_k3s_server_job();
        for is_bypassed in [false, true] {
            vm.set_gpus(2);
            vm.deploy(json!({"pre_stop": {"drain": true, "timeout": 30}}));
            pre_stop(Stop::Update).run().exits(0);
            assert!(vm.holds_turn() && vm.is_cordoned());
            vm.set_gpus(0);
            vm.deploy(json!({"post_start": {"enabled": false}}));
            if is_bypassed {
                write(BYPASS, "");
            }
            hook("post-stop").run().exits(0);
            hook("post-start").run().exits(0).never_says("WARNING");
            vm.assert_unmarked();

            // The deploy that removes the job runs this pre-stop, and no post-start.
            let before = vm.node();
            pre_stop(Stop::Update).run().exits(0);
            assert_eq!(vm.node(), before);
        }
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn with_post_start_off_the_cluster_is_awaited_only_if_pre_stop_has_left_something() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.deploy(json!({}));
        pre_stop(Stop::Update).run().exits(0);
        vm.deploy(json!({"post_start": {"enabled": false, "timeout": "1h"}}));
        std::fs::rename(K3S_KUBELET_CONFIG, "/var/vcap/late").unwrap();
        let running = hook("post-start").start().until("waiting: no kubeconfig");
        std::fs::rename("/var/vcap/late", K3S_KUBELET_CONFIG).unwrap();
        running.finish().exits(0).never_says("WARNING");
        vm.assert_unmarked();

        std::fs::remove_file(K3S_KUBELET_CONFIG).unwrap();
        let mut running = hook("post-start").start();
        eventually("it ends long before its timeout", || !running.is_running());
        running.finish().exits(0).says("node-gate/bin/reset");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn an_instance_that_is_deleted_leaves_no_baseline() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.deploy(json!({}));
        pre_stop(Stop::DeleteDeployment).run().exits(0).says("being deleted");
        vm.assert_unmarked();

        vm.set_gpus(2);
        pre_stop(Stop::Update).run().exits(0);
        pre_stop(Stop::ScaleDown).run().exits(0).says("leaving");
        vm.set_gpus(0);
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}
