//! What a failed `post-start` leaves behind, and what clears it.

use crate::support::node::{listener, on_this_machine};
use crate::support::stand_in::{HALTED, StandIn, pool};
use crate::support::*;
use rustix::process::Signal;
use serde_json::Value;

#[test]
#[ignore = "needs an API server"]
fn a_halt_is_seen_by_all_until_a_pass_or_reset_clears_it() {
    let cluster = Cluster::empty();
    let (node, peer) = (StandIn::new(&cluster, "n"), StandIn::new(&cluster, "peer"));
    let as_admin = |arguments: &str| {
        gate(arguments)
            .args("--timeout 2s")
            .config(cluster.admin_config())
            .run()
    };
    let others = || {
        let check = gate("check").input(cluster.kubectl("get nodes -o json")).run();
        [
            check,
            as_admin("cluster --proof none --stable-for 0s"),
            as_admin(&format!("can-stop --node {}", peer.name)),
        ]
    };
    for clear in [node.post_start(""), node.gate("reset")] {
        node.pre_stop("").run().exits(0);
        cluster.set_ready("n", "False");
        let run = node
            .post_start("--timeout 3s")
            .run()
            .exits(1)
            .assert(|run| run.seconds < 3.5, "an end in time");
        assert!(
            node.annotation(HALTED)
                .unwrap()
                .ends_with(&format!("Z {}", run.summary()))
        );
        cluster.set_ready("n", "True");
        for run in others() {
            run.exits(1)
                .blames("n: halted")
                .says("Ready=False")
                .says("node-gate park");
        }
        cluster.wait("n", AT_ONCE).run().exits(0).says("note    halted");
        clear.run().exits(0);
        assert_eq!(node.marks(), "");
        others().into_iter().for_each(|run| _ = run.exits(0));
    }
    let described = cluster.kubectl("describe node n");
    for words in [
        ["Normal", "PreStopPassed"],
        ["Warning", "PostStartFailed"],
        ["Normal", "PostStartPassed"],
    ] {
        assert!(
            described.lines().any(|line| line.split_whitespace().take(2).eq(words)),
            "{words:?} in {described}"
        );
    }

    cluster.create(on_this_machine(healthy("true-name"), &listener()));
    as_admin("pre-stop --node wrong-name").exits(1).says("--node true-name");
}

#[test]
#[ignore = "needs an API server"]
fn a_rollout_that_goes_on_anyway_is_handed_back_and_nothing_is_undone() {
    let [node] = pool("anyway");
    node.add_pod("stuck", "ReplicaSet/stuck", Value::Null);
    node.pre_stop("--drain --warn-only --timeout 3s")
        .run()
        .exits(0)
        .says("may not stop");
    assert_eq!(node.marks(), "record cordon");
    node.set_ready("False");
    node.post_start("--timeout 2s --warn-only")
        .run()
        .exits(0)
        .says("is not healthy");
    assert_eq!(node.marks(), "");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bypass");
    node.set_ready("True");
    let running = node
        .pre_stop("--drain --bypass-file")
        .arg(&file)
        .start()
        .until("still terminating");
    write(&file, "");
    running.finish().exits(0).says("bypassed");
    assert_eq!(node.marks(), "record cordon");
    node.post_start("--bypass-file")
        .arg(&file)
        .run()
        .exits(0)
        .says("bypassed")
        .says("removed our cordon");
    assert_eq!(node.marks(), "");
    // The stop goes on, and the next post-start has to have something to compare with.
    node.pre_stop("--drain --bypass-file").arg(&file).run().exits(0);
    assert_eq!(node.marks(), "record");
    assert!(
        node.events()
            .iter()
            .any(|event| event.starts_with("Warning PostStartBypassed"))
    );
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_stops_in_spite_of_a_refusal_is_recorded() {
    each_at_once([("drain", false), ("turn", true)], |(name, takes_turn)| {
        let [node] = pool(&format!("warned-{name}"));
        node.add_pod("agent", "DaemonSet/agent", Value::Null);
        node.add_pod("bare", "", Value::Null);
        let flags = if takes_turn { node.turn_flags() } else { String::new() };
        let run = node.pre_stop(&flags).args("--drain --warn-only --timeout 6s").run();
        run.exits(0).says(&format!("{}/bare", node.name));
        assert_eq!(node.pods(), ["agent", "bare"]);

        node.remove_pod("agent");
        let run = node.post_start("--timeout 4s").run();
        run.exits(1).blames(&format!("daemonset/{}/agent", node.name));
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_recheck_renews_a_halt_but_does_not_undo_a_reset() {
    let [node] = crate::support::stand_in::pool("rechecked");
    node.set_ready("False");
    let recheck = || node.post_start("--recheck --timeout 4s").run().exits(1);
    node.post_start("--timeout 4s").run().exits(1);
    recheck().says("the rollout is halted");
    node.gate("reset").run().exits(0);
    recheck();
    assert_eq!(node.marks(), "");

    node.set_ready("True");
    node.add_canary("canary-1");
    let running = node.post_start("--recheck").start();
    eventually("the canary is deleted", || node.pods() == ["-canary-1"]);
    node.remove_pod("canary-1");
    node.add_canary("canary-2");
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn warn_only_leaves_a_halt_or_a_parking_that_stands() {
    let [node] = pool("standing");
    node.halt_for_a_lost_gpu();
    for _before_and_after_parking in 0..2 {
        let before = (node.marks(), node.record());
        node.post_start("--timeout 2s --warn-only")
            .run()
            .exits(0)
            .says("is not healthy");
        assert_eq!((node.marks(), node.record()), before);
        node.park().arg("--dry-run").run().exits(0);
        assert_eq!(node.record(), before.1);
        node.park().run().exits(0);
    }
    assert_eq!(node.marks(), "record halt cordon");
}

#[test]
#[ignore = "needs an API server"]
fn a_run_that_is_suspended_across_its_deadline_reports_what_it_saw_and_its_last_write() {
    each_at_once([("once", 0), ("starved", 40)], |(name, short_turns)| {
        let [node] = pool(&format!("suspended-{name}"));
        node.pre_stop("--drain").run().exits(0);
        node.set_ready("False");
        let mut running = node.post_start("--timeout 4s -o json").start().until("Ready=False");
        running.child.signal(Signal::STOP);
        sleep(4.5);
        for _ in 0..short_turns {
            if running.is_running() {
                running.child.signal(Signal::CONT);
                running.child.signal(Signal::STOP);
                sleep(0.06);
            }
        }
        if running.is_running() {
            running.child.signal(Signal::CONT);
        }
        let run = running.finish().exits(1).says("Ready=False");
        // Whether the write gets through depends on the machine, and the report has to be true either way.
        let written = [run.finding("halt"), run.finding("last write")].map(|finding| finding["write"].clone());
        assert!(written.iter().any(Value::is_string), "{}", run.stdout);
        assert!(written[0] != "done" || node.annotation(HALTED).is_some());
    });
}
