//! `pre-stop` and `post-start` around real updates. They run on the node, and find the kubelet's credential.

use crate::support::pods::{Fault, HALTED, Host, PASSING, RECORD, Rig};
use crate::support::workloads::{CANARY, DNS};
use crate::support::*;

/// A node's name, and what is done to it.
type Update = (&'static str, fn(Host));

/// Long enough for the fault to be all that is left: a kubelet that starts can be NotReady for 10 s.
pub const FAILING: &str = "post-start --stable-for 2s --timeout 30s";

#[test]
#[ignore = "needs root and nodes that run pods"]
fn good_updates_pass() {
    side_by_side(&[
        ("restarted", a_restart_with_no_flags),
        ("rebooted", a_reboot),
        ("already-broken", a_reboot_with_a_daemon_set_that_was_broken_before),
        ("lossy", lost_packets),
    ]);
}

fn a_restart_with_no_flags(host: Host) {
    let old_canary = host.pods(CANARY).remove(0);
    let agent = host.pods("app=agent").remove(0);
    pre_stop(host);
    host.restart_kubelet();
    host.gate("post-start").run().exits(0).lasts_at_least(15.0);
    assert_eq!(host.annotation(RECORD), None);
    let canaries = host.pods(CANARY);
    assert!(
        matches!(&canaries[..], [new] if new.is_serving && new.name != old_canary.name),
        "{canaries:?}"
    );
    assert_eq!(host.pods("app=agent"), [agent]);
}

fn a_reboot(host: Host) {
    pre_stop(host);
    host.reboot();
    passes(host);
    assert!(host.pods("app=agent")[0].is_serving);
}

fn a_reboot_with_a_daemon_set_that_was_broken_before(host: Host) {
    host.break_workload("agent");
    host.reboot();
    eventually("the agent is down", || !host.pods("app=agent")[0].is_serving);
    pre_stop(host);
    host.reboot();
    passes(host);
    assert!(!host.pods("app=agent")[0].is_serving);
}

/// Losses come more often than the hold is long, so a gate that started again at each would never pass.
fn lost_packets(host: Host) {
    pre_stop(host);
    host.inject(Fault::LostPackets);
    host.gate("post-start --stable-for 12s --timeout 90s").run().exits(0);
    let lost = host.lost_packets();
    assert!(
        lost.len() == 2 && !lost.contains(&0),
        "each probe should have lost a packet: {lost:?}"
    );
}

/// There is no canary here, since it could not become Ready without DNS.
#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_dns_pod_that_cannot_be_scheduled_is_not_this_nodes_fault() {
    in_sandbox(|| {
        let rig = Rig::start(&["resolver", "worker"]);
        let worker = rig.host("worker");
        pre_stop(worker);
        rig.cordon("resolver", true);
        rig.kubectl(&format!("delete pods --namespace kube-system --selector {DNS}"));
        worker.restart_kubelet();
        let run = worker.gate(PASSING).args("--output json").run().exits(0);
        // The probe was made and failed, and was excused.
        assert_eq!(run.finding("dns")["state"], "note", "{}", run.stdout);
        assert_eq!(run.finding("pod-network")["state"], "note", "{}", run.stdout);
        assert_eq!((worker.annotation(RECORD), worker.annotation(HALTED)), (None, None));
        assert!(matches!(&rig.pods(DNS)[..], [pod] if pod.node.is_none()));
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn seven_faults_that_leave_the_node_ready_fail_until_they_are_mended() {
    side_by_side(&[
        ("rebooted-without-plugin", a_reboot_without_the_cni_plugin),
        ("crash-looping", a_reboot_into_a_crash_loop),
        ("without-proxy", |host| {
            fails_until_mended(host, Fault::NoKubeProxy, "Service network", &[])
        }),
        ("cut-off", |host| {
            fails_until_mended(host, Fault::UnreachablePeers, "DNS", &["Service network"])
        }),
        ("without-runc", |host| only_the_canary_shows(host, Fault::FailingRunc)),
        ("without-plugin", |host| {
            only_the_canary_shows(host, Fault::MissingCniPlugin)
        }),
        ("not-forwarding", |host| {
            only_the_canary_shows(host, Fault::DroppedForwarding)
        }),
    ]);
}

fn a_reboot_without_the_cni_plugin(host: Host) {
    pre_stop(host);
    host.inject(Fault::MissingCniPlugin);
    host.reboot();
    fails(host, FAILING).blames("daemonset/default/agent");
    fails_again(host).blames("daemonset/default/agent");
    host.mend(Fault::MissingCniPlugin);
    passes(host);
}

fn a_reboot_into_a_crash_loop(host: Host) {
    // Between two starts the kubelet gives either reason, each for many seconds.
    let has_reason = |run: &Run| {
        ["CrashLoopBackOff", "Error"]
            .iter()
            .any(|reason| run.summary().contains(reason))
    };
    pre_stop(host);
    host.break_workload("agent");
    host.reboot();
    let runs = [fails(host, FAILING), fails_again(host)].map(|run| run.blames("daemonset/default/agent"));
    // One deadline may fall in the instant for which the container runs.
    assert!(
        runs.iter().any(has_reason),
        "no reason in {:?}",
        runs.each_ref().map(Run::summary)
    );
    host.mend_workload("agent");
    host.reboot();
    passes(host);
}

fn only_the_canary_shows(host: Host, fault: Fault) {
    fails_until_mended(host, fault, "canary", &["Service network", "daemonset/default/agent"]);
}

pub fn fails_until_mended(host: Host, fault: Fault, cause: &str, unharmed: &[&str]) {
    pre_stop(host);
    host.inject(fault);
    let is_fair = |run: &Run| !unharmed.iter().any(|other| run.summary().contains(other));
    fails(host, FAILING)
        .blames(cause)
        .assert(is_fair, &format!("no blame on {unharmed:?}"));
    host.mend(fault);
    passes(host);
}

/// Gives each update a node of that name, with the canary and the DaemonSet `agent`. DNS is on a node apart.
fn side_by_side(updates: &[Update]) {
    in_sandbox(|| {
        let names: Vec<_> = ["resolver"]
            .into_iter()
            .chain(updates.iter().map(|(name, _)| *name))
            .collect();
        let rig = Rig::start_without_role(&names);
        rig.add_canary();
        rig.add_daemon_set("agent");
        each_at_once(updates, |(name, update)| update(rig.host(name)));
    });
}

#[track_caller]
pub fn pre_stop(host: Host) -> Run {
    let run = host.gate("pre-stop").run().exits(0);
    assert!(host.annotation(RECORD).is_some());
    run
}

#[track_caller]
pub fn passes(host: Host) -> Run {
    let run = host.gate(PASSING).run().exits(0);
    assert_eq!((host.annotation(RECORD), host.annotation(HALTED)), (None, None));
    run
}

/// The node is halted, though all that `wait` can see of it is well.
#[track_caller]
pub fn fails(host: Host, command: &str) -> Run {
    let run = host.gate(command).run().exits(1);
    assert!(host.annotation(RECORD).is_some() && host.annotation(HALTED).is_some());
    host.gate("wait --stable-for 0s --timeout 30s").run().exits(0);
    run
}

/// A second try must not take the broken state for normal.
#[track_caller]
fn fails_again(host: Host) -> Run {
    pre_stop(host);
    fails(host, "post-start --stable-for 0s --timeout 8s")
}
