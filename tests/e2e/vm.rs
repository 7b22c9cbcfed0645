//! docs/systemd.md, followed on a virtual machine that has its own kernel, systemd as process 1, and a real kubelet.

mod machine;

use crate::support::pods::{HALTED, Host, RECORD, Rig};
use crate::support::*;
use machine::{Vm, at_length, root_archive};

const NODE: &str = "vm";

/// Where a pass is expected. On a busy machine, an emulated kubelet takes minutes to start, and so does a pod.
const PATIENT: &str = "20m";

#[test]
#[ignore = "needs root, QEMU, scripts/dist and nodes with real pods"]
fn a_machine_reboots_in_its_turn_and_is_handed_back_unless_the_update_broke_it() {
    // The sandbox has no way to the apt sources, so the archive has to be in the cache before it starts.
    let archive = root_archive();
    in_sandbox(|| {
        let rig = Rig::start(&["peer"]);
        rig.add_daemon_set("agent");
        let vm = Vm::start(&rig, NODE, &archive);
        let (peer, node) = (rig.host("peer"), rig.host(NODE));
        assert_eq!(vm.shell("cat /proc/1/comm"), "systemd\n");
        at_length("the DaemonSet serves", || serves(node, "agent"));

        set_up_by_the_manual(&rig, &vm);
        move_web_to_the_machine(&rig);
        a_locked_reboot_gives_its_turn_back(&vm, node, peer);
        a_good_update_is_handed_back(&vm, node, peer);
        a_bad_update_stays_halted(&vm, node, peer);
        a_mended_node_is_handed_back_by_the_timer(&vm, node, peer);
    });
}

fn set_up_by_the_manual(rig: &Rig, vm: &Vm) {
    vm.write("node-gate.deb", std::fs::read(package("deb")).unwrap());
    vm.shell("dpkg -i node-gate.deb");
    set_timeout(vm, PATIENT);
    // The manual says to raise this with the timeout.
    override_unit(vm, "node-gate.service", "[Unit]\nJobRunningTimeoutSec=21min\n");
    for command in [
        "install -Dm 644 -t /etc/systemd/system/node-gate.service.d node-gate.service.d/kubelet.conf",
        "systemctl daemon-reload",
        "systemctl enable --now node-gate",
    ] {
        vm.shell(&format!("cd /usr/share/node-gate/systemd && {}", documented(command)));
    }
    assert!(last_line(vm).starts_with("vm is healthy"));

    write(
        rig.dir.join("nodes.yaml"),
        vm.shell("cat /usr/share/node-gate/rbac/nodes.yaml"),
    );
    rig.kubectl("apply -f nodes.yaml");
    let every_20s = "[Timer]\nOnCalendar=\nOnCalendar=*:*:0/20\nRandomizedDelaySec=0\nAccuracySec=1s\n";
    override_unit(vm, "node-gate-reboot.timer", every_20s);
    override_unit(
        vm,
        "node-gate-recheck.timer",
        "[Timer]\nOnUnitInactiveSec=30s\nOnActiveSec=1min\nAccuracySec=1s\n",
    );
    vm.shell("systemctl daemon-reload");
    vm.shell(documented("systemctl enable --now node-gate-reboot.timer"));
}

fn set_timeout(vm: &Vm, timeout: &str) {
    vm.write(
        "/etc/default/node-gate",
        format!("NODE_GATE_ARGS=--timeout {timeout}\n"),
    );
}

/// What `systemctl edit` writes.
fn override_unit(vm: &Vm, unit: &str, text: &str) {
    vm.write(&format!("/etc/systemd/system/{unit}.d/override.conf"), text);
}

/// A pod takes longer to start there than `add_deployment` waits.
fn move_web_to_the_machine(rig: &Rig) {
    rig.add_deployment("web", 1, "peer");
    rig.kubectl("label node peer web-");
    rig.kubectl("delete pods --selector app=web");
    at_length("web serves on the machine", || serves(rig.host(NODE), "web"));
    rig.kubectl("label node peer web=welcome");
}

