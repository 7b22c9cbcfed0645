//! The deploy that brings this release runs the pre-stop of the one before, and then this post-start.

use super::K3S_ADMIN_CONFIG;
use super::vm::Vm;
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn post_start_judges_by_a_version_1_record_and_hands_the_node_back() {
    in_sandbox(|| {
        let vm = Vm::start();
        write(K3S_ADMIN_CONFIG, read(vm.cluster.admin_config()));
        vm.cluster.drain_as_version_1(NODE, json!({"example.com/gpu": "2"}));
        vm.deploy(json!({"pre_stop": {"take_turn": true, "drain": true, "timeout": 30}}));
        hook("post-start").run().exits(1).says("example.com/gpu");
        assert!(vm.is_halted() && vm.is_cordoned() && vm.holds_turn());

        // The next deploy runs this release's pre-stop on what the old one left.
        pre_stop(Stop::Update).run().exits(0);
        hook("post-start").run().exits(1).says("example.com/gpu");
        vm.set_gpus(2);
        hook("post-start").run().exits(0);
        vm.assert_unmarked();
    });
}
