//! A touch of the bypass file frees the stop that it was meant for, and no more.

use super::vm::Vm;
use super::{BYPASS, PROGRAM, both_logs_end_with};
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn a_stop_that_it_frees_is_recorded_and_post_start_needs_a_newer_touch() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.set_gpus(2);
        vm.add_pod("bare", None);
        vm.deploy(json!({"pre_stop": {"drain": true}}));
        let line = format!("bosh -d k3s ssh agents/0 -c 'sudo touch {BYPASS}'");
        pre_stop(Stop::Update).run().exits(1).says(&line);
        write(BYPASS, "");
        pre_stop(Stop::Update).run().exits(0).says("bypassed");
        assert!(vm.has_record());

        vm.set_gpus(0);
        both_logs_end_with(hook("post-start").run().exits(1).says(&line), "example.com/gpu");
        write(BYPASS, "");
        both_logs_end_with(hook("post-start").run().exits(0), "bypassed");

        // With --skip-drain, only post-stop sees the stop. The rule holds for a broken program too.
        vm.cluster.set_ready(kubelet::NODE, "False");
        hook("post-stop").run().exits(0);
        hook("post-start").run().exits(1);
        write(PROGRAM, "");
        hook("post-start").run().exits(3);
        write(BYPASS, "");
        both_logs_end_with(hook("post-start").run().exits(0), "bypassed");
    });
}
