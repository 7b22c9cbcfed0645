//! The way out of a halt.

use crate::support::deployment::Deployment;
use crate::support::stand_in::{GPU, RECORD, pool};
use crate::support::*;

const REFUSED: &str = "--timeout 4s";

#[test]
#[ignore = "needs an API server"]
fn parking_lets_a_fix_through_with_every_check_still_on() {
    let [first, bad] = pool("fix");
    bad.halt_for_a_lost_gpu();
    let baseline = bad.record()["baseline"].clone();
    let refused = || first.take_turn(REFUSED);
    refused().run().exits(1).says("on fix-1: node-gate park\n");
    refused()
        .env("NODE_GATE_PARK_COMMAND", "ssh {node} 'park {node}'")
        .run()
        .exits(1)
        .says("park it: ssh fix-1 'park fix-1'\n");

    bad.park().run().exits(0).says("fix-1 is parked");
    let version = bad.resource_version();
    bad.park().run().exits(0);
    assert_eq!(bad.resource_version(), version);
    assert_eq!(
        (bad.marks(), &bad.record()["baseline"]),
        ("record halt cordon".into(), &baseline)
    );
    assert!(bad.events().iter().any(|event| event.starts_with("Normal ParkPassed")));
    bad.post_start(REFUSED).run().exits(1).blames(GPU);
    gate("cluster --proof none --stable-for 0s --timeout 3s --selector pool=fix")
        .config(bad.cluster.admin_config())
        .run()
        .exits(1)
        .says("1 of 2 nodes");

    // A fix that mends nothing. While the first node has the turn, the parked one is refused and stays parked.
    first.take_turn("--drain").run().exits(0).says("fix-1: parked");
    bad.take_turn(REFUSED).run().exits(1).blames("fix-0: holds a turn");
    first.post_start("").run().exits(0);
    bad.take_turn("--drain").run().exits(0);
    bad.park().run().exits(1).blames("may be about to stop");
    refused()
        .run()
        .exits(1)
        .blames("fix-1: holds a turn")
        .never_says("park");
    bad.post_start(REFUSED).run().exits(1).blames(GPU);
    refused().run().exits(1).says("node-gate park");

    let judging = bad.post_start("").start().until(GPU);
    bad.park().run().exits(0);
    bad.set_gpus(1);
    judging.finish().exits(0).says("has what it had");
    assert_eq!((first.marks(), bad.marks()), (String::new(), String::new()));
}

#[test]
#[ignore = "needs an API server"]
fn an_undo_leaves_the_node_parked() {
    let [node, other] = pool("undo-park");
    node.park().run().exits(0).says("and cordoned");
    let parked = node.record();
    node.add_held_pod();
    let running = node.take_turn("--drain").start().until("tight");
    assert!(node.record()["parked"].is_null());
    running.child.signal(rustix::process::Signal::TERM);
    running.finish().exits(143);
    assert_eq!((node.record(), node.marks()), (parked, "record cordon".into()));
    other.take_turn("").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn with_a_dead_machine_parked_one_other_may_go_and_not_two() {
    let [dead, one, two] = pool("dead");
    dead.take_turn("--owner systemd").run().exits(0);
    dead.cluster.set_ready_long_ago(&dead.name, "Unknown");
    one.take_turn(REFUSED)
        .run()
        .exits(1)
        .says("node-gate park --node dead-0\n");
    one.take_turn(REFUSED)
        .env("NODE_GATE_REMOTE_PARK_COMMAND", "from-afar {node}")
        .run()
        .exits(1)
        .says("park it: from-afar dead-0\n");
    gate("park --node dead-0")
        .config(dead.cluster.role_config("update"))
        .run()
        .exits(0);
    one.take_turn("").run().exits(0);
    two.take_turn(REFUSED).run().exits(1).blames("dead-1: holds a turn");

    dead.set_ready("True");
    dead.post_start("--owner systemd").run().exits(0);
    assert_eq!(dead.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_hook_hands_back_a_parked_node_but_not_once_a_script_has_begun_on_it() {
    let [node] = pool("parked-owner");
    node.park().run().exits(0);
    node.post_start("--owner systemd").run().exits(0);
    assert_eq!(node.marks(), "");

    node.park().run().exits(0);
    node.pre_stop("--drain").run().exits(0);
    node.post_start("--owner systemd").run().exits(0);
    assert_eq!(node.marks(), "record cordon");
}

#[test]
#[ignore = "needs an API server"]
fn park_refuses_a_node_that_may_be_about_to_stop_a_wrong_name_and_a_damaged_record() {
    let [node] = pool("not-parked");
    node.take_turn("").run().exits(0);
    let version = node.resource_version();
    node.park().run().exits(1).blames("may be about to stop");
    assert_eq!(node.resource_version(), version);

    node.annotate(RECORD, "{");
    node.park().run().exits(1).blames("damaged");
    gate("park --node mistyped")
        .config(node.cluster.admin_config())
        .run()
        .exits(1)
        .blames("no Node has this name");
}

#[test]
#[ignore = "needs an API server"]
fn an_admins_cordon_stays_theirs_and_a_node_that_its_drain_halted_gets_none() {
    let [cordoned, node, suspect] = pool("park-cordon");
    cordoned.set_cordon(true);
    cordoned.park().run().exits(0);
    cordoned.post_start("").run().exits(0);
    assert_eq!(cordoned.marks(), "cordon");
    cordoned.set_cordon(false);

    let (web, _kubelet) = (Deployment::new(&node, "web", 2, 2), node.keep_ending_pods());
    let running = node
        .take_turn("--drain --timeout 12s")
        .start()
        .until("has no replacement");
    web.add_crashing(&suspect.name, "first");
    running.finish().exits(1).blames("is the suspect");
    node.park().run().exits(0).says("when the same pre-stop passes");
    assert_eq!(node.marks(), "record halt");
    suspect.take_turn("").run().exits(0);
}
