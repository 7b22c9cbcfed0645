//! The check of quorum that a k3s server gets with no property.

use super::vm::Vm;
use super::{K3S_ADMIN_CONFIG, both_logs_end_with};
use crate::support::bosh::{Stop, hook, install, pre_stop};
use crate::support::cluster::Repeating;
use crate::support::kubelet::NODE;
use crate::support::node::{labelled, with_conditions};
use crate::support::*;
use serde_json::json;

const ETCD: &str = "node-role.kubernetes.io/etcd";
const OTHER_SERVERS: [&str; 2] = ["server-1", "server-2"];

/// The VM has no role yet. The servers live for as long as the second value does.
fn vm_beside_two_servers() -> (Vm, [Repeating; 2]) {
    let vm = Vm::start();
    let renewals = OTHER_SERVERS.map(|name| {
        vm.cluster.create(labelled(healthy(name), ETCD, "true"));
        vm.cluster.keep_renewing(name, 40)
    });
    (vm, renewals)
}

fn make_a_server_of(vm: &Vm) {
    vm.cluster.patch(NODE, json!({"metadata": {"labels": {ETCD: "true"}}}));
    vm.add_k3s_server_job();
}

#[test]
#[ignore = "needs root and Ruby"]
fn with_one_server_dead_a_second_may_not_stop_but_an_agent_may() {
    in_sandbox(|| {
        let (vm, _renewals) = vm_beside_two_servers();
        vm.cluster.set_ready("server-1", "False");
        install(json!({}));
        pre_stop(Stop::Update).run().exits(0).never_says("WARNING");
        assert!(vm.has_record() && !vm.holds_turn());
        vm.deploy(json!({}));
        hook("post-start").run().exits(0);

        make_a_server_of(&vm);
        for stop in [Stop::Update, Stop::Recreate, Stop::ScaleDown] {
            both_logs_end_with(pre_stop(stop).run().exits(1).says("quorum needs 2"), "server-1");
        }
        vm.deploy(json!({"post_start": {"enabled": false}}));
        pre_stop(Stop::Update).run().exits(1).says("quorum needs 2");
        vm.assert_unmarked();

        // A server that has lost its k3s.yaml is still one, and cannot be judged.
        vm.deploy(json!({}));
        std::fs::remove_file(K3S_ADMIN_CONFIG).unwrap();
        pre_stop(Stop::Update).run().exits(3).says("--skip-drain");

        vm.deploy(json!({"pre_stop": {"voters": 0}}));
        pre_stop(Stop::Update).run().exits(0);
        assert!(vm.has_record() && !vm.holds_turn());
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_server_takes_a_turn_for_quorum_alone_and_only_asks_where_nothing_would_end_it() {
    in_sandbox(|| {
        let (vm, _renewals) = vm_beside_two_servers();
        make_a_server_of(&vm);
        let _own_renewals = vm.cluster.keep_renewing(NODE, 40);
        vm.cluster.create(with_conditions("dead-agent", &[("Ready", "False")]));
        let other_server = |command: &str| gate(command).args("--node server-1").config(vm.cluster.admin_config());
        let other_asks = || other_server("pre-stop --take-turn --max-unavailable 100%");

        install(json!({}));
        pre_stop(Stop::Update).run().exits(0).never_says("WARNING");
        assert!(vm.holds_turn() && !vm.is_cordoned());
        other_asks().args("--timeout 4s").run().exits(1).says("holds a turn");
        vm.deploy(json!({}));
        hook("post-start").run().exits(0);
        vm.assert_unmarked();

        // The other server still reads Ready and renews its Lease, but is about to stop.
        other_asks().args("--timeout 30s").run().exits(0);
        pre_stop(Stop::Update).run().exits(1).says("holds a turn");
        other_server("reset").run().exits(0);

        vm.deploy(json!({"pre_stop": {"enabled": true}}));
        pre_stop(Stop::Update).run().exits(1).says("dead-agent");

        let before = vm.node();
        install(json!({"post_start": {"enabled": false}}));
        pre_stop(Stop::Update).run().exits(0).says("can stop");
        assert_eq!(vm.node(), before);

        vm.cluster.delete("server-2");
        vm.deploy(json!({}));
        pre_stop(Stop::Update).run().exits(1).says("--voters 2");
        vm.deploy(json!({"pre_stop": {"voters": 2, "timeout": 30}}));
        pre_stop(Stop::Update).run().exits(0);
    });
}
