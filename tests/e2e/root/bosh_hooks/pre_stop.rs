//! `pre_stop.enabled`: asking whether the cluster can spare the node.

use super::vm::Vm;
use super::{BYPASS, PROGRAM, both_logs_end_with};
use crate::support::bosh::{Stop, hook, install, pre_stop};
use crate::support::node::{labelled, with_conditions};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn it_refuses_a_harmful_stop_but_never_traps_the_operator() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.create(healthy("worker"));
        cluster.create(with_conditions("broken", &[("Ready", "False")]));
        (0..3).for_each(|index| {
            cluster.create(labelled(
                healthy(&format!("server-{index}")),
                "node-role.kubernetes.io/etcd",
                "true",
            ))
        });
        let kubeconfig = read(cluster.role_config("can-stop"));
        let on = |node: &str, timeout: u8| {
            let pre_stop = json!({"enabled": true, "timeout": timeout, "kubeconfig": kubeconfig});
            install(
                json!({"post_start": {"enabled": false}, "kubeconfig": read(cluster.kubelet_config(node)), "node_name": node, "pre_stop": pre_stop}),
            )
        };

        on("worker", 3);
        // The agent tells monit to let go only after pre-stop has passed.
        let refused = pre_stop(Stop::Update)
            .run()
            .exits(1)
            .says("--skip-drain")
            .says(BYPASS)
            .never_says("monit ");
        both_logs_end_with(refused, "broken: Ready=False");
        pre_stop(Stop::Recreate).run().exits(1);
        on("worker", 30);
        pre_stop(Stop::ScaleDown).run().exits(0).says("only quorum");
        on("server-0", 3);
        pre_stop(Stop::ScaleDown).run().exits(1).says("quorum needs 2");
        pre_stop(Stop::DeleteDeployment).run().exits(0).says("being deleted");
        write(BYPASS, "");
        pre_stop(Stop::Update).run().exits(0).says("bypassed");
        std::fs::remove_file(PROGRAM).unwrap();
        pre_stop(Stop::Update).run().exits(0).says("bypassed");
        std::fs::remove_file(BYPASS).unwrap();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn it_follows_the_properties_for_its_rules_and_records_only_a_stop_that_it_allows() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.cluster.patch(
            kubelet::NODE,
            json!({"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}}),
        );
        vm.cluster
            .create(with_conditions("worker", &[("Ready", "True"), ("RebootReady", "True")]));
        let kubeconfig = read(vm.cluster.admin_config());
        let asks = |negative: &[&str], proof: &str, voters: u8| {
            let own =
                json!({"enabled": true, "timeout": 30, "kubeconfig": kubeconfig, "proof": proof, "voters": voters});
            vm.deploy(json!({"negative": negative, "pre_stop": own}));
            hook("next-stop").args("--timeout 3").run().exits(0);
            pre_stop(Stop::Update).run()
        };
        asks(&[], "none", 3).exits(1).says("quorum needs 2");
        asks(&[], "lease", 0).exits(1).says("worker").says("Lease");
        asks(&["Reboot*"], "none", 0).exits(1).says("RebootReady=True");
        vm.assert_unmarked();
        asks(&[], "none", 0).exits(0).says("agents-0 can stop");
        assert!(vm.has_record());
    });
}
