//! An upgrade leaves behind the drop-in with which the release before this one turned the comparison on.

use super::compare::{PATIENT, annotation};
use super::manager::{GATE, Systemd, options, write_unit};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;

const COMPARE_CONF: &str = "[Unit]
Wants=node-gate-record.service
After=node-gate-record.service

[Service]
ExecStart=
ExecStart=/usr/local/bin/node-gate post-start $NODE_GATE_ARGS
";

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn with_compare_conf_left_over_both_the_old_timers_drain_and_the_new_ones_are_handed_back() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        write_unit("node-gate.service.d/compare.conf", COMPARE_CONF);
        let systemd = Systemd::with_kubelet(&GATE);
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        let restart_hands_back = || {
            let is_cordoned = || machine.cluster.node(NODE).unwrap()["spec"]["unschedulable"] == true;
            assert!(is_cordoned());
            systemd.run("restart kubelet node-gate").exits(0);
            assert!(!is_cordoned() && annotation(&machine, "record").is_null());
        };

        machine.cluster.drain_as_version_1(NODE, json!({}));
        restart_hands_back();
        gate("pre-stop --owner systemd --drain").run().exits(0);
        restart_hands_back();
    });
}
