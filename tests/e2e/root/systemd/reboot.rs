//! The timer and unit that reboot a node in its turn.

use super::compare::{PATIENT, last_line};
use super::manager::{GATE, LOG, Systemd, install, options, write_unit};
use crate::support::pods::Rig;
use crate::support::*;
use std::path::Path;

/// The unit makes this file in place of the reboot.
const REBOOT_ORDERED: &str = "/var/tmp/reboot-ordered";

/// The shipped unit, with nothing changed but the reboot itself.
pub fn install_reboot_unit() {
    let shipped = read(repository("templates/systemd/node-gate-reboot.service"));
    let (before, after) = shipped.split_once("\nExecStart=systemctl reboot\n").unwrap();
    let harmless = format!("{before}\nExecStart=touch {REBOOT_ORDERED}\n{after}");
    assert!(!harmless.contains("systemctl"));
    write_unit("node-gate-reboot.service", harmless);
}

pub fn is_reboot_ordered() -> bool {
    Path::new(REBOOT_ORDERED).exists()
}

#[test]
#[ignore = "needs root, systemd and nodes with real pods"]
fn a_node_that_needs_it_reboots_in_its_turn_and_drained_and_is_handed_back_after_the_boot() {
    in_sandbox(|| {
        let rig = Rig::start(&["peer", "n1"]);
        let (peer, node) = (rig.host("peer"), rig.host("n1"));
        rig.let_nodes_read_each_other();
        rig.add_daemon_set("agent");
        rig.add_deployment("web", 1, "n1");
        install(&GATE);
        install(&["node-gate-reboot.timer"]);
        install_reboot_unit();
        write_unit("timers.target", "[Unit]\n");
        options(&format!("{PATIENT}\nNODE_GATE_REBOOT_ARGS=--timeout 4s"));
        let systemd = Systemd::on_node("n1");
        systemd.run("enable node-gate node-gate-reboot.timer").exits(0);
        systemd.run("start kubelet node-gate").exits(0);

        systemd.run("start node-gate-reboot").exits(0);
        assert!(!is_reboot_ordered() && !node.is_cordoned());

        node.shell("touch /run/reboot-required");
        peer.gate("pre-stop --take-turn").run().exits(0);
        systemd.run("start node-gate-reboot").exits(1);
        assert!(last_line().contains("peer: holds a turn"));
        assert!(!is_reboot_ordered() && !node.is_cordoned());

        peer.gate("reset").run().exits(0);
        options(PATIENT);
        let sooner = "[Timer]\nOnCalendar=\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms\n";
        write_unit("node-gate-reboot.timer.d/sooner.conf", sooner);
        systemd.run("daemon-reload").exits(0);
        systemd.run("start timers.target").exits(0);
        eventually("the reboot is ordered", is_reboot_ordered);
        assert!(node.is_cordoned());
        assert_eq!(node.pods("app=web"), []);

        // The shutdown runs a plain pre-stop too, which must leave the turn and the cordon as they are.
        systemd.shut_down();
        drop(systemd);
        assert!(node.is_cordoned());
        peer.gate("pre-stop --take-turn --timeout 3s")
            .run()
            .exits(1)
            .says("turn");

        node.reboot();
        let systemd = Systemd::on_node("n1");
        systemd.run("start kubelet").exits(0);
        eventually("the gate passes", || systemd.run("is-active node-gate").code == Some(0));
        assert!(!node.is_cordoned() && node.annotation("node-gate/record").is_none());
        assert!(node.pods("app=agent")[0].is_serving);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn it_does_not_run_where_nothing_would_hand_the_node_back() {
    in_sandbox(|| {
        let systemd = Systemd::with_kubelet(&["node-gate.service", "node-gate-record.service"]);
        install_reboot_unit();
        options("NODE_GATE_REBOOT_ARGS=--timeout 1s --warn-only");
        write("/run/reboot-required", "");
        systemd.run("start node-gate-reboot").exits(1).logs("dependency");
        assert!(!is_reboot_ordered() && read(LOG).is_empty());
    });
}
