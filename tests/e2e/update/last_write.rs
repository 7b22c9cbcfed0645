//! The write with which a command ends, when it is denied, its answer is lost, or it arrives late.

use crate::support::gateway::{Checkpoint, Fate, gateway, is_patch};
use crate::support::stand_in::{RECORD, pool};
use crate::support::*;
use rustix::process::Signal;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const POST_START: &str = "post-start --proof none --stable-for 0s";

#[test]
#[ignore = "needs an API server"]
fn a_hand_back_whose_answer_was_lost_is_never_followed_by_a_halt() {
    each_at_once(["late", "signal", "unhealthy", "unreachable"], |afterwards| {
        let [node] = pool(&format!("answer-{afterwards}"));
        node.take_turn("--drain").run().exits(0);
        let has_patched = Arc::new(AtomicBool::new(false));
        let (api, name, seen) = (node.cluster.api.clone(), node.name.clone(), has_patched.clone());
        let mock = gateway(&node, move |request| {
            if is_patch(request) && !seen.swap(true, SeqCst) {
                return match afterwards {
                    "late" | "signal" => Fate::HoldAnswer,
                    _ => Fate::LoseAnswer,
                };
            }
            match afterwards {
                "unreachable" if seen.load(SeqCst) => return Fate::refusal(503),
                "unhealthy" if seen.load(SeqCst) => api.set_ready(&name, "False"),
                _ => {}
            }
            Fate::Pass
        });
        let command = mock.gate(POST_START).args("--timeout 6s -o json --node");
        let running = command.arg(&node.name).start();
        if afterwards == "signal" {
            eventually("the hand-back is applied", || node.marks().is_empty());
            running.child.signal(Signal::TERM);
        }
        let run = running.finish();
        assert_eq!(node.marks(), "", "{afterwards}");
        let is_confirmed = run.finding("hand-back")["write"] == "done";
        match afterwards {
            "signal" => run.exits(143),
            "unreachable" => run.exits(3).assert(
                |run| run.finding("hand-back")["write"] == "unconfirmed",
                "an unconfirmed hand-back",
            ),
            "unhealthy" if is_confirmed => run.exits(1).blames("Ready=False"),
            _ => run.exits(if is_confirmed { 0 } else { 3 }),
        };
    });
}

#[test]
#[ignore = "needs an API server"]
fn the_hand_back_of_a_killed_run_is_refused_once_a_new_pre_stop_has_passed() {
    let [node, peer] = pool("in-flight");
    node.take_turn("--drain").run().exits(0);
    let checkpoint = Checkpoint::at_patch(&node, 1);
    let killed = checkpoint.gate(POST_START).start();
    checkpoint.reached();
    drop(killed);

    node.take_turn("--drain").run().exits(0);
    let record = node.annotation(RECORD);
    assert_eq!(checkpoint.deliver(), 409);
    assert_eq!(
        (node.marks(), node.annotation(RECORD)),
        ("record cordon".into(), record)
    );
    peer.take_turn("--timeout 4s").run().exits(1).blames(&node.name);
}

/// An API server that is starting answers 403 for a moment.
#[test]
#[ignore = "needs an API server"]
fn one_403_does_not_end_the_halt_or_the_hand_back_of_warn_only() {
    let cases = [("halt", "", 1, "record halt cordon"), ("warn", "--warn-only", 0, "")];
    each_at_once(cases, |(name, flags, code, marks)| {
        let [node] = pool(&format!("denied-{name}"));
        node.take_turn("--drain").run().exits(0);
        node.set_ready("False");
        let has_denied = AtomicBool::new(false);
        let mock = gateway(&node, move |request| {
            if is_patch(request) && !has_denied.swap(true, SeqCst) {
                return Fate::refusal(403);
            }
            Fate::Pass
        });
        let command = mock.gate(POST_START).args(flags).args("--timeout 10s --node");
        command.arg(&node.name).run().exits(code);
        assert_eq!(node.marks(), marks, "{name}");
    });
}

#[test]
#[ignore = "needs an API server"]
fn one_403_does_not_end_the_undo() {
    each_at_once(["deadline", "signal"], |ending| {
        let [node] = pool(&format!("denied-undo-{ending}"));
        node.add_held_pod();
        let (is_draining, has_denied) = (AtomicBool::new(false), AtomicBool::new(false));
        let mock = gateway(&node, move |request| {
            is_draining.fetch_or(request.contains("/eviction"), SeqCst);
            if is_patch(request) && is_draining.load(SeqCst) && !has_denied.swap(true, SeqCst) {
                return Fate::refusal(403);
            }
            Fate::Pass
        });
        let command = mock.gate("pre-stop --drain --timeout 12s").args(&node.turn_flags());
        let running = command.arg("--node").arg(&node.name).start().until("tight");
        if ending == "signal" {
            running.child.signal(Signal::TERM);
        }
        running.finish().exits(if ending == "signal" { 143 } else { 1 });
        assert_eq!(node.marks(), "", "{ending}");
    });
}

#[test]
#[ignore = "needs an API server"]
fn the_halt_outlasts_an_api_server_that_is_away_for_a_moment() {
    let [node] = pool("patient-halt");
    node.take_turn("--drain").run().exits(0);
    node.set_ready("False");
    let first_try = OnceLock::new();
    let mock = gateway(&node, move |request| {
        if is_patch(request) && first_try.get_or_init(Instant::now).elapsed().as_secs() < 2 {
            return Fate::refusal(503);
        }
        Fate::Pass
    });
    let command = mock.gate(POST_START).args("--timeout 60s --node");
    command.arg(&node.name).run().exits(1);
    assert_eq!(node.marks(), "record halt cordon");
}
