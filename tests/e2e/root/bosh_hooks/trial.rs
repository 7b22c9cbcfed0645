//! `post_start.warn_only`, with which the manual tries the gate out.

use super::PROGRAM;
use super::vm::Vm;
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::node::{labelled, with_conditions};
use crate::support::*;
use serde_json::json;

const ETCD: &str = "node-role.kubernetes.io/etcd";

#[test]
#[ignore = "needs root and Ruby"]
fn no_hook_fails_a_deploy_unless_its_own_warn_only_is_off() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.add_k3s_server_job();
        vm.cluster.patch(NODE, json!({"metadata": {"labels": {ETCD: "true"}}}));
        vm.cluster.set_ready(NODE, "False");
        vm.cluster
            .create(labelled(with_conditions("other", &[("Ready", "False")]), ETCD, "true"));
        let deploy = |own: Option<bool>| {
            let post_deploy = json!({"enabled": true, "timeout": 2, "proof": "none", "warn_only": own});
            vm.deploy(
                json!({"post_start": {"warn_only": true}, "pre_stop": {"warn_only": own}, "post_deploy": post_deploy}),
            );
        };
        let whole_update_passes = |complaint: &str| {
            pre_stop(Stop::Update).run().exits(0).says(complaint);
            for name in ["drain", "post-stop", "pre-start"] {
                hook(name).run().exits(0);
            }
            for name in ["post-start", "post-deploy"] {
                hook(name).run().exits(0).says(complaint);
            }
        };

        deploy(Some(false));
        hook("pre-start").run().exits(0);
        pre_stop(Stop::Update).run().exits(1);
        hook("post-deploy").run().exits(1);

        deploy(None);
        whole_update_passes("FAIL");
        write_script(PROGRAM, "exit 2");
        whole_update_passes("no verdict");
        std::fs::remove_file(PROGRAM).unwrap();
        whole_update_passes("no verdict");
    });
}
