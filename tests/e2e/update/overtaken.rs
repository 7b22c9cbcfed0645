//! A command that a `reset` or a newer `pre-stop` overtakes writes nothing more.

use crate::support::gateway::{Checkpoint, is_patch};
use crate::support::process::Running;
use crate::support::stand_in::{StandIn, pool};
use crate::support::*;
use rustix::process::Signal;
use serde_json::Value;

/// Far below the timeout of the commands that should not wait for it.
const AT_ONCE_SECONDS: f64 = 45.0;

/// All that a command could change.
fn everything(node: &StandIn) -> (Value, Vec<String>, Vec<String>) {
    (node.resource_version(), node.events(), node.pods())
}

#[track_caller]
fn gives_up(running: Running) {
    let run = running.finish().exits(1);
    run.assert(|run| run.seconds < AT_ONCE_SECONDS, "an end before the deadline");
}

#[test]
#[ignore = "needs an API server"]
fn an_older_pre_stop_leaves_the_turn_and_cordon_of_a_newer_one() {
    each_at_once(["reading", "signal", "undo"], |next_step| {
        let [node, peer] = pool(&format!("older-{next_step}"));
        node.add_held_pod();
        // With "undo", it has reached its deadline, and its undo is under way when the newer run comes.
        let checkpoint = Checkpoint::at(&node, move |passed, next| {
            let is_draining = passed.iter().any(|request| request.contains("/eviction"));
            is_draining && (next_step != "undo" || is_patch(next))
        });
        let timeout = if next_step == "undo" { "10s" } else { "90s" };
        let command = checkpoint.gate("pre-stop --drain").args(&node.turn_flags());
        let older = command.arg("--timeout").arg(timeout).start();
        checkpoint.reached();
        node.take_turn("--drain --drain-selector app!=held").run().exits(0);
        let version = node.resource_version();

        if next_step == "signal" {
            older.child.signal(Signal::TERM);
        }
        checkpoint.release();
        match next_step {
            "signal" => _ = older.finish().exits(143),
            _ => gives_up(older),
        }
        peer.take_turn("--timeout 4s").run().exits(1).blames(&node.name);
        assert_eq!(
            (node.marks(), node.resource_version()),
            ("record cordon".into(), version),
            "{next_step}"
        );
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_reset_between_a_turn_and_its_confirmation_ends_the_run_at_once() {
    each_at_once(["list", "patch"], |step| {
        let [node] = pool(&format!("reset-turn-{step}"));
        let checkpoint = match step {
            "list" => Checkpoint::at(&node, |passed, _| passed.iter().any(|request| is_patch(request))),
            _ => Checkpoint::at_patch(&node, 2),
        };
        let running = checkpoint
            .gate("pre-stop --timeout 90s")
            .args(&node.turn_flags())
            .start();
        checkpoint.reached();
        eventually("the turn is written", || node.marks() == "record");
        node.gate("reset").run().exits(0);
        let left = everything(&node);
        checkpoint.release();
        gives_up(running);
        assert_eq!((node.marks(), everything(&node)), (String::new(), left), "{step}");
    });
}
