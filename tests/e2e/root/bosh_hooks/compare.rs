//! The record that pre-stop leaves for post-start.

use super::vm::{PODS, Vm};
use super::{BYPASS, PROGRAM, both_logs_end_with, passes_in_silence};
use crate::support::bosh::{K3S_KUBELET_CONFIG, Stop, hook, install, pre_stop, template};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::{Value, json};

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
        assert_eq!(hook("drain").run().exits(0).stdout, "0\n");
        passes_in_silence(hook("post-stop").run());

        machine.restart_kubelet();
        both_logs_end_with(
            hook("post-start").run().exits(0).lasts_at_least(15.0),
            "agents-0 is healthy",
        );
        assert!(machine.cluster.node(NODE).unwrap()["metadata"]["annotations"]["node-gate/record"].is_null());
        passes_in_silence(hook("post-deploy").run());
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
        vm.deploy(json!({"accept_loss": ["example.com/*"]}));
        hook("post-start").run().exits(0).says("example.com/gpu");
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn the_addon_awaits_the_wrappers_uncordon_and_lets_a_load_balancer_go() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.add_pod("svclb-web", Some("DaemonSet"));
        vm.deploy(template("runtime-config.yml")["addons"][0]["jobs"][0]["properties"].clone());
        pre_stop(Stop::Update).run().exits(0);
        vm.cluster.cordon(NODE, true);
        vm.cluster.call("DELETE", &format!("{PODS}/svclb-web"), &Value::Null);
        both_logs_end_with(hook("post-start").run().exits(1), "cordon");
        vm.cluster.cordon(NODE, false);
        hook("post-start").run().exits(0).says("daemonset/default/svclb-web");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn turning_it_off_removes_what_the_old_pre_stop_left_and_then_writes_nothing() {
    in_sandbox(|| {
        let vm = Vm::start();
        for off in [json!({"compare": false}), json!({"post_start": {"enabled": false}})] {
            vm.set_gpus(2);
            vm.deploy(json!({}));
            pre_stop(Stop::Update).run().exits(0);
            assert!(vm.has_record());
            vm.set_gpus(0);
            vm.deploy(off);
            hook("post-start").run().exits(0);
            vm.assert_unmarked();

            let before = vm.node();
            passes_in_silence(pre_stop(Stop::Update).run());
            hook("post-start").run().exits(0);
            assert_eq!(vm.node(), before);
        }

        vm.deploy(json!({}));
        pre_stop(Stop::Update).run().exits(0);
        vm.deploy(json!({"compare": false, "output": "json"}));
        write(BYPASS, "");
        assert_eq!(hook("post-start").run().exits(0).json()["verdict"], "bypassed");
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn with_compare_off_the_record_goes_even_if_the_cluster_is_seen_late() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.deploy(json!({}));
        pre_stop(Stop::Update).run().exits(0);
        vm.deploy(json!({"compare": false, "output": "json", "post_start": {"timeout": 30}}));
        std::fs::rename(K3S_KUBELET_CONFIG, "/var/vcap/late").unwrap();
        let running = hook("post-start").start().until("it is still there");
        std::fs::rename("/var/vcap/late", K3S_KUBELET_CONFIG).unwrap();
        assert_eq!(running.finish().exits(0).json()["command"], "wait");
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn an_instance_that_is_deleted_leaves_no_baseline() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.deploy(json!({}));
        passes_in_silence(pre_stop(Stop::DeleteDeployment).run());
        pre_stop(Stop::ScaleDown).run().exits(0);
        vm.assert_unmarked();

        pre_stop(Stop::Update).run().exits(0);
        assert!(vm.has_record());
        pre_stop(Stop::ScaleDown).run().exits(0);
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_failure_to_record_or_to_reset_blocks_nothing() {
    in_sandbox(|| {
        install(json!({"pre_stop": {"timeout": 1, "block_if_unseen": true}}));
        pre_stop(Stop::Update)
            .run()
            .exits(0)
            .says("WARNING")
            .says("no kubeconfig");
        std::fs::remove_file(PROGRAM).unwrap();
        pre_stop(Stop::Update).run().exits(0).says("WARNING").says("no verdict");

        install(json!({"post_start": {"enabled": false}}));
        let run = hook("post-start").run().exits(0).logs("node-gate reset");
        run.assert(|run| run.seconds < 10.0, "an end within seconds");
    });
}
