//! The write with which a command ends, when its answer is lost or it arrives late.

use crate::support::gateway::{Checkpoint, Fate, gateway, is_patch};
use crate::support::stand_in::{RECORD, pool};
use crate::support::*;
use rustix::process::Signal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

const POST_START: &str = "post-start --proof none --stable-for 0s";

#[test]
#[ignore = "needs an API server"]
fn a_hand_back_whose_answer_was_lost_is_never_followed_by_a_halt() {
    // An answer that is held for 5 s is given up. With a timeout of 4 s, the deadline comes first.
    let cases = [
        ("late", "60s", 0, "done"),
        ("deadline", "4s", 3, "unconfirmed"),
        ("signal", "60s", 143, "unconfirmed"),
        ("unhealthy", "8s", 1, "done"),
        ("unreachable", "8s", 3, "unconfirmed"),
    ];
    each_at_once(cases, |(afterwards, timeout, code, outcome)| {
        let [node] = pool(&format!("answer-{afterwards}"));
        node.take_turn("--drain").run().exits(0);
        let has_patched = Arc::new(AtomicBool::new(false));
        let (api, name, seen) = (node.cluster.api.clone(), node.name.clone(), has_patched.clone());
        let mock = gateway(&node, move |request| {
            if is_patch(request) && !seen.swap(true, SeqCst) {
                return match afterwards {
                    "late" | "deadline" | "signal" => Fate::HoldAnswer,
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
        let command = mock
            .gate(POST_START)
            .args("-o json --timeout")
            .arg(timeout)
            .arg("--node");
        let running = command.arg(&node.name).start();
        if afterwards == "signal" {
            eventually("the hand-back is applied", || node.marks().is_empty());
            running.child.signal(Signal::TERM);
        }
        let run = running.finish().exits(code);
        assert_eq!(node.marks(), "", "{afterwards}");
        assert_eq!(run.finding("hand-back")["write"], outcome, "{afterwards}");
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
