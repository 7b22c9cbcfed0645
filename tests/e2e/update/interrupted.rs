//! Lost answers, signals and the deadline, at each request of a whole update.

use crate::support::gateway::{Fate, gateway, is_patch};
use crate::support::stand_in::{RECORD, StandIn, pool};
use crate::support::*;
use rustix::process::Signal;
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The requests of a `pre-stop` that takes a turn and drains, and of a `post-start` with a canary, up to their ends.
const PRE_STOP: [&str; 7] = [
    "GET /api/v1/nodes/",
    "/pods?",
    "PATCH",
    "csinodes",
    "unschedulable",
    "/eviction",
    "/events",
];
const POST_START: [&str; 5] = ["GET /api/v1/nodes/", "/pods?", "DELETE", "PATCH", "/events"];

fn with_pods(name: &str) -> StandIn<'static> {
    let [node] = pool(name);
    node.add_pod("web", "ReplicaSet/web", Value::Null);
    node.add_canary("canary-1");
    node
}

fn turn_and_drain(node: &StandIn) -> String {
    format!("--node {} --drain {}", node.name, node.turn_flags())
}

/// Starts a command whose first request with this text meets this fate. Returns once that request has been taken.
fn meeting(node: &StandIn, arguments: &str, step: &'static str, fate: fn() -> Fate) -> process::Running {
    let has_come = Arc::new(AtomicBool::new(false));
    let seen = has_come.clone();
    let mock = gateway(node, move |request| {
        if request.contains(step) && !seen.swap(true, Ordering::SeqCst) {
            fate()
        } else {
            Fate::Pass
        }
    });
    let running = mock.gate(arguments).start();
    // The stand-in DaemonSet controller.
    eventually(step, || {
        if node.pods() == ["-canary-1"] || node.pods().is_empty() {
            node.add_canary("canary-2");
        }
        has_come.load(Ordering::SeqCst)
    });
    sleep(0.3);
    running
}

#[test]
#[ignore = "needs an API server"]
fn pre_stop_undoes_itself_at_any_step_and_after_a_kill_a_rerun_or_reset_does() {
    for ending in ["term", "deadline", "kill-rerun", "kill-reset"] {
        each_at_once(PRE_STOP[..6].iter().enumerate(), |(index, step)| {
            let node = with_pods(&format!("{ending}-{index}"));
            let timeout = if ending == "deadline" { 5 } else { 60 };
            let arguments = format!("pre-stop --timeout {timeout} {}", turn_and_drain(&node));
            let running = meeting(&node, &arguments, step, || Fate::HoldAnswer);
            match ending {
                "term" => running.child.signal(Signal::TERM),
                "deadline" => {}
                _ => running.child.signal(Signal::KILL),
            }
            let run = running.finish();
            match ending {
                "term" => _ = run.exits(143),
                // Before its eviction it has seen nothing amiss. By then, it has seen a pod that is still there.
                "deadline" => {
                    _ = run
                        .exits(if *step == "/eviction" { 1 } else { 3 })
                        .assert(|run| run.seconds < 5.5, "an end in time")
                }
                "kill-reset" => _ = node.gate("reset").run().exits(0),
                _ => {
                    let _kubelet = node.keep_ending_pods();
                    node.pre_stop(&turn_and_drain(&node))
                        .run()
                        .exits(0)
                        .says("holds a turn; it is drained");
                    assert_eq!(
                        (node.marks(), node.pods()),
                        ("record cordon".into(), vec!["canary-1".into()])
                    );
                    node.post_start("--accept-loss *").run().exits(0);
                }
            }
            assert_eq!(node.marks(), "", "{ending} at {step}");
        });
    }
}

#[test]
#[ignore = "needs an API server"]
fn post_start_never_passes_when_it_is_cut_short_and_only_the_deadline_leaves_a_halt() {
    for ending in ["term", "deadline"] {
        each_at_once(POST_START[..3].iter().enumerate(), |(index, step)| {
            let node = StandIn::new(shared(), &format!("cut-{ending}-{index}"));
            node.add_canary("canary-1");
            node.pre_stop("--drain").run().exits(0);
            let timeout = if ending == "deadline" { 5 } else { 60 };
            let arguments = format!(
                "post-start --node {} --proof none --stable-for 0s --timeout {timeout} -o json",
                node.name
            );
            let running = meeting(&node, &arguments, step, || Fate::HoldAnswer);
            if ending == "term" {
                running.child.signal(Signal::TERM);
            }
            let (code, marks) = match (ending, *step) {
                ("term", _) => (143, "record cordon"),
                // Only by then has it seen something amiss: a canary that has not been replaced.
                (_, "DELETE") => (1, "record halt cordon"),
                _ => (3, "record halt cordon"),
            };
            running
                .finish()
                .exits(code)
                .assert(|run| run.json()["verdict"] != "pass", "no pass");
            assert_eq!(node.marks(), marks, "{ending} at {step}");
        });
    }
}