/// The lock comes as apt's would, while the unit is already waiting for its turn. It is still held at the end.
fn a_locked_reboot_gives_its_turn_back(vm: &Vm, node: Host, peer: Host) {
    let first_boot = vm.boot_id();
    peer.gate("pre-stop --take-turn").run().exits(0);
    vm.shell("touch /run/reboot-required");
    at_length("the timer waits for the turn", || {
        log(vm).contains("peer: holds a turn")
    });
    assert!(!node.is_cordoned(), "Ready is {}", node.cluster.ready(NODE));
    assert_eq!(node.pods("app=web").len(), 1);

    vm.shell("systemd-run --unit upgrade systemd-inhibit --what shutdown --who upgrade sleep infinity");
    at_length("the lock is held", || {
        vm.shell(documented("systemd-inhibit --list")).contains("upgrade")
    });

    peer.gate("reset").run().exits(0);
    at_length("the node is drained", || node.pods("app=web").is_empty());
    at_length("the next try is refused too", || {
        log(vm).matches("holds a lock").count() > 1
    });
    assert_eq!(log(vm).matches("the reboot was refused").count(), 1);
    assert_eq!(vm.boot_id(), first_boot);
    assert_handed_back(node, peer);
}

fn a_good_update_is_handed_back(vm: &Vm, node: Host, peer: Host) {
    let first_boot = vm.boot_id();
    vm.shell("systemctl stop upgrade");
    at_length("the node is cordoned", || node.is_cordoned());
    assert_keeps_the_turn(node, peer);

    at_length("the machine reboots", || vm.boot_id() != first_boot);
    assert_eq!(verdict_of_this_boot(vm), "active");
    assert!(last_line(vm).starts_with("vm is healthy"));
    assert!(serves(node, "agent") && serves(peer, "web"));
    assert_handed_back(node, peer);
}

/// The update removes a CNI plugin. Running pods do not notice, and after the reboot the Node is Ready all the same.
fn a_bad_update_stays_halted(vm: &Vm, node: Host, peer: Host) {
    let good_boot = vm.boot_id();
    set_timeout(vm, "2m");
    vm.shell("mv /usr/lib/cni/bridge /root && touch /run/reboot-required");
    at_length("the machine reboots", || vm.boot_id() != good_boot);
    assert_eq!(verdict_of_this_boot(vm), "failed");
    vm.shell("systemctl is-active kubelet");
    assert_keeps_the_turn(node, peer);

    // A slow start alone could have caused that failure, so the cause has to show too.
    at_length("the Node is Ready and its pod is not", || {
        let kubelet = vm.shell("journalctl --boot --unit kubelet -o cat -n 50");
        kubelet.contains("failed to find plugin") && node.cluster.ready(NODE)["status"] == "True"
    });
    at_length("the halt names the pod", || {
        node.annotation(HALTED).is_some_and(|halt| halt.contains("agent"))
    });
    assert!(!serves(node, "agent"));
    assert_keeps_the_turn(node, peer);
}

fn a_mended_node_is_handed_back_by_the_timer(vm: &Vm, node: Host, peer: Host) {
    vm.shell("mv /root/bridge /usr/lib/cni");
    set_timeout(vm, PATIENT);
    at_length("the node is judged again and passes", || {
        node.annotation(HALTED).is_none()
    });
    assert!(serves(node, "agent"));
    assert_handed_back(node, peer);
}

/// Waits for the gate that the boot has started, and returns its unit's state.
fn verdict_of_this_boot(vm: &Vm) -> String {
    let mut state = String::new();
    at_length("the gate has a verdict", || {
        state = vm.run("systemctl is-active node-gate").stdout.trim().to_owned();
        state == "active" || state == "failed"
    });
    state
}

#[track_caller]
fn assert_keeps_the_turn(node: Host, peer: Host) {
    assert!(node.is_cordoned());
    peer.gate("pre-stop --take-turn --timeout 5s")
        .run()
        .exits(1)
        .says("vm: ");
}

#[track_caller]
fn assert_handed_back(node: Host, peer: Host) {
    assert!(!node.is_cordoned());
    assert_eq!((node.annotation(RECORD), node.annotation(HALTED)), (None, None));
    peer.gate("pre-stop --take-turn").run().exits(0);
    peer.gate("reset").run().exits(0);
}

fn serves(node: Host, app: &str) -> bool {
    node.pods(&format!("app={app}")).iter().any(|pod| pod.is_serving)
}

fn log(vm: &Vm) -> String {
    vm.shell("journalctl -t node-gate -o cat")
}

fn last_line(vm: &Vm) -> String {
    vm.shell(documented("journalctl -t node-gate -o cat -n 1"))
}

#[track_caller]
fn documented(command: &str) -> &str {
    let manual = read(repository("docs/systemd.md"));
    assert!(manual.contains(command), "docs/systemd.md lacks `{command}`");
    command
}
