//! `pre-stop --drain` on real pods, with only the kubelet's credential.

use super::workloads::assert_untouched;
use crate::support::cluster::Repeating;
use crate::support::pods::{Fault, HALTED, Host, PASSING, RECORD, Rig};
use crate::support::workloads::{CANARY, DNS, serving};
use crate::support::*;
use std::time::Instant;

const WEB: &str = "app=web";
const AGENT: &str = "app=agent";

/// Where a pass is expected.
const DRAIN: &str = "pre-stop --drain --timeout 90s";

/// Where the deadline is expected.
const DRAIN_BRIEFLY: &str = "pre-stop --drain --timeout 8s";

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_budget_is_kept_and_the_node_is_uncordoned_only_by_a_pass() {
    with_web_on_a_worker(3, |rig, worker| {
        rig.add_budget("two-serve", "web", 2);
        rig.add_daemon_set("agent");
        rig.add_canary();
        let agent = worker.pods(AGENT);
        let api = rig.api.clone();
        let _watch = Repeating::every(0.1, move || assert!(serving(&api, WEB) >= 2, "the budget was broken"));

        worker.gate(DRAIN).run().exits(0);
        assert_eq!(worker.pods(WEB), []);
        assert_eq!(worker.pods(AGENT), agent);
        assert!(worker.is_cordoned());

        worker.restart_kubelet();
        let began = Instant::now();
        let running = worker.gate("post-start --stable-for 5s --timeout 90s").start();
        eventually("the cordon is lifted", || !worker.is_cordoned());
        assert!(
            began.elapsed().as_secs() >= 5,
            "it was lifted before the hold could end"
        );
        running.finish().exits(0);
        assert_untouched(worker);
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_budget_that_never_allows_it_is_named_and_our_cordon_is_lifted() {
    with_web_on_a_worker(1, |rig, worker| {
        rig.add_budget("never-down", "web", 1);
        let web = worker.pods(WEB);
        let running = worker.gate(DRAIN_BRIEFLY).start();
        eventually("it cordons", || worker.is_cordoned());
        // It stops waiting a little early, to have time to undo.
        let run = running
            .finish()
            .exits(1)
            .lasts_at_least(5.0)
            .blames(&web[0].name)
            .blames("never-down");
        assert_eq!(worker.pods(WEB), web);
        // The deadline can fall within a try at the eviction. That may yet take effect, so the record then stays.
        if run.stdout.contains("evictions: sent, and not confirmed") {
            assert!(!worker.is_cordoned() && worker.annotation(HALTED).is_none());
        } else {
            assert_untouched(worker);
        }
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_node_that_the_update_broke_stays_cordoned_and_empty() {
    with_web_on_a_worker(2, |rig, worker| {
        rig.add_canary();
        let old_canary = worker.pods(CANARY);
        worker.gate(DRAIN).run().exits(0);
        worker.inject(Fault::DroppedForwarding);

        let running = worker.gate("post-start --stable-for 2s --timeout 20s").start();
        eventually("post-start is under way", || worker.pods(CANARY) != old_canary);
        rig.cordon(worker.name, false);
        let lifted = Instant::now();
        eventually("it cordons again", || worker.is_cordoned());
        assert!(
            lifted.elapsed().as_secs() < 5,
            "the next reading did not cordon it again"
        );

        running.finish().exits(1).blames("canary");
        assert!(worker.is_cordoned() && worker.annotation(HALTED).is_some());
        rig.await_serving(WEB, 2);
        assert_eq!(worker.pods(WEB), []);
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_fix_gets_through_a_parked_node_that_cannot_end_its_pods() {
    with_web_on_a_worker(1, |rig, worker| {
        worker.inject(Fault::MissingCniPlugin);
        worker.gate("park").run().exits(0);
        let drain = worker.gate(DRAIN).arg("--grace-period=1").run().exits(0);
        drain.says("it is still there after its grace period");
        rig.await_serving(WEB, 1);
        worker.mend(Fault::MissingCniPlugin);
        worker.gate("post-start --stable-for 2s").run().exits(0);
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_pod_with_no_controller_is_evicted_only_when_asked() {
    with_web_on_a_worker(1, |rig, worker| {
        rig.add_unmanaged_pod("loner", worker.name);
        let before = worker.pods("app");
        let mut running = worker.gate(DRAIN_BRIEFLY).start();
        while running.is_running() {
            assert!(!worker.is_cordoned());
            sleep(0.1);
        }
        running
            .finish()
            .exits(1)
            .blames("default/loner")
            .says("--evict-unmanaged");
        assert_eq!(worker.pods("app"), before);
        assert_untouched(worker);

        worker.gate(DRAIN).arg("--evict-unmanaged").run().exits(0);
        assert_eq!(worker.pods("app"), []);
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn an_admins_cordon_outlives_a_failed_drain_a_pass_and_a_reset() {
    with_web_on_a_worker(1, |rig, worker| {
        let is_as_the_admin_left_it = || worker.is_cordoned() && worker.annotation(RECORD).is_none();
        rig.add_budget("never-down", "web", 1);
        rig.cordon(worker.name, true);
        worker.gate(DRAIN_BRIEFLY).run().exits(1).blames("never-down");
        assert!(is_as_the_admin_left_it());

        rig.kubectl("delete poddisruptionbudget never-down");
        for hand_back in [PASSING, "reset"] {
            worker.gate(DRAIN).run().exits(0);
            assert!(worker.pods(WEB).is_empty() && worker.annotation(RECORD).is_some());
            worker.gate(hand_back).run().exits(0);
            assert!(is_as_the_admin_left_it(), "after {hand_back}");
        }
    });
}

/// The canary waits for DNS, which waits for the cordon to be lifted, which would wait for the canary.
#[test]
#[ignore = "needs root and nodes that run pods"]
fn the_only_node_of_a_cluster_is_drained_and_handed_back() {
    in_sandbox(|| {
        let rig = Rig::start(&["only"]);
        let only = rig.host("only");
        rig.add_canary();
        rig.add_deployment("web", 2, only.name);
        only.gate(DRAIN).run().exits(0);
        assert!(only.is_cordoned() && only.pods(DNS).is_empty() && only.pods(WEB).is_empty());

        only.reboot();
        only.gate(PASSING).run().exits(0);
        assert_untouched(only);
        assert_eq!([DNS, CANARY, WEB].map(|pods| serving(&rig, pods)), [1, 1, 2]);
    });
}

/// With no canary, and no pod on the drained node, only DNS can show that pods get no network.
#[test]
#[ignore = "needs root and nodes that run pods"]
fn the_only_node_passes_only_once_its_dns_answers_again() {
    in_sandbox(|| {
        let rig = Rig::start(&["only"]);
        let only = rig.host("only");
        only.gate(DRAIN).run().exits(0);
        only.inject(Fault::MissingCniPlugin);
        only.reboot();
        let running = only.gate("post-start --stable-for 2s --timeout 30s").start();
        eventually("DNS is let back", || !only.is_cordoned());
        running
            .finish()
            .exits(1)
            .assert(|run| run.summary().to_lowercase().contains("dns"), "blame on DNS");
        assert!(only.is_cordoned() && only.annotation(HALTED).is_some());

        only.mend(Fault::MissingCniPlugin);
        only.gate(PASSING).run().exits(0);
        only.shell("busybox nslookup -timeout=5 kubernetes.default.svc.cluster.local 10.96.0.10");
        assert_untouched(only);

        only.gate(DRAIN).run().exits(0);
        only.restart_kubelet();
        only.gate(PASSING).run().exits(0);
        assert_eq!(serving(&rig, DNS), 1);
        assert_untouched(only);
    });
}

/// All replicas of `web` are on the worker. Another node has DNS, and room for them.
fn with_web_on_a_worker(replicas: usize, test: impl FnOnce(&Rig, Host)) {
    in_sandbox(|| {
        let rig = Rig::start(&["spare", "worker"]);
        rig.add_deployment("web", replicas, "worker");
        test(&rig, rig.host("worker"));
    });
}