#[test]
#[ignore = "needs an API server"]
fn a_lost_answer_changes_nothing_in_the_end() {
    each_at_once(
        PRE_STOP.iter().zip(POST_START.iter().cycle()).enumerate(),
        |(index, (before, after))| {
            let node = with_pods(&format!("lost-{index}"));
            let kubelet = node.keep_ending_pods();
            let arguments = format!("pre-stop --timeout 60s -o json {}", turn_and_drain(&node));
            let run = meeting(&node, &arguments, before, || Fate::LoseAnswer)
                .finish()
                .exits(0);
            assert!(
                ["turn", "record", "evictions"]
                    .iter()
                    .all(|subject| run.finding(subject)["write"] == "done"),
                "{}",
                run.stdout
            );
            assert_eq!(node.marks(), "record cordon");
            drop(kubelet);

            let arguments = format!(
                "post-start --node {} --proof none --stable-for 0s --timeout 60s -o json",
                node.name
            );
            let running = meeting(&node, &arguments, after, || Fate::LoseAnswer);
            eventually("the canary is deleted", || node.pods().contains(&"-canary-1".into()));
            if node.pods().len() == 1 {
                node.add_canary("canary-2");
            }
            assert_eq!(running.finish().exits(0).finding("hand-back")["write"], "done");
            assert_eq!(
                (node.marks(), node.pods()),
                (String::new(), vec!["-canary-1".into(), "canary-2".into()])
            );
        },
    );
}

#[test]
#[ignore = "needs an API server"]
fn a_cordon_that_an_admin_sets_just_before_ours_stays_theirs() {
    let node = StandIn::new(shared(), "raced");
    let patches = AtomicUsize::new(0);
    let mock = gateway(&node, move |request| {
        if is_patch(request) && patches.fetch_add(1, Ordering::SeqCst) == 0 {
            shared().cordon("raced", true);
        }
        Fate::Pass
    });
    mock.gate("pre-stop --node raced --drain").run().exits(0).logs("409");
    node.post_start("").run().exits(0);
    assert_eq!(node.marks(), "cordon");
}

#[test]
#[ignore = "needs an API server"]
fn a_starting_servers_403_does_not_leave_a_hole_in_the_baseline() {
    let node = StandIn::new(shared(), "denied-once");
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    meeting(&node, "pre-stop --node denied-once", "/pods?", || Fate::refusal(403))
        .finish()
        .exits(0);
    assert!(node.annotation(RECORD).unwrap().contains("denied-once/agent"));
    node.set_pod("agent", "False", 1);
    meeting(
        &node,
        "post-start --node denied-once --proof none --stable-for 0s --timeout 4s",
        "/pods?",
        || Fate::refusal(403),
    )
    .finish()
    .exits(1)
    .blames("daemonset/denied-once/agent");
}

#[test]
#[ignore = "needs an API server"]
fn one_403_does_not_turn_the_canary_off() {
    let node = StandIn::new(shared(), "delete-denied");
    node.add_canary("canary-1");
    let arguments = "post-start --node delete-denied --proof none --stable-for 0s --timeout 5s";
    meeting(&node, arguments, "DELETE", || Fate::refusal(403))
        .finish()
        .exits(1)
        .blames("canary");
    assert_eq!(node.pods(), ["-canary-1"]);
}

#[test]
#[ignore = "needs an API server"]
fn a_write_that_arrives_after_the_undo_has_no_effect() {
    let node = StandIn::new(shared(), "straggler");
    let unanswered = || Fate::Reply(String::new());
    let is_first = AtomicBool::new(true);
    let mock = gateway(&node, move |request| {
        if is_patch(request) && is_first.swap(false, Ordering::SeqCst) {
            unanswered()
        } else {
            Fate::Pass
        }
    });
    mock.gate("pre-stop --node straggler --drain --timeout 4s")
        .run()
        .exits(3);
    let (_, late) = mock
        .requests()
        .into_iter()
        .find(|(_, request)| is_patch(request))
        .unwrap();
    let (status, _) = shared()
        .send(
            "PATCH",
            "/api/v1/nodes/straggler",
            late.split_once("\r\n\r\n").unwrap().1,
            None,
        )
        .unwrap();
    assert_eq!((status, node.marks()), (409, String::new()));
}
