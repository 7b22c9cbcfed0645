//! `pre_stop.drain`, with only the kubelet's credential.

use super::vm::{PODS, Vm};
use super::{BYPASS, both_logs_end_with};
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::{Value, json};

#[test]
#[ignore = "needs root and Ruby"]
fn a_failed_drain_refuses_the_stop_and_a_good_one_ends_with_post_start() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.cluster.let_nodes_read_each_other();
        vm.add_pod("agent", Some("DaemonSet"));
        vm.add_pod("bare", None);
        vm.add_pod("web", Some("ReplicaSet"));
        vm.deploy(json!({"pre_stop": {"drain": true}}));
        both_logs_end_with(pre_stop(Stop::Update).run().exits(1).says("--skip-drain"), "bare");
        pre_stop(Stop::DeleteDeployment).run().exits(0).says("being deleted");
        vm.assert_unmarked();
        write(BYPASS, "");
        pre_stop(Stop::Update).run().exits(0).says("bypassed");
        std::fs::remove_file(BYPASS).unwrap();
        assert!(vm.has_record() && !vm.is_cordoned());
        assert_eq!(vm.pods(), ["agent", "bare", "web"]);

        let only_bare = json!({"drain": true, "timeout": 30, "evict_unmanaged": true, "drain_selector": "app=bare", "grace_period": 7});
        vm.deploy(json!({"pre_stop": only_bare}));
        let draining = pre_stop(Stop::Update).start();
        let bare = format!("{PODS}/bare");
        eventually("the pod is evicted with that grace period", || {
            vm.cluster.call("GET", &bare, &Value::Null)["metadata"]["deletionGracePeriodSeconds"] == 7
        });
        vm.cluster.call("DELETE", &bare, &json!({"gracePeriodSeconds": 0}));
        draining.finish().exits(0);
        assert_eq!(vm.pods(), ["agent", "web"]);
        assert!(vm.is_cordoned() && vm.has_record());
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_bad_node_is_cordoned_again_after_the_wrappers_uncordon() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.set_gpus(2);
        vm.deploy(json!({"pre_stop": {"drain": true}, "post_start": {"timeout": 60, "expect_uncordon": true}}));
        pre_stop(Stop::Update).run().exits(0);
        vm.set_gpus(0);
        let running = hook("post-start").start().until("example.com/gpu");
        vm.cluster.cordon(NODE, false);
        eventually("the cordon is back", || vm.is_cordoned());
        vm.set_gpus(2);
        running.finish().exits(0);
        vm.assert_unmarked();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn it_destroys_emptydir_data_or_a_running_job_only_if_a_property_says_so() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.cluster.let_nodes_read_each_other();
        vm.add_pod_with("grafana", Some("ReplicaSet"), stand_in::with_data_in_an_empty_dir());
        vm.add_pod_with("backup", Some("Job"), json!({"restartPolicy": "Never"}));
        for (deletes_data, evicts_jobs, cause) in [(false, true, "grafana"), (true, false, "backup")] {
            let own = json!({"drain": true, "delete_emptydir_data": deletes_data, "evict_jobs": evicts_jobs});
            vm.deploy(json!({"pre_stop": own}));
            both_logs_end_with(pre_stop(Stop::Update).run().exits(1), cause);
            assert_eq!(vm.pods(), ["backup", "grafana"]);
            vm.assert_unmarked();
        }
        let own = json!({"drain": true, "delete_emptydir_data": true, "evict_jobs": true, "timeout": 30});
        vm.deploy(json!({"pre_stop": own}));
        pre_stop(Stop::Update).run().exits(0);
        assert!(vm.pods().is_empty());
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn uncordon_early_lets_an_operator_that_shuns_cordoned_nodes_do_its_work() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.set_gpus(2);
        vm.deploy(json!({"pre_stop": {"drain": true}, "post_start": {"timeout": 60, "uncordon_early": true}}));
        pre_stop(Stop::Update).run().exits(0);
        assert!(vm.is_cordoned());
        vm.set_gpus(0);
        let running = hook("post-start").start();
        eventually("the cordon is lifted", || !vm.is_cordoned());
        assert!(vm.has_record());
        vm.set_gpus(2);
        running.finish().exits(0);
        vm.assert_unmarked();
    });
}
