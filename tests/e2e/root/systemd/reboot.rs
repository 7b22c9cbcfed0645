//! The timer and unit that reboot a node in its turn.

use super::compare::{PATIENT, annotation, last_line};
use super::logind::{self, is_reboot_ordered};
use super::manager::{GATE, LOG, REBOOT, Systemd, install, options, write_unit};
use crate::support::kubelet::NODE;
use crate::support::pods::Rig;
use crate::support::*;
use serde_json::{Value, json};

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
        install(&REBOOT);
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

        peer.gate("post-start --timeout 2s --stable-for 0s --require Absent")
            .run()
            .exits(1);
        systemd.run("start node-gate-reboot").exits(1);
        let log = read(LOG);
        let (_, advice) = log.rsplit_once("park it: ssh -t peer sudo ").unwrap();
        peer.shell(advice.lines().next().unwrap());
        assert!(peer.is_cordoned());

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
        install(&REBOOT);
        options("NODE_GATE_REBOOT_ARGS=--timeout 1s --warn-only");
        write("/run/reboot-required", "");
        systemd.run("start node-gate-reboot").exits(1).logs("dependency");
        assert!(!is_reboot_ordered() && read(LOG).is_empty());
    });
}

#[test]
#[ignore = "needs root, systemd and a kubelet"]
fn a_refused_reboot_gives_the_turn_back_but_keeps_a_halt_and_its_baseline() {
    in_sandbox(|| {
        let machine = Machine::prepared();
        machine.cluster.let_nodes_read_each_other();
        install(&REBOOT);
        let systemd = Systemd::with_kubelet(&GATE);
        let record = || annotation(&machine, "record");
        let baseline = || serde_json::from_str::<Value>(record().as_str().unwrap()).unwrap()["baseline"].clone();
        let is_cordoned = || machine.cluster.node(NODE).unwrap()["spec"]["unschedulable"] == true;
        let refusals = || read(LOG).matches("the reboot was refused").count();
        options(PATIENT);
        systemd.run("enable node-gate").exits(0);
        systemd.run("start kubelet node-gate").exits(0);
        write("/run/reboot-required", "");

        logind::answer_locks(&["sleep:shutdown"]);
        systemd.run("start node-gate-reboot").exits(1);
        assert!(last_line().contains("holds a lock") && !read(LOG).contains("may stop"));

        logind::answer_locks(&["", "shutdown"]);
        systemd.run("start node-gate-reboot").exits(1);
        assert!(read(LOG).contains("may stop: it holds a turn") && refusals() == 1);
        assert!(!is_reboot_ordered() && !is_cordoned() && record().is_null());

        gate("pre-stop --owner systemd --take-turn --drain").run().exits(0);
        let first_baseline = baseline();
        let set_gpus = |count: &str| {
            let gpus = json!({"a.test/gpu": count});
            let status = json!({"status": {"capacity": gpus, "allocatable": gpus}});
            machine.cluster.patch(NODE, status);
        };
        set_gpus("2");
        gate("pre-stop --owner systemd").run().exits(0);
        let with_gpus = baseline();
        assert_ne!(with_gpus, first_baseline);
        set_gpus("1");
        options("NODE_GATE_ARGS=--stable-for 0s --timeout 3s");
        systemd.run("restart node-gate").exits(1);
        logind::answer_locks(&["sleep"]);
        logind::refuse_reboots();
        systemd.run("start node-gate-reboot").exits(1);
        assert!(refusals() == 2 && is_cordoned());
        assert!(annotation(&machine, "halted").as_str().unwrap().contains("a.test/gpu"));
        assert_eq!(baseline(), with_gpus);

        // An admin's own reboot is no refusal: the node is about to go down, and has to keep its turn.
        set_gpus("2");
        logind::refuse_as_already_ordered();
        systemd.run("start node-gate-reboot").exits(0);
        systemd.run("start node-gate-recheck").exits(0);
        systemd.run("start node-gate-reboot").exits(1);
        assert!(last_line().contains("already been ordered"));
        assert!(refusals() == 2 && is_cordoned() && record().is_string());
    });
}
